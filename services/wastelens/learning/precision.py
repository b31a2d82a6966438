"""Mixed precision, on the hardware where it pays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def half_precision(device: torch.device) -> torch.dtype | None:
    if has_fast_bfloat16(device):
        return torch.bfloat16
    return torch.float16 if device.type == "cuda" else None


def avoid_slow_kernels(network: nn.Module) -> None:
    """Keep off the depthwise gradients for which oneDNN has no bfloat16 kernel.

    They take ten to fifty times as long as in float32: the weight gradient of kernels wider than
    3, and the input gradient of strided ones.
    """
    for layer in network.modules():
        if hasattr(layer, "conv_reduce"):
            layer.forward = partial(_squeeze_and_excite, layer)
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            wide = layer.kernel_size[0] > 3 and layer.weight.requires_grad
            if wide or layer.stride[0] > 1:
                layer.forward = _in_float32(layer.forward)  # type: ignore[method-assign, assignment]


def _squeeze_and_excite(layer: Any, features: Tensor) -> Tensor:
    """timm's block, pooled so that its gradient stays channels-last, which `mean`'s does not."""
    squeezed = nn.functional.avg_pool2d(features, features.shape[2:])
    gate: Tensor = layer.gate(layer.conv_expand(layer.act1(layer.conv_reduce(squeezed))))
    return features * gate


def _in_float32(forward: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    def run(features: Tensor) -> Tensor:
        if not features.requires_grad:
            return forward(features)
        with torch.autocast(features.device.type, enabled=False):
            return forward(features.float()).to(features.dtype)

    return run
