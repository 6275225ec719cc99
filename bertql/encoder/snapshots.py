"""Models in memory. bertql works on a copy, so the user's object is never touched and training it changes nothing."""

import hashlib
import json
from copy import deepcopy
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import torch
import transformers

from bertql.common.errors import BertqlError
from bertql.common.models import ModelInfo, ModelName
from bertql.encoder.architectures import text_shape
from bertql.kernels.settings import isolated_torch

# These say where a model came from or how it is run, and change no vector.
_INCIDENTAL_SETTINGS = {"_name_or_path", "architectures", "dtype", "transformers_version", "use_cache"}
_OUTPUT_SETTINGS = {"output_attentions": False, "output_hidden_states": False, "return_dict": True}


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What save_pretrained() would have written, with the weights in float32 on the CPU."""

    info: ModelInfo
    config: Any
    weights: dict[str, torch.Tensor]
    tokenizer: Any


_HELD: WeakValueDictionary[str, Snapshot] = WeakValueDictionary()


@isolated_torch()
def take_snapshot(model: Any, tokenizer: Any) -> Snapshot:
    """The model can be loaded by its name for as long as someone keeps the snapshot."""
    model = getattr(model, "_orig_mod", model)  # what torch.compile() wraps
    _require_plain(model, tokenizer)
    config, weights = deepcopy(model.config), _copy_weights(model)
    config._attn_implementation = None
    config.update(_OUTPUT_SETTINGS)
    digest = _digest(config, weights, tokenizer)
    info = ModelInfo(ModelName.in_memory(digest), digest, *text_shape(config))
    return _HELD.setdefault(info.name.location, Snapshot(info, config, weights, deepcopy(tokenizer)))


def snapshot_of(name: ModelName) -> Snapshot:
    if (snapshot := _HELD.get(name.location)) is None:
        raise name.no_longer_in_memory()
    return snapshot


def _require_plain(model: Any, tokenizer: Any) -> None:
    if not isinstance(model, transformers.PreTrainedModel):
        raise BertqlError(
            f"a {type(model).__name__} is not a transformers model",
            "Pass the transformers model inside it: model.module of a parallel wrapper, model[0].auto_model of a "
            "SentenceTransformer, or copy.deepcopy(model).merge_and_unload() of a PEFT model. "
            "An id or a folder goes in USE MODEL.",
        )
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise BertqlError(
            f"a {type(tokenizer).__name__} is not a tokenizer that gives character offsets",
            "Pass the model's fast tokenizer, from AutoTokenizer.from_pretrained().",
        )
    for kind in map(type, model.base_model.modules()):
        if kind.__module__.partition(".")[0] not in ("torch", "transformers"):
            raise BertqlError(
                f"the model has a module of its own, {kind.__name__}, and bertql runs only transformers' code",
                "Pass a model of a standard architecture, with any adapters merged into its weights.",
            )
    if getattr(model.config, "quantization_config", None) or any(weight.is_meta for weight in model.parameters()):
        raise BertqlError(
            "the model's weights are quantised, or not all in memory",
            "Load it without quantization_config and device_map, or give its id or folder to USE MODEL.",
        )


def _copy_weights(model: Any) -> dict[str, torch.Tensor]:
    """Tied weights stay one tensor."""
    named = model.state_dict(keep_vars=True)
    distinct = {id(weight): weight.detach() for weight in named.values()}
    copies = {
        key: weight.to("cpu", torch.float32 if weight.is_floating_point() else weight.dtype, copy=True).contiguous()
        for key, weight in distinct.items()
    }
    return {name: copies[id(weight)] for name, weight in named.items()}


def _digest(config: Any, weights: dict[str, torch.Tensor], tokenizer: Any) -> str:
    rules = json.loads(tokenizer.backend_tokenizer.to_str())
    rules |= {"truncation": None, "padding": None}  # each call of a tokenizer leaves its arguments here
    settings = _essential(json.loads(config.to_json_string(use_diff=False)))
    shapes = {name: weight.shape for name, weight in weights.items()}
    description = [settings, rules, tokenizer.special_tokens_map, tokenizer.model_max_length, shapes]
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name in sorted(weights):
        digest.update(weights[name].numpy().data)
    return digest.hexdigest()[:40]


def _essential(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _essential(value) if isinstance(value, dict) else value
        for name, value in settings.items()
        if name not in _INCIDENTAL_SETTINGS
    }
