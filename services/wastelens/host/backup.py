"""Copying all stored data from one place to another. A backup is itself a data folder."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc
from sqlalchemy import Connection, Table, delete, func, insert, select, union

from wastelens.analytics import tables as analytics_tables
from wastelens.client import WastelensError
from wastelens.runtime.cores import map_ahead
from wastelens.runtime.database import Database
from wastelens.runtime.settings import Settings
from wastelens.storage import tables as storage_tables
from wastelens.storage.contents import TRANSFERS_AT_ONCE, Contents
from wastelens.storage.service import StorageService
from wastelens.storage.tables import dataset_images, models, pictures, store_marks

_ROWS_AT_ONCE = 2000
_DATABASE_FILES = ("storage.sqlite", "analytics.sqlite")


@dataclass(frozen=True)
class Copied:
    row_count: int
    object_count: int


@dataclass(frozen=True)
class _Place:
    storage: Database
    analytics: Database
    contents: Contents


@contextmanager
def _opened(settings: Settings) -> Iterator[_Place]:
    with (
        closing(StorageService(settings)) as storage,
        closing(Database(settings, analytics_tables.MIGRATIONS)) as analytics,
    ):
        yield _Place(storage.database, analytics, storage.contents)


def _in_folder(settings: Settings, folder: Path) -> Settings:
    return settings.model_copy(update={"data_dir": folder, "database_url": None, "s3_url": None})


def back_up(settings: Settings, folder: Path, with_review_pictures: bool) -> Copied:
    """Safe while services run. `folder` passes for a backup only once it is whole."""
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty: name a new folder")
    if not settings.has_database:
        raise ValueError(f"there is nothing to back up in {settings.data_dir}")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as partial:
        with _opened(settings) as source, _opened(_in_folder(settings, Path(partial))) as target:
            copied = _copy(source, target, with_review_pictures)
        for name in ("objects", *_DATABASE_FILES):
            Path(partial, name).rename(folder / name)
    return copied


def restore(folder: Path, settings: Settings) -> Copied:
    if not all((folder / name).is_file() for name in _DATABASE_FILES):
        raise ValueError(f"{folder} is not a backup: it lacks {' or '.join(_DATABASE_FILES)}")
    # Opening migrates the databases, and a backup must stay as it is.
    with tempfile.TemporaryDirectory() as scratch:
        for file in (file for name in _DATABASE_FILES for file in folder.glob(f"{name}*")):
            shutil.copyfile(file, Path(scratch, file.name))
        Path(scratch, "objects").symlink_to(folder.resolve() / "objects")
        with _opened(_in_folder(settings, Path(scratch))) as source, _opened(settings) as target:
            return _copy(source, target, with_review_pictures=True)


def _copy(source: _Place, target: _Place, with_review_pictures: bool) -> Copied:
    """No row arrives unless all do."""
    target.contents.check_store()
    with ExitStack() as stack:
        old_storage, old_analytics, new_storage, new_analytics = (
            stack.enter_context(connection)
            for connection in (
                *(source.storage.reading(), source.analytics.reading()),
                *(target.storage.writing(), target.analytics.writing()),
            )
        )
        jobs = [
            (table, old_storage, new_storage) for table in storage_tables.metadata.sorted_tables
        ]
        jobs += [(t, old_analytics, new_analytics) for t in analytics_tables.metadata.sorted_tables]
        jobs = [job for job in jobs if job[0] is not store_marks]
        if used := [
            table.name for table, _, new in jobs if new.execute(table.select().limit(1)).first()
        ]:
            raise ValueError(f"there is data already, in {used[0]}: restore into empty databases")
        rows = sum(
            _copy_table(*job) for job in jobs if with_review_pictures or job[0] is not pictures
        )
        return Copied(rows, _copy_objects(new_storage, source.contents, target.contents))


def _copy_table(table: Table, old: Connection, new: Connection) -> int:
    count = 0
    rows = old.execute(select(table), execution_options={"yield_per": _ROWS_AT_ONCE})
    for batch in rows.partitions(_ROWS_AT_ONCE):
        new.execute(insert(table), [row._asdict() for row in batch])
        count += len(batch)
    counter = table.autoincrement_column
    if count and counter is not None and new.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, counter.name)
        new.execute(select(func.setval(sequence, func.max(counter))))
    return count


def _copy_objects(new_storage: Connection, source: Contents, target: Contents) -> int:
    needed = set(
        new_storage.scalars(union(select(models.c.sha256), select(dataset_images.c.picture_id)))
    )
    names = needed | set(new_storage.scalars(select(pictures.c.picture_id)))

    def copied(name: str) -> bool:
        with tempfile.SpooledTemporaryFile(2**22) as content:
            digest = hashlib.sha256()
            try:
                for chunk in source.store.read(name):
                    digest.update(chunk)
                    content.write(chunk)
            except WastelensError as error:
                if error.code == grpc.StatusCode.NOT_FOUND and name not in needed:
                    return False  # a review picture that has expired in the meantime
                raise
            if digest.hexdigest() != name:
                raise ValueError(f"the object {name} is damaged: it does not match its hash")
            target.store.put(name, content)
        return True

    results = map_ahead(target.transfers, copied, names, TRANSFERS_AT_ONCE)
    expired = [name for name, done in zip(names, results, strict=True) if not done]
    for name in expired:
        new_storage.execute(delete(pictures).filter_by(picture_id=name))
    return len(names) - len(expired)
