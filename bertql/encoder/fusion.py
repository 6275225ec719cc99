"""Rewrites a network for oneDNN, so that it computes the same in fewer passes over memory."""

import torch
from transformers import activations
from transformers.pytorch_utils import Conv1D

from bertql.kernels.products import Gelu, PreparedLinear

# A feed-forward part's first layer and its activation, as BERT and its kin, DistilBERT and GPT-2 name them.
_ACTIVATED_LAYERS = {"dense": "intermediate_act_fn", "lin1": "activation", "c_fc": "act"}
_GELUS: dict[type, Gelu] = {
    activations.GELUActivation: "none",
    activations.NewGELUActivation: "tanh",
    activations.GELUTanh: "tanh",
}


class _AddAndNormalise(torch.nn.Module):
    """BERT's two output modules, with the residual added in place."""

    def __init__(self, original: torch.nn.Module) -> None:
        super().__init__()
        self.dense, self.norm = original.get_submodule("dense"), original.get_submodule("LayerNorm")

    def forward(self, hidden: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        return self.norm(self.dense(hidden).float().add_(residual))


def prepare_linear_layers(module: torch.nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, torch.nn.Linear | Conv1D):  # GPT-2's Conv1D is a linear layer, transposed
            weights = child.weight.T if isinstance(child, Conv1D) else child.weight
            setattr(module, name, PreparedLinear(weights, child.bias))
        else:
            prepare_linear_layers(child)


def fuse_blocks(network: torch.nn.Module) -> None:
    """For the families that can be packed, whose modules are known."""
    prepare_linear_layers(network)
    for module in list(network.modules()):
        parts = dict(module.named_children())
        for layer, activation in _ACTIVATED_LAYERS.items():
            if isinstance(linear := parts.get(layer), PreparedLinear) and type(parts.get(activation)) in _GELUS:
                linear.gelu = _GELUS[type(parts[activation])]
                setattr(module, activation, torch.nn.Identity())
        if "output" in parts and dict(parts["output"].named_children()).keys() == {"dense", "LayerNorm", "dropout"}:
            module.output = _AddAndNormalise(parts["output"])
