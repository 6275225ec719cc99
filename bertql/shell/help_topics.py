"""What .help says. A verb's page is in its own module, and every example runs on the demo store."""

from collections.abc import Callable

from bertql.common.models import DEFAULT_MODEL
from bertql.language.grammar import alternatives, verbs
from bertql.language.statements import Help
from bertql.verbs import node_class

_GROUPS = {"queries": "query", "builds": "build", "commands": "command"}
_BESIDE_THE_GRAMMAR = {"EXPLAIN": "explain", "SQL": "sql"}


def sections() -> dict[str, list[str]]:
    """The topics' names, for which no verb is imported."""
    by_group = {title: list(verbs(group)) for title, group in _GROUPS.items()}
    return by_group | {"clauses": list(_CLAUSES), "more": [*_BESIDE_THE_GRAMMAR, "OPERANDS"]}


def topic_names() -> list[str]:
    return [name for names in sections().values() for name in names]


def topic(name: str) -> Help:
    if rule := (verbs() | _BESIDE_THE_GRAMMAR).get(name):
        return node_class(rule).help
    return _OPERANDS if name == "OPERANDS" else _CLAUSES[name]()


def _shifts() -> Help:
    forms = [form for (rule,) in alternatives("any_shift") for form in node_class(rule).help]
    return Help(
        "move vectors into one space before comparing them. A list is a sweep.",
        "\n".join(f"SHIFT {form:<20}{meaning}" for form, meaning in forms),
        "RETRIEVE no FROM en USING dictionary LAYER 8 SHIFT none, mean, center;",
    )


def _metrics() -> Help:
    from bertql.engine.metrics import metric_named

    metrics = [metric_named(keyword.lower()) for (keyword,) in alternatives("metric_name")]
    return Help(
        "how nearness is measured. A list is a sweep.",
        "\n".join(f"METRIC {metric.name:<12}{metric.meaning}" for metric in metrics),
        "RETRIEVE no FROM en USING dictionary LAYER 8 METRIC cosine, csls;",
    )


_OPERANDS = Help(
    "the sets and vectors that queries take.",
    "en, en.words              static vectors: each word's mean over its contexts\n"
    "en.tokens                 contextual vectors\n"
    "en.contexts               a vector for each whole context\n"
    "(set ONE PER word SAMPLE n WHERE condition) AS label\n"
    "en@alias                  the collection under another model\n"
    'en:"cake"                 a word\'s static vector\n'
    'en:"Do you [love] me?"    the marked span, encoded now\n'
    'en.contexts:"Some text."  a whole context, encoded now\n'
    "MEAN(en)                  a set's mean\n"
    "a - b + c                 a sum of unit vectors",
    'NEAREST (en WHERE count > 1) TO en:"king" - en:"man" + en:"woman" TOP 3;',
)

_CLAUSES: dict[str, Callable[[], Help]] = {
    "LAYER": lambda: Help(
        "by default all layers for a score, else the one two thirds up.",
        "LAYER 7 | -1 | 0..12 | 1, 5, 11 | MEAN(1..4) | ALL",
        'NEAREST no TO en:"cake" TOP 2 LAYER 0, 8, MEAN(5..9);',
    ),
    "MODEL": lambda: Help(
        "run the query under each of these models.",
        "MODEL alias [, alias …]",
        f'USE MODEL "{DEFAULT_MODEL}" AS mbert;\nNEAREST no TO en:"cake" MODEL mbert;',
    ),
    "SHIFT": _shifts,
    "METRIC": _metrics,
    "SEED": lambda: Help(
        "which rows are sampled. The default is 0, and a range or a list is a sweep.",
        "SEED n | 0..4",
        "SIMILARITY en LAYER 8 SAMPLE 100 SEED 0..2;",
    ),
    "DETAIL": lambda: Help(
        "the rows behind a score, one for each item.",
        "query DETAIL",
        "RETRIEVE no FROM en USING dictionary LAYER 8 DETAIL;",
    ),
    "CONFIDENCE": lambda: Help(
        "a bootstrap interval around a score, as the columns low and high.",
        "score CONFIDENCE [0.95] [UNIT column]",
        "RETRIEVE no FROM en USING dictionary LAYER 7, 8 CONFIDENCE;",
    ),
    "VERSUS": lambda: Help(
        "each row's difference from a baseline, with its interval and p-value.",
        "score VERSUS LAYER n | SHIFT shift | MODEL alias | METRIC metric | SEED n | SOLVER name | OFFSET n",
        "RETRIEVE no FROM en USING dictionary LAYER 8 SHIFT none, mean VERSUS SHIFT none;",
    ),
    "INTO": lambda: Help(
        "keep the result in the store, or write it to a file. May also end SQL.",
        'query INTO name\nquery INTO "file"   csv, tsv, json, jsonl, md, parquet, xlsx, npy or vec',
        "RETRIEVE no FROM en USING dictionary INTO scores;",
    ),
}
