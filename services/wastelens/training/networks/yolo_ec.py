"""YOLO_EC: YOLOv4's SPP, PANet and anchor head on EfficientNet-B2 with coordinate attention."""

from functools import partial
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from wastelens.training.designs import YoloEc
from wastelens.training.networks.base import (
    STRIDES,
    Answers,
    Inner,
    PretrainedNetwork,
    Targets,
    by_cell,
    cell_centres,
)
from wastelens.training.networks.coordinate_attention import CoordinateAttention
from wastelens.training.networks.darknet import STAGE_WIDTHS, CspDarknet53
from wastelens.training.networks.layers import (
    Chain,
    Conv,
    answers_of,
    doubled,
    inner_channels_of_mbconv,
    pyramid_pooled,
)
from wastelens.training.networks.yolo_ec_loss import AnchorOutputs, anchor_loss

_ANCHORS_PER_CELL = 3
# Lets a centre reach its cell's edges without the sigmoid having to saturate.
_CENTRE_REACH = (1.2, 1.1, 1.05)
# The paper gives no widths. Half of YOLOv4's are what its model size implies.
_NECK_WIDTHS = {"cspdarknet53": (128, 256, 512), "efficientnet-b2": (64, 128, 256)}

_conv = partial(Conv, activation=partial(functional.leaky_relu, negative_slope=0.1))


def _efficientnet(design: YoloEc, pretrained: bool) -> Any:
    backbone: Any = timm.create_model(
        "efficientnet_b2.ra_in1k",
        pretrained,
        features_only=True,
        out_indices=(2, 3, 4),
        drop_path_rate=0.2,
    )
    if design.attention == "coordinate":
        for stage in backbone.blocks:
            for block in stage:
                block.se = CoordinateAttention(block.conv_dw.out_channels)
    return backbone


def _alternating(inputs: int, width: int, count: int) -> Chain:
    """1x1 convolutions, with twice as wide 3x3 ones between them."""
    layers = [_conv(inputs, width)]
    while len(layers) < count:
        layers += [_conv(width, 2 * width, 3), _conv(2 * width, width)]
    return Chain(*layers)


def _by_anchor(head: Any, features: Tensor) -> Tensor:  # (batch, cells, anchors, values)
    values = head.out_channels // _ANCHORS_PER_CELL
    return by_cell(head(features)).reshape(features.shape[0], -1, _ANCHORS_PER_CELL, values)


class YoloEcNetwork(PretrainedNetwork):
    anchors_wh: Tensor

    def __init__(self, design: YoloEc, category_count: int, pretrained: bool) -> None:
        super().__init__()
        if design.backbone == "cspdarknet53":
            self.backbone, stages = CspDarknet53(), STAGE_WIDTHS[-3:]
        else:
            self.backbone = _efficientnet(design, pretrained)
            stages = self.backbone.feature_info.channels()
        anchors_wh = torch.tensor(design.anchors).view(len(STRIDES), _ANCHORS_PER_CELL, 2)
        self.register_buffer("anchors_wh", anchors_wh, persistent=False)
        widths = _NECK_WIDTHS[design.backbone]
        self.before_pooling = _alternating(stages[2], widths[2], 3)
        self.after_pooling = _alternating(4 * widths[2], widths[2], 3)
        self.laterals = nn.ModuleList(_conv(stages[i], widths[i]) for i in (0, 1))
        self.narrowings = nn.ModuleList(_conv(widths[i + 1], widths[i]) for i in (0, 1))
        self.downward = nn.ModuleList(_alternating(2 * w, w, 5) for w in widths[:2])
        self.halvings = nn.ModuleList(_conv(widths[i], widths[i + 1], 3, 2) for i in (0, 1))
        self.upward = nn.ModuleList(_alternating(2 * w, w, 5) for w in widths[1:])
        self.towers = nn.ModuleList(_conv(w, 2 * w, 3) for w in widths)
        self.boxes, self.categories = (
            nn.ModuleList(nn.Conv2d(2 * w, _ANCHORS_PER_CELL * count, 1) for w in widths)
            for count in (5, category_count)
        )
        head: Any
        for head in self.boxes:
            nn.init.normal_(head.weight, std=0.005)
            head.bias.data = torch.tensor([0, 0, 0, 0, -5.5]).repeat(_ANCHORS_PER_CELL)

    def forward(self, pixels: Tensor) -> AnchorOutputs:
        fine, middle, coarse = self.backbone(self.normalised(pixels))
        coarse = self.after_pooling(pyramid_pooled(self.before_pooling(coarse)))
        middle = self._downward(1, middle, coarse)
        fine = self._downward(0, fine, middle)
        middle = self.upward[0](torch.cat([self.halvings[0](fine), middle], 1))
        coarse = self.upward[1](torch.cat([self.halvings[1](middle), coarse], 1))
        levels = (fine, middle, coarse)
        parts = zip(*(self._predict(*level) for level in enumerate(levels)), strict=True)
        xyxy, objectness, categories = (torch.cat(part, 1) for part in parts)
        grids = [(level.shape[3], level.shape[2]) for level in levels]
        return AnchorOutputs(xyxy, objectness, categories, grids)

    def _downward(self, level: int, stage: Tensor, above: Tensor) -> Any:
        both = [self.laterals[level](stage), doubled(self.narrowings[level](above))]
        return self.downward[level](torch.cat(both, 1))

    def _predict(self, level: int, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.towers[level](features)
        raw, categories = (
            _by_anchor(heads[level], features) for heads in (self.boxes, self.categories)
        )
        offset = _CENTRE_REACH[level] * (raw[..., :2].sigmoid() - 0.5)
        centre = (cell_centres(features)[:, None] + offset) * STRIDES[level]
        half_size = self.anchors_wh[level] * raw[..., 2:4].clamp(max=4).exp() / 2
        xyxy = torch.cat([centre - half_size, centre + half_size], -1)
        return xyxy.flatten(1, 2), raw[..., 4].flatten(1), categories.flatten(1, 2)

    def losses(self, outputs: AnchorOutputs, targets: Targets) -> dict[str, Tensor]:
        return anchor_loss(outputs, targets, self.anchors_wh)

    def answers(self, outputs: AnchorOutputs) -> Answers:
        xyxy, presence, categories = answers_of(outputs.xyxy, outputs.category_logits.sigmoid())
        return Answers(xyxy, presence * outputs.objectness_logits.sigmoid(), categories)

    def category_layers(self) -> list[Any]:
        return list(self.categories)

    def inner_channels(self) -> list[Inner]:
        blocks = (layer for layer in self.backbone.modules() if hasattr(layer, "conv_pwl"))
        chains = (layer for layer in self.modules() if isinstance(layer, Chain))
        return [
            *map(inner_channels_of_mbconv, blocks),
            *(inner for chain in chains for inner in chain.inner_channels()),
        ]
