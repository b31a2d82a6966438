"""Networks to compact ONNX files."""

import io
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

_OPSET = 17
_MIN_HALVED_SIZE = 256  # smaller tensors are shapes and biases: too little to gain


def to_onnx(
    module: nn.Module,
    example: Tensor,
    input_name: str,
    output_names: Sequence[str],
    free_axes: Sequence[int] = (0,),
    free_output_axes: Sequence[int] = (0,),
) -> onnx.ModelProto:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The tracing exporter takes a second here, and the dynamo one a minute.
        torch.onnx.export(
            module.eval(),
            (example,),
            buffer,  # type: ignore[arg-type]
            input_names=[input_name],
            output_names=list(output_names),
            dynamic_axes={input_name: list(free_axes)}
            | {name: list(free_output_axes) for name in output_names},
            opset_version=_OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def with_half_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store weights as FP16. Runtimes widen them once on loading, and compute in FP32."""
    casts = []
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size >= _MIN_HALVED_SIZE and values.ndim > 1:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            casts.append(helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *model.graph.node]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model


def with_int8_matmuls(model: onnx.ModelProto) -> onnx.ModelProto:
    """For transformers. Weights keep to 7 bits, which cannot overflow on CPUs without VNNI."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "quantised.onnx")
        quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)
        return onnx.load(path)
