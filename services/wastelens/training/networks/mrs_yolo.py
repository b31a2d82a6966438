"""MRS-YOLO: the YOLOv8n layout with CP blocks, and a RepViT block that ends the neck."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from wastelens.training.designs import MrsYolo
from wastelens.training.networks.base import (
    STRIDES,
    Answers,
    Inner,
    Network,
    Targets,
    by_cell,
    cell_centres,
)
from wastelens.training.networks.cp_block import C3, CP, C2f
from wastelens.training.networks.layers import Chain, Conv, answers_of, doubled, pyramid_pooled
from wastelens.training.networks.mrs_yolo_loss import (
    DISTANCE_BINS,
    DistanceOutputs,
    Slide,
    distance_loss,
)
from wastelens.training.networks.repvit import RepVitBlock

_FINE, _MIDDLE, _COARSE = 64, 128, 256
# The paper gives no widths for its own parts. It reports more weights than YOLOv8n has and less
# work, so the weights must sit at the coarsest level, where they cost least.
_COARSE_EXPANSION, _OTHER_EXPANSION = 3.0, 0.5
_REPVIT_EXPANSION = 4


def _block(
    design: MrsYolo, inputs: int, outputs: int, depth: int = 1, shortcut: bool = False
) -> nn.Module:
    if design.block != "cp":
        return (C2f if design.block == "c2f" else C3)(inputs, outputs, depth, shortcut)
    expansion = _COARSE_EXPANSION if outputs == _COARSE else _OTHER_EXPANSION
    return CP(inputs, outputs, depth, shortcut, expansion, design.pool_attention, design.cutting)


def _head(inputs: int, bias: Tensor) -> Chain:
    last = nn.Conv2d(_FINE, len(bias), 1)
    last.bias = nn.Parameter(bias.clone())
    return Chain(Conv(inputs, _FINE, 3), Conv(_FINE, _FINE, 3), last)


class MrsYoloNetwork(Network):
    def __init__(self, design: MrsYolo, category_count: int) -> None:
        super().__init__()
        block = partial(_block, design)

        def stage(width: int, depth: int) -> nn.Sequential:
            return nn.Sequential(Conv(width // 2, width, 3, 2), block(width, width, depth, True))

        early = nn.Sequential(Conv(3, 16, 3, 2), stage(32, 1), stage(_FINE, 2))
        self.backbone = nn.ModuleList([early, stage(_MIDDLE, 2), stage(_COARSE, 1)])
        self.before_pooling, self.after_pooling = Conv(_COARSE, _MIDDLE), Conv(4 * _MIDDLE, _COARSE)
        self.downward = nn.ModuleList(block(3 * width, width) for width in (_FINE, _MIDDLE))
        self.halvings = nn.ModuleList(Conv(width, width, 3, 2) for width in (_FINE, _MIDDLE))
        self.upward = nn.ModuleList(block(3 * width, 2 * width) for width in (_FINE, _MIDDLE))
        self.ending: nn.Module = (
            RepVitBlock(_COARSE, _REPVIT_EXPANSION * _COARSE) if design.repvit else nn.Identity()
        )
        widths = (_FINE, _MIDDLE, _COARSE)
        # At first a box is a few cells wide, and nearly every cell is empty.
        near, rare = (
            -0.4 * torch.arange(DISTANCE_BINS).repeat(4),
            torch.full((category_count,), -6.0),
        )
        self.boxes = nn.ModuleList(_head(width, near) for width in widths)
        self.categories = nn.ModuleList(_head(width, rare) for width in widths)
        self.slide = Slide(design.slide_loss)

    def forward(self, pixels: Tensor) -> DistanceOutputs:
        fine = self.backbone[0](pixels.permute(0, 3, 1, 2).float() / 255)
        middle = self.backbone[1](fine)
        coarse = self.after_pooling(pyramid_pooled(self.before_pooling(self.backbone[2](middle))))
        middle = self.downward[1](torch.cat([doubled(coarse), middle], 1))
        fine = self.downward[0](torch.cat([doubled(middle), fine], 1))
        middle = self.upward[0](torch.cat([self.halvings[0](fine), middle], 1))
        coarse = self.ending(self.upward[1](torch.cat([self.halvings[1](middle), coarse], 1)))
        levels = (fine, middle, coarse)
        distances, categories = (
            torch.cat([by_cell(head(level)) for head, level in zip(heads, levels, strict=True)], 1)
            for heads in (self.boxes, self.categories)
        )
        centres = [cell_centres(level) for level in levels]
        strides = torch.cat(
            [torch.full_like(xy[:, :1], s) for xy, s in zip(centres, STRIDES, strict=True)]
        )
        distances, cell_xy = (
            distances.reshape(pixels.shape[0], -1, 4, DISTANCE_BINS),
            torch.cat(centres) * strides,
        )
        bins = torch.arange(DISTANCE_BINS, device=pixels.device)
        reach = (distances.softmax(-1) * bins).sum(-1) * strides
        xyxy = torch.cat([cell_xy - reach[..., :2], cell_xy + reach[..., 2:]], -1)
        return DistanceOutputs(xyxy, distances, categories, cell_xy, strides)

    def losses(self, outputs: DistanceOutputs, targets: Targets) -> dict[str, Tensor]:
        return distance_loss(outputs, targets, self.slide)

    def answers(self, outputs: DistanceOutputs) -> Answers:
        return answers_of(outputs.xyxy, outputs.category_logits.sigmoid())

    def category_layers(self) -> list[Any]:
        return [head[-1] for head in self.categories]  # type: ignore[index]

    def inner_channels(self) -> list[Inner]:
        chains = (layer for layer in self.modules() if isinstance(layer, Chain))
        return [inner for chain in chains for inner in chain.inner_channels()]

    def fuse(self) -> None:
        if isinstance(self.ending, RepVitBlock):
            self.ending.fuse()
