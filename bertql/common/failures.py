"""Failures of the machine, which each library reports in its own way."""

import errno
import os

from bertql.common.errors import BertqlError

_DISK_FULL = tuple(os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
# How torch's allocators, CUDA, cuBLAS, cuDNN and MPS word it, in a RuntimeError.
_OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "bad_alloc",
    "_ALLOC_FAILED",
    "Invalid buffer size",
)


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), "")


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__.startswith("OutOfMemory"):
        return True
    return isinstance(error, RuntimeError) and any(words in first_line(error) for words in _OUT_OF_MEMORY)


def machine_limit(error: Exception) -> BertqlError | None:
    """The error to show if the memory or the disk is full."""
    if is_out_of_memory(error):
        return BertqlError(
            "out of memory",
            "In a query, use fewer layers or a SAMPLE of the set. In a build, use fewer layers or a smaller VOCAB.",
        )
    if reason := next((reason for reason in _DISK_FULL if reason in str(error)), None):
        return BertqlError(
            f"there is no room on the disk: {reason}",
            "Free some space and run the statement again. A build resumes from its last checkpoint.",
        )
    return None


def system_failure(error: Exception) -> BertqlError | None:
    if limit := machine_limit(error):
        return limit
    cause = first_line(error)
    if isinstance(error, OSError) or "os error" in cause or type(error).__name__ == "IOException":
        return BertqlError(f"a file operation failed: {cause}", "Check the path, its permissions and the free space.")
    return None
