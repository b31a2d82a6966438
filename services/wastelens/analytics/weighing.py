"""A site's own unit masses, from weighed samples or from its bins' scales."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import grpc
import numpy as np
from sqlalchemy import Connection, select

from wastelens.analytics import masses, periods
from wastelens.analytics.masses import Masses
from wastelens.analytics.place_files import site_in
from wastelens.analytics.spreadsheets import read_rows
from wastelens.analytics.tables import items, observations, readings
from wastelens.client import WastelensError
from wastelens.client.errors import invalid
from wastelens.v1.places_pb2 import UnitMass
from wastelens.vision.arrays import Floats
from wastelens.vision.rules import RuleSet

_TITLES = {
    "category": ("material",),
    "count": ("items", "item_count", "pieces"),
    "grams": ("g", "weight_g", "weight_grams", "mass_g"),
    "kg": ("kilograms", "weight_kg", "mass_kg"),
    "grade": (),
    "site": ("site_id",),
}
_LEAST_STRETCHES, _ITEMS_IN_A_STRETCH = 10, 20
# A load that falls by more than a scale's jitter was emptied.
_JITTER_GRAMS, _JITTER_SHARE = 100, 0.05
# A run that is off by more than this factor is a stuck or faulty scale.
_BELIEVABLE = 15
# How far a category's factor may be expected to lie from the site's overall one.
_PRIOR_SPREAD, _LEAST_FACTOR = 0.5, 0.1


def from_samples(content: bytes, site_id: str, rules: RuleSet) -> list[UnitMass]:
    """Each row is so many items of one kind, and what they weighed together."""
    totals: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros(2))
    for row in read_rows(content, _TITLES, ["category", "count"]):
        with row.named_in_errors():
            if "site" in row.cells and site_in(row) != site_id:
                raise invalid(f"it is of the site {site_in(row)}: give each site a file of its own")
            if ("grams" in row.cells) == ("kg" in row.cells):
                raise invalid("expected the weight in one column called grams or kg")
            grams = row.number("grams") if "grams" in row.cells else 1000 * row.number("kg")
            count = row.number("count")
            if count < 1 or count % 1 or grams <= 0:
                raise invalid(f"expected whole items and a weight, got {count:g} and {grams:g} g")
            one = masses.checked(
                row.text("category"), row.cells.get("grade", ""), grams / count, ""
            )
            if not rules.names(one.category):
                raise invalid(f"the rules {rules.name} have no category {one.category}")
            totals[one.category, one.grade] += grams, count
    return [
        masses.checked(*kind, grams / count, "weighed") for kind, (grams, count) in totals.items()
    ]


def _stretches(loads: Sequence[tuple[int, float]], times: Floats) -> Iterator[tuple[slice, float]]:
    """Runs of items between two readings with no emptying, and the grams that they added.

    They are long, since a reading may come just before or just after its own item lands.
    """
    ends = np.searchsorted(times, [at for at, _ in loads], "right").tolist()
    start = 0
    for number, ((_, before), (_, grams)) in enumerate(pairwise(loads), 1):
        if grams < before - max(_JITTER_GRAMS, _JITTER_SHARE * before):
            start = number
        elif ends[number] - ends[start] >= _ITEMS_IN_A_STRETCH:
            yield slice(ends[start], ends[number]), grams - loads[start][1]
            start = number


def from_scales(connection: Connection, site_id: str, days: int) -> tuple[list[UnitMass], str]:
    """A factor for each category, by ridge regression. Also gives a sentence on the fit."""
    since, table = periods.moment(periods.now() - days * periods.DAY), Masses(connection, [site_id])
    own = observations.c
    weighed = select(readings.c.device_id, readings.c.captured_at, readings.c.weight_grams).where(
        readings.c.site_id == site_id,
        readings.c.captured_at >= since,
        readings.c.weight_grams.is_not(None),
        readings.c.device_id != "",
    )
    rows = connection.execute(weighed.order_by("device_id", "captured_at"))
    loads = {
        device: [(periods.instant(at), grams) for _, at, grams in some]
        for device, some in groupby(rows, lambda row: row[0])
    }
    seen = select(own.device_id, own.captured_at, items.c.category, items.c.grade).join(items)
    seen = seen.where(own.site_id == site_id, own.captured_at >= since, own.device_id.in_(loads))
    expected: list[dict[str, float]] = []
    measured, kinds = [], set[tuple[str, str]]()
    in_order = connection.execute(seen.order_by(own.device_id, own.captured_at))
    for device, group in groupby(in_order, lambda row: row[0]):
        found = list(group)
        times = np.array([periods.instant(row[1]) for row in found])
        for run, grams in _stretches(loads[device], times):
            by_category: dict[str, float] = defaultdict(float)
            for _, _, category, grade in found[run]:
                by_category[category] += table.milligrams(site_id, category, grade) / 1000
            if 1 / _BELIEVABLE < grams / sum(by_category.values()) < _BELIEVABLE:
                expected.append(by_category)
                measured.append(grams)
                kinds.update((row[2], row[3]) for row in found[run])
    if len(measured) < _LEAST_STRETCHES:
        raise WastelensError(
            grpc.StatusCode.FAILED_PRECONDITION,
            f"that takes {_LEAST_STRETCHES} runs of {_ITEMS_IN_A_STRETCH} items under a believable"
            f" weight_grams, and {site_id} has {len(measured)} in {days} days",
        )
    categories = sorted({category for category, _ in kinds})
    design = np.array([[one.get(category, 0) for category in categories] for one in expected])
    factors = dict(zip(categories, _factors(design, np.array(measured)).tolist(), strict=True))
    # Every grade, or the category's new mass would stand in for those not seen.
    kinds |= {(one.category, one.grade) for one in table.table(site_id) if one.category in factors}
    fitted = [
        masses.checked(c, g, factors[c] * table.of(site_id, c, g).grams, "scales")
        for c, g in sorted(kinds)
    ]
    return fitted, (
        f"The scales gained {sum(measured) / 1000:,.1f} kg in {len(measured)} runs of items, which"
        f" the earlier masses put at {design.sum() / 1000:,.1f} kg."
    )


def _factors(design: Floats, measured: Floats) -> Floats:
    overall = measured.sum() / design.sum()
    misses = measured - overall * design.sum(1)
    penalty = max(misses.var(), 1) / (_PRIOR_SPREAD * overall) ** 2 * np.eye(design.shape[1])
    factors = overall + np.linalg.solve(design.T @ design + penalty, design.T @ misses)
    factors = factors.clip(min=_LEAST_FACTOR * overall)
    return np.asarray(factors * measured.sum() / (design @ factors).sum())
