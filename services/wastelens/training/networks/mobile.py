"""The default detector: a pretrained MobileNetV3, a depthwise neck and an anchor-free head.

Each cell says apart whether an item is there and what it is made of. So a box has one category,
and an item whose material is unlabelled still teaches the network to find items.
"""

from itertools import pairwise
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from wastelens.training.networks.base import (
    STRIDES,
    Answers,
    Inner,
    PretrainedNetwork,
    Targets,
    by_cell,
    cell_centres,
)
from wastelens.training.networks.layers import doubled, inner_channels_of_mbconv
from wastelens.training.networks.mobile_loss import CellOutputs, detection_loss

_BACKBONE = "mobilenetv3_large_100.ra_in1k"
_NECK_WIDTH = 96


def _conv(inputs: int, outputs: int, kernel: int = 1, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, 1, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _Mixer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial = _conv(width, width, 3, groups=width)
        self.channels = _conv(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.channels(self.spatial(features)))


def _mixers(count: int) -> nn.Sequential:
    return nn.Sequential(*(_Mixer(_NECK_WIDTH) for _ in range(count)))


class MobileNetwork(PretrainedNetwork):
    def __init__(self, category_count: int, pretrained: bool) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            _BACKBONE, pretrained=pretrained, features_only=True, out_indices=(2, 3, 4)
        )
        _freeze_early_layers(self.backbone)
        stages: Any = self.backbone.feature_info
        self.laterals = nn.ModuleList(_conv(count, _NECK_WIDTH) for count in stages.channels())
        self.downward = nn.ModuleList(_mixers(count) for count in (1, 2, 3))
        self.upward = nn.ModuleList(_mixers(count) for count in (1, 2))
        self.box_towers = nn.ModuleList(_mixers(count) for count in (1, 2, 2))
        self.category_towers = nn.ModuleList(_mixers(1) for _ in STRIDES)
        self.boxes = nn.ModuleList(nn.Conv2d(_NECK_WIDTH, 5, 1) for _ in STRIDES)
        self.categories = nn.Conv2d(_NECK_WIDTH, category_count, 1)
        head: Any
        for head in self.boxes:
            nn.init.normal_(head.weight, std=0.005)
            head.bias.data = torch.tensor([0, 0, 0, 0, -5.5])  # nearly every cell is empty

    def forward(self, pixels: Tensor) -> CellOutputs:  # (batch, height, width, 3), uint8
        stages = zip(self.laterals, self.backbone(self.normalised(pixels)), strict=True)
        fine, middle, coarse = (lateral(stage) for lateral, stage in stages)
        coarse = self.downward[2](coarse)
        middle = self.downward[1](middle + doubled(coarse))
        fine = self.downward[0](fine + doubled(middle))
        middle = self.upward[0](middle + functional.avg_pool2d(fine, 2))
        coarse = self.upward[1](coarse + functional.avg_pool2d(middle, 2))
        levels = [self._predict(*level) for level in enumerate((fine, middle, coarse))]
        xyxy, presence, categories, cell_xy, strides = zip(*levels, strict=True)
        per_image = (torch.cat(parts, 1) for parts in (xyxy, presence, categories))
        return CellOutputs(*per_image, torch.cat(cell_xy), torch.cat(strides))  # type: ignore[call-arg]

    def losses(self, outputs: CellOutputs, targets: Targets) -> dict[str, Tensor]:
        return detection_loss(outputs, targets)

    def answers(self, outputs: CellOutputs) -> Answers:
        presence, categories = outputs.presence_logits, outputs.category_logits
        return Answers(outputs.xyxy, presence.sigmoid(), categories.softmax(-1))

    def category_layers(self) -> list[nn.Conv2d]:
        return [self.categories]

    def inner_channels(self) -> list[Inner]:
        blocks = (layer for layer in self.backbone.modules() if hasattr(layer, "conv_pwl"))
        return [inner_channels_of_mbconv(b) for b in blocks if b.conv_pw.weight.requires_grad]

    def _predict(self, level: int, features: Tensor) -> CellOutputs:
        stride = STRIDES[level]
        raw = by_cell(self.boxes[level](self.box_towers[level](features)))
        categories = by_cell(self.categories(self.category_towers[level](features)))
        cell_xy = cell_centres(features)
        centre = cell_xy + 2 * raw[..., :2]
        half_size = 2 * raw[..., 2:4].clamp(max=4).exp()
        xyxy = torch.cat([centre - half_size, centre + half_size], -1) * stride
        strides = torch.full_like(cell_xy[:, 0], stride)
        return CellOutputs(xyxy, raw[..., 4], categories, cell_xy * stride, strides)


def _freeze_early_layers(backbone: Any) -> None:
    """Fix the layers down to stride 8: most of the work, and general enough as they are."""
    blocks = [*backbone.blocks[0], *backbone.blocks[1], backbone.blocks[2][0]]
    for parent in (backbone, *blocks):
        for (name, layer), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(layer.eval(), norm.eval()))
                # timm keeps a block's activation inside its norm layer.
                setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))
    for layer in (backbone.conv_stem, *blocks):
        layer.requires_grad_(False)
    # So are the 5x5 filters, whose gradients are slow on a CPU.
    for layer in backbone.modules():
        if isinstance(layer, nn.Conv2d) and layer.kernel_size[0] > 3:
            layer.requires_grad_(False)
