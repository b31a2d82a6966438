"""From candidates to listed items, their streams, and one decision for the picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wastelens.v1.types_pb2 import Box, Decision, Item
from wastelens.vision.arrays import Floats
from wastelens.vision.bundles import Thresholds
from wastelens.vision.calibration import stream_certainty
from wastelens.vision.detections import Detections
from wastelens.vision.rules import RuleSet


def _hazard_chance(found: Detections, unjudged: Detections, rules: RuleSet) -> Floats:
    """Until the rules say what a taught category is, it is as hazardous as the detector thinks."""
    known, suspected = (
        one.probabilities @ np.array([label in rules.hazardous for label in one.labels])
        for one in (found, unjudged)
    )
    unruled = found.probabilities @ np.array([not rules.names(label) for label in found.labels])
    return np.asarray(found.presence * (known + unruled * suspected))


@dataclass(frozen=True)
class Sorter:
    rules: RuleSet
    thresholds: Thresholds
    sure_above: float

    def sort(
        self,
        found: Detections,
        unjudged: Detections,
        grades: Mapping[int, Mapping[str, str]],
        min_confidence: float | None = None,
    ) -> tuple[list[Item], Decision]:
        """`unjudged` is the same candidates as the detector alone saw them.

        `grades` holds, for the rows that have any, each category's grade.
        """
        confidence = found.confidence
        believed = confidence >= self.thresholds.item
        is_hazardous = found.is_any_of(*self.rules.hazardous)
        hazard = _hazard_chance(found, unjudged, self.rules) >= self.thresholds.hazard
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
