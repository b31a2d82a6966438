"""Reading a data set in whatever format it has."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wastelens.learning.datasets import coco, folders, voc, yolo
from wastelens.learning.datasets.archives import unpack
from wastelens.learning.datasets.labels import MAX_CLASSES
from wastelens.learning.datasets.tree import File, Tree
from wastelens.learning.formats import Dataset, DatasetError

_FORMAT_OF_FILE = {".yaml": "yolo", ".yml": "yolo", ".json": "coco"}
_LABEL_TABLE = re.compile(r"annotat|label|classes")


@contextmanager
def open_dataset(path: Path, format: str | None = None) -> Iterator[Dataset]:
    """A folder, a zip file, or a folder's data.yaml or COCO file. The photos last for the block."""
    if path.is_dir():
        yield read_folder(path, format)
    elif not path.is_file():
        raise DatasetError(f"there is no file or folder {path}")
    elif path.suffix.lower() in _FORMAT_OF_FILE:
        yield read_folder(root_of(path), _FORMAT_OF_FILE[path.suffix.lower()], path.absolute())
    else:
        with tempfile.TemporaryDirectory(prefix="wastelens-") as scratch:
            unpack(path, Path(scratch))
            inside = list(Path(scratch).iterdir())
            wrapped = len(inside) == 1 and inside[0].is_dir() and inside[0].name == path.stem
            yield read_folder(inside[0] if wrapped else Path(scratch), format)


def root_of(path: Path) -> Path:
    """The folder that a data.yaml or COCO file describes. Any other path stands for itself."""
    path = path.absolute()
    if path.is_file() and path.suffix.lower() in _FORMAT_OF_FILE:
        return path.parents[path.parent.name.lower() == "annotations"]
    return path


def read_folder(root: Path, format: str | None = None, settings: Path | None = None) -> Dataset:
    """Bad labels are left out and listed in `problems`. The photos are not decoded."""
    tree = Tree(root)
    if not tree.pictures:
        raise DatasetError("there are no photos: give the folder or zip with photos and labels")
    chosen = next((f for f in tree.texts("yaml", "yml", "json") if f.path == settings), None)
    documents = coco.documents(tree, chosen) if format in (None, "coco") else {}
    format = format or _recognise(tree, bool(documents))
    if format == "coco":
        dataset = coco.read(tree, documents)
    else:
        dataset = {"yolo": yolo, "voc": voc, "folders": folders}[format].read(tree, chosen)
    if len(dataset.classes) > MAX_CLASSES:
        raise DatasetError(f"{len(dataset.classes)} classes are too many: {MAX_CLASSES} at most")
    return dataset


def _recognise(tree: Tree, has_coco: bool) -> str:
    found = ["coco"] * has_coco
    found += ["voc"] * bool(voc.label_files(tree))
    found += ["yolo"] * any(map(tree.partners, tree.texts("txt")))
    if len(found) > 1:
        raise DatasetError(f"there are {' and '.join(found)} labels: choose with --format")
    if found:
        return found[0]
    if any(file.stem in ("data", "dataset") for file in tree.texts("yaml", "yml")):
        return "yolo"
    # Or photos full of waste would pass for empty scenes.
    for file in filter(
        lambda file: _holds_labels(tree, file), tree.texts("json", "csv", "xml", "txt")
    ):
        raise DatasetError(
            f"{file.name} seems to hold labels, but not as YOLO, COCO or Pascal VOC for these"
            " photos: export one of those, or pass over it with --format folders"
        )
    return "folders"


def _holds_labels(tree: Tree, file: File) -> bool:
    if file.suffix == "txt":
        return "labels" in file.folder or file.stem == "_annotations"
    return bool(tree.partners(file) or _LABEL_TABLE.search(file.name.lower()))
