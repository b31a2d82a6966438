"""Really deleting what has expired, or was left half done."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, exists, select

from wastelens.runtime.database import Database
from wastelens.storage import versions
from wastelens.storage.contents import BATCH_SIZE, Contents
from wastelens.storage.tables import dataset_images, datasets, pictures

_ABANDONED = timedelta(hours=1)


def expire_pictures(database: Database, contents: Contents, days: float) -> bool:
    """Deletes some, unless a data set holds them. Says whether there may be more."""
    contents.check_store()
    expired = pictures.c.received_at < datetime.now(UTC) - timedelta(days=days)
    some = select(pictures.c.id).where(expired).limit(BATCH_SIZE)
    with database.writing("sweep") as connection:
        gone = delete(pictures).where(pictures.c.id.in_(some)).returning(pictures.c.picture_id)
        names = set(connection.scalars(gone))
    contents.release(names)
    return bool(names)


def remove_dataset(database: Database, contents: Contents, dataset_id: int) -> None:
    contents.check_store()
    with database.writing() as connection:
        versions.mark_deleted(connection, dataset_id)
    some = select(dataset_images.c.position).filter_by(dataset_id=dataset_id).limit(BATCH_SIZE)
    gone = delete(dataset_images).filter_by(dataset_id=dataset_id)
    gone = gone.where(dataset_images.c.position.in_(some))
    while True:
        with database.writing() as connection:
            names = set(connection.scalars(gone.returning(dataset_images.c.picture_id)))
            if not names:
                connection.execute(delete(datasets).filter_by(id=dataset_id, number=None))
                return
        contents.release(names)


def remove_abandoned_datasets(database: Database, contents: Contents) -> None:
    has_images = exists().where(dataset_images.c.dataset_id == datasets.c.id)
    abandoned = select(datasets.c.id).where(
        datasets.c.state != versions.READY,
        datasets.c.touched_at < datetime.now(UTC) - _ABANDONED,
        datasets.c.number.is_(None) | has_images,
    )
    with database.reading() as connection:
        dataset_ids = connection.scalars(abandoned).all()
    for dataset_id in dataset_ids:
        remove_dataset(database, contents, dataset_id)
