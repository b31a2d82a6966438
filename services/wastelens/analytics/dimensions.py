"""The numbers by which facts name kinds and holders. New ones are added in the counting turn."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from wastelens.analytics.rollups import RIGHT, SCOPES, UNJUDGED, WRONG
from wastelens.analytics.tables import holders, kinds
from wastelens.runtime.database import among

_IDS_AT_ONCE = 5000


class Kind(NamedTuple):
    """An unsure item has no category. Nor has the kind that holds an empty picture."""

    model_version: str
    category: str
    grade: str
    stream: str
    intended_stream: str
    unsure: bool
    by_review: bool


class Source(NamedTuple):
    time_zone: str
    district: str
    site_id: str
    device_id: str


_STAND_INS = {
    verdict: Kind("", "any", "", "this", intended, False, False)
    for verdict, intended in ((UNJUDGED, ""), (RIGHT, "this"), (WRONG, "another"))
}
_KINDS = select(kinds.c.id, *(kinds.c[name] for name in Kind._fields))


def kind_ids(connection: Connection, wanted: Collection[Kind]) -> dict[Kind, int]:
    same_models = kinds.c.model_version.in_({kind.model_version for kind in wanted})
    ids = {Kind(*row[1:]): row[0] for row in connection.execute(_KINDS.where(same_models))}
    if new := [kind._asdict() for kind in wanted if kind not in ids]:
        connection.execute(insert(kinds), new)
        return kind_ids(connection, wanted)
    return ids


def kinds_by_id(connection: Connection, ids: list[int]) -> list[Kind]:
    found = dict(_STAND_INS)
    for start in range(0, len(ids), _IDS_AT_ONCE):
        rows = connection.execute(_KINDS.where(kinds.c.id.in_(ids[start : start + _IDS_AT_ONCE])))
        found.update((row[0], Kind(*row[1:])) for row in rows)
    return [found[one] for one in ids]


def _cut(source: Source, depth: int) -> Source:
    return Source(*source[: depth + 1], *[""] * (len(SCOPES) - 1 - depth))


def holder_ids(
    connection: Connection, wanted: Collection[Source], depth: int = len(SCOPES) - 1
) -> dict[Source, int]:
    """Of devices, or at a lesser depth of the wider scopes."""
    listing = select(holders.c.id, *(holders.c[name] for name in Source._fields)).where(
        holders.c.scope == SCOPES[depth],
        among(connection, holders.c.site_id, {source.site_id for source in wanted}),
        among(connection, holders.c.device_id, {source.device_id for source in wanted}),
    )
    ids = {Source(*row[1:]): row[0] for row in connection.execute(listing)}
    if not (new := [source for source in wanted if source not in ids]):
        return ids
    rows = [source._asdict() | {"scope": SCOPES[depth]} for source in new]
    for wider in range(depth) if SCOPES[depth] == "device" else ():
        above = holder_ids(connection, {_cut(source, wider) for source in new}, wider)
        for row, source in zip(rows, new, strict=True):
            row[f"{SCOPES[wider]}_holder"] = above[_cut(source, wider)]
    connection.execute(insert(holders), rows)
    return holder_ids(connection, wanted, depth)
