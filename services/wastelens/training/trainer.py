"""One process's share of a training: the network, its optimiser and its running average."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.utils.rnn import pad_sequence

from wastelens.learning.checkpoints import save_checkpoint
from wastelens.learning.precision import avoid_slow_kernels, half_precision
from wastelens.learning.scene import Scene
from wastelens.training.errors import TrainingError
from wastelens.training.networks.base import Network, Targets
from wastelens.training.progress import Progress
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.saved import Saved, notes_of

_MAX_GRADIENT_NORM = 10.0


def summed(values: Tensor) -> Tensor:
    """Over all processes, in place."""
    if distributed.is_initialized():
        distributed.all_reduce(values)
    return values


class Trainer:
    def __init__(self, recipe: DetectorRecipe, network: Network, device: torch.device) -> None:
        self.recipe, self.device, self.progress = recipe, device, Progress()
        self.network = network.train()
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if distributed.is_initialized():
            for tensor in self.network.state_dict().values():
                shared = tensor.contiguous()
                distributed.broadcast(shared, 0)
                tensor.copy_(shared)
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        self._best: dict[str, Tensor] = {}
        self._half = half_precision(device)
        if device.type == "cpu":
            avoid_slow_kernels(self.network)
        self._trained = {n: p for n, p in self.network.named_parameters() if p.requires_grad}
        self._optimiser = torch.optim.AdamW(self._parameter_groups(), fused=True)
        self._scaler = torch.amp.GradScaler(device.type, enabled=self._half == torch.float16)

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
        with torch.autocast(self.device.type, self._half, enabled=self._half is not None):
            outputs = self.network(pixels)
        losses = self.network.losses(outputs, targets)
        total = torch.stack(list(losses.values())).sum()
        progress = self.progress
        # All processes stop together, or the others would wait for this one.
        if not summed(total.detach().clone()).isfinite():
            raise TrainingError(f"the loss is not finite at step {progress.step}")
        self._optimiser.zero_grad()
        self._scaler.scale(total).backward()  # type: ignore[no-untyped-call]
        if distributed.is_initialized():
            self._share_gradients()
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._trained.values(), _MAX_GRADIENT_NORM, foreach=True)
        share = self.recipe.learning_rate_share(progress.step, progress.share_spent)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * share
        self._scaler.step(self._optimiser)
        self._scaler.update()
        progress.step += 1
        self._update_average()
        return {name: loss.item() for name, loss in losses.items()}

    def _padded(self, rows: list[Tensor]) -> Tensor:
        return pad_sequence(rows, batch_first=True).float().to(self.device)

    def _share_gradients(self) -> None:
        gradients = [p.grad for p in self._trained.values() if p.grad is not None]
        flat = summed(torch.cat([gradient.flatten() for gradient in gradients]))
        flat /= distributed.get_world_size()
        for gradient, mean in zip(
            gradients, torch.split(flat, [g.numel() for g in gradients]), strict=True
        ):
            gradient.copy_(mean.view(gradient.shape))

    def _update_average(self) -> None:
        weight = 1 / min(self.recipe.average_over_steps, 1 + self.progress.step / 10)
        current = self.network.state_dict()
        for name, mean in self.average.state_dict().items():
            if mean.is_floating_point():
                mean.lerp_(current[name], weight)

    def keep_as_best(self) -> None:
        self._best = copy.deepcopy(self.average.state_dict())

    def save(self, path: Path) -> None:
        groups = {"network": self.network.state_dict(), "average": self.average.state_dict()}
        groups["best"] = self._best
        for name, parameter in self._trained.items():
            groups[f"optimiser.{name}"] = self._optimiser.state[parameter]
        arrays = {
            group: {name: value.contiguous().cpu().numpy() for name, value in tensors.items()}
            for group, tensors in groups.items()
        }
        save_checkpoint(path, arrays, notes_of(self.recipe, self.progress))

    def resume(self, saved: Saved) -> None:
        groups, self.progress = saved.groups, saved.progress
        self.network.load_state_dict(groups["network"])
        self.average.load_state_dict(groups["average"])
        self._best = groups.get("best", {})
        for name, parameter in self._trained.items():
            # The fused optimiser needs its moments laid out in memory as the parameter is.
            self._optimiser.state[parameter] = {
                key: torch.empty_like(parameter).copy_(value)
                if value.ndim
                else value.to(self.device)
                for key, value in groups.get(f"optimiser.{name}", {}).items()
            }
