"""From candidates to listed items, their streams, and one decision for the picture."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wastelens.v1.types_pb2 import Box, Decision, Item
from wastelens.vision.arrays import Floats
from wastelens.vision.bundles import Thresholds
from wastelens.vision.calibration import stream_certainty
from wastelens.vision.categories import DEFAULT_CATEGORIES
from wastelens.vision.detections import Detections
from wastelens.vision.rules import RuleSet


def _chance_of(found: Detections, labels: Collection[str]) -> Floats:
    return np.asarray(found.probabilities @ np.array([label in labels for label in found.labels]))


@dataclass(frozen=True)
class Sorter:
    rules: RuleSet
    thresholds: Thresholds
    sure_above: float
    # Those that the detector learnt from a site's own photos.
    site_labels: tuple[str, ...] = ()

    def _hazard_chance(
        self, found: Detections, unjudged: Detections, general: Detections | None
    ) -> Floats:
        """Until the rules say what a new category is, it is as hazardous as it looks."""
        hazardous = self.rules.hazardous
        unruled = _chance_of(found, [name for name in found.labels if not self.rules.names(name)])
        suspected = unruled * _chance_of(unjudged, hazardous)
        chance = found.presence * (_chance_of(found, hazardous) + suspected)
        if general is None:
            return np.asarray(chance)
        # A site's detector has no authority on a hazard of which the site showed it none.
        unshown = _chance_of(general, hazardous - set(self.site_labels))
        suspected = unruled * _chance_of(general, hazardous)
        suspected += unshown * _chance_of(found, DEFAULT_CATEGORIES)
        return np.asarray(np.maximum(chance, general.presence * suspected))

    def sort(
        self,
        found: Detections,
        unjudged: Detections,
        grades: Mapping[int, Mapping[str, str]],
        min_confidence: float | None = None,
        general: Detections | None = None,
    ) -> tuple[list[Item], Decision]:
        """`unjudged` is the same candidates as the detector alone saw them.

        `grades` holds, for the rows that have any, each category's grade. `general` is the
        candidates as they would be judged if the detector were not a site's own.
        """
        confidence = found.confidence
        believed = confidence >= self.thresholds.item
        is_hazardous = found.is_any_of(*self.rules.hazardous)
        hazard = self._hazard_chance(found, unjudged, general) >= self.thresholds.hazard
        hazard |= is_hazardous & believed
        certain = stream_certainty(self.rules, found.labels, found.probabilities) > self.sure_above
        # What may be a battery does not go into the recycling as a can.
        sure = believed & certain & (is_hazardous | ~hazard)
        listed = believed | hazard if min_confidence is None else confidence >= min_confidence

        items, label_indices = [], found.label_indices
        for row in sorted(np.flatnonzero(listed).tolist(), key=lambda row: -confidence[row]):
            category = found.labels[label_indices[row]]
            grade = grades.get(row, {}).get(category, "")
            left, top, right, bottom = found.xyxy[row].tolist()
            items.append(
                Item(
                    category=category,
                    confidence=min(1.0, float(confidence[row])),
                    stream=self.rules.stream_of(category, grade)
                    if sure[row]
                    else self.rules.fallback,
                    box=Box(left=left, top=top, right=right, bottom=bottom),
                    unsure=not sure[row],
                    hazard=bool(hazard[row]),
                    grade=grade,
                )
            )
        return items, self._decide(items, hidden_hazard=bool((hazard & ~listed).any()))

    def _decide(self, items: Sequence[Item], hidden_hazard: bool) -> Decision:
        hazard = hidden_hazard or any(item.hazard for item in items)
        streams = {item.stream for item in items if not item.unsure}
        if len(streams) > 1:
            return Decision(state=Decision.STATE_MIXED, stream=self.rules.fallback, hazard=hazard)
        if hidden_hazard or any(item.unsure for item in items):
            return Decision(state=Decision.STATE_UNSURE, stream=self.rules.fallback, hazard=hazard)
        if streams:
            return Decision(state=Decision.STATE_SORTED, stream=streams.pop(), hazard=hazard)
        return Decision(state=Decision.STATE_EMPTY)
