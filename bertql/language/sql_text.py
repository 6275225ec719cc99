"""SQL with its words in the normal form that stored words have, so that a decomposed accent finds its word."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import batched
from typing import Any

from bertql.common.errors import Span
from bertql.common.text import normalize
from bertql.language.scanner import Token

_PATH = re.compile(r"""[/\\]|\.\w+["']?$""")


class NormalSql:
    def __init__(self, script: str, span: Span, tokens: Sequence[Token]) -> None:
        self._changes, self._growth = [span.start], [0]  # where a changed token ends, and the text's growth by then
        parts = []
        for token in tokens:
            # Without a soft hyphen, a $$string$$ could end sooner.
            if not token.text.startswith("$") and (text := normal_value(token.text)) != token.text:
                parts += [script[self._changes[-1] : token.start], text]
                self._changes.append(token.end)
                self._growth.append(self._growth[-1] + len(text) - len(token.text))
        self.text = "".join(parts) + script[self._changes[-1] : span.end]

    def around(self, gaps: Sequence[Span]) -> tuple[str, ...]:
        """The text before, between and after these unchanged stretches of the script."""
        edges = [0]
        for gap in gaps:
            moved = self._growth[bisect_right(self._changes, gap.start) - 1] - self._changes[0]
            edges += [gap.start + moved, gap.end + moved]
        return tuple(self.text[start:end] for start, end in batched([*edges, len(self.text)], 2, strict=True))


def normal_value(value: Any) -> Any:
    """A path is spelled as its file system has it, and text without a letter may be a search for an invisible mark."""
    if isinstance(value, list):
        return [normal_value(item) for item in value]
    if not isinstance(value, str) or value.isascii() or _PATH.search(value) or not any(map(str.isalpha, value)):
        return value
    return normalize(value)
