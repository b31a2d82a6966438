"""Between a data set in memory and the storage service's messages."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from wastelens.client.requests import printable
from wastelens.learning.datasets.preparing import Prepared
from wastelens.learning.datasets.survey import Facts, Progress
from wastelens.learning.formats import Annotation, Dataset, DatasetError, LabelledPhoto
from wastelens.v1 import datasets_pb2 as messages
from wastelens.v1.types_pb2 import Box


def image_message(
    photo: LabelledPhoto, facts: Facts, class_numbers: Mapping[str, int], content: bytes = b""
) -> messages.DatasetImage:
    def label(annotation: Annotation) -> messages.Label:
        message = messages.Label(class_index=class_numbers[annotation.name])
        if annotation.xyxy is not None:
            left, top, right, bottom = annotation.xyxy.tolist()
            message.box.CopyFrom(Box(left=left, top=top, right=right, bottom=bottom))
        if annotation.outline_xy is not None:
            message.outline_xy.extend(annotation.outline_xy.ravel().tolist())
        return message

    return messages.DatasetImage(
        picture_id=facts.sha256.hex(),
        content=content,
        file_name=printable(photo.name),
        split=photo.split,
        width=facts.width,
        height=facts.height,
        labels=map(label, photo.annotations),
        crowds=map(label, photo.crowds),
        coco_id=photo.coco_id,
    )


def image_messages(
    prepared: Prepared, with_content: bool = True, progress: Progress = lambda *_: None
) -> Iterator[messages.DatasetImage]:
    """Without content, the pictures must be stored already."""
    numbers = {name: number for number, name in enumerate(prepared.dataset.classes)}
    for done, photo in enumerate(prepared.dataset.photos):
        progress(done, len(prepared.dataset.photos))
        facts = prepared.facts[photo.name]
        content = photo.path.read_bytes() if with_content else b""
        if with_content and hashlib.sha256(content).digest() != facts.sha256:
            raise DatasetError(f"{photo.name} changed during the import")
        yield image_message(photo, facts, numbers, content)


def unpacked(
    stored: messages.Dataset, images: Iterable[messages.DatasetImage], folder: Path
) -> Dataset:
    """Each picture that comes with content is saved in `folder`, under its id."""
    classes, photos, names = tuple(stored.classes), list[LabelledPhoto](), set()
    folder.mkdir(parents=True, exist_ok=True)
    for image in images:
        path, name = folder / Path(image.picture_id).name, image.file_name
        if image.content:
            path.write_bytes(image.content)
        if not name or name in names:  # only a caller of the RPC can leave it so
            name = f"{len(photos)}/{name or f'{image.picture_id}.jpg'}"
        names.add(name)
        labels, crowds = (_annotations(some, classes) for some in (image.labels, image.crowds))
        coco_id = image.coco_id if image.HasField("coco_id") else None
        photos.append(LabelledPhoto(path, labels, image.split, name, crowds, coco_id))
    return Dataset("stored", classes, photos, [], dict(sorted(stored.category_ids.items())))


def _annotations(
    labels: Iterable[messages.Label], classes: Sequence[str]
) -> tuple[Annotation, ...]:
    return tuple(
        Annotation(
            classes[label.class_index],
            np.array([box.left, box.top, box.right, box.bottom], np.float32)
            if label.HasField("box")
            else None,
            np.array(label.outline_xy, np.float32).reshape(-1, 2) if label.outline_xy else None,
        )
        for label in labels
        for box in [label.box]
    )
