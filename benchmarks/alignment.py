"""ALIGN beside SimAlign, from a text file to links, and ALIGN's peak memory as the text grows.

    python -m benchmarks.alignment FILE [speed | memory]

The file has a few hundred tokenized lines of `source ||| target`. Both tools have their model loaded before the clock
starts, and align words at layer 8 of mBERT. Memory is taken with an untrained model that is 64 wide.
"""

import sys
import tempfile
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import bertql
from benchmarks.peers import Peer, by_simalign
from benchmarks.timing import alone, take_turns, timed
from bertql.common.models import DEFAULT_MODEL

LAYER = 8
CHECKED_PAIRS = 40
PAIR_COUNTS = (10_000, 100_000)
INGEST = """INGEST {side} FROM $pairs COLUMNS source, target SEPARATOR "|||" COLUMN {side}
            CONTEXT LINES SPLIT spaces VOCAB 0 KEEP ALL LAYER $layer"""


def ingest(db, pairs, layer):
    for side in ("source", "target"):
        db.query(INGEST.format(side=side), pairs=str(pairs), layer=layer)


def links_of(db, method, file):
    db.query(f"ALIGN source TO target USING {method} INTO $file", file=str(file))
    lines = enumerate(file.read_text().splitlines())
    return {(line, *map(int, link.split("-"))) for line, links in lines for link in links.split()}


def from_text(db, pairs, methods, file):
    db.query("DROP COLLECTION IF EXISTS source; DROP COLLECTION IF EXISTS target")

    def work():
        ingest(db, pairs, LAYER)
        return {method: links_of(db, method, file) for method in methods}

    return timed(work)


def first_lines(pairs, count, file):
    """The text starts again as often as it must."""
    lines = Path(pairs).read_text(encoding="utf-8").splitlines()
    file.write_text("".join(f"{line}\n" for line in islice(cycle(lines), count)), encoding="utf-8")
    return file


def speed(pairs):
    with (
        tempfile.TemporaryDirectory() as folder,
        bertql.connect(Path(folder, "store"), device="cpu", quiet=True) as db,
        Peer() as peer,
    ):

        def contest(file, methods):
            ours = partial(from_text, db, file, methods, Path(folder, "links.align"))
            theirs = partial(peer.call, by_simalign.align, DEFAULT_MODEL, LAYER, methods, str(file))
            (seconds, links), (peer_seconds, expected) = take_turns({"bertql": ours, "SimAlign": theirs}, 1).values()
            for method in methods:
                shared, either = len(links[method] & expected[method]), len(links[method] | expected[method])
                print(f"{method}: {shared:,} of {either:,} links are the same", flush=True)
                assert shared > 0.99 * either, "the links differ"
            return seconds, peer_seconds

        # This also loads both models.
        contest(first_lines(pairs, CHECKED_PAIRS, Path(folder, "first.txt")), list(by_simalign.METHODS))
        seconds, peer_seconds = contest(Path(pairs).absolute(), ["argmax"])
        count = len(db.query("FROM source.contexts"))
    ratio = f"{peer_seconds / seconds:.1f}x SimAlign ({peer_seconds:.1f} s)"
    print(f"{count:,} pairs from text to links: {seconds:.1f} s, {ratio}", flush=True)


def save_narrow_model(folder):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    shape = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokenizer), **shape)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def align_stored(store, file):
    with bertql.connect(store, read_only=True, quiet=True) as db:
        seconds, links = timed(lambda: db.query("ALIGN source TO target INTO $file", file=str(file)))
    return seconds, len(links)


def memory(pairs):
    with tempfile.TemporaryDirectory() as folder:
        model = save_narrow_model(Path(folder, "narrow"))
        for count in PAIR_COUNTS:
            store = Path(folder, str(count))
            with bertql.connect(store, device="cpu", quiet=True) as db:
                db.query("USE MODEL $model", model=model)
                ingest(db, first_lines(pairs, count, Path(folder, "pairs.txt")), 0)
            (seconds, links), peak = alone(align_stored, store, Path(folder, "links.align"))
            print(f"{count:,} stored pairs to {links:,} links: {seconds:.1f} s, {peak:,.0f} MB", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    for part in (speed, memory):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(sys.argv[1])
