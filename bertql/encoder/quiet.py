"""Keeps the libraries' load reports, progress bars and advice off the user's terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

import transformers
from huggingface_hub.utils import logging as hub_logging


@contextmanager
def quiet_libraries() -> Iterator[None]:
    logs = (transformers.logging, hub_logging)
    levels = [log.get_verbosity() for log in logs]
    previous_hook = transformers.logging.set_tqdm_hook(
        lambda bar, args, options: bar(*args, **options | {"disable": True})
    )
    for log in logs:
        log.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_tqdm_hook(previous_hook)
        for log, level in zip(logs, levels, strict=True):
            log.set_verbosity(level)
