"""Failures of the machine, which each library reports in its own way."""

import errno
import os

from bertql.common.errors import BertqlError

_NO_ROOM = tuple(os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), "")


def system_failure(error: Exception) -> BertqlError | None:
    cause, kind = first_line(error), type(error).__name__
    if isinstance(error, MemoryError) or kind.startswith("OutOfMemory") or "can't allocate memory" in cause:
        return BertqlError("out of memory", "Use fewer layers, a smaller VOCAB, or a SAMPLE of the set.")
    if reason := next((reason for reason in _NO_ROOM if reason in str(error)), None):
        return BertqlError(
            f"there is no room on the disk: {reason}",
            "Free some space and run the statement again. A build resumes from its last checkpoint.",
        )
    if isinstance(error, OSError) or "os error" in cause or kind == "IOException":
        return BertqlError(f"a file operation failed: {cause}", "Check the path, its permissions and the free space.")
    return None
