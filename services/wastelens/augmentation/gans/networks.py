"""Generators and discriminators for 128 x 128 pictures, with values from -1 to 1.

A generator's code is its latent, followed by its class as a one-hot row if it has classes.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from wastelens.vision.generator import SIDE

LATENT_SIZE = 100
# Channels at 4, 8, 16, 32 and 64 pixels.
_WIDTHS = (256, 128, 64, 32, 16)


def _rising(inputs: int, outputs: int, transposed: bool) -> nn.Sequential:
    doubling = (
        [nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)]
        if transposed
        else [nn.Upsample(scale_factor=2.0), nn.Conv2d(inputs, outputs, 3, 1, 1, bias=False)]
    )
    return nn.Sequential(*doubling, nn.BatchNorm2d(outputs), nn.ReLU())


class GanGenerator(nn.Module):
    """Four convolutions with ReLU. The lightweight one has skip-layer excitation."""

    def __init__(self, network: str, class_count: int) -> None:
        super().__init__()
        self.start = nn.Linear(LATENT_SIZE + class_count, 16 * _WIDTHS[0], bias=False)
        self.start_norm = nn.BatchNorm2d(_WIDTHS[0])
        self.blocks = nn.ModuleList(
            _rising(*pair, transposed=network == "dcgan") for pair in pairwise(_WIDTHS)
        )
        # Transposed convolutions leave a lattice, which a Wasserstein critic is slow to remove.
        self.end = (
            nn.Sequential(nn.Upsample(scale_factor=2.0), nn.Conv2d(_WIDTHS[-1], 3, 3, 1, 1))
            if network == "upsampling"
            else nn.ConvTranspose2d(_WIDTHS[-1], 3, 4, 2, 1)
        )
        self.excitation = (
            nn.Sequential(
                nn.Conv2d(_WIDTHS[0], _WIDTHS[-1], 4),
                nn.LeakyReLU(0.1),
                nn.Conv2d(_WIDTHS[-1], _WIDTHS[-1], 1),
                nn.Sigmoid(),
            )
            if network == "lightweight"
            else None
        )

    def forward(self, code: Tensor) -> Tensor:
        features = coarse = functional.relu(
            self.start_norm(self.start(code).view(-1, _WIDTHS[0], 4, 4))
        )
        for block in self.blocks:
            features = block(features)
        if self.excitation:
            features = features * self.excitation(coarse)
        return torch.tanh(self.end(features))


class _InstanceNorm(nn.GroupNorm):
    def forward(self, features: Tensor) -> Tensor:
        # The CPU's bfloat16 kernel takes three times as long.
        return super().forward(features.float()).to(features.dtype)


class Verdict(NamedTuple):
    realness: Tensor  # (batch,), with no sigmoid
    features: Tensor  # (batch, channels, 8, 8)
    class_logits: Tensor | None


class Discriminator(nn.Module):
    """It is told the class by projection, as planes beside the picture, or has to name it."""

    def __init__(self, lightweight: bool, class_count: int, objective: str) -> None:
        super().__init__()
        self._as_planes = objective == "cgan"
        # A gradient penalty is taken for each picture alone, which rules out batch normalisation.
        penalised = objective == "wgan_gp"
        widths = (3 + class_count * self._as_planes, *reversed(_WIDTHS))
        blocks: list[nn.Module] = []
        for inputs, outputs in pairwise(widths):
            convolution: nn.Module = nn.Conv2d(inputs, outputs, 4, 2, 1)
            if lightweight and not penalised:
                convolution = spectral_norm(convolution)
            norm: nn.Module = nn.Identity()
            if blocks and not lightweight:
                norm = _InstanceNorm(outputs, outputs) if penalised else nn.BatchNorm2d(outputs)
            blocks.append(nn.Sequential(convolution, norm, nn.LeakyReLU(0.2)))
        self.encoder, self.last = nn.Sequential(*blocks[:-1]), blocks[-1]
        self.realness = nn.Linear(16 * _WIDTHS[0], 1)
        by_class = class_count and not self._as_planes
        self.classes = nn.Linear(_WIDTHS[0], class_count) if by_class else None
        self._names_class = objective == "acgan"

    def forward(self, pictures: Tensor, classes: Tensor) -> Verdict:  # classes: one-hot rows
        if self._as_planes:
            pictures = torch.cat([pictures, classes[..., None, None].expand(-1, -1, SIDE, SIDE)], 1)
        features = self.encoder(pictures)
        top = self.last(features)
        realness = self.realness(top.flatten(1))[:, 0]
        logits = self.classes(top.mean((2, 3))) if self.classes else None
        if logits is None or self._names_class:
            return Verdict(realness, features, logits)
        return Verdict(realness + (logits * classes).sum(1), features, None)


def decoder() -> nn.Sequential:
    """Four convolutions from the discriminator's features back to the picture."""
    widths = (_WIDTHS[1], 32, 16, 8)
    return nn.Sequential(
        *(_rising(*pair, transposed=False) for pair in pairwise(widths)),
        nn.ConvTranspose2d(widths[-1], 3, 4, 2, 1),
        nn.Tanh(),
    )
