"""Reading class folders, and photos that have no labels at all."""

from wastelens.learning.datasets.labels import class_name
from wastelens.learning.datasets.tree import PICTURE_FOLDERS, File, Tree, split_named
from wastelens.learning.formats import Annotation, Dataset, LabelledPhoto


def read(tree: Tree, chosen: File | None = None) -> Dataset:
    below = {picture.name.rpartition("/")[0] for picture in tree.pictures}
    # Folders that only wrap the set, as unpacking leaves them, are no classes.
    paths = [folder.split("/") for folder in below if folder]
    wrappers = 0
    while paths and all(path[:-1][: wrappers + 1] == paths[0][: wrappers + 1] for path in paths):
        wrappers += 1
    names = {folder: _class_of(folder.split("/"), wrappers) for folder in below}
    labels = {name: (Annotation(class_name(name), None),) for name in names.values() if name}
    photos = []
    for picture in tree.pictures:
        name = names[picture.name.rpartition("/")[0]]
        if labels and not name:
            tree.error(picture, 0, "is in no class's folder: move it into one", picture)
        else:
            photos.append(
                LabelledPhoto(picture.path, labels.get(name, ()), picture.split, picture.name)
            )
    classes = tuple(sorted({label.name for (label,) in labels.values()}))
    return Dataset("folders" if labels else "unlabelled", classes, photos, tree.problems)


def _class_of(path: list[str], wrappers: int) -> str:
    """The first folder below the split's; or, as in glass/train, below the wrappers."""
    splits = [depth for depth, name in enumerate(path[:-1]) if split_named([name.casefold()])]
    names = path[splits[-1] + 1 :] if splits else path[wrappers:]
    roles = (name.casefold() in PICTURE_FOLDERS or split_named([name.casefold()]) for name in names)
    return next((name for name, role in zip(names, roles, strict=True) if not role), "")
