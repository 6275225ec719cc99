"""What differs between architectures: which part reads text, how deep it is, and how long an input it takes."""

import inspect
import re
from dataclasses import dataclass
from typing import Any

import transformers

from bertql.common.errors import BertqlError
from bertql.common.models import ModelName

ANOTHER_MODEL = "Use a text model, such as google-bert/bert-base-cased."
A_LANGUAGE_MODEL = (
    "USE MODEL a masked or causal language model, such as google-bert/bert-base-cased or openai-community/gpt2."
)
_TASK_HEAD = re.compile(r"For\w*(Classification|QuestionAnswering|MultipleChoice)")
_UNSTATED_POSITIONS = 512
_BIDIRECTIONAL_GENERATORS = ("xlnet", "bert-generation")  # transformers lists them among the causal models


@dataclass(frozen=True)
class HeadShape:
    """A language-model head was trained on `last_layer`, whose vectors have this `width`."""

    is_causal: bool
    last_layer: int
    width: int


def text_shape(config: Any) -> tuple[int, int]:
    """The number of the last layer that is as wide as the others, and that width."""
    text = config.get_text_config()
    if not all(getattr(text, name, None) for name in ("vocab_size", "num_hidden_layers", "hidden_size")):
        raise BertqlError(f"a {config.model_type} model has no stack of layers that reads text", ANOTHER_MODEL)
    last_is_narrower = getattr(text, "word_embed_proj_dim", text.hidden_size) != text.hidden_size  # OPT-350m
    return text.num_hidden_layers - last_is_narrower, text.hidden_size


def is_causal(config: Any) -> bool:
    """Whether a position sees only those before it."""
    text = config.get_text_config()
    if config.is_encoder_decoder or not getattr(text, "is_causal", True):
        return False
    if type(text) in transformers.MODEL_FOR_MASKED_LM_MAPPING or text.model_type in _BIDIRECTIONAL_GENERATORS:
        return getattr(text, "is_decoder", False)
    return any(type(part) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING for part in (config, text))


def head_shape(config: Any, name: ModelName) -> HeadShape:
    """Only its weights can tell whether a checkpoint of a fitting architecture has the head."""
    text, causal = config.get_text_config(), is_causal(config)
    classes = transformers.MODEL_FOR_CAUSAL_LM_MAPPING if causal else transformers.MODEL_FOR_MASKED_LM_MAPPING
    if name.random:
        message = f"{name.short} is untrained, so it has no trained language-model head"
        raise BertqlError(message, "USE MODEL it without RANDOM.")
    if config.is_encoder_decoder or type(config) not in classes:
        raise BertqlError(f"a {config.model_type} model has no masked or causal language-model head", A_LANGUAGE_MODEL)
    # A causal classifier would load with its embeddings for a head. In memory, `architectures` may be out of date.
    if not name.is_in_memory and any(map(_TASK_HEAD.search, config.architectures or ())):
        raise no_trained_head(name)
    return HeadShape(causal, text.num_hidden_layers, getattr(text, "word_embed_proj_dim", text.hidden_size))


def no_trained_head(name: ModelName) -> BertqlError:
    return BertqlError(
        f"{name.short} has no trained language-model head",
        "A bare encoder or a classifier is saved without one. USE MODEL the model that it was made from, or another "
        "masked or causal language model.",
    )


def text_network(model: Any) -> Any:
    """A multimodal model's text tower, an encoder-decoder's encoder, or else the model itself."""
    if (text := model.config.get_text_config()) is not model.config:
        parts = (part for part in model.modules() if isinstance(part, transformers.PreTrainedModel))
        model = next((part.base_model for part in parts if type(part.config) is type(text)), model)
    # The config does not tell: that of a T5 encoder that was saved alone says is_encoder_decoder=False.
    return model.get_encoder() if "decoder_input_ids" in inspect.signature(model.forward).parameters else model


def longest_input(network: Any) -> int:
    positions = getattr(network.config, "max_position_embeddings", None) or 0
    rope = getattr(network.config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":  # past this length, the longest text would change its whole batch
        positions = rope.get("original_max_position_embeddings", positions)
    return positions - first_position(network) if positions > 0 else _UNSTATED_POSITIONS


def first_position(network: Any) -> int:
    """RoBERTa and its kin number positions from just after the padding index."""
    table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return 0 if padding is None else padding + 1
