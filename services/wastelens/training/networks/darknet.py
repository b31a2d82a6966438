"""CSPDarknet53, YOLOv4's own backbone: the baseline that YOLO_EC replaces."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from wastelens.training.networks.layers import Chain, Conv

STAGE_WIDTHS = (64, 128, 256, 512, 1024)
_STAGE_DEPTHS = (1, 2, 8, 8, 4)

_conv = partial(Conv, activation=functional.mish)


class _Stage(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        half = width // 2
        part = width if width == STAGE_WIDTHS[0] else half
        self.halving = _conv(half, width, 3, 2)
        self.bypass, self.entry = _conv(width, part), _conv(width, part)
        self.residuals = nn.ModuleList(
            Chain(_conv(part, half), _conv(half, part, 3)) for _ in range(depth)
        )
        self.transition, self.exit = _conv(part, part), _conv(2 * part, width)

    def forward(self, features: Tensor) -> Tensor:
        features = self.halving(features)
        deep = self.entry(features)
        for residual in self.residuals:
            deep = deep + residual(deep)
        both = torch.cat([self.transition(deep), self.bypass(features)], 1)
        return self.exit(both)  # type: ignore[no-any-return]


class CspDarknet53(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = _conv(3, STAGE_WIDTHS[0] // 2, 3)
        self.stages = nn.ModuleList(map(_Stage, STAGE_WIDTHS, _STAGE_DEPTHS))

    def forward(self, image: Tensor) -> list[Tensor]:
        """At strides 8, 16 and 32."""
        features = [self.stem(image)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[-3:]
