"""Coordinate attention: equations 11 to 16 of the YOLO_EC paper."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_REDUCTION = 32
_LEAST_WIDTH = 8


def _means(features: Tensor, axis: int) -> Tensor:
    """Pooled in training, since `mean`'s gradient is not channels-last and must be copied."""
    if torch.onnx.is_in_onnx_export():  # an exported pooling window cannot follow the input's size
        return features.mean(axis, True)
    height, width = features.shape[2:]
    return functional.avg_pool2d(features, (height, 1) if axis == 2 else (1, width))


class CoordinateAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = max(_LEAST_WIDTH, width // _REDUCTION)
        self.squeeze = nn.Conv2d(width, narrow, 1, bias=False)
        self.norm = nn.BatchNorm2d(narrow)
        self.row_gate, self.column_gate = (nn.Conv2d(narrow, width, 1) for _ in range(2))

    def forward(self, features: Tensor) -> Tensor:
        height = features.shape[2]
        means = torch.cat([_means(features, 3), _means(features, 2).transpose(2, 3)], 2)
        shared = functional.hardswish(self.norm(self.squeeze(means)))
        by_row = self.row_gate(shared[:, :, :height]).sigmoid()
        by_column = self.column_gate(shared[:, :, height:]).sigmoid().transpose(2, 3)
        return features * by_row * by_column  # type: ignore[no-any-return]
