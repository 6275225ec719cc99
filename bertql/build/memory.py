"""How much memory is left, and handing freed memory back to the system."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
# For each version of cgroups, by controller: the file with the limit, and the statistic of what cannot be reclaimed.
_ACCOUNTS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def free_memory(process_limit: int | None = None) -> int:
    """Bytes that this process can still take, within the limits of any container or batch job around it."""
    memory, own = psutil.virtual_memory(), psutil.Process().memory_info().rss
    # Other systems make swap as they need it.
    available = [memory.available + psutil.swap_memory().free if sys.platform == "linux" else memory.total - own]
    available += [process_limit - own] if process_limit else []
    return max(0, min([*available, *_available_in_groups()]))


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed, so without this a long build grows by hundreds of megabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _available_in_groups() -> Iterator[int]:
    """SLURM sets its limit on a group some levels above the process's own."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller not in _ACCOUNTS:
            continue
        limit_file, statistic = _ACCOUNTS[controller]
        own = Path(name.lstrip("/"))
        for group in (GROUPS / controller / level for level in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):  # not mounted, or without a limit
                statistics = dict(row.split() for row in (group / "memory.stat").read_text().splitlines())
                yield int((group / limit_file).read_text()) - int(statistics[statistic])
