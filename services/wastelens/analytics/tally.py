"""A selection's sums by group, period and kind: from the rollups, and from facts at its edges."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sqlalchemy import BigInteger, ColumnElement, Connection, Select, cast, func, select

from wastelens.analytics import periods
from wastelens.analytics.dimensions import Kind, Source, kinds_by_id
from wastelens.analytics.periods import Grain, Span
from wastelens.analytics.rollups import BRIEF_LEVELS, LEVELS, SCOPES, VERDICT, Scope, holder_of
from wastelens.analytics.selection import Selection, within
from wastelens.analytics.tables import facts, holders, kinds, rollups
from wastelens.vision.arrays import Indices

Period = Literal["", "hour", "day", "week", "month"]
# District, site and device, as far as the grouping goes.
Group = tuple[str, ...]

_GRAINS: dict[Period, list[Grain]] = {
    "": ["month", "day", "hour"],
    "month": ["month", "day"],
    "week": ["day"],
    "day": ["day"],
    "hour": ["hour"],
}
# Up to so many pairs of period and holder are looked up one by one; more are read in one sweep.
_MAX_LOOKUPS = 20_000
_SUMS = ("item_count", "milligrams", "picture_count")


@dataclass(frozen=True)
class Tally:
    """Arrays with an entry for each sum. Several may share a group, period and kind."""

    groups: list[Group]
    kinds: list[Kind]
    group: Indices
    period: Indices  # a key; a week's is that of its Monday
    kind: Indices
    sums: dict[str, Indices]


def as_array(rows: Iterable[Sequence[int]], width: int) -> Indices:
    return np.fromiter(itertools.chain.from_iterable(rows), np.int64).reshape(-1, width)


def monday_of(day: Any) -> Any:
    return day - (day - 1) % 7


class Tallier:
    def __init__(self, connection: Connection, selection: Selection, group: Scope = "zone") -> None:
        """The scope `zone` stands for no grouping."""
        self._connection, self._selection, depth = connection, selection, SCOPES.index(group)
        filters = selection.district, selection.site_ids, selection.device_id
        self._is_filtered = any(filters)
        self._scope = SCOPES[max([depth, *(n for n, given in enumerate(filters, 1) if given)])]
        listing = select(holders.c.id, *(holders.c[name] for name in Source._fields))
        listing = listing.where(holders.c.scope == self._scope)
        if selection.district:
            listing = listing.filter_by(district=selection.district)
        places = Selection(selection.site_ids, device_id=selection.device_id)
        self._by_zone: dict[str, list[int]] = defaultdict(list)
        self._group_of: dict[int, Group] = {}
        for number, zone, *names in connection.execute(listing.where(*places.among(holders.c))):
            self._by_zone[zone].append(number)
            self._group_of[number] = tuple(names[:depth])
        self.groups: list[Group] = sorted(set(self._group_of.values())) if depth else [()]
        self.zones = sorted(self._by_zone)

    def oldest(self) -> int:
        """An instant at or before the first answer of these places."""
        months = select(func.min(rollups.c.period)).filter_by(level=LEVELS[self._scope, "month"])
        if self._is_filtered:
            months = months.where(rollups.c.holder_id.in_(self._group_of))
        month = self._connection.scalar(months)
        return periods.start_of("UTC", "day", month) - periods.DAY if month else periods.now()

    def tally(self, period: Period = "", brief: bool = False) -> Tally:
        """If `brief`, a kind may only tell whether its items were in the right bin."""
        brief &= self._scope == "site"
        grains = [grain for grain in _GRAINS[period] if (self._scope, grain) in LEVELS]
        parts = [np.zeros((0, 3 + len(_SUMS)), np.int64)]
        for zone, ids in self._by_zone.items():
            for span in periods.cover(zone, *self._selection.range_in(zone), grains):
                query = self._query(span, ids, period, brief)
                parts.append(as_array(self._connection.execute(query), 3 + len(_SUMS)))
        table = np.concatenate(parts)
        holder, key, kind, *columns = table[table[:, 3:].any(1)].T
        if period == "month":
            days, places = np.unique(key, return_inverse=True)
            key = np.array([periods.month_of(day) for day in days.tolist()], np.int64)[places]
        numbers = {group: number for number, group in enumerate(self.groups)}
        group_by_holder = np.zeros(1 + max(self._group_of, default=0), np.int64)
        group_by_holder[list(self._group_of)] = [numbers[one] for one in self._group_of.values()]
        kind_ids, kind = np.unique(kind, return_inverse=True)
        found = kinds_by_id(self._connection, kind_ids.tolist())
        summed = dict(zip(_SUMS, columns, strict=True))
        return Tally(self.groups, found, group_by_holder[holder], key, kind, summed)

    def _query(self, span: Span, ids: list[int], period: Period, brief: bool) -> Select[Any]:
        is_everyone = not self._is_filtered and len(self._by_zone) == 1
        if span.grain is None:
            source, holder = facts, holder_of(self._scope)
            key: ColumnElement[int] = facts.c.hour if period == "hour" else facts.c.day
            chosen = [holders.c.id == facts.c.holder_id, *within(facts.c.captured_us, *span[1:])]
            chosen += [kinds.c.id == facts.c.kind_id] * brief
        else:
            source, holder, key = rollups, rollups.c.holder_id, rollups.c.period
            level = BRIEF_LEVELS[span.grain] if brief else LEVELS[self._scope, span.grain]
            listed = [] if is_everyone else self._keys(span, level, _MAX_LOOKUPS // len(ids))
            chosen = [rollups.c.level == level, *within(key, *span[1:])]
            chosen = [chosen[0], key.in_(listed)] if listed else chosen
        if not is_everyone:
            chosen.append(holder.in_(ids))
        keys = {
            "holder": holder if len(self.groups) > 1 else None,
            "key": (monday_of(key) if period == "week" else key) if period else None,
            "kind": VERDICT if brief and source is facts else source.c.kind_id,
        }
        zero = cast(0, BigInteger)
        named = {name: (zero if one is None else one).label(name) for name, one in keys.items()}
        totals = (cast(func.sum(source.c[name]), BigInteger) for name in _SUMS)
        query = select(*named.values(), *totals).where(*chosen)
        return query.group_by(*(named[name] for name, one in keys.items() if one is not None))

    def _keys(self, span: Span, level: int, limit: int) -> list[int]:
        """All of a span's, or none if they are too many."""
        assert span.grain
        ends = (select(f(rollups.c.period)).filter_by(level=level) for f in (func.min, func.max))
        first, last = self._connection.execute(select(*(e.scalar_subquery() for e in ends))).one()
        key, keys = max(first or 1, span.start or 1), list[int]()
        while key <= (last or 0) and (span.end is None or key < span.end):
            if len(keys) == limit or span.grain == "hour":
                return []
            keys.append(key)
            key = periods.following(span.grain, key)
        return keys
