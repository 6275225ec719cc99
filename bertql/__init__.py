"""A database and query language for studying what BERT-like models know about words."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bertql.common.errors import AssertionFailed, BertqlError

if TYPE_CHECKING:
    from bertql.api.connection import Connection, connect
    from bertql.api.result import Result

__all__ = ["AssertionFailed", "BertqlError", "Connection", "Result", "connect"]

# Loaded on first use, so that bertql.kernels and bertql.encoder import on a machine without the database libraries.
_LAZY = {"connect": "bertql.api.connection", "Connection": "bertql.api.connection", "Result": "bertql.api.result"}


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext bertql` calls."""
    from bertql.shell.magic import BertqlMagics

    shell.register_magics(BertqlMagics)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'bertql' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
