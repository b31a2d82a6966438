"""A RepViT block: branches that mix cells and fuse into one convolution, then a channel mixer."""

import torch
from timm.layers.squeeze_excite import SEModule
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from wastelens.training.networks.layers import Chain, Conv


class _Branches(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.wide = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.wide_norm = nn.BatchNorm2d(width)
        self.point = nn.Conv2d(width, width, 1, groups=width, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.wide_norm(self.wide(features)) + self.point(features) + features  # type: ignore[no-any-return]

    @torch.no_grad()
    def as_one(self) -> nn.Conv2d:
        fused = fuse_conv_bn_eval(self.wide, self.wide_norm)
        fused.weight += functional.pad(self.point.weight + 1, (1, 1, 1, 1))
        return fused


class RepVitBlock(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.cell_mixer: nn.Module = _Branches(width)
        self.norm, self.excitation = nn.BatchNorm2d(width), SEModule(width, 0.25)
        narrowing = Conv(hidden, width, activation=nn.Identity())
        nn.init.zeros_(narrowing.norm.weight)
        self.channel_mixer = Chain(Conv(width, hidden, activation=functional.gelu), narrowing)

    def forward(self, features: Tensor) -> Tensor:
        features = self.excitation(self.norm(self.cell_mixer(features)))
        return features + self.channel_mixer(features)  # type: ignore[no-any-return]

    def fuse(self) -> None:
        if isinstance(self.cell_mixer, _Branches):
            fused = self.cell_mixer.as_one()
            if fused.bias is not None:
                self.norm.running_mean -= fused.bias.detach()  # type: ignore[operator]
            fused.bias, self.cell_mixer = None, fused
