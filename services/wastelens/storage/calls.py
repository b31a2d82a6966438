"""What the storage service's groups of calls share."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from wastelens.client.errors import invalid
from wastelens.runtime.database import Database
from wastelens.storage.contents import Contents
from wastelens.v1.storage_pb2_grpc import StorageServiceServicer

# Changes to sites, models and keys are rare, and simplest one at a time.
CONFIGURATION = "configuration"


class Calls(StorageServiceServicer):
    def __init__(
        self, database: Database, contents: Contents, after_change: Callable[[], object]
    ) -> None:
        """`after_change` lets services in the same process switch before the call returns."""
        self.database, self.contents, self._after_change = database, contents, after_change

    @contextmanager
    def _changing(self) -> Iterator[Connection]:
        with self.database.writing(CONFIGURATION) as connection:
            yield connection
        self._after_change()


@contextmanager
def refusing_bad_values() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise invalid(str(error)) from None


def checked_sha256(what: str, text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", text):
        raise invalid(f"{what}: expected a SHA-256 as 64 hex digits, got {text[:80]!r}")
    return text
