"""MRS-YOLO's CP block, and the C2f and C3 blocks that it is compared with."""

import torch
from torch import Tensor, nn

from wastelens.training.networks.layers import Chain, Conv

_MOST_CUTS = 3
_THRESHOLD_MOMENTUM = 0.05
_LEAST_VARIANCE = 1e-6
_LEAST_WIDTH = 8


class Bottleneck(nn.Module):
    def __init__(self, width: int, hidden: int, shortcut: bool, first_kernel: int = 3) -> None:
        super().__init__()
        self.layers = Chain(Conv(width, hidden, first_kernel), Conv(hidden, width, 3))
        self.shortcut = shortcut

    def forward(self, features: Tensor) -> Tensor:
        changed: Tensor = self.layers(features)
        return features + changed if self.shortcut else changed


class C2f(nn.Module):
    def __init__(self, inputs: int, outputs: int, depth: int, shortcut: bool) -> None:
        super().__init__()
        half = outputs // 2
        self.entry, self.exit = Conv(inputs, outputs), Conv((2 + depth) * half, outputs)
        self.bottlenecks = nn.ModuleList(Bottleneck(half, half, shortcut) for _ in range(depth))

    def forward(self, features: Tensor) -> Tensor:
        parts = list(self.entry(features).chunk(2, 1))
        for bottleneck in self.bottlenecks:
            parts.append(bottleneck(parts[-1]))
        return self.exit(torch.cat(parts, 1))  # type: ignore[no-any-return]


class C3(nn.Module):
    def __init__(self, inputs: int, outputs: int, depth: int, shortcut: bool) -> None:
        super().__init__()
        half = outputs // 2
        bottlenecks = (Bottleneck(half, half, shortcut, first_kernel=1) for _ in range(depth))
        self.deep = nn.Sequential(Conv(inputs, half), *bottlenecks)
        self.bypass, self.exit = Conv(inputs, half), Conv(outputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        both = torch.cat([self.deep(features), self.bypass(features)], 1)
        return self.exit(both)  # type: ignore[no-any-return]


def _deviation(mean: Tensor, mean_square: Tensor) -> Tensor:
    return (mean_square - mean.square()).clamp(min=_LEAST_VARIANCE).sqrt()


class PoolAttention(nn.Module):
    """Equations 6 to 8, for each of three views: by channel, by row and by column."""

    def __init__(self) -> None:
        super().__init__()
        # For each view, the weights of the mean, the maximum and the deviation, before a sigmoid.
        self.weight_logits = nn.Parameter(torch.zeros(3, 3))

    def forward(self, features: Tensor) -> Tensor:
        cells = features.permute(0, 2, 3, 1).float()  # (batch, rows, columns, channels)
        squares = cells.square()
        by_channel = self._gate(0, cells, cells, squares, (1, 2))
        # Rows and columns both pool over the channels, so that is done once.
        flat = (cells.mean(3, True), cells.amax(3, True), squares.mean(3, True))
        by_place = self._gate(1, *flat, (2,)) + self._gate(2, *flat, (1,))
        return (cells * ((by_channel + by_place) / 3)).to(features.dtype).permute(0, 3, 1, 2)

    def _gate(
        self, view: int, values: Tensor, peaks: Tensor, squares: Tensor, over: tuple[int, ...]
    ) -> Tensor:
        mean = values.mean(over, True)
        pools = (mean, peaks.amax(over, True), _deviation(mean, squares.mean(over, True)))
        weights = self.weight_logits[view].sigmoid() + 1 / len(pools)
        return (weights[0] * pools[0] + weights[1] * pools[1] + weights[2] * pools[2]).sigmoid()


class Cutting(nn.Module):
    """Equations 9 to 11: whether an image's features are sparse, typical or abundant.

    Training moves the two thresholds to where a third of the images fall in each group.
    """

    thresholds: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("thresholds", torch.zeros(_MOST_CUTS - 1))

    @torch.no_grad()
    def forward(self, features: Tensor) -> Tensor:
        """Each image's number of cuts, from 1 to 3. The rest of the batch has no say."""
        values = features.float()
        spread = _deviation(values.mean((2, 3)), values.square().mean((2, 3))).mean(1)
        cuts = 1 + (spread[:, None] > self.thresholds).float().sum(1)
        if self.training:
            terciles = spread.quantile(spread.new_tensor([1 / 3, 2 / 3]))
            self.thresholds.lerp_(terciles, _THRESHOLD_MOMENTUM)
        return cuts


class CP(nn.Module):
    """Each cut takes another quarter of the channels off and sends it through bottlenecks.

    So an image's features are in two, three or four segments, and what is not cut off passes as it
    is. A cut that an image does not get adds zeros, which exports without a branch.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        depth: int,
        shortcut: bool,
        expansion: float,
        pool_attention: bool,
        cutting: bool,
    ) -> None:
        super().__init__()
        quarter = outputs // (_MOST_CUTS + 1)
        hidden = max(_LEAST_WIDTH, round(expansion * quarter))
        self.entry = Conv(inputs, outputs)
        self.attention = PoolAttention() if pool_attention else nn.Identity()
        self.cutting = Cutting() if cutting else None
        self.segments = nn.ModuleList(
            nn.Sequential(*(Bottleneck(quarter, hidden, shortcut) for _ in range(depth)))
            for _ in range(_MOST_CUTS)
        )
        self.exit = Conv(outputs + _MOST_CUTS * quarter, outputs)

    def forward(self, features: Tensor) -> Tensor:
        features = self.attention(self.entry(features))
        cuts = self.cutting(features).view(-1, 1, 1, 1) if self.cutting else None
        parts, refined = [features], None
        quarters = features.chunk(_MOST_CUTS + 1, 1)[1:]
        for number, (quarter, layers) in enumerate(zip(quarters, self.segments, strict=True), 1):
            refined = layers(quarter if refined is None else quarter + refined)
            parts.append(refined if cuts is None else refined * (cuts >= number).to(refined.dtype))
        return self.exit(torch.cat(parts, 1))  # type: ignore[no-any-return]
