"""Matrix products in torch, without gradients, by the faster of its two CPU libraries.

torch multiplies with MKL, which leaves AVX-512 unused on AMD's processors. oneDNN, which it also ships, uses it on all.
"""

from functools import cache
from typing import Literal, get_args

import torch
from torch import Tensor

PREFERS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_USUAL_ROWS = 1024

type Gelu = Literal["none", "tanh"]


def uses_onednn(device: torch.device) -> bool:
    return PREFERS_ONEDNN and device.type == "cpu" and _onednn_operators_work()


def is_fast_in_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    abilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(abilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right + bias. Of the two, only `right` is transposed for free."""
    if uses_onednn(left.device) and left.numel() and right.numel():
        return _by_onednn(left, right.T, bias)
    return torch.nn.functional.linear(left, right.T, bias)


class PreparedLinear(torch.nn.Module):
    """A linear layer for oneDNN. Its first use lays the weights out, so a block that never runs is never read.

    If `gelu` is set, to torch's name for an approximation, it applies that too, while each tile is still in cache.
    """

    def __init__(self, weights: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.gelu: Gelu | None = None
        self._weights = weights.detach()
        self._bias = None if bias is None else bias.detach()
        self._in_bfloat16: tuple[Tensor, Tensor | None] | None = None

    def forward(self, rows: Tensor) -> Tensor:
        # Autocast does not reach oneDNN's operators.
        if torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16:
            bias = None if self._in_bfloat16 or self._bias is None else self._bias.bfloat16()
            self._in_bfloat16 = self._in_bfloat16 or (_laid_out(self._weights.to_dense().bfloat16()), bias)
            return _by_onednn(rows.bfloat16(), *self._in_bfloat16, self.gelu)
        if not (weights := self._weights).is_mkldnn:  # two threads that both get here make the same thing
            self._weights = weights = _laid_out(weights)
        return _by_onednn(rows, weights, self._bias, self.gelu)


@cache
def _onednn_operators_work() -> bool:
    """Both are private to torch, so any release may drop or change them."""
    rows, weights, bias = torch.arange(48, dtype=torch.float32, device="cpu").view(6, 8).split([2, 3, 1])
    bias = bias[0, :3]
    products, gelu = (rows[:, None] * weights).sum(dim=2), torch.nn.functional.gelu
    try:
        plain = [torch.equal(_by_onednn(rows, form, bias), products + bias) for form in (weights, _laid_out(weights))]
        fused = [
            torch.allclose(
                _by_onednn(rows / 512, weights, None, kind), gelu(products / 512, approximate=kind), atol=1e-6
            )
            for kind in get_args(Gelu.__value__)
        ]
        return all(plain + fused)
    except AttributeError, RuntimeError, TypeError:
        return False


def _laid_out(weights: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weights.contiguous(), _USUAL_ROWS)


def _by_onednn(rows: Tensor, weights: Tensor, bias: Tensor | None, gelu: Gelu | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weights, bias, "gelu" if gelu else "none", [], gelu or "")
