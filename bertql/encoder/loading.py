"""Configurations, tokenizers and weights from the hub or a folder, with failures put in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils import logging as hub_logging

from bertql.common.errors import BertqlError
from bertql.common.models import ModelInfo, ModelName, folder_revision

# A gated repository's error is a kind of the unknown one's, so it comes first.
_HUB_FAILURES = {
    GatedRepoError: ("it is gated", "Accept its terms on its hub page, then run `hf auth login`."),
    RepositoryNotFoundError: ("the hub has no such model", "Check the id. A private model needs `hf auth login`."),
    LocalEntryNotFoundError: (
        "the hub cannot be reached, and the cache has no copy",
        "Check your connection and HF_HUB_OFFLINE, or name a folder that holds the model.",
    ),
}


def describe(name: ModelName) -> ModelInfo:
    """Identify the weights that `name` means today, reading only the configuration."""
    with _loading(name):
        if name.is_folder:
            revision = folder_revision(name.location)
        else:
            revision = Path(hf_hub_download(name.location, "config.json")).parent.name
        config = transformers.AutoConfig.from_pretrained(**_address(name, revision))
        return ModelInfo(name, revision, config.num_hidden_layers, config.hidden_size)


def load_tokenizer(info: ModelInfo) -> Any:
    with _loading(info.name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(**_address(info.name, info.revision))
    # A folder without tokenizer files loads as a tokenizer that knows only its special tokens.
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise BertqlError(
            f"{info.name.location} has no tokenizer that gives character offsets",
            "Save a fast tokenizer beside the weights, with tokenizer.save_pretrained().",
        )
    return tokenizer


def load_network(info: ModelInfo) -> Any:
    address = _address(info.name, info.revision)
    with _loading(info.name), torch.random.fork_rng(devices=[]):
        if info.name.random:
            torch.default_generator.manual_seed(0)
            config = transformers.AutoConfig.from_pretrained(**address)
            network, missing = transformers.AutoModel.from_config(config, dtype=torch.float32), []
        else:
            network, report = transformers.AutoModel.from_pretrained(
                **address, dtype=torch.float32, output_loading_info=True
            )
            missing = sorted(key for key in report["missing_keys"] if not key.startswith(("pooler.", "decoder.")))
    if missing:
        raise BertqlError(
            f"{info.name.location} lacks {len(missing)} of its weights, such as {missing[0]}",
            "Save the whole model with save_pretrained(). For an untrained baseline, add RANDOM to USE MODEL.",
        )
    return (network.get_encoder() if network.config.is_encoder_decoder else network).eval()


def load_output_matrix(info: ModelInfo) -> torch.Tensor:
    """The language-model head's last matrix: a row for each piece."""
    address, matrix = _address(info.name, info.revision), None
    with _loading(info.name), torch.random.fork_rng(devices=[]):
        kind = type(transformers.AutoConfig.from_pretrained(**address))
        is_masked = kind in transformers.MODEL_FOR_MASKED_LM_MAPPING
        if not info.name.random and (is_masked or kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING):
            loader = transformers.AutoModelForMaskedLM if is_masked else transformers.AutoModelForCausalLM
            network, report = loader.from_pretrained(**address, dtype=torch.float32, output_loading_info=True)
            # A checkpoint without a head loads all the same, with a random one.
            matrix = None if report["missing_keys"] else network.get_output_embeddings().weight.detach()
    hint = "Use SOLVER fast or xavier, which need none."
    if matrix is None:
        raise BertqlError(f"{info.name.short} has no output matrix: it has no trained language-model head", hint)
    if matrix.shape[1] != info.width:
        raise BertqlError(f"{info.name.short} has no output matrix as wide as its layers", hint)
    return matrix


def _address(name: ModelName, revision: str) -> dict[str, Any]:
    pinned = {} if name.is_folder else {"revision": revision}
    return {"pretrained_model_name_or_path": name.location, "trust_remote_code": False, **pinned}


@contextmanager
def _loading(name: ModelName) -> Iterator[None]:
    """Silence the libraries' load reports for the block, and reduce their errors to one line."""
    logs = (transformers.logging, hub_logging)
    levels = [log.get_verbosity() for log in logs]
    previous_hook = transformers.logging.set_tqdm_hook(
        lambda bar, args, options: bar(*args, **options | {"disable": True})
    )
    for log in logs:
        log.set_verbosity_error()
    try:
        yield
    except Exception as error:
        cause = next((line.strip() for line in str(error).splitlines() if line.strip()), type(error).__name__)
        remedy = (
            "The folder must hold what save_pretrained() writes for the model and its tokenizer."
            if name.is_folder
            else "Check the id and your connection; a gated or private model needs `hf auth login`."
        )
        known = (words for kind, words in _HUB_FAILURES.items() if isinstance(error, kind))
        cause, remedy = next(known, (cause, remedy))
        raise BertqlError(f"cannot load the model {name.location}: {cause}", remedy) from error
    finally:
        transformers.logging.set_tqdm_hook(previous_hook)
        for log, level in zip(logs, levels, strict=True):
            log.set_verbosity(level)
