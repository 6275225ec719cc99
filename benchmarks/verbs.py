"""Every verb through the command line, the REPL and Python, on the demo and at the thesis's size.

The command line is one cold process a statement. The others are the second run on one connection.
"""

import contextlib
import io
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import bertql
from benchmarks.common import large_store
from benchmarks.repl import BERTQL, repl
from benchmarks.timing import timed
from bertql.shell.demo import connect_demo

DEMO = {"target": "no", "source": "en", "tokens": "no.tokens", "pairs": "dictionary"}
DEMO |= {"source_tokens": "en.tokens", "contexts": "no.contexts"}
LARGE = {"target": "words", "source": "suffixed", "tokens": "text.tokens", "pairs": "pairs"}
LARGE |= {"source_tokens": "copy.tokens", "contexts": "text.contexts"}
STATEMENTS = {
    "NEAREST": 'NEAREST {target} TO {target}:"hus"',
    "NEAREST, shifted": "NEAREST {target} TO ({source} SAMPLE 1) SHIFT mean",
    "NEAREST in tokens": 'NEAREST {tokens} TO {target}:"hus"',
    "NEAREST, marked": 'NEAREST {target} TO "Vi kjøpte et [hus] ved sjøen"',
    "RETRIEVE": "RETRIEVE {target} FROM ({source} SAMPLE 2000) USING {pairs} LAYER 8",
    "MATCH": "MATCH ({tokens} SAMPLE 2000) TO {target} LAYER 8",
    "DETECT": "DETECT {source}, {target}",
    "SIMILARITY": "SIMILARITY {source}, {target}",
    "SIMILARITY OFFSET": "SIMILARITY {tokens} OFFSET -10..10",
    "PROBE": "PROBE {tokens} OFFSET 1 LAYER 8 SEED {run}",
    "PROJECT": "PROJECT {source}, {target} SAMPLE 500",
    "CLUSTER": "CLUSTER ({tokens} WHERE word = 'er')",
    "CONFUSIONS": 'CONFUSIONS {target}:"hus"',
    "CORRELATE": "CORRELATE {target} USING (SELECT word, lag(word) OVER (), id AS score "
    "FROM {target}.words LIMIT 999 OFFSET 1)",
    "RETRIEVE, CONFIDENCE": "RETRIEVE {target} FROM ({source} SAMPLE 2000) USING {pairs} LAYER 8 CONFIDENCE",
    "COMPARE apd": "COMPARE {source}, {target} USING apd",
    "COMPARE cka": "COMPARE {target}, {target} USING cka LAYER 4 AGAINST LAYER 0..12",
    "ALIGN": "ALIGN {source_tokens} TO {tokens} LAYER 8",
    "ANALOGY": "ANALOGY {target} USING (SELECT word AS a, lead(word, 1) OVER () AS b, lead(word, 2) OVER () AS c, "
    "lead(word, 3) OVER () AS d FROM {target}.words LIMIT 999) LAYER 8",
    "ASSOCIATE": "ASSOCIATE ({target} WHERE id < 12), ({target} WHERE id // 12 = 1) "
    "WITH ({target} WHERE id // 12 = 2), ({target} WHERE id // 12 = 3)",
    "PREDICT": 'PREDICT "Vi kjøpte et [MASK] ved sjøen"',
    "SURPRISAL": 'SURPRISAL "Vi kjøpte et hus ved sjøen"',
    "BOOTSTRAP": "BOOTSTRAP (FROM {tokens}) USING (avg(pieces)) UNIT context_id",
    "CHECK": "CHECK",
    "INGEST": "DROP COLLECTION IF EXISTS small; INGEST small FROM (SELECT text FROM {contexts} LIMIT 50)",
    "ISOLATE": "DROP COLLECTION IF EXISTS made; ISOLATE made FROM ({target} SAMPLE 200)",
    "CORRUPT": "DROP COLLECTION IF EXISTS made; CORRUPT made FROM small USING {target}",
    "SQL": "SELECT word, count(*) FROM {tokens} GROUP BY word ORDER BY 2 DESC LIMIT 10",
    "PLOT to png": 'PLOT {target}.words count BY id AS scatter INTO "plot.png"',
    "PLOT to html": 'PROJECT {tokens} USING pca SAMPLE 5000 PLOT "map.html"',
    "INTO xlsx": 'FROM {tokens} INTO "tokens.xlsx"',
    "INTO npy": 'VECTORS {target} INTO "words.npy"',
    "INTO vec": 'VECTORS {target} INTO "words.vec"',
    "IMPORT": 'DROP COLLECTION IF EXISTS imported; IMPORT imported FROM "words.vec"',
    "INDEX": "INDEX imported REPLACE",
}


def measure(store, names):
    """Each run has its own number, so that a probe is never a saved one."""
    print(f"{'':20}{'CLI':>8}{'REPL':>8}{'Python':>8}")
    with repl(store) as enter, bertql.connect(store, quiet=True) as db:
        for title, template in STATEMENTS.items():
            texts = [template.format(**names, run=run) for run in range(5)]
            cold, _ = timed(partial(subprocess.run, [BERTQL, store, "-c", texts[0]], check=True, capture_output=True))
            typed = [timed(lambda: list(map(enter, text.split(";"))))[0] for text in texts[1:3]]  # noqa: B023
            with contextlib.redirect_stdout(io.StringIO()):
                called = [timed(partial(db.query, text))[0] for text in texts[3:]]
            print(f"{title:20}{cold:8.2f}{typed[-1]:8.3f}{called[-1]:8.3f}", flush=True)
        db.query("DROP COLLECTION imported; DROP COLLECTION made; DROP COLLECTION small")
    shutil.rmtree(Path(store, "probes"))


def run(inputs):
    with large_store(inputs) as large, connect_demo() as demo:
        stores = large.path, demo.path
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print("The demo, in seconds")
        measure(shutil.copytree(stores[1], Path(folder, "demo")), DEMO)
        print("50,000 and 12,000 words, and 20,000 tokens")
        measure(stores[0], LARGE)
