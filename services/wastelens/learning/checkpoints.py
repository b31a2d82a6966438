"""Training state on disk: tensors and a step count, with no pickles."""

from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import save_file

from wastelens.vision.arrays import Floats

Groups = dict[str, dict[str, Floats]]


def save_checkpoint(path: Path, groups: Groups, notes: dict[str, str]) -> None:
    """Replace the file in one step, so that a kill leaves the last checkpoint whole."""
    flat = {f"{group}/{name}": v for group, arrays in groups.items() for name, v in arrays.items()}
    partial = path.with_suffix(".partial")
    save_file(flat, partial, notes)
    partial.replace(path)


def load_checkpoint(path: Path) -> tuple[Groups, dict[str, str]]:
    groups: Groups = {}
    with safe_open(path, "numpy") as file:
        for key in file.keys():  # noqa: SIM118 - not a dict
            group, name = key.split("/", 1)
            groups.setdefault(group, {})[name] = file.get_tensor(key)
        return groups, file.metadata()
