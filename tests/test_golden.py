"""Each tests/queries/NAME.bql runs on the tiny store, and must print NAME.out. Set UPDATE_GOLDEN=1 to rewrite them."""

import os
import re
from pathlib import Path

import pytest

from bertql import BertqlError
from bertql.language.scanner import span_of, split_statements

CASES = sorted((Path(__file__).parent / "queries").glob("*.bql"))
DECIMAL = re.compile(r"-?\d+\.\d{3}")


def decimals(text):
    return [float(number) for number in DECIMAL.findall(text)]


def transcript(db, statement):
    try:
        result = db.query(statement)
    except BertqlError as error:
        return [f"error: {error}"]
    rows = [] if result is None else [result.columns, *(row.values() for row in result)]
    return [" | ".join(f"{value:.3f}" if isinstance(value, float) else str(value) for value in row) for row in rows]


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_golden(db, case):
    script = case.read_text(encoding="utf-8")
    statements = [script[span.start : span.end] for span in map(span_of, split_statements(script))]
    printed = "\n".join("\n".join([f"> {text}", *transcript(db, text), ""]) for text in statements)
    if os.environ.get("UPDATE_GOLDEN"):
        case.with_suffix(".out").write_text(printed, encoding="utf-8")
    expected = case.with_suffix(".out").read_text(encoding="utf-8")
    assert DECIMAL.sub("#", printed) == DECIMAL.sub("#", expected)
    # The last digits depend on the processor.
    assert decimals(printed) == pytest.approx(decimals(expected), abs=0.006)
