"""Structured pruning: whole channels go, so the network is smaller on any runtime."""

import torch
from torch import Tensor, nn

from wastelens.training.networks.base import Network
from wastelens.training.surgery import replace_tensor

# Vector units work on this many channels at a time.
_CHANNEL_MULTIPLE = 16


@torch.no_grad()
def prune(network: Network, share: float, pixels: Tensor) -> None:
    """Drop `share` of each layer's inner channels: those that move the next layer least."""
    groups = network.inner_channels()
    deviations: dict[nn.Module, Tensor] = {}

    def measure(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        deviations[layer] = inputs[0].std((0, 2, 3))

    hooks = [group.takers[0].register_forward_pre_hook(measure) for group in groups]
    network.eval()(pixels)
    for hook in hooks:
        hook.remove()
    for makers, takers in groups:
        effect = deviations[takers[0]] * takers[0].weight.square().sum((0, 2, 3)).sqrt()
        count = _CHANNEL_MULTIPLE * max(1, round((1 - share) * len(effect) / _CHANNEL_MULTIPLE))
        kept = effect.argsort(descending=True)[:count].sort().values
        for layer in makers:
            for name, values in layer.state_dict().items():
                if values.ndim and "." not in name:
                    replace_tensor(layer, name, values[kept])
        for layer in takers:
            replace_tensor(layer, "weight", layer.weight[:, kept])
