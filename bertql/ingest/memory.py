"""Handing freed memory back to the system."""

import ctypes
import platform


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed, so without this a long build grows by hundreds of megabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
