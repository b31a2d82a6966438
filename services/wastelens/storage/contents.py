"""Keeping the object store in step with the rows that refer to it.

An object's row is committed before its bytes are written, so no crash leaves bytes that nothing
knows of. Adding a reference and deleting the bytes both lock that row, so neither undoes the other.
"""

import io
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import IO

import grpc
from sqlalchemy import Connection, delete, exists, insert, or_, select

from wastelens.client import WastelensError
from wastelens.client.errors import unavailable
from wastelens.runtime.database import Database
from wastelens.storage.objects import ObjectStore
from wastelens.storage.tables import (
    dataset_images,
    made_pictures,
    models,
    objects,
    picture_sources,
    pictures,
    store_marks,
)

BATCH_SIZE = 500
TRANSFERS_AT_ONCE = 8
_ARRIVING = timedelta(minutes=10)
_IS_USED = or_(
    *(
        exists().where(reference == objects.c.sha256)
        for reference in (models.c.sha256, pictures.c.picture_id, dataset_images.c.picture_id)
    )
)


class Contents:
    def __init__(self, database: Database, store: ObjectStore) -> None:
        self._database, self.store = database, store
        self.transfers = ThreadPoolExecutor(TRANSFERS_AT_ONCE, "transfer")
        self._is_own_store = False

    def check_store(self) -> None:
        """With the wrong store, a deletion would forget an object and leave its bytes for ever."""
        if self._is_own_store:
            return
        with self._database.writing("store mark") as connection:
            mark = connection.scalar(select(store_marks.c.name))
            if mark and connection.scalar(select(objects.c.sha256).limit(1)):
                self._find_mark(mark)
            else:
                if not mark:
                    mark = f"mark-{uuid.uuid4().hex}"
                    connection.execute(insert(store_marks), {"name": mark})
                self.store.put(mark, io.BytesIO())
        self._is_own_store = True

    def _find_mark(self, mark: str) -> None:
        try:
            self.whole(mark)
        except WastelensError as error:
            if error.code != grpc.StatusCode.NOT_FOUND:
                raise
            raise unavailable(
                f"this is not the database's own object store, which holds {mark}:"
                " use the storage service's WASTELENS_S3_* settings and data folder"
            ) from None

    @contextmanager
    def adding(
        self, new: Mapping[str, IO[bytes]], reused: Collection[str] = ()
    ) -> Iterator[Connection]:
        """Stores `new`, and gives the transaction in which to refer to it and to `reused`."""
        self.check_store()
        with self._database.writing() as connection:
            self.lock(connection, new)
        try:
            with self._database.writing() as connection:
                self.lock(connection, {*new, *reused})
                self._for_all(lambda name: self.store.put(name, new[name]), new)
                yield connection
        except Exception:
            with suppress(WastelensError, OSError):  # then the next sweep does it
                self.release(new)
            raise

    def lock(self, connection: Connection, names: Collection[str]) -> None:
        now = datetime.now(UTC)
        touch = self._database.insert(objects).on_conflict_do_update(
            index_elements=["sha256"], set_={"touched_at": now}
        )
        if names:  # in one order, so that two transactions never wait for each other
            connection.execute(touch, [{"sha256": n, "touched_at": now} for n in sorted(names)])

    def whole(self, sha256: str) -> bytes:
        return b"".join(self.store.read(sha256))

    def release(self, names: Collection[str]) -> None:
        """Delete those of `names` that nothing refers to."""
        self.check_store()
        ordered = sorted(names)
        for start in range(0, len(ordered), BATCH_SIZE):
            batch = ordered[start : start + BATCH_SIZE]
            with self._database.writing() as connection:
                self.lock(connection, batch)
                unused = connection.scalars(
                    select(objects.c.sha256).where(objects.c.sha256.in_(batch), ~_IS_USED)
                ).all()
                self._for_all(self.store.delete, unused)
                connection.execute(delete(objects).where(objects.c.sha256.in_(unused)))
                for table in (picture_sources, made_pictures):
                    connection.execute(delete(table).where(table.c.picture_id.in_(unused)))

    def release_forgotten(self) -> bool:
        """Delete some of what a crash or an outage has left. Says whether there may be more."""
        settled = objects.c.touched_at < datetime.now(UTC) - _ARRIVING
        forgotten = select(objects.c.sha256).where(settled, ~_IS_USED).limit(10 * BATCH_SIZE)
        with self._database.reading() as connection:
            names = connection.scalars(forgotten).all()
        self.release(names)
        return bool(names)

    def _for_all(self, transfer: Callable[[str], None], names: Collection[str]) -> None:
        """Every transfer ends before the caller's locks do, also if one fails."""
        transfers = [self.transfers.submit(transfer, name) for name in names]
        for pending in wait(transfers, return_when=FIRST_EXCEPTION).not_done:
            pending.cancel()
        wait(transfers)
        for ended in transfers:
            if not ended.cancelled():
                ended.result()
