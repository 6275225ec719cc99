"""Random statements, drawn from the grammar itself so that no rule is left out, and a printer of syntax trees."""

from collections import defaultdict
from dataclasses import fields, is_dataclass
from functools import cache

from bertql.language import syntax
from bertql.language.grammar import lark_parser

SPELLINGS = {
    "NAME": ["en", "no", "to", "is", "word", "blå", "_", "x1"],
    "STRING": ['"cake"', "'it''s'", '"a ""[b]"" ; -- /*"', '""', "'$x'", '"C:\\"', '"\x01)"'],
    "INTEGER": ["0", "1", "7", "2147483647"],
    "SIGNED_INTEGER": ["-1", "0", "3", "12"],
    "DECIMAL": ["0.25", "1.5"],
    "CONDITION": ["count > 1", "(a OR b) AND word <> ')'", "word IN (FROM (VECTORS en))"],
    "SUBQUERY": ["(SELECT 1)", "(NEAREST no TO en)", "(SHOW MODELS)", "(FROM (MATCH a TO b))"],
    "_MEAN_OF": ["MEAN"],
    "_IF_EXISTS": ["IF EXISTS"],
}
_DEEPEST = 12


@cache
def rules():
    """Each rule's alternatives, shortest first. Parameters are gone by the time there is a tree."""
    found = defaultdict(list)
    for rule in sorted(lark_parser().rules, key=lambda rule: len(rule.expansion)):
        if [symbol.name for symbol in rule.expansion] != ["PARAMETER"]:
            found[str(rule.origin.name)].append([str(symbol.name) for symbol in rule.expansion])
    return dict(found)


def verbs():
    return sorted(verb for (verb,) in rules()["start"])


def walk(symbol, random, spellings=SPELLINGS, depth=0):
    """The words of one derivation of `symbol`."""
    if symbol not in rules():
        literal = lark_parser().get_terminal(symbol).pattern.value.removesuffix(r"\b")
        return [random.choice(spellings.get(symbol, [literal]))]
    choices = rules()[symbol]
    if depth > _DEEPEST or (symbol in ("operand", "sum", "term", "reference") and random.random() < 0.6):
        choices = [["reference"]] if symbol == "term" else choices[:1]
    return [word for part in random.choice(choices) for word in walk(part, random, spellings, depth + 1)]


_VERBS = {
    "nearest": "NEAREST {} TO {}",
    "retrieve": "RETRIEVE {} FROM {}",
    "match": "MATCH {} TO {}",
    "ingest": "INGEST {} FROM {}",
    "isolate": "ISOLATE {} FROM {}",
    "corrupt": "CORRUPT {} FROM {}",
    "import_vectors": "IMPORT {} FROM {}",
    "plot_table": "PLOT {} {} BY {}",
}
_KEYWORDS = {"for_label": "FOR", "method": "USING", "alias": "AS", "kind": "AS", "assertion": "ASSERT"}
_JOINERS = {"occurrences": " .. ", "context": " ", "keep": " ", "using": " ", "procrustes": " ", "assertion": " "}
_TAKE_STRINGS = ("language", "plot", "assertion")


def printed(node):
    match node:
        case syntax.Command(verb="sql"):
            return node.operands[0].text
        case syntax.Command():
            clauses = dict(node.clauses)
            early = [clauses.pop("if_exists")] if "if_exists" in clauses else []
            if node.verb in _VERBS:
                head = _VERBS[node.verb].format(*map(_part, node.operands))
            else:
                head = " ".join([_keyword(node.verb), *map(printed, early), _arguments(node.verb, node.operands)])
            return " ".join([head, *map(printed, clauses.values())])
        case syntax.Clause():
            return f"{_keyword(node.name)} {_arguments(node.name, node.arguments)}"
        case syntax.Value(value="per"):
            return "PER word"
        case syntax.Value(value=str(text)):
            return text if text.isidentifier() and text == text.lower() else _quoted(text)
        case syntax.Value():
            return str(node.value)
        case syntax.File():
            return _quoted(node.path) + ("" if node.encoding is None else f" ENCODING {_quoted(node.encoding)}")
        case syntax.Reference():
            return (
                node.name + (f".{node.part}" if node.part else "") + (f"@{printed(node.model)}" if node.model else "")
            )
        case syntax.Text():
            return (f"{printed(node.home)}:" if node.home else "") + _quoted(node.text)
        case syntax.Mean():
            return f"MEAN({printed(node.operand)})"
        case syntax.Sum():
            return " ".join(f"{'+-'[sign < 0]} {printed(term)}" for sign, term in node.terms)[2:]
        case syntax.Selection():
            return f"({' '.join(map(printed, [node.operand, *node.clauses.values()]))})"
        case syntax.Labelled():
            return f"{printed(node.operand)} AS {_quoted(node.label)}"
        case syntax.NumberRange():
            return f"{node.first}..{node.last}"
        case syntax.LayerMean():
            return f"MEAN({printed(node.ranges)})"
        case syntax.Shift():
            return node.kind + (f"({_arguments(node.kind, node.arguments)})" if node.arguments else "")
        case syntax.Sql():
            return node.text
        case tuple():
            return ", ".join(map(printed, node))
    raise TypeError(node)


def meaning(node):
    """A tree without what depends on how it was written: places, tokens and a shift's label."""
    if is_dataclass(node):
        layout = {"span", "tokens", "text"} if isinstance(node, syntax.Shift) else {"span", "tokens", "start", "end"}
        return [type(node), *(meaning(getattr(node, field.name)) for field in fields(node) if field.name not in layout)]
    if isinstance(node, dict):
        return {name: meaning(value) for name, value in node.items()}
    return [meaning(item) for item in node] if isinstance(node, tuple) else node


def _keyword(rule):
    return _KEYWORDS.get(rule, rule.upper().replace("_", " "))


def _arguments(rule, nodes):
    texts = [
        _quoted(node.value) if rule in _TAKE_STRINGS and isinstance(node, syntax.Value) else _part(node)
        for node in nodes
        if node is not None
    ]
    return _JOINERS.get(rule, ", ").join(texts)


def _part(node):
    return f"({printed(node)})" if isinstance(node, syntax.Command) else printed(node)


def _quoted(text):
    return '"' + text.replace('"', '""') + '"'
