"""Parts that several networks share."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from wastelens.training.networks.base import Answers, Inner


class Conv(nn.Module):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        activation: Callable[[Tensor], Tensor] = functional.silu,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm, self.activation = nn.BatchNorm2d(outputs), activation

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(features)))


class Chain(nn.Sequential):
    """`Conv` layers, each of which feeds the next alone."""

    def inner_channels(self) -> list[Inner]:
        return [
            Inner([first.conv, first.norm], [second.conv if isinstance(second, Conv) else second])
            for first, second in pairwise(self)
            if isinstance(first, Conv) and isinstance(second, Conv | nn.Conv2d)
        ]


def inner_channels_of_mbconv(block: Any) -> Inner:
    """For timm's inverted residual block, with either kind of attention or none."""
    attention = dict(block.se.named_children())
    gates = [attention[n] for n in ("conv_expand", "row_gate", "column_gate") if n in attention]
    squeezes = [attention[n] for n in ("conv_reduce", "squeeze") if n in attention]
    makers = [block.conv_pw, block.bn1, block.conv_dw, block.bn2, *gates]
    return Inner(makers, [block.conv_pwl, *squeezes])


def pyramid_pooled(features: Tensor) -> Tensor:
    """Stacked with its maxima over 5, 9 and 13 cells, which are three 5-cell maxima in a row."""
    pooled = [features]
    for _ in range(3):
        pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
    return torch.cat(pooled, 1)


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def answers_of(xyxy: Tensor, scores: Tensor) -> Answers:
    """From a separate score for each category: presence times chance is that score again."""
    scores = scores + 1e-5  # runtimes round the tails of a sigmoid to 0
    total = scores.sum(-1, keepdim=True)
    return Answers(xyxy, total[..., 0].clamp(max=1), scores / total)
