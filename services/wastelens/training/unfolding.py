"""A bundle's ONNX file back to a network that can be trained.

An export folds each batch norm into its convolution. Here they are split again, with statistics
taken from the photos to be learnt, so that the network answers as before and trains as it did.
"""

import json
from collections.abc import Iterator

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from wastelens.training.designs import DESIGNS, Design, Mobile
from wastelens.training.errors import TrainingError
from wastelens.training.networks.base import Network
from wastelens.training.networks.catalogue import build
from wastelens.training.parity import check_parity
from wastelens.training.surgery import replace_tensor
from wastelens.vision.bundles import Bundle, DetectorRecord
from wastelens.vision.detector import NETWORK_FILE

_DESIGN_KEY = "wastelens.design"
_LOOSE_KEY = "wastelens.loose_weights"


def add_notes(model: onnx.ModelProto, design: Design, network: Network) -> None:
    """What `unfold` needs beside the convolutions. An export computes such weights away."""
    loose = {
        key: values.tolist()
        for key, values in network.state_dict().items()
        if not isinstance(network.get_submodule(key.rpartition(".")[0]), nn.Conv2d | nn.BatchNorm2d)
    }
    onnx.helper.set_model_props(
        model, {_DESIGN_KEY: design.model_dump_json(), _LOOSE_KEY: json.dumps(loose)}
    )


def design_of(bundle: Bundle[DetectorRecord]) -> Design:
    return DESIGNS.validate_json(_note(_model(bundle), _DESIGN_KEY, Mobile().model_dump_json()))


def _note(model: onnx.ModelProto, key: str, default: str) -> str:
    return next((entry.value for entry in model.metadata_props if entry.key == key), default)


def unfold(bundle: Bundle[DetectorRecord], pixels: Tensor) -> Network:
    """`pixels` is a batch like those that the network will be trained on."""
    network = build(design_of(bundle), len(bundle.record.labels), pretrained=False).eval()
    network.fuse()
    convolutions, norms = _trace(network, pixels[:1])
    model = _model(bundle)
    weights = list(_convolution_weights(model))
    if [w.shape[2:] for w, _ in weights] != [layer.kernel_size for layer in convolutions]:
        raise TrainingError(f"{bundle.record.version} is not a network that wastelens trains")
    loose = json.loads(_note(model, _LOOSE_KEY, "{}"))
    network.load_state_dict({key: torch.tensor(v) for key, v in loose.items()}, strict=False)
    hooks = []
    for layer, (weight, bias) in zip(convolutions, weights, strict=True):
        if layer in norms:
            hooks.append(_split(layer, norms[layer], weight, bias))
            continue
        replace_tensor(layer, "weight", weight)
        if layer.bias is not None:
            replace_tensor(layer, "bias", bias)
    with torch.no_grad():
        network(pixels)
    for hook in hooks:
        hook.remove()
    check_parity(network, bundle.folder / NETWORK_FILE, pixels.shape[1])
    return network


def _model(bundle: Bundle[DetectorRecord]) -> onnx.ModelProto:
    return onnx.load(bundle.folder / NETWORK_FILE, load_external_data=False)


def _trace(
    network: Network, pixels: Tensor
) -> tuple[list[nn.Conv2d], dict[nn.Conv2d, nn.BatchNorm2d]]:
    """The convolutions in the order in which they run, as in the export, and their norms."""
    ran: list[tuple[nn.Conv2d, Tensor]] = []
    norms = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            ran.append((layer, output))
        elif isinstance(layer, nn.BatchNorm2d) and inputs[0] is ran[-1][1]:
            norms[ran[-1][0]] = layer

    hooks = [layer.register_forward_hook(note) for layer in network.modules()]
    with torch.no_grad():
        network(pixels)
    for hook in hooks:
        hook.remove()
    return [layer for layer, _ in ran], norms


def _convolution_weights(model: onnx.ModelProto) -> Iterator[tuple[Tensor, Tensor]]:
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type in ("Cast", "Identity") and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
        elif node.op_type == "Conv":
            if node.input[1] not in stored:
                raise TrainingError("an INT8 model cannot be trained: start from its parent")
            weight, *bias = (torch.tensor(stored[name]).float() for name in node.input[1:])
            yield weight, bias[0] if bias else torch.zeros(len(weight))


def _split(
    layer: nn.Conv2d, norm: nn.BatchNorm2d, weight: Tensor, bias: Tensor
) -> torch.utils.hooks.RemovableHandle:
    """The norm takes its statistics when the next batch reaches it."""
    # Folding left filters of any length, and the optimiser's steps suit those of about 1.
    lengths = weight.flatten(1).norm(dim=1).clamp(min=1e-6)
    replace_tensor(layer, "weight", weight / lengths.view(-1, 1, 1, 1))

    def measure(_: nn.Module, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        replace_tensor(norm, "running_mean", mean)
        replace_tensor(norm, "running_var", variance)
        replace_tensor(norm, "weight", lengths * (variance + norm.eps).sqrt())
        replace_tensor(norm, "bias", bias + lengths * mean)

    return norm.register_forward_pre_hook(measure)
