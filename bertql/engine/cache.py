"""A memory-bounded cache. Published tables never change, so nothing in it goes stale."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

CACHE_BYTES = 1 << 30
_ENTRY_BYTES = 1 << 16  # charged for every entry, which also bounds their number


class Cache:
    def __init__(self, budget: int = CACHE_BYTES) -> None:
        self.budget = budget
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._used = 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get[Value](self, key: Hashable, make: Callable[[], Value], expected_bytes: int = 0) -> Value:
        """Room for `expected_bytes` is cleared first, so that a large value and those it displaces never coexist."""
        if key in self._entries:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        self._shrink_to(self.budget - expected_bytes)
        value = make()
        size = getattr(value, "nbytes", expected_bytes) + _ENTRY_BYTES
        if size > self.budget:  # it would push everything else out, and then go too
            return value
        self._entries[key] = (value, size)
        self._used += size
        self._shrink_to(self.budget)
        return value

    def is_due(self, key: Hashable, asker: object, after: int) -> bool:
        """Whether get_when_due would give a value."""
        return key in self or sum(other is not asker for other in self._askers(key)) >= after

    def get_when_due[Value](
        self, key: Hashable, asker: object, after: int, make: Callable[[], Value], expected_bytes: int
    ) -> Value | None:
        """None until `after` others have asked: what only speeds up repeats is not made for a one-off."""
        if self.is_due(key, asker, after):
            self._used -= self._entries.pop(("askers", key), (None, 0))[1]  # once dropped, it must be earned again
            return self.get(key, make, expected_bytes)
        askers = self._askers(key)
        if not any(other is asker for other in askers):
            askers.append(asker)
        return None

    def _askers(self, key: Hashable) -> list[object]:
        return self.get(("askers", key), list)

    def _shrink_to(self, size: int) -> None:
        while self._entries and self._used > size:
            self._used -= self._entries.popitem(last=False)[1][1]
