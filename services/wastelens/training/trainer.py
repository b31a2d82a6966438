"""One process's share of a training: the network, its optimiser and its running average."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.utils.rnn import pad_sequence

from wastelens.learning.checkpoints import load_checkpoint, save_checkpoint
from wastelens.learning.scene import Scene
from wastelens.training.errors import TrainingError
from wastelens.training.loss import Targets, detection_loss
from wastelens.training.network import DetectorNetwork
from wastelens.training.precision import avoid_slow_kernels, has_fast_bfloat16
from wastelens.training.recipe import DetectorRecipe
from wastelens.vision.categories import DEFAULT_CATEGORIES

_MAX_GRADIENT_NORM = 10.0


class Trainer:
    def __init__(self, recipe: DetectorRecipe, device: torch.device) -> None:
        torch.manual_seed(recipe.seed)
        self.recipe, self.device, self.step = recipe, device, 0
        self.network = DetectorNetwork(recipe.backbone, len(DEFAULT_CATEGORIES), recipe.pretrained)
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        avoid_slow_kernels(self.network)
        self._trained = {n: p for n, p in self.network.named_parameters() if p.requires_grad}
        self._optimiser = torch.optim.AdamW(self._parameter_groups(), fused=True)
        self._mixed_precision = has_fast_bfloat16(device)

    def _parameter_groups(self) -> list[dict[str, object]]:
        recipe = self.recipe
        return [
            {
                "params": [
                    parameter
                    for name, parameter in self._trained.items()
                    if (name.startswith("backbone"), parameter.ndim > 1) == (in_backbone, decays)
                ],
                "peak": recipe.backbone_learning_rate if in_backbone else recipe.head_learning_rate,
                "weight_decay": recipe.weight_decay if decays else 0.0,
            }
            for in_backbone in (True, False)
            for decays in (True, False)
        ]

    def learn(self, scenes: Sequence[Scene]) -> dict[str, float]:
        """Take one step on this process's scenes, and return the losses."""
        pixels = torch.from_numpy(np.stack([scene.pixels for scene in scenes])).to(self.device)
        targets = Targets(
            self._padded([torch.from_numpy(scene.xyxy) for scene in scenes]),
            self._padded([torch.from_numpy(scene.categories) for scene in scenes]),
        )
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._mixed_precision):
            outputs = self.network(pixels)
        losses = detection_loss(outputs, targets)
        total = torch.stack(list(losses.values())).sum()
        if not total.isfinite():
            raise TrainingError(f"the loss is not finite at step {self.step}: {losses}")
        self._optimiser.zero_grad()
        total.backward()  # type: ignore[no-untyped-call]
        if distributed.is_initialized():
            self._share_gradients()
        nn.utils.clip_grad_norm_(self._trained.values(), _MAX_GRADIENT_NORM, foreach=True)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * self.recipe.learning_rate_share(self.step)
        self._optimiser.step()
        self.step += 1
        self._update_average()
        return {name: loss.item() for name, loss in losses.items()}

    def _padded(self, rows: list[Tensor]) -> Tensor:
        return pad_sequence(rows, batch_first=True).float().to(self.device)

    def _share_gradients(self) -> None:
        gradients = [p.grad for p in self._trained.values() if p.grad is not None]
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        distributed.all_reduce(flat)
        flat /= distributed.get_world_size()
        for gradient, mean in zip(
            gradients, torch.split(flat, [g.numel() for g in gradients]), strict=True
        ):
            gradient.copy_(mean.view(gradient.shape))

    def _update_average(self) -> None:
        weight = 1 / min(self.recipe.average_over_steps, 1 + self.step / 10)
        current = self.network.state_dict()
        for name, mean in self.average.state_dict().items():
            if mean.is_floating_point():
                mean.lerp_(current[name], weight)

    def save(self, path: Path) -> None:
        groups = {"network": self.network.state_dict(), "average": self.average.state_dict()}
        for name, parameter in self._trained.items():
            groups[f"optimiser.{name}"] = self._optimiser.state[parameter]
        arrays = {
            group: {name: value.contiguous().cpu().numpy() for name, value in tensors.items()}
            for group, tensors in groups.items()
        }
        notes = {"step": str(self.step), "recipe": self.recipe.model_dump_json()}
        save_checkpoint(path, arrays, notes)

    def resume(self, path: Path) -> None:
        arrays, notes = load_checkpoint(path)
        if DetectorRecipe.model_validate_json(notes["recipe"]) != self.recipe:
            raise TrainingError(f"{path} was trained with another recipe: {notes['recipe']}")
        groups = {
            group: {name: torch.from_numpy(value) for name, value in values.items()}
            for group, values in arrays.items()
        }
        self.step = int(notes["step"])
        self.network.load_state_dict(groups["network"])
        self.average.load_state_dict(groups["average"])
        for name, parameter in self._trained.items():
            # The fused optimiser needs its moments laid out in memory as the parameter is.
            self._optimiser.state[parameter] = {
                key: torch.empty_like(parameter).copy_(value)
                if value.ndim
                else value.to(self.device)
                for key, value in groups[f"optimiser.{name}"].items()
            }
