"""Reviewed audit pictures, for each group of a report and each model."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, Double, and_, case, cast, func, select, true

from wastelens.analytics import periods
from wastelens.analytics.correction import Audit
from wastelens.analytics.dimensions import Kind, kinds_by_id
from wastelens.analytics.places import Places
from wastelens.analytics.selection import Selection, within
from wastelens.analytics.tables import facts, places, reviews
from wastelens.analytics.tally import Group, as_array
from wastelens.v1.pictures_pb2 import Picture
from wastelens.vision.arrays import Floats, Indices

LEAST_PICTURES = 30
# More would narrow an interval by little, and slow every report.
_MOST_PICTURES = 1500
# A site with this many stands for itself, so that auditing it harder does not tilt the rest.
_OWN_STRATUM = 10
_LEAST_COVERED_SHARE = 0.9


@dataclass(frozen=True)
class Sample:
    picture: Indices  # for each fact
    kind: Indices
    values: Floats
    weights: Floats
    clusters: Indices
    is_representative: bool

    def audit(self, slice_of: Indices, by_review: Indices, slice_count: int) -> Audit:
        """The two arrays are by kind. A slice of -1 is none."""
        sums = np.zeros((2, len(self.weights), slice_count + 1))
        np.add.at(sums, (by_review[self.kind], self.picture, slice_of[self.kind]), self.values)
        seen, difference = sums[..., :-1]
        return Audit(seen, seen + difference, self.weights, self.clusters, self.is_representative)


class Audits:
    def __init__(
        self, connection: Connection, selection: Selection, zone: str, depth: int, measure: str
    ) -> None:
        """`depth` is the length of a group."""
        own = reviews.c
        chosen = [own.reason == Picture.REASON_AUDIT, *selection.among(own)]
        in_range = and_(true(), *within(own.captured_us, *selection.range_in(zone)))
        inside = case((in_range, 1), else_=0)
        apart = [own.model_version, *[own.site_id, own.site_id, own.device_id][:depth]]
        rank = (
            func.row_number()
            .over(partition_by=apart, order_by=[inside.desc(), own.key])
            .label("rank")
        )
        ranked = select(own.observation_id, own.site_id, own.device_id, own.model_version)
        ranked = ranked.add_columns(own.captured_us, inside.label("inside"), rank)
        some = ranked.where(*chosen, own.state == "reviewed").subquery()
        pictures = connection.execute(select(some).where(some.c.rank <= _MOST_PICTURES)).all()
        self.kinds: list[Kind] = []
        self.samples: dict[tuple[Group, str], Sample] = {}
        if len(pictures) < LEAST_PICTURES:
            return

        sites = Places(connection, places.c.device_id == "") if depth else None

        def group_of(site_id: str, device_id: str) -> Group:
            return (sites.get(site_id).district, site_id, device_id)[:depth] if sites else ()

        pools, drawn = defaultdict(list), defaultdict(list)
        for row in pictures:
            pools[group_of(row[1], row[2]), row[3]].append(row)
        device = own.device_id if depth == 3 else func.min(own.device_id)
        age = cast(own.captured_us - pictures[0].captured_us, Double)
        moments = func.sum(age), func.sum(age * age)
        counts = select(own.site_id, device, own.model_version, func.count(), *moments)
        for row in connection.execute(
            counts.where(*chosen, in_range).group_by(own.site_id, *apart)
        ):
            drawn[group_of(row[0], row[1]), row[2]].append(row)

        of_pictures = facts.c.observation_id.in_(
            select(some.c.observation_id).where(some.c.rank <= _MOST_PICTURES)
        )
        found = select(facts.c.observation_id, facts.c.kind_id, facts.c[measure]).where(of_pictures)
        ids, kind_ids, values = as_array(connection.execute(found), 3).T
        kind_ids, kind = np.unique(kind_ids, return_inverse=True)
        self.kinds = kinds_by_id(connection, kind_ids.tolist())

        def facts_of(observation_ids: Indices) -> tuple[Indices, Indices, Floats]:
            mine = np.isin(ids, observation_ids)
            return np.searchsorted(observation_ids, ids[mine]), kind[mine], values[mine]

        for key, pool in pools.items():
            if len(pool) >= LEAST_PICTURES and (
                one := _sample(pool, drawn[key], pictures[0].captured_us, facts_of)
            ):
                self.samples[key] = one


def _sample(
    pool: list[Any],
    drawn: Sequence[Any],
    origin: int,
    facts_of: Callable[[Indices], tuple[Indices, Indices, Floats]],
) -> Sample | None:
    """From the range itself if that has enough, and else from any time."""
    by_site = {row[0]: row[3] for row in drawn}
    inside = [row for row in pool if row.inside]
    for is_inside, rows in ((True, inside), (False, pool)):
        rows = sorted(rows, key=lambda row: row[0])
        if (weights := _weights([row[1] for row in rows], by_site)) is None:
            continue
        spans_it = is_inside and _is_spread_alike(
            np.array([r[4] - origin for r in rows], float), weights, drawn
        )
        hours: dict[tuple[str, str, int], int] = {}
        clusters = [hours.setdefault((r[1], r[2], r[4] // periods.HOUR), len(hours)) for r in rows]
        found = facts_of(np.array([row[0] for row in rows]))
        return Sample(*found, weights, np.array(clusters), spans_it)
    return None


def _is_spread_alike(times: Floats, weights: Floats, drawn: Sequence[Any]) -> bool:
    """Whether the reviewed pictures' times have the mean and the spread of all that were drawn."""
    count, total, squares = (sum(row[column] for row in drawn) for column in (3, 4, 5))
    if not count:
        return False
    mean = total / count
    spread = math.sqrt(max(0, squares / count - mean**2)) + periods.MINUTE
    own_mean, by_chance = weights @ times, 3 * math.sqrt(weights @ weights)
    own_spread = math.sqrt(weights @ (times - own_mean) ** 2) + periods.MINUTE
    return bool(max(abs(own_mean - mean), abs(own_spread - spread)) <= by_chance * spread)


def _are_scattered(reviewed: Counter[str], drawn: dict[str, int]) -> bool:
    """Whether reviews share a site no more often than those of a random draw would."""
    total, count = sum(drawn.values()), reviewed.total()
    by_chance = math.comb(count, 2) * sum((size / total) ** 2 for size in drawn.values())
    pairs = sum(math.comb(one, 2) for one in reviewed.values())
    return pairs <= 1.25 * by_chance + 3 * math.sqrt(by_chance) + 2


def _weights(site_ids: list[str], drawn: dict[str, int]) -> Floats | None:
    """None if the pictures are too few, or leave much of what was drawn unspoken for."""
    if len(site_ids) < LEAST_PICTURES:
        return None
    reviewed = Counter(site_ids)
    if sum(drawn.values()) < LEAST_PICTURES:  # too few to tell the sites' shares
        drawn = reviewed + Counter(drawn)
    pooled = {site: size for site, size in drawn.items() if reviewed[site] < _OWN_STRATUM}
    if not _are_scattered(Counter({site: reviewed[site] for site in pooled}), pooled):
        pooled = {}
    stratum = {site: "" if site in pooled else site for site in (*drawn, *reviewed)}
    sizes, counts = Counter[str](), Counter(stratum[site] for site in site_ids)
    for site, count in drawn.items():
        sizes[stratum[site]] += count
    if sum(sizes[one] for one in counts) < _LEAST_COVERED_SHARE * sizes.total():
        return None
    weights = np.array([sizes[stratum[site]] / counts[stratum[site]] for site in site_ids])
    weights /= weights.sum()
    return weights if round(1 / (weights @ weights)) >= LEAST_PICTURES else None
