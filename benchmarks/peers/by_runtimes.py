"""A model in ONNX Runtime and in OpenVINO. They get tokenized, sorted batches, and return every layer's states."""

import os
from functools import cache

import numpy as np

from benchmarks.timing import timed


def export(model_name, path):
    import torch
    from transformers import AutoModel

    class AllLayers(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = AutoModel.from_pretrained(model_name, add_pooling_layer=False)

        def forward(self, ids, mask):
            return self.model(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states

    example, axes = (torch.full((2, 9), 5), torch.arange(9).lt(torch.tensor([[9], [6]])).long()), {0: "n", 1: "length"}
    torch.onnx.export(AllLayers().eval(), example, path, dynamic_shapes=(axes, axes), verbose=False)


@cache
def _session(path):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


@cache
def _compiled(path, precision):
    import openvino

    hints = {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": "THROUGHPUT"}
    return openvino.Core().compile_model(path, "CPU", hints)


def by_onnx_runtime(path, batches, layer):
    """The time, and the first batch's states at `layer`."""
    session = _session(path)
    seconds, states = timed(lambda: [session.run(None, {"ids": ids, "mask": mask})[layer] for ids, mask in batches])
    return seconds, states[0]


def by_openvino(precision, path, batches, layer):
    """The same. It runs several batches at once, as it is advised to for throughput."""
    import openvino

    queue, states = openvino.AsyncInferQueue(_compiled(path, precision)), {}
    queue.set_callback(lambda request, number: states.update({number: np.array(request.get_output_tensor(layer).data)}))

    def run():
        for number, batch in enumerate(batches):
            queue.start_async(list(batch), number)
        queue.wait_all()

    return timed(run)[0], states[0]
