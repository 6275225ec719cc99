"""Where torch computes."""

import torch

from bertql.common.errors import BertqlError


def choose_device(wanted: str | None) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if wanted is not None and not present.get(wanted):
        raise BertqlError(f"PyTorch finds no {wanted} device", "Leave the device out to use the best one present.")
    return torch.device(wanted or next(kind for kind, found in present.items() if found))
