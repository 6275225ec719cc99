"""INGEST, from the file to a published collection, beside inference runtimes that only run the model, and beside the
machine's fastest matrix product. All take turns, with their models loaded."""

import tempfile
from functools import partial
from itertools import count

import numpy as np
import torch

import bertql
from benchmarks.ingest import CHECKED_LAYER, LINES_A_CONTEXT, by_length
from benchmarks.peers import Peer, by_runtimes
from benchmarks.timing import take_turns, timed
from bertql.build.estimate import peak_flops
from bertql.common.models import DEFAULT_MODEL
from bertql.kernels.geometry import unit
from bertql.kernels.products import is_fast_in_bfloat16

LINES = 400
ROUNDS = 3
CPU = torch.device("cpu")
STATEMENT = "INGEST run_{} FROM $path CONTEXT $size LINES LIMIT $limit COMPUTE {}"
RUNTIMES = {
    "float32": {"ONNX Runtime": by_runtimes.by_onnx_runtime, "OpenVINO": partial(by_runtimes.by_openvino, "f32")},
    "bfloat16": {"OpenVINO": partial(by_runtimes.by_openvino, "bf16")},
}


def sorted_batches(tokenizer, texts):
    """Each is its ids and its mask. The longest come first."""
    groups = by_length([len(ids) for ids in tokenizer(texts)["input_ids"]])[::-1]
    encodings = (tokenizer([texts[number] for number in group], padding=True, return_tensors="np") for group in groups)
    return texts[groups[0][0]], [(encoding["input_ids"], encoding["attention_mask"]) for encoding in encodings]


def compare(db, peer, model_file, computes, options, numbers, rounds):
    from transformers import AutoConfig, AutoTokenizer

    config, tokenizer = AutoConfig.from_pretrained(DEFAULT_MODEL), AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    db.query("INGEST texts FROM $path CONTEXT $size LINES LIMIT $limit LAYER 0 REPLACE", **options)
    texts = db.query("SELECT text FROM texts.contexts")["text"]
    first_text, batches = sorted_batches(tokenizer, texts)
    pieces = sum(int(mask.sum()) for _, mask in batches)
    operations = 24 * config.hidden_size**2 * config.num_hidden_layers * pieces

    def ingest(compute):
        return timed(partial(db.query, STATEMENT.format(next(numbers), compute), **options))

    def at_the_limit(compute):
        return operations / max(peak_flops(config.hidden_size, CPU, compute) for _ in range(5)), None

    contenders = {}
    for compute in computes:
        contenders[compute, "bertql"] = partial(ingest, compute)
        contenders[compute, "limit"] = partial(at_the_limit, compute)
        for name, runtime in RUNTIMES[compute].items():
            peer.call(runtime, model_file, batches[:2], CHECKED_LAYER)
            contenders[compute, name] = partial(peer.call, runtime, model_file, batches, CHECKED_LAYER)
    results = take_turns(contenders, rounds)

    expected = db.query("VECTORS run_0.contexts:$text LAYER $layer", text=first_text, layer=CHECKED_LAYER).numpy()
    print(f"{pieces:,} pieces, {pieces / len(texts):.0f} a context")
    for compute in computes:
        seconds, limit = (results[compute, name][0] for name in ("bertql", "limit"))
        print(
            f"  {compute}: {pieces / seconds:.0f} pieces/s, {limit / seconds:.0%} of the limit ({pieces / limit:.0f}),",
            f"{results['float32', 'bertql'][0] / seconds:.2f}x float32",
        )
        for name in RUNTIMES[compute]:
            their_seconds, states = results[compute, name]
            cosine = np.vecdot(unit(expected), unit(states[:1, : batches[0][1][0].sum()].mean(axis=1)))[0]
            assert cosine > (0.99999 if compute == "float32" else 0.999), f"{name} gives other vectors"
            print(f"    {their_seconds / seconds:.2f}x {name} ({pieces / their_seconds:.0f} pieces/s)", flush=True)


def run(inputs, lines=LINES, sizes=LINES_A_CONTEXT, rounds=ROUNDS):
    computes = ["float32", *["bfloat16"] * is_fast_in_bfloat16(CPU)]
    model_file, numbers = inputs.store.with_name(f"{inputs.store.name}-onnx") / "model.onnx", count()
    with (
        tempfile.TemporaryDirectory() as folder,
        bertql.connect(folder, device="cpu", quiet=True) as db,
        Peer() as peer,
    ):
        if not model_file.exists():
            model_file.parent.mkdir(parents=True, exist_ok=True)
            peer.call(by_runtimes.export, DEFAULT_MODEL, str(model_file))
        for compute in computes:
            db.query(STATEMENT.format(next(numbers), compute), path=inputs.text, size=1, limit=60)
        for size in sizes:
            options = {"path": inputs.text, "size": size, "limit": lines // size}
            compare(db, peer, str(model_file), computes, options, numbers, rounds)
