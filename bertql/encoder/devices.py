"""Where torch computes."""

import warnings

import torch

from bertql.common.errors import BertqlError
from bertql.common.failures import first_line


def choose_device(wanted: str | None) -> torch.device:
    """The device asked for, or else the first GPU that works, or else the CPU."""
    if wanted is None:
        return torch.device(next((kind for kind in ("cuda", "mps") if _fault(kind) is None), "cpu"))
    if fault := _fault(wanted):
        hint = "Leave the device out to use the best one that works, or install a build of PyTorch for this GPU."
        raise BertqlError(fault, hint)
    return torch.device(wanted)


def _fault(kind: str) -> str | None:
    with warnings.catch_warnings(action="ignore"):  # torch warns at length about a GPU or driver that is too old
        if not torch.get_device_module(kind).is_available():
            return f"PyTorch finds no {kind} device"
        try:
            _run_one_kernel(kind)
        except RuntimeError as error:
            return f"PyTorch cannot run on this {kind} device: {first_line(error)}"
    return None


def _run_one_kernel(kind: str) -> None:
    """is_available() only counts devices, whether or not this build of torch has code for them."""
    torch.ones(2, dtype=torch.float32, device=kind).sum().item()
