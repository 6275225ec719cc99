"""The reference for every stored vector: one sentence at a time, with plain transformers and NumPy and no bertql."""

from functools import cache

import numpy as np
import torch
import transformers

POOLS = {
    "mean": lambda states: states.mean(axis=1),
    "first": lambda states: states[:, 0],
    "last": lambda states: states[:, -1],
    "max": lambda states: states.max(axis=1),
}


class Plain:
    """`longest` is the most ids the model takes, special tokens included. Vectors are layer x width.

    A causal model's default prefix is left to the caller: `prefix` is read after the leading special tokens.
    """

    def __init__(self, location, longest, prefix="", **settings):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(location)
        self.model = transformers.AutoModel.from_pretrained(location, dtype=torch.float32, **settings).eval()
        self.prefix = self.tokenizer(prefix, add_special_tokens=False)["input_ids"]
        self.window = longest - self.tokenizer.num_special_tokens_to_add() - len(self.prefix)
        self._pieces, self._states = {}, {}

    def pieces(self, text):
        """The ids before the text's own, those with their offsets, and the ids after."""
        if text not in self._pieces:
            encoding = self.tokenizer(text, return_offsets_mapping=True, split_special_tokens=True, verbose=False)
            ids, offsets = encoding["input_ids"], encoding["offset_mapping"]
            own = [index for index, sequence in enumerate(encoding.sequence_ids()) if sequence is not None]
            self._pieces[text] = ids[: own[0]], [(ids[index], *offsets[index]) for index in own], ids[own[-1] + 1 :]
        return self._pieces[text]

    def overlapping(self, text, start, end):
        return [index for index, (_, left, right) in enumerate(self.pieces(text)[1]) if left < end and right > start]

    def positions(self, text, first=0, stop=None):
        """Layer x position x width for the leading special tokens, these pieces, and the trailing ones."""
        before, own, after = self.pieces(text)
        ids = (*before, *self.prefix, *(piece for piece, _, _ in own[first:stop]), *after)
        if ids not in self._states:
            with torch.no_grad():
                hidden = self.model(torch.tensor([ids]), output_hidden_states=True).hidden_states
            edges = [len(before), len(before) + len(self.prefix), len(ids) - len(after)]
            leading, _, middle, trailing = np.split(torch.cat(hidden).numpy(), edges, axis=1)
            self._states[ids] = leading, middle, trailing
        return self._states[ids]

    def states(self, text, first=0, stop=None):
        """Layer x piece x width, for a model that reads only these of the text's pieces."""
        return self.positions(text, first, stop)[1]

    def context(self, text, pool="mean", truncate=None):
        """Each piece is taken from its own window, and the special tokens from the first and the last."""
        length = len(self.pieces(text)[1][:truncate])
        starts = [self._window_start([piece], length) for piece in range(length)]
        windows = [self.positions(text, start, min(start + self.window, length)) for start in starts]
        pieces = [windows[piece][1][:, [piece - start]] for piece, start in enumerate(starts)]
        return POOLS["first" if pool == "cls" else pool](np.hstack([windows[0][0], *pieces, windows[-1][2]]))

    def vector(self, text, start, end, pool="mean", truncate=None):
        members = self.overlapping(text, start, end)
        first = self._window_start(members, len(self.pieces(text)[1][:truncate]))
        states = self.states(text, first, min(first + self.window, truncate or 10**9))
        return POOLS[pool](states[:, [member - first for member in members]])

    def _window_start(self, members, length):
        """Windows overlap by a quarter, the last ends with the text, and half of each overlap belongs to each side."""
        first, stride = 0, self.window * 3 // 4
        while (members[0] + members[-1]) // 2 >= first + (self.window + stride) // 2:
            first += stride
        first = max(0, min(first, length - self.window))
        holding_the_word = range(max(0, members[-1] + 1 - self.window), members[0] + 1)
        return min(holding_the_word, key=lambda start: abs(start - first))


@cache
def plain_tiny(folder, prefix=""):
    return Plain(folder, longest=64, prefix=prefix)


def assert_close(found, expected, tolerance=1e-4):
    """Each vector is within `tolerance` of the expected one, relative to its length."""
    found, expected = np.asarray(found, np.float64), np.asarray(expected, np.float64)
    assert found.shape == expected.shape
    errors = np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert errors.max() < tolerance
