"""From a request to a report."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from wastelens.analytics import slicing
from wastelens.analytics.audits import LEAST_PICTURES, Audits
from wastelens.analytics.correction import Estimate, estimate
from wastelens.analytics.layout import Layout
from wastelens.analytics.presence import Presence
from wastelens.analytics.rollups import SCOPES
from wastelens.analytics.selection import Selection
from wastelens.analytics.slicing import Slicing, Streams
from wastelens.analytics.tally import Period, Tallier
from wastelens.client.errors import invalid
from wastelens.v1 import reports_pb2 as messages
from wastelens.vision.arrays import Floats, Indices

_PERIODS: tuple[Period, ...] = ("", "hour", "day", "week", "month")
# Of a row's pictures. The rest, from models with no audit, enter as counted.
_LEAST_CORRECTED_SHARE = 0.95
_LEAST_MODEL_SHARE = 0.1
_FEW_REPORTING = 0.9


@dataclass(frozen=True)
class _Shares:
    """By row and ratio, as lists, which are quicker to read one by one."""

    counted: list[list[float]]
    # Each holds the corrected share and its interval's ends. None for a row without.
    corrected: list[list[list[float]] | None]

    def fill(self, share: messages.Share, row: int, ratio: int) -> None:
        share.counted = self.counted[row][ratio]
        if (corrected := self.corrected[row]) and corrected[ratio][0] >= 0:
            share.corrected, share.low, share.high = corrected[ratio]


class _Builder:
    def __init__(self, connection: Connection, request: messages.GetReportRequest) -> None:
        self.selection = selection = Selection.of(request)
        tallier, period = (
            Tallier(connection, selection, SCOPES[request.group]),
            _PERIODS[request.period],
        )
        self.zones = tallier.zones
        self.zone = self.zones[0] if len(self.zones) == 1 else "UTC"
        self.layout = Layout(tallier, selection, period, self.zone)
        self.is_brief = request.breakdown == messages.BREAKDOWN_NONE
        self.tally = tally = tallier.tally(period, brief=self.is_brief and request.uncorrected)
        self.layout.arrange(tally)
        self.row_count = len(self.layout.key)
        self.measure = "milligrams" if request.measure == messages.MEASURE_MASS else "item_count"
        self.models = sorted({kind.model_version for kind in tally.kinds})
        numbers = {model: number for number, model in enumerate(self.models)}
        self._model = np.array([numbers[k.model_version] for k in tally.kinds], int)[tally.kind]
        self._by_review = np.array([kind.by_review for kind in tally.kinds], bool)[tally.kind]
        self.pictures = self.by_row("picture_count")
        self.audits = None
        if tally.kinds and not request.uncorrected:
            self.audits = Audits(connection, selection, self.zone, request.group, self.measure)
        self._find_corrected()

    def by_row(self, name: str, entries: Indices | slice = slice(None)) -> Floats:
        rows, values = self.layout.row_of[entries], self.tally.sums[name][entries]
        return np.bincount(rows, values, self.row_count)

    def by_slice(self, name: str, cuts: Slicing, entries: Indices | slice = slice(None)) -> Floats:
        width = len(cuts.names) + 1
        places = cuts.places(self.tally.kinds)[self.tally.kind[entries]] % width
        cells = self.layout.row_of[entries] * width + places
        sums = np.bincount(cells, self.tally.sums[name][entries], self.row_count * width)
        return sums.reshape(-1, width)[:, :-1]

    def _find_corrected(self) -> None:
        self._audited, self.audit_counts = [], np.zeros(self.row_count, int)
        self.unaudited = np.ones(len(self._model), bool)
        numbers = {group: number for number, group in enumerate(self.tally.groups)}
        for (group, model), sample in (self.audits.samples if self.audits else {}).items():
            if group in numbers and model in self.models:
                own = (self.tally.group == numbers[group]) & (
                    self._model == self.models.index(model)
                )
                if (pictures := self.by_row("picture_count", own)).any():
                    self.unaudited &= ~own
                    self._audited.append((sample, own & ~self._by_review, pictures))
                    self.audit_counts += len(sample.weights) * (pictures > 0)
        left_over = self.by_row("picture_count", self.unaudited)
        self.audit_counts *= left_over <= (1 - _LEAST_CORRECTED_SHARE) * self.pictures

    def shares(self, cuts: Slicing) -> _Shares:
        counted = np.nan_to_num(cuts.counted.of(self.by_slice(self.measure, cuts)), nan=-1).tolist()
        if not (self.audits and self.audit_counts.any()):
            return _Shares(counted, [None] * self.row_count)
        moments = np.zeros((3, self.row_count, cuts.corrected.numerators.shape[1]))
        whole = Estimate(self.by_slice(self.measure, cuts, self.unaudited).astype(float), moments)
        places = cuts.places(self.audits.kinds)
        by_review = np.array([kind.by_review for kind in self.audits.kinds], int)
        for sample, entries, pictures in self._audited:
            rows, seen = pictures > 0, self.by_slice(self.measure, cuts, entries)
            audit = sample.audit(places, by_review, len(cuts.names))
            part = estimate(audit, seen[rows], pictures[rows], cuts.corrected)
            whole.totals[rows] += part.totals
            whole.moments[:, rows] += part.moments
        corrected = np.nan_to_num(np.stack(whole.intervals(cuts.corrected), -1), nan=-1).tolist()
        pairs = zip(corrected, self.audit_counts, strict=True)
        return _Shares(counted, [row if count else None for row, count in pairs])

    def new_models(self) -> dict[int, list[str]]:
        """By row."""
        cells = self.layout.row_of * len(self.models) + self._model
        cells, places = np.unique(cells, return_inverse=True)
        counts, (rows, models) = (
            np.bincount(places, self.tally.sums["picture_count"]),
            divmod(cells, len(self.models)),
        )
        serving = defaultdict(set)
        for row, model in np.stack([rows, models], 1)[
            counts >= _LEAST_MODEL_SHARE * self.pictures[rows]
        ].tolist():
            serving[row].add(self.models[model])
        return {
            row: sorted(serving[row] - serving[before])
            for before, row in zip(serving, list(serving)[1:], strict=False)
            if self.layout.group[before] == self.layout.group[row]
        }

    def notes(self, request: messages.GetReportRequest) -> list[str]:
        notes = ["Masses are estimates, from a table of unit masses."]
        if request.uncorrected or not self.audit_counts.any():
            notes.append("The shares are uncorrected: they include the model's mistakes.")
        elif not self.audit_counts[self.pictures > 0].all():
            notes.append("Some rows are uncorrected, and do not compare with the others.")
        if not request.uncorrected and len(notes) > 1 and self.models:
            lacking = self.unaudited & (self.audit_counts == 0)[self.layout.row_of]
            counts = np.bincount(self._model, lacking * self.tally.sums["picture_count"])
            notes[-1] += (
                f" A correction takes {LEAST_PICTURES} or more reviewed audit pictures of each"
                " model, from all over the place that it is for."
                f" Start with {self.models[counts.argmax()]}."
            )
        if not self.zones and (request.district or request.site_id or request.device_id):
            notes.append("Nothing was ever recorded under these names: check their spelling.")
        if self.audit_counts.any() and not all(s.is_representative for s, _, _ in self._audited):
            notes.append(
                "The audit is not spread evenly over this range, so the model is taken to err"
                " alike at all times."
            )
        return notes


def make_report(
    connection: Connection, request: messages.GetReportRequest, streams: Streams
) -> messages.Report:
    for field in request.DESCRIPTOR.fields:
        if field.enum_type and getattr(request, field.name) not in field.enum_type.values_by_number:
            raise invalid(f"{field.name}: no such value as {getattr(request, field.name)}")
    builder = _Builder(connection, request)
    layout, tally = builder.layout, builder.tally
    report = messages.Report(
        measure=request.measure or messages.MEASURE_COUNT,
        time_zones=builder.zones,
        notes=builder.notes(request),
    )
    totals = builder.pictures, builder.by_row("item_count"), builder.by_row("milligrams")
    columns = (one.tolist() for one in (layout.group, layout.key, builder.audit_counts, *totals))
    for group, key, audited, pictures, items, milligrams in zip(*columns, strict=True):
        report.rows.add(
            **dict(zip(("district", "site_id", "device_id"), tally.groups[group], strict=False)),
            period=layout.label(key),
            picture_count=round(pictures),
            item_count=round(items),
            estimated_grams=milligrams / 1000,
            audit_count=audited,
        )
    if tally.kinds:
        _add_contamination(report, builder, slicing.by_fate(streams))
        if not builder.is_brief:
            kinds = tally.kinds + (builder.audits.kinds if builder.audits else [])
            _add_slices(report, builder, slicing.by_breakdown(request.breakdown, kinds))
            for row, models in builder.new_models().items() if request.period else ():
                report.rows[row].new_model_versions.extend(models)
    if not request.group:
        _add_presence(report, builder, Presence(connection, builder.selection, builder.zone))
    return report


def _add_slices(report: messages.Report, builder: _Builder, cuts: Slicing) -> None:
    shares = builder.shares(cuts)
    items, masses = (builder.by_slice(name, cuts).tolist() for name in ("item_count", "milligrams"))
    for number, row in enumerate(report.rows):
        corrected, counted = shares.corrected[number], shares.counted[number]
        sizes = [one[0] for one in corrected] if corrected else counted
        *sure, unsure = range(len(cuts.names))
        for place in (*sorted(sure, key=lambda place: -sizes[place]), unsure):
            if row.item_count and (items[number][place] or sizes[place] > 0):
                one = row.slices.add(
                    name=cuts.names[place],
                    unsure=place == unsure,
                    item_count=round(items[number][place]),
                    estimated_grams=masses[number][place] / 1000,
                )
                one.share.counted = counted[place]
                if place != unsure:
                    shares.fill(one.share, number, place)


def _add_contamination(report: messages.Report, builder: _Builder, cuts: Slicing) -> None:
    shares = builder.shares(cuts)
    items, masses = (
        builder.by_slice(name, cuts)[:, slicing.LOST].tolist()
        for name in ("item_count", "milligrams")
    )
    for number, row in enumerate(report.rows):
        if shares.counted[number][slicing.CONTAMINATION] >= 0:
            shares.fill(wrong := row.contamination, number, slicing.CONTAMINATION)
            row.purity.counted = 1 - wrong.counted
            if wrong.HasField("corrected"):
                right = row.purity
                right.corrected, right.low, right.high = (
                    1 - wrong.corrected,
                    1 - wrong.high,
                    1 - wrong.low,
                )
        if shares.counted[number][slicing.RECYCLABLES_LOST] >= 0 and not builder.is_brief:
            shares.fill(row.recyclables_lost, number, slicing.RECYCLABLES_LOST)
            row.lost_item_count, row.lost_estimated_grams = (
                round(items[number]),
                masses[number] / 1000,
            )


def _add_presence(report: messages.Report, builder: _Builder, presence: Presence) -> None:
    for row, key in zip(report.rows, builder.layout.key.tolist(), strict=True):
        if (share := presence.share(*builder.layout.days(key))) is not None:
            row.reporting_share = share
    overall = presence.share(presence.first, presence.last)
    if overall is not None and overall < _FEW_REPORTING and presence.first < presence.last:
        report.notes.append(
            f"Devices reported on {overall:.0%} of their days, so the totals may be too low."
        )
