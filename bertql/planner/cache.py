"""A memory-bounded cache. Published tables never change, so nothing in it goes stale."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")
CACHE_BYTES = 1 << 30
_ENTRY_BYTES = 1 << 16  # charged for every entry, which also bounds their number


class Cache:
    def __init__(self, budget: int = CACHE_BYTES) -> None:
        self.budget = budget
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._used = 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key in self._entries:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        value = make()
        size = getattr(value, "nbytes", 0) + _ENTRY_BYTES
        if size > self.budget:  # it would push everything else out, and then go too
            return value
        self._entries[key] = (value, size)
        self._used += size
        while self._used > self.budget:
            self._used -= self._entries.popitem(last=False)[1][1]
        return value
