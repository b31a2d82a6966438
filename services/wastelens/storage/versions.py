"""Queries on data set versions, inside the caller's transaction."""

import re
from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, func, insert, select, update

from wastelens.client.errors import invalid, not_found
from wastelens.runtime.callers import caller
from wastelens.storage.tables import dataset_images, datasets, made_pictures
from wastelens.v1.datasets_pb2 import Dataset, DatasetImage

ARRIVING, READY, DELETED = "arriving", "ready", "deleted"


def find(connection: Connection, version: str) -> tuple[int, Dataset]:
    """The row's id too. A name alone stands for its newest version."""
    if parts := re.fullmatch(r"([a-z0-9_-]+)(?:@([0-9]{1,9}))?", version):
        named = select(datasets).filter_by(name=parts[1], state=READY)
        named = named.filter_by(number=int(parts[2])) if parts[2] else named
        row = connection.execute(named.order_by(datasets.c.number.desc()).limit(1)).first()
        if row and caller().covers(row.site_id):
            return row.id, Dataset.FromString(row.record)
    raise not_found(f"no data set {version[:80]!r}: see `wastelens dataset list`")


def check_name_is_free(connection: Connection, dataset: Dataset) -> None:
    elsewhere = select(datasets.c.id).filter_by(name=dataset.name, state=READY)
    if connection.scalar(elsewhere.where(datasets.c.site_id != dataset.site_id).limit(1)):
        raise invalid(f"the name {dataset.name} is taken by another site's data set")


def begin(connection: Connection, dataset: Dataset) -> int:
    row = {"name": dataset.name, "state": ARRIVING, "site_id": dataset.site_id}
    state = {"touched_at": datetime.now(UTC), "record": dataset.SerializeToString()}
    dataset_id: int = connection.execute(
        insert(datasets).returning(datasets.c.id), row | state
    ).scalar_one()
    return dataset_id


def add_images(
    connection: Connection, dataset_id: int, start: int, images: Collection[DatasetImage]
) -> None:
    arriving = update(datasets).filter_by(id=dataset_id, state=ARRIVING)
    if not connection.execute(arriving, {"touched_at": datetime.now(UTC)}).rowcount:
        raise invalid("this upload stood still for too long: send it again")
    rows = [
        {
            "dataset_id": dataset_id,
            "position": position,
            "picture_id": image.picture_id,
            "split": image.split,
            "box_count": sum(label.HasField("box") for label in image.labels),
            "record": image.SerializeToString(),
        }
        for position, image in enumerate(images, start)
    ]
    if rows:
        connection.execute(insert(dataset_images), rows)


def finish(connection: Connection, dataset_id: int) -> Dataset:
    add_images(connection, dataset_id, 0, [])
    dataset = _locked(connection, dataset_id)
    check_name_is_free(connection, dataset)
    _check_made_pictures(connection, dataset_id)
    newest = select(func.max(datasets.c.number)).filter_by(name=dataset.name)
    number = (connection.scalar(newest) or 0) + 1
    dataset.version = f"{dataset.name}@{number}"
    dataset.create_time.GetCurrentTime()
    _save_counted(connection, dataset_id, dataset, number=number, state=READY)
    return dataset


def _check_made_pictures(connection: Connection, dataset_id: int) -> None:
    pictures = select(dataset_images.c.picture_id).filter_by(dataset_id=dataset_id)
    held_out = pictures.where(dataset_images.c.split != "train")
    made, source = made_pictures.c.picture_id, made_pictures.c.source_id
    if one := connection.scalar(select(made).where(made.in_(held_out)).limit(1)):
        raise invalid(f"{one} is a made picture, so it can only be in train")
    if one := connection.scalar(
        select(made).where(made.in_(pictures), source.in_(held_out)).limit(1)
    ):
        raise invalid(f"{one} is made from a photo that this version holds out")


def note_erased(connection: Connection, dataset_id: int, count: int) -> None:
    dataset = _locked(connection, dataset_id)
    dataset.erased_count += count
    _save_counted(connection, dataset_id, dataset)


def mark_deleted(connection: Connection, dataset_id: int) -> None:
    connection.execute(update(datasets).filter_by(id=dataset_id), {"state": DELETED})


def erase_pictures(
    connection: Connection, picture_ids: Collection[str], sites: Collection[str]
) -> list[Dataset]:
    """Gives the finished versions that held any. No `sites` means all."""
    erase = delete(dataset_images).where(dataset_images.c.picture_id.in_(picture_ids))
    if sites:
        own = select(datasets.c.id).where(datasets.c.site_id.in_(sites))
        erase = erase.where(dataset_images.c.dataset_id.in_(own))
    holders = connection.scalars(erase.returning(dataset_images.c.dataset_id)).all()
    changed = []
    for dataset_id in sorted(set(holders)):
        note_erased(connection, dataset_id, holders.count(dataset_id))
        changed.append(_locked(connection, dataset_id))
    return [dataset for dataset in changed if dataset.version]


def _locked(connection: Connection, dataset_id: int) -> Dataset:
    record = select(datasets.c.record).filter_by(id=dataset_id).with_for_update()
    return Dataset.FromString(connection.execute(record).scalar_one())


def _save_counted(
    connection: Connection, dataset_id: int, dataset: Dataset, **changes: int | str
) -> None:
    counts = select(dataset_images.c.split, func.count(), func.sum(dataset_images.c.box_count))
    splits = connection.execute(counts.filter_by(dataset_id=dataset_id).group_by("split")).all()
    dataset.image_counts.clear()
    dataset.image_counts.update({split: count for split, count, _ in splits})
    dataset.box_count = sum(box_count for _, _, box_count in splits)
    row = {**changes, "record": dataset.SerializeToString()}
    connection.execute(update(datasets).filter_by(id=dataset_id), row)
