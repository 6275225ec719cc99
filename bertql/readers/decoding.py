"""Errors for bytes that are not text. The remedy depends on the rest of the file: a wrong ENCODING garbles it all."""

import codecs
import io
import re
from typing import IO

from bertql.common.errors import BertqlError

_BAD = "\udfff"  # no decoder gives a lone surrogate
_EVIDENCE_CHARACTERS = 1 << 22

codecs.register_error("bertql.mark", lambda error: (_BAD, error.end))


def decoding_error(stream: IO[bytes], name: str, encoding: str, newline: str | None) -> BertqlError:
    """Reads the file again, to name the line of its first bad byte."""
    line, decoded, block = 1, 0, ""
    try:
        with io.TextIOWrapper(stream, encoding, "bertql.mark", newline) as text:
            while _BAD not in block and (block := text.read(_EVIDENCE_CHARACTERS)):
                decoded += len(block) - len(block.encode("ascii", "ignore")) - block.count(_BAD)
                line += block.partition(_BAD)[0].count("\n")
    except UnicodeError:  # which is how UTF-16 reports a missing byte-order mark
        return BertqlError(f"{name} has no byte-order mark", f'Check the encoding. It may be "{encoding}-le".')
    before, _, after = block.partition(_BAD)
    excerpt = before[-20:].rpartition("\n")[2] + _BAD + after[:20].partition("\n")[0]
    shown = encoding.removesuffix("-sig").upper()
    if block[:2] == _BAD * 2 and "\0" in block:
        return BertqlError(
            f"{name}, line 1: not {shown} text", 'For "Unicode text", write ENCODING "utf-16" after the path.'
        )
    if "\0" in excerpt:
        return zero_byte_error(name, line, excerpt)
    if shown != "UTF-8":
        hint = "Check the encoding. If it is the right one, mend that line."
    elif decoded >= block.count(_BAD) / 4:  # in another encoding, few bytes are valid UTF-8 by chance
        hint = "The rest is UTF-8, which another ENCODING would garble. Mend that line."
    else:
        hint = 'Mend that line, or name the encoding after the path. Western European Windows has ENCODING "cp1252".'
    return BertqlError(f'{name}, line {line}: not {shown} text, at "{excerpt.replace(_BAD, "\ufffd")}"', hint)


def zero_byte_error(name: str, number: int, line: str) -> BertqlError:
    hint = "Remove it, if this is a text file. It may have been damaged."
    if len(re.findall("\0[^\0]", line)) > max(1, len(line) / 4):
        hint = 'If this is UTF-16 text, write ENCODING "utf-16-le" or "utf-16-be" after the path.'
    return BertqlError(f"{name}, line {number}: a zero byte, which text does not have", hint)
