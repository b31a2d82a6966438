"""What the analytics service's groups of calls share."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from wastelens.analytics import backlog
from wastelens.analytics.slicing import Streams
from wastelens.client.errors import unavailable
from wastelens.runtime.database import Database
from wastelens.runtime.sites import SiteMirror
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.rules import RuleSet

# What a small site's past takes. The rest is done in the background.
CATCH_UP_SECONDS = 3


class Calls:
    database: Database
    _sites: SiteMirror
    _storage: StorageServiceStub
    _one_off: bool
    # Lets an outbox in the same process hand in its latest answers.
    _before_counting: Callable[[], object]

    def _rules_of(self, site_id: str) -> RuleSet:
        return self._sites.get_or_new(site_id).rules

    def _streams(self) -> Streams:
        return Streams.of(site.rules for site in self._sites.all())

    @contextmanager
    def _counts(self) -> Iterator[tuple[Connection, list[str]]]:
        """With every answer so far, and a note if some are being counted again."""
        self._before_counting()
        for is_last_try in (False, True):
            with self.database.reading() as connection:
                waiting = backlog.waiting(connection)
                if not (any(waiting) or (waiting and self._one_off and not is_last_try)):
                    note = "A change of places or masses is still being applied to past answers."
                    yield connection, [note] * bool(waiting)
                    return
            backlog.work(self.database, math.inf if self._one_off else CATCH_UP_SECONDS)
        raise unavailable("older answers are still being counted after an upgrade: try again soon")
