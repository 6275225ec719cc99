"""Refusing a build that cannot fit the disk or the memory, with the clauses that would make it fit."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

import torch

from bertql.build.memory import free_memory
from bertql.build.workload import Workload
from bertql.common.errors import BertqlError
from bertql.common.text import byte_size, listed
from bertql.store.options import BuildOptions

_SHARE_SUGGESTED = 0.9  # of what is free; KEEP rounds up to whole contexts, and other programs take their part

# The bytes that a workload needs, by what they are for.
Needs = Callable[[Workload], dict[str, int]]


def require_disk(workload: Workload, free: int, text_bytes: int, workers: int) -> None:
    def needs(workload: Workload) -> dict[str, int]:
        # A checkpoint is written before the one that it replaces goes. The words table later takes that space.
        return {
            f"{workload.kept:,} kept tokens": workload.kept * workload.vector_bytes,
            f"{workload.pooled:,} context vectors": workload.pooled * workload.vector_bytes,
            "a sorted copy of the rows": workload.copied * workload.vector_bytes,
            f"{workload.words:,} words and their checkpoints": 2 * workers * workload.sums_bytes,
            "the text": text_bytes,
        }

    _require(workload, needs, free, "disk")


def require_memory(
    workload: Workload, device: torch.device, tokens_in_flight: int, process_limit: int | None = None
) -> None:
    """To be called once the model is loaded."""

    def needs(workload: Workload) -> dict[str, int]:
        layers, _, width = workload.sums_shape
        return {
            f"the running sums of {workload.words:,} words": workload.sums_bytes,
            "the batches at work": 4 * layers * width * min(tokens_in_flight, workload.needed),
        }

    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        _require(workload, needs, torch.cuda.mem_get_info(device)[0] + cached, "GPU memory")
    elif device.type == "mps":
        _require(
            workload, needs, torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory(), "GPU memory"
        )
    else:
        _require(workload, needs, free_memory(process_limit), "memory")


def _require(workload: Workload, needs: Needs, free: int, resource: str) -> None:
    parts = needs(workload)
    if (total := sum(parts.values())) <= free:
        return
    shares = listed(f"{byte_size(size)} for {purpose}" for purpose, size in parts.items() if size)
    remedies = _remedies(workload, lambda smaller: sum(needs(smaller).values()) <= _SHARE_SUGGESTED * free)
    clauses = "KEEP, VOCAB and LAYER" if _keeps_a_sample(workload) else "LAYER and the source"
    hint = f"It would fit with {listed(remedies, 'or')}." if remedies else f"Free some, or narrow {clauses} together."
    raise BertqlError(
        f"the build needs {byte_size(total)} of {resource}, and {byte_size(free)} is free: {shares}",
        "Free some, and run it again. APPEND keeps the collection's options." if workload.verb == "append" else hint,
    )


def _keeps_a_sample(workload: Workload) -> bool:
    return workload.verb == "ingest" and not workload.options["span"] and not workload.options["keep_contexts"]


def _remedies(workload: Workload, fits: Callable[[Workload], bool]) -> list[str]:
    """Each clause that is enough alone."""

    def most(limit: int, with_count: Callable[[int], Workload]) -> int:
        """The largest count that fits, cut to two digits, or -1."""
        count = bisect_right(range(limit), False, key=lambda count: not fits(with_count(count))) - 1
        return count - count % 10 ** max(0, len(str(count)) - 2)

    def with_options(options: BuildOptions) -> Workload:
        return replace(workload, options=workload.options | options)

    def keeping(tokens: int) -> Workload:
        return replace(workload, kept=tokens, pooled=workload.pooled * tokens // workload.kept)

    # Two thirds up is where queries look by default.
    layers = sorted(workload.options["layers"], key=lambda layer: abs(layer - 2 * workload.model.depth / 3))
    remedies = []
    if _keeps_a_sample(workload) and (kept := most(workload.kept, keeping)) >= (0 if workload.words else 1):
        remedies.append(f"KEEP {kept}")
    if workload.verb == "ingest" and (words := most(workload.words, lambda count: replace(workload, words=count))) > 0:
        remedies.append(f"VOCAB {words}")
    if (count := most(len(layers), lambda count: with_options({"layers": layers[:count]}))) > 0:
        remedies.append("LAYER " + ",".join(map(str, sorted(layers[:count]))))
    if fits(with_options({"precision": "float16"})):
        remedies.append("PRECISION float16")
    return remedies
