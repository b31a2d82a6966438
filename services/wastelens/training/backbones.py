"""Pretrained networks as feature extractors: pixels in, one vector out."""

from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError
from safetensors.torch import load_file
from timm.layers.pos_embed import resample_abs_pos_embed
from timm.models import VisionTransformer
from torch import Tensor, nn

from wastelens.training.errors import TrainingError
from wastelens.training.members import DINOV2_SMALL

# Its makers publish DINOv2 under the transformers library's names.
_DINOV2_NAMES = (
    ("embeddings.patch_embeddings.projection", "patch_embed.proj"),
    ("embeddings.position_embeddings", "pos_embed"),
    ("embeddings.", ""),
    ("encoder.layer.", "blocks."),
    ("attention.output.dense", "attn.proj"),
    ("layer_scale1.lambda1", "ls1.gamma"),
    ("layer_scale2.lambda1", "ls2.gamma"),
    ("layernorm", "norm"),
)


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, name: str, side: int, pretrained: bool = True) -> None:
        """`name` is any timm model's, or DINOV2_SMALL."""
        super().__init__()
        try:
            self.network: Any = _create(name, side, pretrained)
        except (OSError, RuntimeError, HfHubHTTPError) as error:
            raise TrainingError(f"cannot load the pretrained weights of {name}: {error}") from None
        config: Any = self.network.pretrained_cfg
        self.is_transformer = isinstance(self.network, VisionTransformer)
        for statistic in ("mean", "std"):
            values = torch.tensor(config[statistic])
            self.register_buffer(statistic, 255 * values.view(3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:  # (batch, side, side, 3), uint8
        image = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std
        if not self.is_transformer:
            return self.network(image)  # type: ignore[no-any-return]
        # The class token knows the object, the patches its surface, and earlier ones its texture.
        network, first_patch = self.network, self.network.num_prefix_tokens
        tokens = network.norm_pre(network._pos_embed(network.patch_embed(image)))
        earlier = network.blocks[:-3](tokens)
        last = network.norm(network.blocks[-3:](earlier))
        patches = (layer[:, first_patch:].mean(1) for layer in (last, network.norm(earlier)))
        return torch.cat([last[:, 0], *patches], 1)


def _create(name: str, side: int, pretrained: bool) -> nn.Module:
    if name == DINOV2_SMALL:
        network = timm.create_model("vit_small_patch14_dinov2", img_size=side)
        if pretrained:
            network.load_state_dict(_dinov2_weights(side // 14))
        return network
    config = timm.get_pretrained_cfg(name)
    sized = config is not None and config.fixed_input_size
    return timm.create_model(name, pretrained, num_classes=0, img_size=side if sized else None)


def _dinov2_weights(grid: int) -> dict[str, Tensor]:
    weights = {}
    for name, tensor in load_file(hf_hub_download(DINOV2_SMALL, "model.safetensors")).items():
        for theirs, ours in _DINOV2_NAMES:
            name = name.replace(theirs, ours)
        weights[name] = tensor
    for name in [name for name in weights if ".query." in name]:
        parts = [weights.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        weights[name.replace("attention.attention.query", "attn.qkv")] = torch.cat(parts)
    del weights["mask_token"]
    weights["pos_embed"] = resample_abs_pos_embed(weights["pos_embed"], [grid, grid])
    return weights
