"""A bundle's networks as Triton models."""

import hashlib
from pathlib import Path

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as triton

from wastelens.vision.backends import OnnxNetwork

MODEL_FILE = "1/model.onnx"
_MAX_BATCH = 8
_GPU_QUEUE_MICROSECONDS = 1000
_USUAL_SIDE, _SMALLEST_SIDE, _LARGEST_SIDE = 320, 32, 896


def model_name(network: Path) -> str:
    """By content, so that versions serve side by side and no name ever changes its meaning."""
    with network.open("rb") as file:
        return f"wastelens-{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"


def model_config(network: Path, gpu: bool) -> triton.ModelConfig:
    session = OnnxNetwork(network).session
    (pixels,) = session.get_inputs()
    # Dynamic quantisation takes one scale for a whole batch, so an answer would depend on its
    # neighbours.
    batches = isinstance(pixels.shape[0], str | None)
    batches &= b"DynamicQuantizeLinear" not in network.read_bytes()
    config = triton.ModelConfig(
        name=model_name(network), backend="onnxruntime", max_batch_size=_MAX_BATCH if batches else 1
    )
    config.input.add(name=pixels.name, data_type=triton.TYPE_UINT8, dims=_dims(pixels.shape))
    for output in session.get_outputs():
        config.output.add(name=output.name, data_type=triton.TYPE_FP32, dims=_dims(output.shape))
    if batches:
        # A CPU gains nothing by waiting for a fuller batch.
        config.dynamic_batching.max_queue_delay_microseconds = _GPU_QUEUE_MICROSECONDS * gpu
    kind = triton.ModelInstanceGroup.KIND_GPU if gpu else triton.ModelInstanceGroup.KIND_CPU
    config.instance_group.add(kind=kind, count=2)
    warm_ups = [(1, _USUAL_SIDE)]
    if gpu:
        config.optimization.execution_accelerators.gpu_execution_accelerator.add(
            name="tensorrt",
            parameters={"precision_mode": "FP16", "max_workspace_size_bytes": str(2**30)},
        )
        # TensorRT builds its engine again for a shape outside the range that it has seen.
        warm_ups += [(1, _SMALLEST_SIDE), (config.max_batch_size, _LARGEST_SIDE)]
    for number, (batch_size, side) in enumerate(warm_ups):
        warm_up = config.model_warmup.add(name=f"blank-{number}", batch_size=batch_size)
        blank = warm_up.inputs[pixels.name]
        blank.data_type, blank.zero_data = triton.TYPE_UINT8, True
        blank.dims.extend(side if size < 0 else size for size in config.input[0].dims)
    return config


def _dims(shape: list[int | str | None]) -> list[int]:
    return [size if isinstance(size, int) else -1 for size in shape[1:]]


def export_network(network: Path, repository: Path, gpu: bool) -> str:
    config = model_config(network, gpu)
    file = repository / config.name / MODEL_FILE
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(network.read_bytes())
    (repository / config.name / "config.pbtxt").write_text(text_format.MessageToString(config))
    return str(config.name)
