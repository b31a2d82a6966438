"""What the analytics service's groups of calls share."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from wastelens.analytics import backlog
from wastelens.analytics.rule_book import RuleBook
from wastelens.analytics.slicing import Streams
from wastelens.client.errors import unavailable
from wastelens.runtime.database import Database
from wastelens.runtime.sites import SiteMirror
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.rules import RuleSet

# What a small site's past takes. The rest is done in the background.
_CATCH_UP_SECONDS = 3


class Calls:
    database: Database
    _sites: SiteMirror
    _storage: StorageServiceStub
    _rule_book: RuleBook
    _one_off: bool
    # Lets an outbox in the same process hand in its latest answers.
    _before_counting: Callable[[], object]

    def _rules_of(self, site_id: str) -> RuleSet:
        return self._sites.get_or_new(site_id).rules

    def _note_rules(self) -> None:
        self._rule_book.note(site.rules for site in self._sites.all())

    def _catch_up(self, seconds: float = _CATCH_UP_SECONDS) -> None:
        self._note_rules()
        backlog.work(self.database, seconds)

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
            self._catch_up(math.inf if self._one_off else _CATCH_UP_SECONDS)
        raise unavailable("older answers are still being counted after an upgrade: try again soon")
