"""Storing answers once each, with all that follows from them."""

from collections.abc import Sequence

from sqlalchemy import Connection, insert

from wastelens.analytics import devices, rollups
from wastelens.analytics.counting import Answer, Seen, add_facts
from wastelens.analytics.places import Places
from wastelens.analytics.tables import items, observations, reviews
from wastelens.client.results import profile_name, state_name
from wastelens.runtime.database import Database
from wastelens.runtime.times import checked_time
from wastelens.v1.analytics_pb2 import Observation


def record(
    database: Database, connection: Connection, given: Sequence[Observation], places: Places
) -> list[Observation]:
    """Gives the answers that were new. Their keys differ, and the caller has the counting turn."""
    pictures = {one.key: one for one in given if not one.heartbeat}
    add = database.insert(observations).on_conflict_do_nothing(index_elements=["key"])
    add_new = add.returning(observations.c.id, observations.c.key)
    rows = list(map(_observation_row, pictures.values()))
    added = sorted(connection.execute(add_new, rows).tuples()) if rows else []
    devices.note(database, connection, given, places)
    new = [(number, pictures[key]) for number, key in added]
    if new:
        database.append(connection, items, [row for one in new for row in _item_rows(*one)])
        if kept := [_review_row(number, one) for number, one in new if one.HasField("kept")]:
            connection.execute(insert(reviews), kept)
        add_facts(database, connection, [_answer(*one) for one in new], places)
        rollups.add(database, connection, range(new[0][0], new[-1][0] + 1))
    return [one for _, one in new]


def _observation_row(observation: Observation) -> dict[str, object]:
    return {
        "key": observation.key,
        "device_id": observation.device_id,
        "site_id": observation.site_id,
        "request_id": observation.request_id,
        "captured_at": checked_time("captured_at", observation.captured_at),
        "received_at": checked_time("received_at", observation.received_at),
        "state": state_name(observation.decision),
        "stream": observation.decision.stream,
        "hazard": observation.decision.hazard,
        "profile": profile_name(observation.profile),
        "model_version": observation.model_version,
        "rule_set_version": observation.rule_set_version,
        "clock_wrong": observation.clock_wrong,
    }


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
    captured_us = one.captured_at.ToMicroseconds()
    return Answer(number, one.site_id, one.device_id, captured_us, one.model_version, seen)
