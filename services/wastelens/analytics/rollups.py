"""Sums of the facts, for each scope of place and grain of time."""

from functools import cache
from typing import Literal

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    bindparam,
    case,
    delete,
    func,
    literal_column,
    select,
    true,
    union_all,
)

from wastelens.analytics.periods import Grain
from wastelens.analytics.tables import SUMS, facts, holders, kinds, rollups
from wastelens.runtime.database import Database

Scope = Literal["zone", "district", "site", "device"]
SCOPES: tuple[Scope, ...] = ("zone", "district", "site", "device")
# The numbers are stored, and the SQL views name them. Hours of smaller places would be nearly
# as many rows as the facts.
LEVELS: dict[tuple[Scope, Grain], int] = {
    ("zone", "hour"): 1,
    ("zone", "day"): 2,
    ("zone", "month"): 3,
    ("district", "day"): 4,
    ("district", "month"): 5,
    ("site", "day"): 6,
    ("site", "month"): 7,
    ("device", "day"): 8,
    ("device", "month"): 9,
}
# Sites once more, with a verdict for a kind. Ranking all sites by their kinds is too slow.
BRIEF_LEVELS: dict[Grain, int] = {"day": 10, "month": 11}
UNJUDGED, RIGHT, WRONG = -1, -2, -3
VERDICT = case(
    ((kinds.c.category == "") | (kinds.c.intended_stream == ""), UNJUDGED),
    (kinds.c.stream == kinds.c.intended_stream, RIGHT),
    else_=WRONG,
)


def holder_of(scope: Scope) -> ColumnElement[int]:
    """In `holders`, for a fact's own holder."""
    return holders.c.id if scope == "device" else holders.c[f"{scope}_holder"]


@cache
def _adding(database: Database, by_range: bool) -> Executable:
    ids = facts.c.observation_id
    chosen = (
        ids.between(bindparam("first"), bindparam("last"))
        if by_range
        else ids.in_(bindparam("ids", expanding=True))
    )
    owners = (holder_of(scope).label(scope) for scope in SCOPES)
    source = select(facts, *owners, VERDICT.label("verdict")).where(chosen)
    source = source.join(holders, holders.c.id == facts.c.holder_id)
    some = source.join(kinds, kinds.c.id == facts.c.kind_id).cte("chosen")
    keyed = {level: (grain, scope, "kind_id") for (scope, grain), level in LEVELS.items()}
    keyed |= {level: (grain, "site", "verdict") for grain, level in BRIEF_LEVELS.items()}
    levels = []
    for level, names in keyed.items():
        keys = [some.c[name] for name in names]
        sums = (bindparam("sign", type_=facts.c.day.type) * func.sum(some.c[n]) for n in SUMS)
        levels.append(
            select(literal_column(str(level)).label("level"), *keys, *sums).group_by(*keys)
        )
    # Without a WHERE, SQLite would take ON CONFLICT for part of a join.
    rows = select(union_all(*levels).subquery()).where(true())
    add = database.insert(rollups).from_select(list(rollups.c), rows)
    return add.on_conflict_do_update(
        index_elements=list(rollups.primary_key),
        set_={name: rollups.c[name] + add.excluded[name] for name in SUMS},
    )


def add(database: Database, connection: Connection, ids: range | list[int], sign: int = 1) -> None:
    """The facts of these observations."""
    chosen = {"first": ids[0], "last": ids[-1]} if isinstance(ids, range) else {"ids": ids}
    connection.execute(_adding(database, isinstance(ids, range)), chosen | {"sign": sign})


def drop_empty(connection: Connection) -> None:
    """What a recount has moved away. A holder with no sums has no facts either."""
    connection.execute(delete(rollups).where(*(rollups.c[name] == 0 for name in SUMS)))
    months = [level for (_, grain), level in LEVELS.items() if grain == "month"]
    in_use = select(rollups.c.holder_id).where(rollups.c.level.in_(months)).distinct()
    connection.execute(delete(holders).where(holders.c.id.not_in(in_use)))
