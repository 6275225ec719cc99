"""The statement that builds a collection again, for hints."""

from bertql.store.catalog import Collection
from bertql.store.options import DEFAULT_OPTIONS, differing

_PLAIN_CLAUSES = ("split", "pool", "limit", "truncate", "precision", "compute")


def rebuilding_hint(collection: Collection, *clauses: str) -> str:
    """`clauses` are added to the statement. A catalog has only the name of a source, and not its path."""
    under = f"Under {collection.model.name.short}, run" if collection.model else "Run"
    again = ", and then each APPEND" * (len(collection.sources) > 1)
    if collection.format == 1 and collection.verb == "ingest":
        again = ", adding any COLUMN, ENCODING or WORDLIST that it had"
    return f"{under} the statement that built it with REPLACE{again}: {rebuild_statement(collection, *clauses)}"


def rebuild_statement(collection: Collection, *clauses: str) -> str:
    name, more, _ = collection.origin.get("source", "").partition(", …")
    source = _quoted(name) + more if name else "…"
    if collection.verb == "ingest":
        overridden = tuple(clause.split()[0] for clause in clauses)
        own = [clause for clause in _ingest_clauses(collection) if not clause.startswith(overridden)]
    else:
        own = _import_clauses(collection) if collection.is_imported else ["…"] * bool(name)
    where = [f"WHERE {collection.origin['where']}"] if "where" in collection.origin else []
    return " ".join([collection.verb.upper(), collection.name, "FROM", source, *own, *clauses, "REPLACE", *where])


def _import_clauses(collection: Collection) -> list[str]:
    options = collection.options
    limit = [f"LIMIT {options['limit']}"] if options["limit"] else []
    return [f"CASE {options['case']}", *limit, *["PRECISION float16"] * (options["precision"] == "float16")]


def _ingest_clauses(collection: Collection) -> list[str]:
    options = collection.options
    unusual = [name for name in differing(options, DEFAULT_OPTIONS) if name not in collection.model_defaults]
    clauses = _reading_clauses(collection)
    if not options["span"]:
        size = f"{options['context_size']} " * (options["context_size"] > 1 or options["context_unit"] == "sentences")
        clauses.append(f"CONTEXT {size}{options['context_unit'].upper()}")
    clauses += [f"{name.upper()} {options.get(name)}" for name in _PLAIN_CLAUSES if name in unusual]
    language = options["language"]
    is_implied = language == collection.name or (language == "en" and len(collection.name) != 2)
    keep = "CONTEXTS" if options["keep_contexts"] else "ALL" if options["keep"] is None else options["keep"]
    for is_needed, clause in (
        ("case" in unusual or "split" in unusual, f"CASE {options['case']}"),
        (not is_implied, f"LANGUAGE {_quoted(language)}"),
        ("vocab" in unusual, f"VOCAB {'ALL' if options['vocab'] is None else options['vocab']}"),
        ("wordlist" in collection.tables, "WORDLIST …"),
        (
            "min_occurrences" in unusual or "max_occurrences" in unusual,
            f"OCCURRENCES {options['min_occurrences']}..{options['max_occurrences']}",
        ),
        ("keep" in unusual and not options["span"], f"KEEP {keep}{' PER word' * options['keep_per_word']}"),
        ("context_pool" in unusual, f"POOL CONTEXTS {options['context_pool']}"),
        ("prefix" in unusual, f"PREFIX {_quoted(options['prefix'])}"),
        (len(collection.layers) <= collection.depth, "LAYER " + ", ".join(map(str, collection.layers))),
    ):
        clauses += [clause] * is_needed
    return clauses


def _reading_clauses(collection: Collection) -> list[str]:
    reading = collection.reading
    names = ("encoding", "separator", "column", "tokens")
    clauses = [f"{name.upper()} {_quoted(reading[name])}" for name in names if name in reading]
    if "columns" in reading:
        clauses.append("COLUMNS " + ", ".join(map(_quoted, reading["columns"])))
    if "span" in reading:
        kind, *columns = reading["span"]
        clauses.append(
            f"SPAN {'' if kind == 'offsets' else kind.upper() + ' '}{', '.join(map(_quoted, columns))}".strip()
        )
    return clauses


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
