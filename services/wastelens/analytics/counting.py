"""From answers, reviews, places and masses to facts and rollups.

Every writer takes the turn `COUNTING`: they all add to the same few rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from wastelens.analytics import periods, rollups
from wastelens.analytics.dimensions import Kind, Source, holder_ids, kind_ids
from wastelens.analytics.masses import Masses
from wastelens.analytics.places import Places
from wastelens.analytics.rule_book import rules_by_version
from wastelens.analytics.tables import facts, items, observations, reviews
from wastelens.runtime.database import Database

COUNTING = "counting"


class Seen(NamedTuple):
    category: str
    grade: str
    stream: str
    unsure: bool = False
    confidence: float = 0


class Answer(NamedTuple):
    observation_id: int
    site_id: str
    device_id: str
    captured_us: int
    received_us: int
    model_version: str
    rule_set_version: str
    items: Sequence[Seen]
    reviewed_items: Sequence[Seen] | None = None


def _sums(answer: Answer, intended: str, masses: Masses) -> dict[Kind, list[int]]:
    """In the order of `SUMS`."""
    sums: dict[Kind, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    model, parts = answer.model_version, [(answer.items, False, 1)]
    if answer.reviewed_items is not None:
        parts += [(answer.items, True, -1), (answer.reviewed_items, True, 1)]
    for some, by_review, sign in parts:
        for category, grade, stream, unsure, confidence in some:
            named = ("", "") if unsure else (category, grade)
            row = sums[Kind(model, *named, stream, intended, unsure, by_review)]
            row[0] += sign
            row[1] += sign * masses.milligrams(answer.site_id, category, grade)
            row[3] += 0 if by_review else round(1000 * confidence)
    nothing = Kind(model, "", "", "", intended, False, False)
    sums[next(iter(sums)) if answer.items else nothing][2] = 1
    return {kind: row for kind, row in sums.items() if any(row)}


def add_facts(
    database: Database, connection: Connection, answers: Sequence[Answer], places: Places
) -> None:
    masses, derived = Masses(connection, {answer.site_id for answer in answers}), []
    rules = rules_by_version(connection, {answer.rule_set_version for answer in answers})
    for answer in answers:
        site = places.get(answer.site_id)
        intended = places.intended(answer.site_id, answer.device_id, answer.captured_us)
        # Under rules that lack the stream, every item would seem to be in the wrong bin.
        if (theirs := rules.get(answer.rule_set_version)) and intended not in theirs.streams:
            intended = ""
        source = Source(site.zone, site.district, answer.site_id, answer.device_id)
        derived.append((answer, source, _sums(answer, intended, masses)))
    kinds = kind_ids(connection, {kind for _, _, sums in derived for kind in sums})
    holders = holder_ids(connection, {source for _, source, _ in derived})
    rows = [
        (answer.observation_id, kinds[kind], holders[source], answer.captured_us, *keys, *row)
        for answer, source, sums in derived
        for keys in [periods.keys_at(source.time_zone, answer.captured_us)]
        for kind, row in sums.items()
    ]
    database.append(connection, facts, rows)


def stored_answers(connection: Connection, ids: list[int]) -> list[Answer]:
    seen: dict[int, list[Seen]] = defaultdict(list)
    listing = select(items.c.observation_id, *(items.c[name] for name in Seen._fields))
    listing = listing.where(items.c.observation_id.in_(ids)).order_by(*items.primary_key)
    for observation_id, *fields in connection.execute(listing):
        seen[observation_id].append(Seen(*fields))
    own = observations.c
    rows = select(observations, reviews.c.labels).outerjoin(reviews)
    return [
        Answer(
            row.id,
            row.site_id,
            row.device_id,
            periods.instant(row.captured_at),
            periods.instant(row.received_at),
            row.model_version,
            row.rule_set_version,
            seen[row.id],
            row.labels and [Seen(i["category"], i["grade"], i["stream"]) for i in row.labels],
        )
        for row in connection.execute(rows.where(own.id.in_(ids)))
    ]


def recount(
    database: Database, connection: Connection, ids: list[int]
) -> tuple[list[Answer], Places]:
    answers = stored_answers(connection, ids)
    places = Places.of(connection, {(answer.site_id, answer.device_id) for answer in answers})
    rollups.add(database, connection, ids, -1)
    connection.execute(delete(facts).where(facts.c.observation_id.in_(ids)))
    add_facts(database, connection, answers, places)
    rollups.add(database, connection, ids)
    return answers, places
