"""The two players of one GAN, their optimisers, and the generator's running average."""

import copy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from wastelens.augmentation.gans import objectives
from wastelens.augmentation.gans.networks import (
    LATENT_SIZE,
    Discriminator,
    GanGenerator,
    Verdict,
    decoder,
)
from wastelens.learning.checkpoints import load_checkpoint, save_checkpoint
from wastelens.learning.formats import DatasetError
from wastelens.learning.precision import has_fast_bfloat16

# Of the discriminator and the generator. A critic gets one step for each, and must stay ahead.
_LEARNING_RATES, _WASSERSTEIN_RATES = (2e-4, 2e-4), (6e-4, 3e-4)
# In pictures, so that it means the same at any batch size. It is shorter early on.
_AVERAGE_HALF_LIFE, _AVERAGE_RAMP = 10_000, 0.05


class GanTrainer:
    def __init__(self, network: str, objective: str, class_count: int, seed: int) -> None:
        torch.manual_seed(seed)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.objective, self.step, self.seconds, self._seed = objective, 0, 0.0, seed
        lightweight = network == "lightweight"
        self._generator = GanGenerator(network, class_count).to(self.device)
        self._discriminator = Discriminator(lightweight, class_count, objective).to(self.device)
        self._decoder = (decoder() if lightweight else nn.Sequential()).to(self.device)
        for module in (self._generator, self._discriminator, self._decoder):
            module.to(memory_format=torch.channels_last)
        self.average = copy.deepcopy(self._generator).eval().requires_grad_(False)
        betas = (0.0, 0.9) if objective == "wgan_gp" else (0.5, 0.999)
        rates = _WASSERSTEIN_RATES if objective == "wgan_gp" else _LEARNING_RATES
        judges = [*self._discriminator.parameters(), *self._decoder.parameters()]
        self._optimisers = [
            torch.optim.Adam(parameters, rate, betas)
            for parameters, rate in zip((judges, self._generator.parameters()), rates, strict=True)
        ]

    def learn(self, real: Tensor, classes: Tensor) -> dict[str, float]:
        """One step of each player. `classes` has no columns for a GAN without classes."""
        torch.manual_seed(self._seed * 2**32 + self.step)  # so that a resumed run draws the same
        real, classes = real.to(self.device), classes.to(self.device)
        latent = torch.randn(len(real), LATENT_SIZE, device=self.device)
        fake = self._run(self._generator, torch.cat([latent, classes], 1)).float()
        real, fake = map(objectives.differentiably_augmented, (real, fake))

        self._discriminator.requires_grad_(True)
        losses = self._discriminator_losses(real, fake.detach(), classes)
        self._descend(self._optimisers[0], torch.stack(list(losses.values())).sum())
        self._discriminator.requires_grad_(False)
        verdict = self._judge(fake, classes)
        losses["generator"] = objectives.generator_loss(self.objective, verdict.realness)
        self._descend(self._optimisers[1], losses["generator"] + _naming_loss(verdict, classes))

        self.step += 1
        half_life = min(_AVERAGE_HALF_LIFE, _AVERAGE_RAMP * self.step * len(real))
        current = self._generator.state_dict()
        for name, mean in self.average.state_dict().items():
            if mean.is_floating_point():
                mean.lerp_(current[name], 1 - 0.5 ** (len(real) / half_life))
        return {name: loss.item() for name, loss in losses.items()}

    def _run(self, network: nn.Module, *inputs: Tensor) -> Any:
        with torch.autocast(self.device.type, torch.bfloat16, has_fast_bfloat16(self.device)):
            return network(*inputs)

    def _judge(self, pictures: Tensor, classes: Tensor) -> Verdict:
        realness, features, logits = self._run(self._discriminator, pictures, classes)
        return Verdict(realness.float(), features, None if logits is None else logits.float())

    def _discriminator_losses(
        self, real: Tensor, fake: Tensor, classes: Tensor
    ) -> dict[str, Tensor]:
        on_real, on_fake = self._judge(real, classes), self._judge(fake, classes)
        adversarial = objectives.discriminator_loss(
            self.objective, on_real.realness, on_fake.realness
        )
        naming = _naming_loss(on_real, classes) + _naming_loss(on_fake, classes)
        losses = {"discriminator": adversarial + naming}
        if self._decoder:
            rebuilt = self._run(self._decoder, on_real.features).float()
            losses["reconstruction"] = functional.l1_loss(rebuilt, real)
        if self.objective == "wgan_gp":
            losses["penalty"] = objectives.PENALTY_WEIGHT * objectives.gradient_penalty(
                lambda pictures: self._judge(pictures, classes).realness, real, fake
            )
        return losses

    def _descend(self, optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
        if not loss.isfinite():
            raise DatasetError(f"the loss has diverged at step {self.step}: try another objective")
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()

    def _modules(self) -> dict[str, nn.Module]:
        return {
            "generator": self._generator,
            "discriminator": self._discriminator,
            "decoder": self._decoder,
            "average": self.average,
        }

    def save(self, path: Path, recipe: str) -> None:
        groups = {name: module.state_dict() for name, module in self._modules().items()}
        for player, optimiser in enumerate(self._optimisers):
            groups |= {
                f"{player}.{n}": state for n, state in optimiser.state_dict()["state"].items()
            }
        arrays = {
            group: {name: value.contiguous().cpu().numpy() for name, value in tensors.items()}
            for group, tensors in groups.items()
        }
        save_checkpoint(
            path, arrays, {"step": str(self.step), "seconds": str(self.seconds), "recipe": recipe}
        )

    def resume(self, path: Path, recipe: str) -> None:
        arrays, notes = load_checkpoint(path)
        if notes["recipe"] != recipe:
            raise DatasetError(f"{path} is of another GAN or other photos: choose another folder")
        groups = {
            g: {name: torch.from_numpy(v) for name, v in some.items()} for g, some in arrays.items()
        }
        self.step, self.seconds = int(notes["step"]), float(notes["seconds"])
        for name, module in self._modules().items():
            module.load_state_dict(groups.get(name, {}))
        for player, optimiser in enumerate(self._optimisers):
            state = {int(g[2:]): some for g, some in groups.items() if g.startswith(f"{player}.")}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def _naming_loss(verdict: Verdict, classes: Tensor) -> Tensor | float:
    logits = verdict.class_logits
    return 0.0 if logits is None else functional.cross_entropy(logits, classes)
