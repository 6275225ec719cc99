"""torch's settings while bertql computes: the caller's do not reach our work, and ours do not outlast it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any

import numpy as np
import torch

from bertql.common.devices import DEVICES

_ATTENTION_KERNELS = {"flash": True, "mem_efficient": True, "math": True, "cudnn": False}  # cuDNN compiles every shape


@contextmanager
def isolated_torch() -> Iterator[None]:
    """Run the block with torch's defaults and full float32 precision. Threads that it starts have them too."""
    with ExitStack() as undo:
        _PROCESS_SETTINGS.hold(undo)
        undo.enter_context(torch.inference_mode(False))  # this turns gradients on as well
        for device in filter(torch.is_autocast_enabled, DEVICES):
            undo.enter_context(torch.autocast(device, enabled=False))
        if torch.get_default_device().type != "cpu":  # a device context slows every call, so only where needed
            undo.enter_context(torch.device("cpu"))
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """For many tiny operations, where threads would spend most of their time waiting for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def default_thread_count() -> int:
    if (stated := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(stated):
        return int(stated)
    usable = os.process_cpu_count() or 1
    return min(usable, torch.cpu.get_capabilities().get("num_physical_cores") or usable)


class _ProcessSettings:
    """The settings that all threads share. The first holder replaces them, and the last puts the caller's back."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._holders = 0
        self._undo = ExitStack()

    def hold(self, until: ExitStack) -> None:
        with self._lock:
            self._holders += 1
            until.callback(self._release)
            if self._holders > 1:
                return
            _replace_shared_settings(self._undo)
            # OpenMP keeps a count for each thread, so the thread that changes it must be the one to put it back.
            if (threads := torch.get_num_threads()) != (wanted := default_thread_count()):
                until.callback(torch.set_num_threads, threads)
                torch.set_num_threads(wanted)

    def _release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._undo.close()


_PROCESS_SETTINGS = _ProcessSettings()


def _replace_shared_settings(undo: ExitStack) -> None:
    undo.callback(torch.set_default_dtype, torch.get_default_dtype())
    torch.set_default_dtype(torch.float32)
    if torch.are_deterministic_algorithms_enabled():
        warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
        undo.callback(torch.use_deterministic_algorithms, True, warn_only=warn_only)
        torch.use_deterministic_algorithms(False)

    undo.callback(torch.set_rng_state, torch.get_rng_state())
    undo.callback(np.random.set_state, np.random.get_state())  # BigBird seeds NumPy's global generator
    torch.default_generator.manual_seed(0)

    backends: Any = torch.backends
    for operation in (backends.cuda.matmul, backends.mkldnn.matmul, backends.mkldnn.conv):
        if (precision := operation.fp32_precision) not in ("none", "ieee"):
            undo.callback(_restore_precision, operation, precision)
            operation.fp32_precision = "ieee"
    # cuDNN's convolutions use TF32 by default, and that default cannot be put back once it is overridden.
    for owner, flag in ((backends.cuda.matmul, "allow_fp16_accumulation"), (backends.cudnn, "enabled")):
        undo.callback(setattr, owner, flag, getattr(owner, flag))
        setattr(owner, flag, False)
    for kernel, enabled in _ATTENTION_KERNELS.items():  # sdpa_kernel() could not be left by another thread
        enable = getattr(backends.cuda, f"enable_{kernel}_sdp")
        undo.callback(enable, getattr(backends.cuda, f"{kernel}_sdp_enabled")())
        enable(enabled)


def _restore_precision(operation: Any, precision: str) -> None:
    """A precision that was inherited from torch.backends must be inherited again."""
    operation.fp32_precision = "none"
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision
