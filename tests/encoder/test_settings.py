"""torch's settings stay on their own side."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event

import numpy as np
import pytest
import torch
from tiny_encoders import LAYERS, LONG, SHORT, folder_of, load

from bertql.kernels.settings import default_thread_count, isolated_torch


def settings():
    return {
        "dtype": torch.get_default_dtype(),
        "device": torch.empty(0).device.type,
        "modes": (torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")),
        "precision": (torch.backends.cuda.matmul.fp32_precision, torch.backends.mkldnn.matmul.fp32_precision),
        "kernels": (torch.backends.cudnn.enabled, torch.backends.cuda.cudnn_sdp_enabled()),
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "threads": torch.get_num_threads(),
        "random": bytes(torch.get_rng_state().numpy()),
    }


@contextmanager
def unusual_settings():
    with ExitStack() as undo:
        for change, theirs, usual in (
            (torch.set_default_dtype, torch.float64, torch.float32),
            (torch.set_num_threads, default_thread_count() + 1, torch.get_num_threads()),
            (torch._C._set_deterministic_algorithms, True, False),  # the public setter imports the compiler
            (lambda value: setattr(torch.backends.mkldnn.matmul, "fp32_precision", value), "bf16", "none"),
            (lambda value: setattr(torch.backends.cuda.matmul, "fp32_precision", value), "tf32", "none"),
            (torch.set_default_device, "meta", None),
        ):
            undo.callback(change, usual)
            change(theirs)
        for context in (torch.inference_mode(), torch.autocast("cpu", torch.bfloat16), torch.random.fork_rng([])):
            undo.enter_context(context)
        torch.default_generator.manual_seed(7)
        yield


def test_the_callers_settings_stay_out_and_come_back_even_after_an_error():
    with isolated_torch():
        ours = settings() | {"precision": ("ieee", "ieee")}
    with unusual_settings():
        theirs = settings()
        with pytest.raises(ZeroDivisionError), isolated_torch():
            with isolated_torch():
                assert settings() == ours
            assert settings() == ours
            torch.rand(3).sum().item() / 0
        assert settings() == theirs
    assert all(theirs[name] != ours[name] for name in ours)


@pytest.mark.parametrize(("family", "random"), [("bert-cased", False), ("albert", False), ("gpt2", True)])
def test_vectors_are_the_same_under_any_settings(family, random):
    def vectors():
        encoder, _ = load(folder, random=random)
        encoder.batch_pieces = 20
        return np.hstack(
            [encoder.encode_texts([*SHORT, LONG], LAYERS, "mean"), encoder.encode_spans("a", [(0, 1)], LAYERS, "max")]
        )

    folder = folder_of(family)
    with unusual_settings():
        theirs = settings()
        found = vectors()
        assert settings() == theirs
    assert found.dtype == np.float32 and np.array_equal(found, vectors())


def test_an_inherited_precision_is_inherited_again(monkeypatch):
    monkeypatch.setattr(torch.backends, "fp32_precision", "tf32")
    with isolated_torch():
        assert torch.backends.cuda.matmul.fp32_precision == "ieee"
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"
    monkeypatch.undo()
    assert torch.backends.cuda.matmul.fp32_precision == "none"


def test_shared_settings_last_until_the_last_thread_leaves():
    entered, first_has_left = Event(), Event()

    @isolated_torch()
    def second():
        entered.set()
        first_has_left.wait(30)
        return torch.get_default_dtype()

    with unusual_settings(), ThreadPoolExecutor(1) as pool:
        with isolated_torch():
            seen = pool.submit(second)
            entered.wait(30)
        first_has_left.set()
        assert (seen.result(), torch.get_default_dtype()) == (torch.float32, torch.float64)
