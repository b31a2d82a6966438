"""What a network costs to run."""

import torch
from torch.utils.flop_counter import FlopCounterMode

from wastelens.training.networks.base import Network

_COUNTED_SIDE = 128


def parameter_count(network: Network) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def gigaflops(network: Network, side: int) -> float:
    """Of its convolutions on one square picture, with a multiply-add as two."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network.eval()(torch.zeros(1, _COUNTED_SIDE, _COUNTED_SIDE, 3, dtype=torch.uint8))
    return float(counter.get_total_flops() * (side / _COUNTED_SIDE) ** 2 / 1e9)
