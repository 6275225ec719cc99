"""A language-model head apart from its network, so that it runs only on the vectors that are read."""

import threading
from contextlib import ExitStack, suppress
from typing import Any

import torch
import transformers

from bertql.common.errors import BertqlError
from bertql.common.failures import first_line, is_out_of_memory
from bertql.common.models import ModelInfo
from bertql.encoder.architectures import A_LANGUAGE_MODEL, no_trained_head
from bertql.encoder.forward import ROW_STEP, copy_sharing_weights
from bertql.encoder.fusion import prepare_linear_layers
from bertql.encoder.loading import load_language_model
from bertql.encoder.quiet import quiet_libraries
from bertql.encoder.trial import TOLERANCE
from bertql.kernels.products import uses_onednn
from bertql.kernels.settings import isolated_torch

_TRIAL_IDS = range(5, 13)
_LOGITS_AT_ONCE = 7_500_000  # a larger tensor would be mapped from the system anew each time
_FEWEST_ROWS = 64  # with fewer, the product waits for the output matrix to be read


class Head:
    """The model's own code computes the logits, with any scaling or capping, from vectors that replace its network's.

    It takes `model` over, and frees its blocks.
    """

    def __init__(self, model: Any, device: torch.device) -> None:
        self._model, self._given = model.to(device), threading.local()
        result, outputs = _traced(model, torch.tensor([_TRIAL_IDS], device=device))
        network = [module for module in outputs if isinstance(module, transformers.PreTrainedModel)][-1]
        output, last_layer, given = outputs[network], result.hidden_states[-1][0], self._given
        kind, name = type(output), next(iter(output))
        self._final_norm = _final_norm(network, outputs, output[0])
        self._is_last_normalised = torch.equal(last_layer, output[0][0])
        self.width: int = output[0].shape[-1]
        self.rows_at_once = max(_FEWEST_ROWS, _LOGITS_AT_ONCE // result.logits.shape[-1] // ROW_STEP * ROW_STEP)

        for blocks in _block_lists(network):
            del blocks[:]
        plain = copy_sharing_weights(model)
        if uses_onednn(device):
            prepare_linear_layers(model)
        path = next(path for path, module in model.named_modules() if module is network)
        expected = result.logits[0].log_softmax(dim=1)
        for self._model in (model, plain):  # some heads look into their linear layers, and so need the plain ones
            self._model.get_submodule(path).forward = lambda *_, **__: kind(**{name: given.vectors[None]})
            with suppress(AttributeError):
                errors = self.log_probabilities(self.normalised(last_layer, is_last=True)) - expected
                if errors.norm() <= TOLERANCE * expected.norm():
                    return
        raise ValueError("it needs more than the last layer's vectors")

    def normalised(self, vectors: torch.Tensor, is_last: bool) -> torch.Tensor:
        """Where the network ends with a normalisation, the head has only ever seen vectors after it."""
        is_done = self._final_norm is None or (is_last and self._is_last_normalised)
        return vectors if is_done else self._final_norm(vectors[None])[0]

    def log_probabilities(self, vectors: torch.Tensor) -> torch.Tensor:
        """Row x piece."""
        self._given.vectors = padded = torch.nn.functional.pad(vectors, (0, 0, 0, -len(vectors) % ROW_STEP))
        ids = torch.zeros(1, len(padded), dtype=torch.int64, device=vectors.device)
        return self._model(input_ids=ids, return_dict=True).logits[0, : len(vectors)].log_softmax(dim=1)


def load_head(info: ModelInfo, device: torch.device) -> Head:
    """One block shows how the head is attached, so the others are loaded only if the model cannot do without them."""
    try:
        head = _loaded(info, device, blocks=1)
    except BertqlError:
        head = _loaded(info, device, blocks=None)
    if head is None:
        raise no_trained_head(info.name)
    return head


def _loaded(info: ModelInfo, device: torch.device, blocks: int | None) -> Head | None:
    if (model := load_language_model(info, blocks)) is None:
        return None
    try:
        with isolated_torch(), quiet_libraries(), torch.no_grad():
            return Head(model, device)
    except Exception as error:
        if is_out_of_memory(error):
            raise
        message = f"the head of {info.name.short} cannot be run apart from its network: {first_line(error)}"
        raise BertqlError(message, A_LANGUAGE_MODEL) from error


def _traced(model: Any, ids: torch.Tensor) -> tuple[Any, dict[torch.nn.Module, Any]]:
    """The model's output, and that of each module in it, in the order in which they end."""
    outputs: dict[torch.nn.Module, Any] = {}
    with ExitStack() as hooks:
        for module in list(model.modules())[1:]:
            hooks.enter_context(module.register_forward_hook(lambda one, _, output: outputs.update({one: output})))
        return model(input_ids=ids, output_hidden_states=True, return_dict=True), outputs


def _final_norm(network: Any, outputs: dict[torch.nn.Module, Any], last: torch.Tensor) -> Any:
    in_blocks = {module for blocks in _block_lists(network) for module in blocks.modules()}
    norms = (module for module in network.modules() if "Norm" in type(module).__name__ and module not in in_blocks)
    return next(
        (norm for norm in norms if norm in outputs and torch.equal(outputs[norm].view(-1), last.view(-1))), None
    )


def _block_lists(network: Any) -> list[torch.nn.ModuleList]:
    return [module for module in network.modules() if isinstance(module, torch.nn.ModuleList)]
