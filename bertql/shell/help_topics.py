"""What .help says. Every example runs on the demo store."""

from dataclasses import dataclass

from bertql.common.models import DEFAULT_MODEL


@dataclass(frozen=True)
class Topic:
    name: str
    meaning: str
    syntax: str
    example: str


_QUERIES = (
    Topic(
        "NEAREST",
        "the members of a set that lie closest to a vector.",
        "NEAREST set TO operand [TOP 10] [APPROX]",
        'NEAREST no TO en:"cake" LAYER 7 SHIFT mean;',
    ),
    Topic(
        "RETRIEVE",
        "how often a word's translation is among its nearest neighbours.",
        "RETRIEVE target FROM source USING pairs [REVERSED] [AT 1, 3, 10]\n"
        "RETRIEVE target.tokens FROM source.tokens USING pairs [UNIQUE]",
        "RETRIEVE no FROM en USING dictionary SHIFT none, mean PLOT;",
    ),
    Topic(
        "DETECT",
        "label each word by the nearest set mean, or score that rule.",
        'DETECT "text" AMONG set, set …\nDETECT set, set … [HOLDOUT 0.2]',
        'DETECT "Jeg spiser gjerne a piece of cake" AMONG en, no;',
    ),
    Topic(
        "MATCH",
        "whether a token's nearest static word is itself, the original or another.",
        "MATCH set TO set",
        "MATCH (en.tokens SAMPLE 200) TO en;",
    ),
    Topic(
        "SIMILARITY",
        "the cosines of pairs, within each set and between each two.",
        "SIMILARITY set [, set …] [SAMPLE 1000] [BY WORD]\nSIMILARITY collection OFFSET -10..10 [SAMPLE n]",
        "SIMILARITY en, no LAYER 0, 8;",
    ),
    Topic(
        "PROJECT",
        "a two-dimensional map of the vectors.",
        "PROJECT set [, set …] [USING tsne | pca] [SAMPLE n] [BY WORD]",
        "PROJECT en, no USING pca SAMPLE 15 PLOT;",
    ),
    Topic(
        "CONFUSIONS",
        "the words that are spelled, or sound, most like a word.",
        'CONFUSIONS collection:"word" [PHONES "lexicon"]',
        'CONFUSIONS no:"kake";',
    ),
    Topic(
        "PROBE",
        "how well a linear classifier reads a neighbouring token, or a label, from a vector.",
        "PROBE collection OFFSET -10..10 | FOR column\n"
        "  [SOLVER fast, identity, xavier, softmax] [EPOCHS n]\n"
        "  [HOLDOUT 0.25 | TEST collection]",
        "PROBE en OFFSET -1..1 LAYER 0, 6 PLOT;",
    ),
    Topic(
        "CLUSTER",
        "a word's senses, as groups of its occurrences. K is chosen if you give none.",
        "CLUSTER set [K n]",
        "CLUSTER (en.tokens WHERE word = 'bank');",
    ),
    Topic(
        "CORRELATE",
        "how well cosines agree with the scores of word pairs.",
        "CORRELATE set USING pairs",
        "CORRELATE en USING (VALUES ('king', 'queen', 9), ('cake', 'bread', 7),\n"
        "                           ('cake', 'coffee', 5), ('king', 'cake', 1));",
    ),
    Topic(
        "VECTORS",
        "the vectors themselves, for SQL or a .vec, .npy or .parquet file.",
        "VECTORS set",
        "VECTORS (en SAMPLE 5) LAYER 8;",
    ),
    Topic(
        "READ PAIRS",
        "a dictionary or similarity file as it is understood.",
        'READ PAIRS "file" | table [REVERSED]',
        "READ PAIRS dictionary REVERSED;",
    ),
)

_BUILDS = (
    Topic(
        "INGEST",
        "encode text into a collection of static and contextual vectors.",
        'INGEST name FROM "file" | table | (query)\n'
        "  [CONTEXT [n] SENTENCES | LINES | PARAGRAPHS | DOCUMENTS]\n"
        '  [SPLIT words | spaces | pieces] [CASE lower | keep] [LANGUAGE "code"]\n'
        "  [VOCAB n | ALL] [WORDLIST source] [OCCURRENCES [min..]max]\n"
        "  [KEEP n | n PER WORD | ALL] [LAYER …] [POOL mean | first | last | max]\n"
        "  [PRECISION float16 | float32] [LIMIT n] [TRUNCATE n] [COLUMN name]\n"
        "  [REPLACE] [WHERE condition]",
        "INGEST cakes FROM (SELECT text FROM en.contexts WHERE text LIKE '%cake%');",
    ),
    Topic(
        "ISOLATE",
        "encode each word alone, with no context.",
        "ISOLATE name FROM set | word list\n  [CASE …] [LAYER …] [POOL …] [PRECISION …] [SEED n] [REPLACE]",
        "ISOLATE alone FROM (en SAMPLE 50);",
    ),
    Topic(
        "CORRUPT",
        "swap one word in each context for a look-alike, and keep those tokens.",
        'CORRUPT name FROM collection USING set [PHONES "lexicon"]\n'
        "  [LAYER …] [POOL …] [PRECISION …] [SEED n] [REPLACE]",
        "CORRUPT typos FROM no USING no;",
    ),
    Topic(
        "IMPORT",
        "read word2vec, GloVe or fastText text vectors, as layer 0 of no model.",
        'IMPORT name FROM "file.vec" [CASE …] [LIMIT n] [PRECISION …] [REPLACE]',
        'VECTORS en LAYER 8 INTO "en.vec";\nIMPORT static FROM "en.vec";',
    ),
    Topic(
        "INDEX",
        "build an approximate index, which only NEAREST … APPROX uses.",
        "INDEX set [LAYER n] [REPLACE]",
        'INDEX en.tokens LAYER 8;\nNEAREST en.tokens TO en:"cake" LAYER 8 APPROX;',
    ),
)

_MODELS = (
    Topic(
        "USE MODEL",
        "choose this connection's model. RANDOM is the same one untrained.",
        'USE MODEL "hub id or folder" [AS alias] [RANDOM]\nUSE MODEL alias',
        f'USE MODEL "{DEFAULT_MODEL}" AS mbert;',
    ),
    Topic("SHOW MODELS", "the store's models and their aliases.", "SHOW MODELS", "SHOW MODELS;"),
)

_STORE = (
    Topic("SHOW COLLECTIONS", "the store's collections.", "SHOW COLLECTIONS", "SHOW COLLECTIONS;"),
    Topic("SHOW COLLECTION", "how a collection was built.", "SHOW COLLECTION name", "SHOW COLLECTION en;"),
    Topic(
        "DROP COLLECTION",
        "delete a collection and its vectors.",
        "DROP COLLECTION [IF EXISTS] name",
        "DROP COLLECTION IF EXISTS cakes;",
    ),
)

_OTHERS = (
    Topic(
        "PLOT",
        "draw a query's own figure, or any table. _ is the last result.",
        'query PLOT ["file.png"]\n'
        "PLOT table y [, y …] BY x [, series …]\n"
        '  [AS line | bar | violin | scatter | heatmap] [INTO "file.png"]',
        "PLOT (RETRIEVE no FROM en USING dictionary) p_at_1, p_at_10 BY layer;",
    ),
    Topic(
        "ASSERT",
        "fail unless the SQL yields exactly one true value.",
        'ASSERT (SELECT …) ["message"]',
        'ASSERT (SELECT count(*) > 100 FROM en.words) "the vocabulary is too small";',
    ),
    Topic(
        "EXPLAIN",
        "print a statement's plan, and run nothing.",
        "EXPLAIN statement",
        'EXPLAIN NEAREST no TO en:"cake" SHIFT mean;',
    ),
    Topic(
        "SQL",
        "any other statement is DuckDB's, over collections, results and queries.",
        "SELECT … FROM name.words | name.tokens | name.contexts | result | _ | (query)\n"
        "CREATE TABLE name AS query\n"
        "DROP TABLE name",
        'SELECT word, count FROM (NEAREST no TO en:"cake") JOIN no.words USING (word);',
    ),
    Topic(
        "OPERANDS",
        "the sets and vectors that queries take.",
        "en, en.words              static vectors: each word's mean over its contexts\n"
        "en.tokens                 contextual vectors\n"
        "(set ONE PER word SAMPLE n WHERE condition) AS label\n"
        "en@alias                  the collection under another model\n"
        'en:"cake"                 a word\'s static vector\n'
        'en:"Do you [love] me?"    the marked span, encoded now\n'
        "MEAN(en)                  a set's mean\n"
        "a - b + c                 a sum of unit vectors",
        'NEAREST (en WHERE count > 1) TO en:"king" - en:"man" + en:"woman" TOP 3;',
    ),
)

_CLAUSES = (
    Topic(
        "LAYER",
        "by default all layers for a score, else the one two thirds up.",
        "LAYER 7 | -1 | 0..12 | 1, 5, 11 | MEAN(1..4) | ALL",
        'NEAREST no TO en:"cake" TOP 2 LAYER 0, 8, MEAN(5..9);',
    ),
    Topic(
        "MODEL",
        "run the query under each of these models.",
        "MODEL alias [, alias …]",
        f'USE MODEL "{DEFAULT_MODEL}" AS mbert;\nNEAREST no TO en:"cake" MODEL mbert;',
    ),
    Topic(
        "SHIFT",
        "move vectors into one space before comparing them. A list is a sweep.",
        "SHIFT none                as they are (the default)\n"
        "SHIFT mean                minus the query's collection mean, plus the target's\n"
        "SHIFT mean(a, b)          the same with these sets' means\n"
        "SHIFT center | zscore     each collection centred, or also scaled\n"
        "SHIFT abtt(n)             centred, without the top n components\n"
        "SHIFT procrustes(pairs)   rotated to fit a dictionary",
        "RETRIEVE no FROM en USING dictionary LAYER 8 SHIFT none, mean, center;",
    ),
    Topic(
        "METRIC",
        "how nearness is measured. The default is cosine, and a list is a sweep.",
        "METRIC cosine | csls | euclidean",
        "RETRIEVE no FROM en USING dictionary LAYER 8 METRIC cosine, csls;",
    ),
    Topic("SEED", "which rows are sampled. The default is 0.", "SEED n", "SIMILARITY en LAYER 8 SAMPLE 100 SEED 1;"),
    Topic(
        "DETAIL",
        "the rows behind a score, one for each item.",
        "query DETAIL",
        "RETRIEVE no FROM en USING dictionary LAYER 8 DETAIL;",
    ),
    Topic(
        "INTO",
        "keep the result in the store, or write it to a file. May also end SQL.",
        'query INTO name\nquery INTO "file"   csv, tsv, json, jsonl, md, parquet, xlsx, npy or vec',
        "RETRIEVE no FROM en USING dictionary INTO scores;",
    ),
)

SECTIONS = {
    "queries": _QUERIES,
    "builds": _BUILDS,
    "store": _STORE,
    "models": _MODELS,
    "clauses": _CLAUSES,
    "more": _OTHERS,
}
TOPICS = {topic.name: topic for topics in SECTIONS.values() for topic in topics}
