"""A paragraph's sentences."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import sentencex

from bertql.readers.lines import LONGEST_CONTEXT, cut
from bertql.readers.quotations import misleading_marks

_BUFFER_CHARACTERS = 1 << 16  # a file with no blank line is one paragraph, so paragraphs are split a piece at a time
_SPACELESS_CHARACTERS = 1 << 12  # sentencex takes quadratic time over a stretch without a space
_NORWEGIAN = frozenset({"no", "nb", "nn"})
# Abbreviations that hardly ever end a sentence, and that sentencex has no rule for.
_NORWEGIAN_LEADS = re.compile(r"(?i)\b(?:f\.eks|bl\.a|dvs|ca|kl|nr|jf|jfr|pga|iflg|evt|hhv|inkl|ekskl|mht|tlf|st)\.$")
_SHORT_FORM = re.compile(r"(?:\d|\w\.\w{1,4}|\b(?:osv|mv|mm|mill|mrd|kr|etc|min|sek))\.$")


def split_sentences(lines: Iterable[str], language: str) -> Iterator[str]:
    """Sentences with their trailing space, so that joining neighbours gives back the running text."""
    pending: list[str] = []
    added = 0
    for line in lines:
        for start in range(0, len(line), _SPACELESS_CHARACTERS):
            stretch = line[start : start + _SPACELESS_CHARACTERS]
            ends_line = start + len(stretch) == len(line)
            pending.append(stretch + " " * ends_line)
            added += len(stretch)
            is_due = added > _BUFFER_CHARACTERS if ends_line else " " not in stretch
            # Waiting until the unfinished sentence has doubled keeps the time linear.
            if is_due and added > len(pending[0]):
                *finished, unfinished = _segment("".join(pending), language)
                yield from finished
                pending, added = [unfinished], 0
    if pending:
        yield from _segment("".join(pending), language)


def _segment(text: str, language: str) -> list[str]:
    starts = [0]
    for start in _boundaries(text, language):
        before, after = text[max(0, start - 20) : start].rstrip(), text[start : start + 20].lstrip()
        if after and start > starts[-1] and not _continues(before, after, language):
            starts.append(start)
    sentences = []
    for start, end in pairwise([*starts, len(text)]):
        sentence = text[start:end]
        while len(sentence.strip()) > LONGEST_CONTEXT:
            part, sentence = cut(sentence)
            sentences.append(part)
        sentences.append(sentence)
    return sentences


def _boundaries(text: str, language: str) -> Iterator[int]:
    """sentencex does not split between two marks, however far apart, so it is shown a space for each stray one."""
    parts, end = [], 0
    for start, stop in misleading_marks(text):
        parts += [text[end:start], " " * (stop - start)]
        end = stop
    masked = "".join([*parts, text[end:]])
    for boundary in sentencex.get_sentence_boundaries(language, masked)[1:]:
        start = boundary["start_index"]
        while start and masked[start - 1] != text[start - 1]:  # a mark right before a sentence belongs to it
            start -= 1
        yield start


def _continues(before: str, after: str, language: str) -> bool:
    """Whether the full stop belongs to an ordinal or an abbreviation, as in "17. mai" and "f.eks. Oslo"."""
    if language in _NORWEGIAN and _NORWEGIAN_LEADS.search(before):
        return True
    return after[0].islower() and _SHORT_FORM.search(before) is not None
