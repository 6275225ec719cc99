"""The permutation test of a difference between two groups' means."""

import math

import numpy as np

MOST_SPLITS = 100_000
_MASK_BYTES = 1 << 24
_ROUNDING = 1e-12  # of a sum, against the sum of its terms' sizes
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0, bitorder="little").astype(np.float64)


class PermutationTest:
    """For two groups of these sizes. A split is known by its smaller group."""

    def __init__(self, first: int, second: int, seed: int) -> None:
        self._members, self._size, self._seed = first + second, min(first, second), seed
        count = math.comb(self._members, min(self._size, MOST_SPLITS.bit_length()))  # each member at least doubles it
        self.exact_count = count if count <= MOST_SPLITS else None  # None where the splits are drawn
        self._kept_masks: np.ndarray | None = None

    def p_greater(self, first: np.ndarray, second: np.ndarray) -> float:
        """The share of splits in which the first group's sum is at least what it is. The given split is one of them."""
        values = np.concatenate([first, second] if len(first) == self._size else [-second, -first])
        observed = values[: self._size].sum() - _ROUNDING * np.abs(values).sum()
        if self.exact_count:
            return float(np.mean(subset_sums(values, self._size) >= observed))
        return (1 + int(np.sum(self.random_sums(values) >= observed))) / MOST_SPLITS

    def random_sums(self, values: np.ndarray) -> np.ndarray:
        """A subset is a mask of bits, so one look-up in a table adds eight values."""
        tables = np.pad(values, (0, -len(values) % 8)).reshape(-1, 8) @ _BITS
        rng, sums = np.random.default_rng(self._seed), np.zeros(MOST_SPLITS - 1)
        step = _MASK_BYTES // len(tables)
        if self._kept_masks is None and step >= len(sums):
            self._kept_masks = _random_masks(self._members, self._size, len(sums), rng)
        for start in range(0, len(sums), step):
            part, masks = sums[start : start + step], self._kept_masks
            if masks is None:
                masks = _random_masks(self._members, self._size, len(part), rng)
            for table, octets in zip(tables, masks, strict=True):
                part += table.take(octets)
        return sums


def subset_sums(values: np.ndarray, size: int) -> np.ndarray:
    """Of every subset of this size. In order of their last member, those that a value can extend come first."""
    sums, extended = np.zeros(1), np.ones(len(values), np.int64)
    for _ in range(size):
        starts = np.cumsum(extended) - extended
        shorter = np.arange(extended.sum()) - np.repeat(starts, extended)
        sums, extended = sums[shorter] + np.repeat(values, extended), starts
    return sums


def _random_masks(bits: int, ones: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Byte x mask. Independent bits give about `ones`, and flips at random places make it exact.

    Neither step favours any place, so all masks of so many ones are equally likely.
    """
    masks = np.zeros((-(-bits // 8), count), np.uint8)
    for digit in reversed(f"{256 * ones // bits:08b}".rstrip("0")):  # the binary digits of a bit's probability
        coins = rng.bit_generator.random_raw(-(-masks.size // 8)).view(np.uint8)[: masks.size].reshape(masks.shape)
        (np.bitwise_or if digit == "1" else np.bitwise_and)(masks, coins, out=masks)
    masks[-1] &= 0xFF >> -bits % 8
    surplus = np.bitwise_count(masks).sum(axis=0, dtype=np.int32) - ones
    flat, unfinished = masks.reshape(-1), np.flatnonzero(surplus)
    is_over, remaining = surplus[unfinished] > 0, np.abs(surplus[unfinished])
    while len(unfinished):
        places = rng.integers(bits, size=len(unfinished), dtype=np.int32)
        index, bit = (places >> 3) * count + unfinished, np.uint8(1) << (places & 7).astype(np.uint8)
        before = flat.take(index)
        flips = ((before & bit) != 0) == is_over
        flat[index] = before ^ bit * flips
        remaining -= flips
        kept = np.flatnonzero(remaining > 0)
        unfinished, is_over, remaining = unfinished.take(kept), is_over.take(kept), remaining.take(kept)
    return masks
