"""A network's parameters and FLOPs, from its ONNX file and one profiled run."""

import json
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from wastelens.v1.evaluation_pb2 import NetworkCost

# Field numbers of onnx.proto, whose own package serving does without.
_GRAPH, _INITIALIZER, _DIMENSION, _NAME = 7, 5, 1, 8
# The operators that multiply and add, with the place of their weights among the inputs.
_CONVOLUTIONS = {"Conv": 1, "ConvInteger": 1, "ConvTranspose": 1, "QLinearConv": 3}
_PRODUCTS = ("Gemm", "MatMul", "MatMulInteger", "QLinearMatMul")


def network_cost(model: Path, side: int) -> NetworkCost:
    flops = sum(2 * _multiply_adds(node) for node in _profiled_nodes(model, side))
    return NetworkCost(
        name=model.stem, side_pixels=side, parameter_count=_parameter_count(model), flops=flops
    )


def _fields(message: bytes, number: int) -> Iterator[Any]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return iter([field.data for field in fields if field.field_number == number])


def _parameter_count(model: Path) -> int:
    (graph,) = _fields(model.read_bytes(), _GRAPH)
    return sum(
        math.prod(_fields(tensor, _DIMENSION))
        for tensor in _fields(graph, _INITIALIZER)
        # Quantisation adds these.
        if not next(_fields(tensor, _NAME), b"").endswith((b"_scale", b"_zero_point"))
    )


def _profiled_nodes(model: Path, side: int) -> list[dict[str, Any]]:
    """Unfused and unpacked, or the profile would lack the weights' shapes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_profiling = 1, True
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    with tempfile.TemporaryDirectory() as scratch:
        options.profile_file_prefix = f"{scratch}/profile"
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        session.run(None, {"pixels": np.zeros((1, side, side, 3), np.uint8)})
        events = json.loads(Path(session.end_profiling()).read_bytes())
    return [event["args"] for event in events if "output_type_shape" in event.get("args", {})]


def _multiply_adds(node: dict[str, Any]) -> int:
    inputs, outputs = (
        [shape for entry in node[f"{side}_type_shape"] for shape in entry.values()]
        for side in ("input", "output")
    )
    if (place := _CONVOLUTIONS.get(node["op_name"])) is not None:
        swept = inputs[0] if node["op_name"] == "ConvTranspose" else outputs[0]
        return int(math.prod(swept) * math.prod(inputs[place][1:]))
    return int(math.prod(outputs[0]) * inputs[0][-1]) if node["op_name"] in _PRODUCTS else 0
