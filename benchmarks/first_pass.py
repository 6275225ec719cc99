"""Time and peak memory of a build's first pass, which loads no model, as its corpus grows a hundredfold."""

import tempfile
import time
from pathlib import Path

from benchmarks.memory import repeated_files
from benchmarks.timing import alone, timed
from bertql.build.build import Build, Builder
from bertql.build.options import BuildOptions
from bertql.build.shards import select_contexts
from bertql.common.models import DEFAULT_MODEL, ModelInfo, ModelName
from bertql.common.progress import Reporter
from bertql.readers.contexts import make_contexts
from bertql.readers.documents import read_files
from bertql.readers.paths import find_files


def contexts_in(source):
    """With INGEST's defaults."""
    documents = read_files(find_files(source), None)
    return make_contexts(documents, BuildOptions.context_unit, BuildOptions.context_size, BuildOptions.language)


def builder_of(contexts, model, options):
    """Without a store or a model, which the first pass does not use."""
    return Builder(None, Build("corpus", "ingest", model, options, contexts), None, None, Reporter(quiet=True))


def first_pass(source, limit):
    model = ModelInfo(ModelName(DEFAULT_MODEL), "", 12, 768)
    options = BuildOptions(layers=tuple(range(13)), limit=limit)
    builder = builder_of(select_contexts(contexts_in(source), None, limit), model, options)
    started = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        reading, _ = timed(lambda: builder.save_shards(Path(folder)))
        counting, survey = timed(lambda: builder.survey(Path(folder)))
        disk = sum(path.stat().st_size for path in Path(folder).glob("*.parquet"))
    return survey.counts, reading, counting, time.process_time() - started, disk


def measure(source, limit=None):
    (counts, reading, counting, cpu, disk), peak = alone(first_pass, source, limit)
    tokens, seconds = counts["corpus_tokens"], reading + counting
    print(
        f"{tokens:,} tokens: {seconds:.1f} s ({reading:.1f} reading, {counting:.1f} counting; {cpu:.1f} s of CPU),",
        f"{tokens / seconds:,.0f} tokens/s, peak {peak:,.0f} MB, {disk / 1e6:,.0f} MB of shards",
        flush=True,
    )
    return counts["contexts"]


def run(inputs):
    """The corpus, a tenth of it, and its files ten times over."""
    measure(inputs.words, limit=measure(inputs.words) // 10)
    with repeated_files(inputs.words, 10) as folder:
        measure(folder)
