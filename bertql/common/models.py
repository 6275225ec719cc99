"""How models are named and told apart. Loads nothing."""

import hashlib
import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bertql.common.errors import BertqlError

DEFAULT_MODEL = "google-bert/bert-base-multilingual-cased"
_IN_MEMORY = "memory:"  # no hub id or absolute path starts so
_REVISION = re.compile(r"\w[\w.+=/-]*")
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_MODEL_FILES = ("config.json", "*.safetensors", "pytorch_model*.bin", "tokenizer*", "vocab*", "merges.txt", "*.model")


@dataclass(frozen=True)
class ModelName:
    """A hub id, an absolute folder, or the digest of a model in memory.

    `random` is the same architecture untrained. `revision` is the hub's branch, tag or commit, as the user wrote it.
    """

    location: str
    random: bool = False
    revision: str | None = None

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

    @classmethod
    def in_memory(cls, digest: str) -> ModelName:
        return cls(_IN_MEMORY + digest)

    def at_revision(self, revision: str) -> ModelName:
        if self.is_folder or self.is_in_memory:
            hint = "Leave REVISION out. For another checkpoint, name the folder that holds it."
            raise BertqlError(f"only a model on the hub has revisions, and {self.location} is not one", hint)
        if not _REVISION.fullmatch(revision) or ".." in revision:
            raise BertqlError(f'"{revision}" cannot be a revision', 'Give a branch, tag or commit, such as "step1000".')
        return replace(self, revision=None if revision == "main" else revision)

    @property
    def identity(self) -> tuple[object, ...]:
        """What tells models apart in a store. Table names derive from it, so it never changes for a known model."""
        return self.location, self.random, *([self.revision] if self.revision else [])

    @property
    def is_folder(self) -> bool:
        return os.path.isabs(self.location)

    @property
    def is_in_memory(self) -> bool:
        return self.location.startswith(_IN_MEMORY)

    @cached_property
    def short(self) -> str:
        name = self.location[: len(_IN_MEMORY) + 8] if self.is_in_memory else os.path.basename(self.location)
        return name + self._variant

    @cached_property
    def spelled_out(self) -> str:
        """A name that no other model has."""
        return self.location + self._variant

    @property
    def _variant(self) -> str:
        return (f"@{self.revision}" if self.revision else "") + "-random" * self.random

    def require_shareable(self) -> None:
        """A cluster's workers load the model for themselves."""
        if self.is_in_memory:
            raise BertqlError(
                "a model in memory cannot build on a cluster, because the workers cannot load it",
                "Build without the cluster, or save the model and its tokenizer with save_pretrained() where the "
                "workers see them, and USE MODEL that folder.",
            )

    def no_longer_in_memory(self) -> BertqlError:
        return BertqlError(
            "this needs a model that was in an earlier connection's memory, and the store keeps only its vectors",
            "In Python, pass the same weights and tokenizer to db.use_model() again. Stored words and tokens can be "
            "queried without it.",
        )


@dataclass(frozen=True)
class ModelInfo:
    """One set of weights. `revision` is the hub's commit, or a digest of the folder or the model in memory."""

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
