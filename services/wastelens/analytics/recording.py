"""Storing answers once each, with all that follows from them."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, insert, select

from wastelens.analytics import devices, rollups
from wastelens.analytics.counting import Answer, Seen, add_facts
from wastelens.analytics.places import Places
from wastelens.analytics.tables import items, observations, reviews
from wastelens.client.results import profile_name, state_name
from wastelens.runtime.database import Database, among
from wastelens.runtime.times import checked_time
from wastelens.v1.analytics_pb2 import Observation


def record(
    database: Database, connection: Connection, given: Sequence[Observation], places: Places
) -> list[Observation]:
    """Gives the answers that were new. Their keys differ, and the caller has the counting turn."""
    pictures = {one.key: one for one in given if not one.heartbeat}
    own = observations.c
    for key in connection.scalars(select(own.key).where(among(connection, own.key, pictures))):
        del pictures[key]
    # Nobody else adds any during this turn, so they can be numbered here and copied in.
    new = list(enumerate(pictures.values(), 1 + (connection.scalar(select(func.max(own.id))) or 0)))
    devices.note(database, connection, given, places)
    if new:
        database.append(connection, observations, [_observation_row(*one) for one in new])
        database.append(connection, items, [row for one in new for row in _item_rows(*one)])
        if kept := [_review_row(number, one) for number, one in new if one.HasField("kept")]:
            connection.execute(insert(reviews), kept)
        add_facts(database, connection, [_answer(*one) for one in new], places)
        rollups.add(database, connection, range(new[0][0], new[-1][0] + 1))
    return [one for _, one in new]


def _observation_row(number: int, one: Observation) -> tuple[object, ...]:
    times = (checked_time(name, getattr(one, name)) for name in ("captured_at", "received_at"))
    return (
        *(number, one.key, one.device_id, one.site_id, one.request_id, *times),
        *(state_name(one.decision), one.decision.stream, one.decision.hazard),
        *(profile_name(one.profile), one.model_version, one.rule_set_version, one.clock_wrong),
    )


def _item_rows(number: int, observation: Observation) -> list[tuple[object, ...]]:
    return [
        (
            *(number, position, item.category, item.grade, item.stream),
            *(item.confidence, item.unsure, item.hazard, box.left, box.top, box.right, box.bottom),
        )
        for position, item in enumerate(observation.items)
        for box in [item.box]
    ]


def _review_row(number: int, observation: Observation) -> dict[str, object]:
    return {
        "observation_id": number,
        "key": observation.key,
        "site_id": observation.site_id,
        "device_id": observation.device_id,
        "model_version": observation.model_version,
        "captured_us": observation.captured_at.ToMicroseconds(),
        "received_us": observation.received_at.ToMicroseconds(),
        "reason": observation.kept.reason,
        "state": "waiting",
        "on_belt": observation.on_belt,
        "kept": observation.kept.SerializeToString(),
    }


def _answer(number: int, one: Observation) -> Answer:
    seen = [Seen(i.category, i.grade, i.stream, i.unsure, i.confidence) for i in one.items]
    times = one.captured_at.ToMicroseconds(), one.received_at.ToMicroseconds()
    return Answer(
        number, one.site_id, one.device_id, *times, one.model_version, one.rule_set_version, seen
    )
