"""How far the second pass has come."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from bertql.files import replacing


@dataclass
class Checkpoint:
    """`sums` is layer x word x width, on the device. Tokens are encoded in order, so one number says which are done."""

    sums: torch.Tensor
    averaged: torch.Tensor
    tokens_done: int = 0
    tokens_version: int | None = None
    counts: dict[str, int] = field(default_factory=lambda: {"tokens": 0, "unknown": 0, "without_pieces": 0})

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            torch.save(vars(self), draft)

    @classmethod
    def load(cls, path: Path, device: torch.device) -> "Checkpoint | None":
        try:
            state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        except Exception:  # absent, or damaged in any of the ways that unpickling reports: start over
            return None
        return cls(**state | {"sums": state["sums"].to(device)})
