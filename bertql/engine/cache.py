"""A memory-bounded cache. Published tables never change, so nothing in it goes stale."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

CACHE_BYTES = 1 << 30
_ENTRY_BYTES = 1 << 16  # charged for every entry, which also bounds their number


class Cache:
    """What only speeds up repeats is made once enough statements have asked for it, so a one-off pays nothing."""

    def __init__(self, budget: int = CACHE_BYTES) -> None:
        self.budget = budget
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._used = 0
        self._statement = 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def next_statement(self) -> None:
        self._statement += 1

    def get[Value](self, key: Hashable, make: Callable[[], Value], expected_bytes: int = 0) -> Value:
        """`expected_bytes` are freed first, so that a large value and those it displaces never coexist."""
        if key in self._entries:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        self._used -= self._entries.pop(("requests", key), (None, 0))[1]  # after an eviction, the count starts again
        self._shrink_to(self.budget - expected_bytes)
        value = make()
        size = getattr(value, "nbytes", expected_bytes) + _ENTRY_BYTES
        if size > self.budget:  # it would push everything else out, and then go too
            return value
        self._entries[key] = (value, size)
        self._used += size
        self._shrink_to(self.budget)
        return value

    def is_repeated(self, key: Hashable, statements: int) -> bool:
        """Whether it is cached, or so many earlier statements have asked for it."""
        return key in self or len(self._entries.get(("requests", key), (set(), 0))[0] - {self._statement}) >= statements

    def note_request(self, key: Hashable) -> None:
        self.get(("requests", key), set[int]).add(self._statement)

    def get_if_repeated[Value](
        self, key: Hashable, statements: int, make: Callable[[], Value], expected_bytes: int
    ) -> Value | None:
        if self.is_repeated(key, statements):
            return self.get(key, make, expected_bytes)
        self.note_request(key)
        return None

    def _shrink_to(self, size: int) -> None:
        while self._entries and self._used > size:
            self._used -= self._entries.popitem(last=False)[1][1]
