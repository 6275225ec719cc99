"""What the reference pages say, and what the grammar and the verbs need them to say."""

import ast
import re
from functools import cache
from itertools import takewhile
from pathlib import Path

from bertql.language.grammar import alternatives, keywords, verbs

ROOT = Path(__file__).parent.parent


def prose(*patterns):
    pages = (page for pattern in patterns for page in sorted((ROOT / "docs").glob(f"{pattern}.md")))
    return [page.read_text(encoding="utf-8") for page in pages]


PAGES = prose("language", "language/*", "collections", "files", "models", "output")
REFERENCE = "\n".join(PAGES)
STATEMENTS = "|".join(sorted([*verbs(), "EXPLAIN"], key=len, reverse=True))
(SHARED,) = prose("language/sweeps")
(UNCERTAINTY,) = prose("language/uncertainty")


@cache
def section(verb):
    """From the heading that is a statement's name to that of the next statement, or to the end of the page."""
    pattern = rf"^#+ {verb}\n(.*?)(?=^#+ (?:{STATEMENTS})\n|\Z)"
    return "".join(found for page in PAGES for found in re.findall(pattern, page, re.DOTALL | re.MULTILINE))


@cache
def code(text):
    """What running text has in code formatting, a span a line. Merely being in an example explains nothing."""
    text = re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)
    return "".join(" ".join(span.split()) + "\n" for span in re.findall(r"`([^`]+)`", text))


def names(text):
    """The names that stand in code formatting alone, or in a list of names."""
    return {name for span in re.findall(r"^\w+(?:, \w+)*$", code(text), re.MULTILINE) for name in span.split(", ")}


def shared_clauses():
    """Those that have a row in the table of shared clauses."""
    table = SHARED.split("| Clause |")[1].split("\n\n")[0]
    return code(" ".join(re.findall(r"^\|([^|]+)", table, re.MULTILINE)))


def clauses(verb):
    """The keywords that start each clause of a statement. The manual writes BY WORD as `BY word`."""
    known, seen, found = set(keywords()), set(), set()
    rules = [verbs()[verb]]
    while rules:
        for symbol in {symbol for symbols in alternatives(rules.pop()) for symbol in symbols} - seen:
            seen.add(symbol)
            if symbol.startswith("_"):
                rules.append(symbol)
            elif not symbol.isupper():
                found |= {" ".join(takewhile(known.__contains__, symbols)) for symbols in alternatives(symbol)}
    return sorted("BY word" if clause == "BY WORD" else clause for clause in found - {""})


@cache
def declared_columns():
    """The columns that any ResultSchema(…) names literally, whether or not a test's statement produces them."""
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "bertql").rglob("*.py"))
    nodes = (node for source in sources if "ResultSchema(" in source for node in ast.walk(ast.parse(source)))
    calls = (node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "ResultSchema")
    roles = (keyword.value for call in calls for keyword in call.keywords if isinstance(keyword.value, ast.Tuple))
    return {item.value for role in roles for item in role.elts if isinstance(item, ast.Constant)}


def unexplained(statement, columns):
    """The columns of a statement's result that neither its section nor a shared clause explains."""
    verb = re.match(rf"({STATEMENTS})\b", statement)
    if not verb or verb[1] == "PLOT":  # SQL and PLOT give back the columns that they were given
        return []
    known = names(section(verb[1])) | {"model", "layer", "shift", "metric", "seed"} & names(SHARED)
    if re.search(r"\b(CONFIDENCE|VERSUS)\b", statement):
        known |= names(UNCERTAINTY)
    for own in re.findall(r"\bt\(([\w, ]+)\)", statement):  # the columns of an example's own VALUES
        known |= set(own.split(", "))
    return [f"{verb[1]}: {column}" for column in columns if re.sub(r"^p_at_\d+$", "p_at_k", column) not in known]
