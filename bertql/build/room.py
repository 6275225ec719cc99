"""Refusing a build that cannot fit the disk or the memory, with the clauses that would make it fit."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from bertql.build.memory import free_memory
from bertql.build.plan import Plan
from bertql.common.errors import BertqlError
from bertql.common.text import byte_size, listed

_SHARE_SUGGESTED = 0.9  # of the room; KEEP rounds up to whole contexts, and other programs take their part

# The bytes that a plan needs, by what they are for.
Needs = Callable[[Plan], dict[str, int]]


def require_disk(plan: Plan, free: int, text_bytes: int, workers: int) -> None:
    def needs(plan: Plan) -> dict[str, int]:
        # A checkpoint is written before the one that it replaces goes. The words table later takes that room.
        return {
            f"{plan.kept:,} kept tokens": plan.kept * plan.vector_bytes,
            f"{plan.words:,} words and their checkpoints": 2 * workers * plan.sums_bytes,
            "the text": text_bytes,
        }

    _require(plan, needs, free, "disk")


def require_memory(plan: Plan, device: torch.device, tokens_in_flight: int, process_limit: int | None = None) -> None:
    """To be called once the model is loaded."""

    def needs(plan: Plan) -> dict[str, int]:
        layers, _, width = plan.sums_shape
        return {
            f"the running sums of {plan.words:,} words": plan.sums_bytes,
            "the batches at work": 4 * layers * width * min(tokens_in_flight, plan.needed),
        }

    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        _require(plan, needs, torch.cuda.mem_get_info(device)[0] + cached, "GPU memory")
    elif device.type == "mps":
        _require(plan, needs, torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory(), "GPU memory")
    else:
        _require(plan, needs, free_memory(process_limit), "memory")


def _require(plan: Plan, needs: Needs, free: int, resource: str) -> None:
    parts = needs(plan)
    if (total := sum(parts.values())) <= free:
        return
    shares = listed(f"{byte_size(size)} for {purpose}" for purpose, size in parts.items() if size)
    remedies = _remedies(plan, lambda smaller: sum(needs(smaller).values()) <= _SHARE_SUGGESTED * free)
    clauses = "KEEP, VOCAB and LAYER" if plan.verb == "ingest" else "LAYER and the source"
    raise BertqlError(
        f"the build needs {byte_size(total)} of {resource}, and {byte_size(free)} is free: {shares}",
        f"It would fit with {listed(remedies, 'or')}." if remedies else f"Make room, or narrow {clauses} together.",
    )


def _remedies(plan: Plan, fits: Callable[[Plan], bool]) -> list[str]:
    """Each clause that is enough alone."""

    def most(limit: int, with_count: Callable[[int], Plan]) -> int:
        """The largest count that fits, cut to two digits, or -1."""
        count = bisect_right(range(limit), False, key=lambda count: not fits(with_count(count))) - 1
        return count - count % 10 ** max(0, len(str(count)) - 2)

    def with_options(**options: Any) -> Plan:
        return replace(plan, options=replace(plan.options, **options))

    # Two thirds up is where queries look by default.
    layers = sorted(plan.options.layers, key=lambda layer: abs(layer - 2 * plan.model.depth / 3))
    remedies = []
    if plan.verb == "ingest":
        if (kept := most(plan.kept, lambda count: replace(plan, kept=count))) >= (0 if plan.words else 1):
            remedies.append(f"KEEP {kept}")
        if (words := most(plan.words, lambda count: replace(plan, words=count))) > 0:
            remedies.append(f"VOCAB {words}")
    if (count := most(len(layers), lambda count: with_options(layers=tuple(layers[:count])))) > 0:
        remedies.append("LAYER " + ",".join(map(str, sorted(layers[:count]))))
    if fits(with_options(precision="float16")):
        remedies.append("PRECISION float16")
    return remedies
