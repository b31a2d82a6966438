"""A report's numbers, as arrays by row: counted, and corrected where an audit allows."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from wastelens.analytics.audits import LEAST_PICTURES, Audits
from wastelens.analytics.correction import Estimate, estimate
from wastelens.analytics.layout import Layout
from wastelens.analytics.rollups import SCOPES
from wastelens.analytics.selection import Selection
from wastelens.analytics.slicing import Slicing
from wastelens.analytics.tally import Period, Tallier
from wastelens.v1 import reports_pb2 as messages
from wastelens.vision.arrays import Floats, Indices

_PERIODS: tuple[Period, ...] = ("", "hour", "day", "week", "month")
# Of a row's pictures. The rest, from models with no audit, enter as counted.
_LEAST_CORRECTED_SHARE = 0.95
_LEAST_MODEL_SHARE = 0.1


@dataclass(frozen=True)
class Shares:
    """By row and ratio, as lists, which are quicker to read one by one."""

    counted: list[list[float]]
    # Each holds the corrected share and its interval's ends. None for a row without.
    corrected: list[list[list[float]] | None]

    def fill(self, share: messages.Share, row: int, ratio: int) -> None:
        share.counted = self.counted[row][ratio]
        if (corrected := self.corrected[row]) and corrected[ratio][0] >= 0:
            share.corrected, share.low, share.high = corrected[ratio]


class Figures:
    def __init__(self, connection: Connection, request: messages.GetReportRequest) -> None:
        self.selection = selection = Selection.of(request)
        tallier = Tallier(connection, selection, SCOPES[request.group])
        period = _PERIODS[request.period]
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

    def shares(self, cuts: Slicing) -> Shares:
        counted = np.nan_to_num(cuts.counted.of(self.by_slice(self.measure, cuts)), nan=-1).tolist()
        if not (self.audits and self.audit_counts.any()):
            return Shares(counted, [None] * self.row_count)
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
        return Shares(counted, [row if count else None for row, count in pairs])

    def new_models(self) -> dict[int, list[str]]:
        """By row."""
        cells = self.layout.row_of * len(self.models) + self._model
        cells, places = np.unique(cells, return_inverse=True)
        counts = np.bincount(places, self.tally.sums["picture_count"])
        rows, models = divmod(cells, len(self.models))
        matter = counts >= _LEAST_MODEL_SHARE * self.pictures[rows]
        serving = defaultdict(set)
        for row, model in zip(rows[matter].tolist(), models[matter].tolist(), strict=True):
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
