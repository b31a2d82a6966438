"""Keys, and a replica's own copy of their hashes, so that no answer waits for storage."""

import hashlib
import re
import secrets
import sqlite3
import threading
import time
from contextlib import suppress
from pathlib import Path

import grpc

from wastelens.client import WastelensError
from wastelens.client.errors import unavailable
from wastelens.runtime.files import write_atomically
from wastelens.v1.devices_pb2 import Device, ListKeyChangesRequest, ListKeyChangesResponse
from wastelens.v1.storage_pb2_grpc import StorageServiceStub

_KEY = re.compile(r"wl_[0-9a-f]{48}")
_TIMEOUT_SECONDS = 10
_NEW_KEY_WAIT_SECONDS = 1
_SCHEMA = """
PRAGMA journal_mode=WAL;
CREATE TABLE IF NOT EXISTS keys (sha256 TEXT PRIMARY KEY, device BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS progress (id INTEGER PRIMARY KEY, cursor TEXT NOT NULL);
"""


def new_key() -> str:
    return f"wl_{secrets.token_hex(24)}"


def key_hash(key: str) -> str:
    """192 random bits cannot be guessed, so a fast hash is enough."""
    return hashlib.sha256(key.encode()).hexdigest()


def without_keys(text: str) -> str:
    return _KEY.sub("wl_[hidden]", text)


def stored_service_key(data_dir: Path) -> str:
    """Made on first use, so that processes on one data folder trust each other."""
    file = data_dir / "service.key"
    if not file.exists():
        with suppress(FileExistsError):
            write_atomically(file, new_key().encode(), replace=False)
    return file.read_text().strip()


def emptied(what: str, copy: Path) -> WastelensError:
    """Storage on a wrong or new database must not lock out, or misdirect, a whole fleet."""
    return unavailable(
        f"storage has no {what}, so this replica keeps its own: restore the database,"
        f" or delete {copy} and restart"
    )


class KeyMirror:
    """Looks each key up on disk, so a command run on the same data folder takes effect at once."""

    def __init__(self, file: Path, storage: StorageServiceStub) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        self._file, self._storage = file, storage
        self._database = sqlite3.connect(file, 30, check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._using_database, self._refreshing = threading.Lock(), threading.RLock()
        self._asked_at, self._storage_answers = 0.0, True

    def is_whole(self) -> bool:
        """Whether storage has ever handed over all of its keys."""
        return bool(self._value("SELECT 1 FROM progress"))

    def has_none(self) -> bool:
        return bool(self._value("SELECT NOT EXISTS (SELECT 1 FROM keys) FROM progress"))

    def find(self, key: str) -> Device | None:
        record = self._value("SELECT device FROM keys WHERE sha256 = ?", key_hash(key))
        return Device.FromString(record) if isinstance(record, bytes) else None

    def find_new(self, key: str) -> Device | None:
        """Ask storage, since the key may be seconds old. Waiting callers share one question."""
        arrived = time.monotonic()
        worth_asking = self._storage_answers and _KEY.fullmatch(key)
        if worth_asking and self._refreshing.acquire(timeout=_NEW_KEY_WAIT_SECONDS):
            try:
                with suppress(grpc.RpcError, WastelensError):
                    if self._asked_at < arrived:
                        self.refresh(_NEW_KEY_WAIT_SECONDS)
            finally:
                self._refreshing.release()
        return self.find(key)

    def refresh(self, timeout: float = _TIMEOUT_SECONDS) -> None:
        with self._refreshing:
            self._asked_at = time.monotonic()
            try:
                self._store(self._changes(timeout))
            except grpc.RpcError:
                self._storage_answers = False
                raise
            self._storage_answers = True

    def close(self) -> None:
        with self._using_database:
            self._database.close()

    def _changes(self, timeout: float) -> ListKeyChangesResponse:
        """All pages as one, so that no key is missing for a while after a restore."""
        cursor = str(self._value("SELECT cursor FROM progress") or "")
        changes = ListKeyChangesResponse(cursor=cursor, more=True)
        while changes.more:
            page = self._storage.ListKeyChanges(
                ListKeyChangesRequest(cursor=changes.cursor), timeout
            )
            changes.MergeFrom(page)
            changes.cursor, changes.more = page.cursor, page.more
        return changes

    def _store(self, changes: ListKeyChangesResponse) -> None:
        if not (changes.keys or changes.from_start) and self.is_whole():
            return
        if changes.from_start and not changes.keys:
            raise emptied("keys", self._file)
        rows = ((key.key_sha256, key.device.SerializeToString()) for key in changes.keys)
        with self._using_database, self._database:
            if changes.from_start:
                self._database.execute("DELETE FROM keys")
            self._database.executemany("REPLACE INTO keys VALUES (?, ?)", rows)
            self._database.execute("REPLACE INTO progress VALUES (1, ?)", (changes.cursor,))

    def _value(self, query: str, *values: str) -> object:
        with self._using_database:
            rows = self._database.execute(query, values).fetchall()
        return rows[0][0] if rows else None
