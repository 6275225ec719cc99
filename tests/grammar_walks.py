"""Random statements, drawn from the grammar itself so that no rule is left out."""

from collections import defaultdict
from functools import cache

from bertql.language.grammar import lark_parser
from bertql.language.grammar import verbs as rules_of_verbs

SPELLINGS = {
    "NAME": ["en", "no", "to", "is", "word", "blå", "_", "x1"],
    "STRING": ['"cake"', "'it''s'", '"a ""[b]"" ; -- /*"', '""', "'$x'", '"C:\\"', '"\x01)"'],
    "INTEGER": ["0", "1", "7", "2147483647"],
    "SIGNED_INTEGER": ["-1", "0", "3", "12"],
    "DECIMAL": ["0.25", "1.5"],
    "NUMERAL": ["0", "0.5"],
    "CONDITION": ["count > 1", "(a OR b) AND word <> ')'", "word IN (FROM (VECTORS en))"],
    "EXPRESSION": ["(a = ')')", "(avg((x > 1)::INT))"],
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
    return sorted(rules_of_verbs().values())


def walk(symbol, random, spellings=SPELLINGS, depth=0):
    """The words of one derivation of `symbol`."""
    if symbol not in rules():
        literal = lark_parser().get_terminal(symbol).pattern.value.removesuffix(r"\b")
        return [random.choice(spellings.get(symbol, [literal]))]
    choices = rules()[symbol]
    if symbol == "span_columns":  # a column that is named like a keyword of SPAN goes in quotes
        spellings = spellings | {"NAME": [name for name in spellings["NAME"] if name != "word"]}
    if depth > _DEEPEST or (symbol in ("operand", "sum", "term", "reference") and random.random() < 0.6):
        choices = [["reference"]] if symbol == "term" else choices[:1]
    return [word for part in random.choice(choices) for word in walk(part, random, spellings, depth + 1)]
