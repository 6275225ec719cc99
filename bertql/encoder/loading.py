"""Configurations, tokenizers and weights from the hub, a folder or memory, with failures put in plain words."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import errors as hub_errors
from huggingface_hub import hf_hub_download, resolve_revision

from bertql.common.errors import BertqlError
from bertql.common.failures import first_line, machine_limit
from bertql.common.models import ModelInfo, ModelName, folder_revision
from bertql.encoder.architectures import HeadShape, head_shape, is_causal, text_network, text_shape
from bertql.encoder.pieces import PieceSplitter
from bertql.encoder.quiet import quiet_libraries
from bertql.encoder.snapshots import snapshot_of
from bertql.kernels.settings import isolated_torch

# A gated repository's error is a kind of the unknown one's, so it comes first.
_HUB_FAILURES: dict[Any, tuple[str, str]] = {
    hub_errors.GatedRepoError: ("it is gated", "Accept its terms on its hub page, then run `hf auth login`."),
    hub_errors.RepositoryNotFoundError: (
        "the hub has no such model",
        "Check the id, or the path if you meant a folder. A private model needs `hf auth login`.",
    ),
    hub_errors.RevisionNotFoundError: (
        "the hub has no such revision",
        "REVISION takes a branch, a tag or a commit, as listed on the model's hub page.",
    ),
    (hub_errors.RevisionResolutionError, hub_errors.LocalEntryNotFoundError): (
        "the hub cannot be reached, and the cache has no copy",
        "Check your connection and HF_HUB_OFFLINE, or name a folder that holds the model.",
    ),
}
# transformers raises plain errors for these, so only their words tell them apart.
_LIBRARY_FAILURES = {
    "trust_remote_code": ("it needs code of its own, which bertql never runs", "Use a model that transformers knows."),
    "does not recognize this architecture": (
        "transformers does not know its architecture",
        "If the model is new, upgrade transformers.",
    ),
}
# sentence-transformers' names. Dividing by the square root of the length changes only a vector's length.
_SENTENCE_POOLS = {"mean": "mean", "mean_sqrt_len": "mean", "cls": "cls", "max": "max", "lasttoken": "last"}


def describe(name: ModelName) -> ModelInfo:
    """Identify the weights that `name` means today, reading only the configuration."""
    with _loading(name):
        if name.is_in_memory:
            revision = snapshot_of(name).info.revision
        elif name.is_folder:
            revision = folder_revision(name.location)
        else:
            revision = resolve_revision(name.location, revision=name.revision).resolved
        return ModelInfo(name, revision, *text_shape(_load_config(name, revision)))


@cache
def default_prefix(info: ModelInfo) -> str:
    """A causal model's first position is an attention sink, so something must come before the first word."""
    needs_one = is_causal(_load_config(info.name, info.revision))
    return "\n" if needs_one and not len(PieceSplitter(load_tokenizer(info)).leading) else ""


def default_context_pooling(info: ModelInfo) -> str:
    """A sentence-transformers model's own pooling, or else the mean."""
    with _loading(info.name):
        modules = _read_json(info, "modules.json") or []
        folder = next((module["path"] for module in modules if module["type"].endswith(".Pooling")), None)
        settings = folder and _read_json(info, f"{folder}/config.json")
    if not settings:
        return "mean"
    flags = [flag.removeprefix("pooling_mode_") for flag, on in settings.items() if "pooling_mode_" in flag and on]
    stated = settings.get("pooling_mode") or flags
    modes = [stated] if isinstance(stated, str) else stated
    mode = " and ".join(mode.removesuffix("_tokens").removesuffix("_token") for mode in modes) or "mean"
    if mode not in _SENTENCE_POOLS:
        raise BertqlError(
            f"{info.name.short} pools its sentences by {mode}, which bertql does not have",
            "Choose another with POOL CONTEXTS mean, cls, last or max. Its vectors will not be the model's own.",
        )
    return _SENTENCE_POOLS[mode]


def load_tokenizer(info: ModelInfo) -> Any:
    if info.name.is_in_memory:
        return deepcopy(snapshot_of(info.name).tokenizer)
    with _loading(info.name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(**_address(info.name, info.revision))
    # A folder without tokenizer files loads as a tokenizer that knows only its special tokens.
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise BertqlError(
            f"{info.name.location} has no tokenizer that gives character offsets",
            "Save the model and a fast tokenizer in one folder, each with save_pretrained(), and use that folder.",
        )
    return tokenizer


def load_network(info: ModelInfo) -> Any:
    """The part of the model that reads text. Each call gives a new object, which the caller may rewrite."""
    with _loading(info.name), isolated_torch(), torch.random.fork_rng(devices=[]):
        if info.name.random:
            torch.default_generator.manual_seed(0)
            config = _load_config(info.name, info.revision)
            return text_network(transformers.AutoModel.from_config(config, dtype=torch.float32)).eval()
        model, missing = _load_weights(info, transformers.MODEL_MAPPING, transformers.AutoModel)
        network = text_network(model)
    used = {id(weight) for name, weight in network.state_dict(keep_vars=True).items() if not name.startswith("pooler")}
    weights = model.state_dict(keep_vars=True)
    if needed := sorted(name for name in missing if id(weights.get(name)) in used):
        raise BertqlError(
            f"{info.name.location} lacks {len(needed)} of its weights, such as {needed[0]}",
            "Save the whole model with save_pretrained(), after merging any adapters or pruning masks into it.",
        )
    return network.eval()


@cache
def describe_head(info: ModelInfo) -> HeadShape:
    return head_shape(_load_config(info.name, info.revision), info.name)


def load_language_model(info: ModelInfo, blocks: int | None = None) -> Any | None:
    """The model with its masked or causal language-model head, or None if it has no trained one.

    With `blocks`, only so many of its first blocks are loaded.
    """
    config = _load_config(info.name, info.revision)
    causal = is_causal(config)
    classes = transformers.MODEL_FOR_CAUSAL_LM_MAPPING if causal else transformers.MODEL_FOR_MASKED_LM_MAPPING
    if info.name.random or type(config) not in classes:
        return None
    with _loading(info.name), isolated_torch():
        loader = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForMaskedLM
        if blocks:
            text = config.get_text_config()
            text.num_hidden_layers = blocks
            if getattr(text, "layer_types", None):
                text.layer_types = text.layer_types[:blocks]
        model, missing = _load_weights(info, classes, loader, config)
    return None if missing else model.eval()  # a checkpoint without a head loads all the same, with a random one


def load_output_matrix(info: ModelInfo) -> torch.Tensor:
    """The language-model head's last matrix: a row for each piece."""
    hint = "Use SOLVER fast or xavier, which need none."
    if (model := load_language_model(info)) is None:
        raise BertqlError(f"{info.name.short} has no output matrix: it has no trained language-model head", hint)
    matrix = model.get_output_embeddings().weight.detach()
    if matrix.shape[1] != info.width:
        raise BertqlError(f"{info.name.short} has no output matrix as wide as its layers", hint)
    return matrix


def _load_config(name: ModelName, revision: str) -> Any:
    if name.is_in_memory:
        return deepcopy(snapshot_of(name).config)
    with _loading(name):
        return transformers.AutoConfig.from_pretrained(**_address(name, revision))


def _load_weights(info: ModelInfo, classes: Any, loader: Any, config: Any = None) -> tuple[Any, list[str]]:
    """A model, and the names of the weights that had to be made up. An Auto class cannot load from memory."""
    config = config or _load_config(info.name, info.revision)
    if info.name.is_in_memory:
        loader, weights = classes[type(config)], dict(snapshot_of(info.name).weights)
        source = {"pretrained_model_name_or_path": None, "state_dict": weights}
    else:
        source = _address(info.name, info.revision)
    model, report = loader.from_pretrained(**source, config=config, dtype=torch.float32, output_loading_info=True)
    return model, list(report["missing_keys"])


def _read_json(info: ModelInfo, file: str) -> Any:
    """One of the model's small files, or None if it has no such file."""
    if info.name.is_in_memory:
        return None
    try:
        if info.name.is_folder:
            return json.loads(Path(info.name.location, file).read_bytes())
        return json.loads(Path(hf_hub_download(info.name.location, file, revision=info.revision)).read_bytes())
    except FileNotFoundError, hub_errors.EntryNotFoundError:
        return None


def _address(name: ModelName, revision: str) -> dict[str, Any]:
    pinned = {} if name.is_folder else {"revision": revision}
    return {"pretrained_model_name_or_path": name.location, "trust_remote_code": False, **pinned}


@contextmanager
def _loading(name: ModelName) -> Iterator[None]:
    """Silence the libraries for the block, and reduce their errors to one line."""
    try:
        with quiet_libraries():
            yield
    except BertqlError:
        raise
    except Exception as error:
        cause, remedy = _explained(error, name)
        raise BertqlError(f"cannot load the model {name.spelled_out}: {cause}", remedy) from error


def _explained(error: Exception, name: ModelName) -> tuple[str, str]:
    if limit := machine_limit(error):
        return limit.message, "Make room for it, or use a smaller model."
    chain = (error, error.__cause__)  # transformers wraps the hub's errors in an OSError
    known = [words for kind, words in _HUB_FAILURES.items() if any(isinstance(link, kind) for link in chain)]
    if isinstance(error, hub_errors.HfHubHTTPError) and error.response.status_code == 404:  # a mirror may say no more
        known.append(("the hub has no such model or revision", "Check both against the model's hub page."))
    known += [words for phrase, words in _LIBRARY_FAILURES.items() if phrase in str(error)]
    remedy = "It must hold what save_pretrained() writes for a transformers model and its tokenizer."
    if not name.is_folder and not name.is_in_memory:
        remedy += " If it does, check your connection and run the statement again."
    return next(iter(known), (first_line(error) or type(error).__name__, remedy))
