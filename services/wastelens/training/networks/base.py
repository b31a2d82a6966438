"""What the training loop and the export ask of a detector's network."""

import logging
from typing import Any, NamedTuple

import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

STRIDES = (8, 16, 32)

# It warns that a backbone has no use for the weights of its ImageNet classifier.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


class Targets(NamedTuple):
    """Padded to the batch's most crowded scene; a padding row has no category."""

    xyxy: Tensor  # (batch, items, 4)
    # (batch, items, categories): chances that sum to 1, or a 1 for each category that it may be
    categories: Tensor


class Answers(NamedTuple):
    """The outputs of every detector bundle."""

    xyxy: Tensor  # (batch, guesses, 4), input pixels
    presence: Tensor  # (batch, guesses)
    categories: Tensor  # (batch, guesses, categories), chances that sum to 1


class Inner(NamedTuple):
    """Channels that only these layers see, so that some can be pruned away."""

    makers: list[nn.Module]  # have them as outputs
    takers: list[nn.Conv2d]  # have them as inputs; the first passes them on


class Network(nn.Module):
    """`forward` takes uint8 pixels, (batch, height, width, 3), and gives its own kind of output."""

    backbone: Any

    def losses(self, outputs: Any, targets: Targets) -> dict[str, Tensor]:
        raise NotImplementedError

    def answers(self, outputs: Any) -> Answers:
        raise NotImplementedError

    def category_layers(self) -> list[nn.Conv2d]:
        """The convolutions whose output channels are the categories, once for each anchor."""
        raise NotImplementedError

    def inner_channels(self) -> list[Inner]:
        raise NotImplementedError

    def fuse(self) -> None:
        """Merge the branches that are only for training."""


class PretrainedNetwork(Network):
    """For backbones that expect ImageNet's normalisation."""

    mean: Tensor
    inverse_std: Tensor

    def __init__(self) -> None:
        super().__init__()
        mean, std = (
            torch.tensor(v).view(3, 1, 1) for v in (IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        )
        self.register_buffer("mean", mean * 255)
        self.register_buffer("inverse_std", 1 / std / 255)

    def normalised(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) * self.inverse_std


class Serving(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Answers:
        return self.network.answers(self.network(pixels))


def by_cell(features: Tensor) -> Tensor:  # (batch, cells, channels)
    return features.flatten(2).transpose(1, 2).float()


def cell_centres(features: Tensor) -> Tensor:  # (cells, 2), in cells
    rows, columns = (torch.arange(n, device=features.device) + 0.5 for n in features.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1)
