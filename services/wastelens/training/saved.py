"""A detector's checkpoint, read back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from wastelens.learning.checkpoints import load_checkpoint
from wastelens.training.networks.base import Network
from wastelens.training.networks.catalogue import build
from wastelens.training.progress import Progress
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.surgery import load_resized


def notes_of(recipe: DetectorRecipe, progress: Progress) -> dict[str, str]:
    return {
        "step": str(progress.step),
        "recipe": recipe.model_dump_json(),
        "progress": progress.model_dump_json(exclude={"step"}),
    }


@dataclass(frozen=True)
class Saved:
    recipe: DetectorRecipe
    progress: Progress
    groups: dict[str, dict[str, Tensor]]

    @classmethod
    def read(cls, path: Path) -> Self:
        arrays, notes = load_checkpoint(path)
        progress = Progress.model_validate_json(notes.get("progress", "{}"))
        progress.step = int(notes["step"])
        groups = {
            group: {name: torch.from_numpy(value) for name, value in values.items()}
            for group, values in arrays.items()
        }
        return cls(DetectorRecipe.model_validate_json(notes["recipe"]), progress, groups)

    def network(self) -> Network:
        """With the running average of the weights: at its best score, if it has been scored."""
        network = build(self.recipe.design, len(self.recipe.labels), pretrained=False)
        state = self.groups.get("best") or self.groups["average"]
        if network.eval().state_dict().keys() != state.keys():
            network.fuse()  # it was started from an export
        load_resized(network, state)
        return network
