"""Sending the waiting notices: many in one message, at least once, and ever more patiently."""

import json
import uuid
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, select, update

from wastelens.analytics.alerts import duties
from wastelens.analytics.alerts.channels import TIMEOUT_SECONDS, Send
from wastelens.analytics.tables import notices
from wastelens.runtime.database import Database

_MOST_IN_A_MESSAGE = 500
_GIVE_UP_AFTER, _LONGEST_PAUSE_SECONDS = timedelta(days=3), 900


class Delivery:
    def __init__(self, database: Database, channel: str, send: Send, pause_seconds: float) -> None:
        self._database, self._channel, self._send = database, channel, send
        self._pause_seconds, self._own = pause_seconds, notices.c.channel == channel
        self._failure: Exception | None = None

    def __call__(self) -> None:
        """Raises for as long as the channel fails, which is what the metrics show."""
        database = self._database
        with database.reading() as connection:
            if not connection.scalar(select(notices.c.id).where(self._own).limit(1)):
                self._failure = None
                return
        if duties.claim(database, self._channel, 3 * TIMEOUT_SECONDS):
            self._try(*self._next_message())
        if self._failure:
            raise self._failure.with_traceback(None)

    def _next_message(self) -> tuple[str, list[object]]:
        """A retry has the same id and the same alerts."""
        own, stamp = self._own, notices.c.message_id
        with self._database.writing(self._channel) as connection:
            too_old = notices.c.made_at < datetime.now(UTC) - _GIVE_UP_AFTER
            connection.execute(delete(notices).where(own, too_old))
            message_id = connection.scalar(select(stamp).where(own, stamp.is_not(None)).limit(1))
            if not message_id:
                message_id = f"msg_{uuid.uuid4().hex}"
                first = select(notices.c.id).where(own).order_by("id").limit(_MOST_IN_A_MESSAGE)
                chosen = update(notices).where(notices.c.id.in_(first))
                connection.execute(chosen.values(message_id=message_id))
            alerts = select(notices.c.alert).where(stamp == message_id).order_by(notices.c.id)
            return message_id, list(connection.scalars(alerts))

    def _try(self, message_id: str, alerts: list[object]) -> None:
        body = {"type": "alerts.raised", "id": message_id, "data": {"alerts": alerts}}
        try:
            self._failure = None
            if alerts:
                self._send(message_id, json.dumps(body).encode())
        except Exception as error:  # whatever it is, the next try may work
            self._failure = error
        with self._database.writing(self._channel) as connection:
            failures = 1 + duties.failures(connection, self._channel) if self._failure else 0
            pause = min(_LONGEST_PAUSE_SECONDS, self._pause_seconds * 2 ** min(failures, 20))
            duties.put_off(self._database, connection, self._channel, pause, failures)
            if not failures:
                connection.execute(delete(notices).filter_by(message_id=message_id))
