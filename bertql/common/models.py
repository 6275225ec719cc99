"""How models are named and told apart. Loads nothing."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from bertql.common.errors import BertqlError

DEFAULT_MODEL = "google-bert/bert-base-multilingual-cased"
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_MODEL_FILES = ("config.json", "*.safetensors", "pytorch_model*.bin", "tokenizer*", "vocab*", "merges.txt", "*.model")


@dataclass(frozen=True)
class ModelName:
    """A hub id or an absolute folder. `random` is the same architecture untrained."""

    location: str
    random: bool = False

    @classmethod
    def written_as(cls, text: str, random: bool = False) -> ModelName:
        folder = os.path.expanduser(text)
        if os.path.isfile(os.path.join(folder, "config.json")):
            return cls(os.path.realpath(folder), random)
        if os.path.exists(folder) or not _HUB_ID.fullmatch(text):
            raise BertqlError(
                f'"{text}" is neither a hub id nor a folder with a config.json',
                "Give an id such as google-bert/bert-base-cased, or a folder written by save_pretrained().",
            )
        return cls(text, random)

    @property
    def identity(self) -> tuple[object, ...]:
        """What tells models apart in a store. Table names derive from it, so it never changes for a known model."""
        return self.location, self.random

    @property
    def is_folder(self) -> bool:
        return os.path.isabs(self.location)

    @property
    def short(self) -> str:
        return os.path.basename(self.location) + ("-random" if self.random else "")


NO_MODEL = ModelName("")  # what imported vectors are filed under


@dataclass(frozen=True)
class ModelInfo:
    """One set of weights. `revision` is the hub's commit, or a digest of the folder."""

    name: ModelName
    revision: str
    depth: int
    width: int


def folder_revision(folder: str) -> str:
    digest = hashlib.sha256()
    for path in sorted({path for pattern in _MODEL_FILES for path in Path(folder).glob(pattern) if path.is_file()}):
        with path.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:40]
