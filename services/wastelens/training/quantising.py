"""A detector's convolutions in INT8."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from onnxruntime.quantization.shape_inference import quant_pre_process

from wastelens.learning.export import with_half_weights
from wastelens.training.errors import TrainingError
from wastelens.vision.arrays import Pixels


class _Pictures(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, pictures: Iterable[Pixels]) -> None:
        self._pictures = iter(pictures)

    def get_next(self) -> dict[str, Pixels] | None:
        pixels = next(self._pictures, None)
        return None if pixels is None else {"pixels": pixels[None]}


def quantise(source: Path, target: Path, pictures: Iterable[Pixels], float_share: float) -> None:
    """The first `float_share` of the convolutions lose the most, and stay as they are.

    So do the depthwise ones and those that give the answers.
    """
    model = onnx.load(source)
    if any(node.op_type == "QuantizeLinear" for node in model.graph.node):
        raise TrainingError("the model is in INT8 already")
    answering = {node.input[0] for node in model.graph.node if node.op_type == "Reshape"}
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    chosen = [
        node.name
        for node in convolutions[round(float_share * len(convolutions)) :]
        if onnx.helper.get_node_attr_value(node, "group") == 1 and node.output[0] not in answering
    ]
    with tempfile.TemporaryDirectory() as folder:
        widened, quantised = Path(folder, "widened.onnx"), Path(folder, "quantised.onnx")
        quant_pre_process(source, widened, skip_symbolic_shape=True)
        quantize_static(
            widened,
            quantised,
            _Pictures(pictures),
            nodes_to_quantize=chosen,
            per_channel=True,
            reduce_range=True,  # 7 bits cannot overflow on CPUs without VNNI
            activation_type=QuantType.QUInt8,
        )
        onnx.save(with_half_weights(onnx.load(quantised)), target)
