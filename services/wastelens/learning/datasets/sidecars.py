"""What YOLO and Pascal VOC share: a label file for each photo, and lists of each split's photos."""

from collections.abc import Callable, Iterable, Mapping

from wastelens.learning.datasets.tree import PICTURE_FOLDERS, File, Tree, split_named
from wastelens.learning.formats import Annotation, DatasetError, LabelledPhoto, Problem

_BACKGROUND_FOLDERS = PICTURE_FOLDERS | {"background", "backgrounds", "empty", "negatives"}


def paired(tree: Tree, labels: Iterable[tuple[File, list[File]]]) -> dict[File, File]:
    """Each picture's label file, from each label file's possible pictures."""
    found: dict[File, File] = {}
    for label, pictures in labels:
        if not pictures:
            tree.warn(label, 0, "no photo has this name")
        for picture in pictures:
            if len(pictures) > 1:
                names = " and ".join(other.name for other in pictures[:2])
                tree.error(label, 0, f"fits both {names}: rename one, with its labels", picture)
            elif picture in found:
                message = f"{found[picture].name} also labels {picture.name}: keep one"
                tree.error(label, 0, message, picture)
            found.setdefault(picture, label)
    return found


def is_split_list(tree: Tree, file: File) -> bool:
    return bool(split_named([file.stem]) or file.stem == "trainval") and not tree.partners(file)


def listed_pictures(tree: Tree, listing: File, split: str) -> list[File]:
    pictures = []
    try:
        lines = listing.text().splitlines()
    except DatasetError as error:
        raise DatasetError(f"{listing.name}: {error}") from None
    for number, line in enumerate(lines, 1):
        if line.strip():
            found = tree.named(line.strip().strip('"'), listing, split)
            if not found:
                tree.warn(listing, number, f"no photo is named {line[:200]!r}")
            pictures += found
    return pictures


def listed_splits(tree: Tree) -> list[tuple[str, list[File]]]:
    lists = [file for file in tree.texts("txt") if is_split_list(tree, file)]
    # trainval.txt is the training set only where it is not divided further.
    undivided = "" if any(split_named([file.stem]) == "train" for file in lists) else "train"
    named = ((split_named([file.stem]) or undivided, file) for file in lists)
    return [(split, listed_pictures(tree, file, split)) for split, file in named if split]


def splits_of(tree: Tree, members: Iterable[tuple[str, list[File]]]) -> dict[File, str]:
    """A photo that is in `train` and in another split has none, so it is split anew."""
    splits: dict[File, str] = {}
    for split, pictures in members:
        for picture in pictures:
            both = {split, splits.get(picture, split)}
            splits[picture] = split if len(both) == 1 else "" if both & {"train", ""} else "valid"
    if shared := sum(not split for split in splits.values()):
        message = f"{shared} photos are listed both to train and to judge on, so have no split"
        tree.problems.append(Problem(".", 0, message))
    return splits


def labelled_photos(
    tree: Tree,
    labels: Mapping[File, File],
    splits: Mapping[File, str],
    read: Callable[[File, File], list[Annotation]],
) -> list[LabelledPhoto]:
    """A picture without a label file is a background, unless it lies apart from the set."""
    labelled_folders = {picture.folder for picture in labels}
    photos, unlabelled = [], dict[str, int]()
    for picture in tree.pictures:
        annotations = []
        if label := labels.get(picture):
            try:
                annotations = read(label, picture)
            except ValueError as error:
                tree.error(label, 0, str(error), picture)
        elif (
            picture in splits
            or picture.folder in labelled_folders
            or _BACKGROUND_FOLDERS.intersection(picture.folder)
        ):
            folder = picture.name.rpartition("/")[0] or "."
            unlabelled[folder] = unlabelled.get(folder, 0) + 1
        else:
            continue
        split = splits.get(picture, picture.split)
        photos.append(LabelledPhoto(picture.path, tuple(annotations), split, picture.name))
    for folder, count in unlabelled.items():
        message = f"{count} photos have no label file, so count as showing no waste"
        tree.problems.append(Problem(folder, 0, message))
    tree.pass_over({photo.name for photo in photos}, "nothing in this folder is labelled")
    return photos
