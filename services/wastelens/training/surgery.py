"""Changing the widths of a network's layers."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from wastelens.training.networks.base import Network


def replace_tensor(layer: nn.Module, name: str, values: Tensor) -> None:
    """Give a layer a parameter or buffer of another shape."""
    old, new = getattr(layer, name), values.detach().clone()
    setattr(
        layer, name, nn.Parameter(new, old.requires_grad) if isinstance(old, nn.Parameter) else new
    )
    if isinstance(layer, nn.Conv2d) and name == "weight":
        if layer.groups > 1:  # depthwise
            layer.groups = len(values)
        layer.out_channels, layer.in_channels = len(values), values.shape[1] * layer.groups
    elif isinstance(layer, nn.BatchNorm2d) and name == "weight":
        layer.num_features = len(values)


def load_resized(network: nn.Module, state: Mapping[str, Tensor]) -> None:
    """As `load_state_dict`, but the weights may have been pruned."""
    for key in network.state_dict():
        path, _, name = key.rpartition(".")
        replace_tensor(network.get_submodule(path), name, state[key])


def add_categories(network: Network, known_count: int, new_count: int) -> None:
    """Each new category starts as the mean of the known ones, so that it changes no answer."""
    for layer in network.category_layers():
        for name, values in list(layer.named_parameters()):
            rows = values.reshape(-1, known_count, *values.shape[1:])  # (anchors, categories, ...)
            added = rows.mean(1, keepdim=True).repeat_interleave(new_count, 1)
            replace_tensor(layer, name, torch.cat([rows, added], 1).flatten(0, 1))
