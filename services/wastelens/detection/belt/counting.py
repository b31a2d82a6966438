"""Deciding that a track is an item, and that it has crossed the line."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wastelens.detection.belt.tracking import Track, Tracker
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats

# In the frame's long sides.
_HYSTERESIS, _MIN_TRAVEL = 0.008, 0.02
_MIN_SIGHTINGS = 3
_MIN_PRESENCE = 0.2
_SAME_ITEM_SHARE = 0.7
# A cap or a neck, far smaller than its bottle, sticks further out of the bottle's box.
_PART_SHARE, _MAX_PART_AREA = 0.45, 0.2


@dataclass(frozen=True)
class Line:
    start_xy: Floats
    end_xy: Floats

    @classmethod
    def across(cls, travel_xy: Floats, width: int, height: int) -> Self:
        if abs(travel_xy[0]) >= abs(travel_xy[1]):
            return cls(np.array([width / 2, 0]), np.array([width / 2, height]))
        return cls(np.array([0, height / 2]), np.array([width, height / 2]))

    def distance(self, point_xy: Floats) -> float:
        """Negative on one side."""
        (across, down), (x, y) = self.end_xy - self.start_xy, point_xy - self.start_xy
        return float((across * y - down * x) / np.hypot(across, down))

    def spans(self, point_xy: Floats) -> bool:
        along = self.end_xy - self.start_xy
        return bool(0 <= (point_xy - self.start_xy) @ along <= along @ along)


def _is_confirmed(track: Track) -> bool:
    return track.sightings >= _MIN_SIGHTINGS and track.presence >= _MIN_PRESENCE


class Counter:
    """A track counts once, in either direction, however often the belt jogs it back and forth."""

    def __init__(self, tracker: Tracker, width: int, height: int, line: Line | None) -> None:
        self._tracker, self._size, self._fixed_line = tracker, (width, height), line
        self.counted: set[Track] = set()
        self._doubles: set[Track] = set()

    @property
    def line(self) -> Line | None:
        """Unless one is given: at mid-frame, once the belt has shown which way it runs."""
        travel = self._tracker.travel_xy
        if self._fixed_line or np.hypot(*travel) < _MIN_TRAVEL * self._tracker.length:
            return self._fixed_line
        return Line.across(travel, *self._size)

    def expects_crossing(self, seconds_ahead: float) -> bool:
        shift = self._tracker.velocity_xy * seconds_ahead
        return any(
            self._is_across(t, t.centre_xy + shift) and not self._is_across(t, t.centre_xy)
            for t in self._waiting()
        )

    def crossings(self) -> list[Track]:
        self.counted &= set(self._tracker.tracks)
        self._doubles &= set(self._tracker.tracks)
        crossed = []
        for track in sorted(self._waiting(), key=lambda track: -track.evidence):
            if not self._is_across(track, track.centre_xy):
                continue
            if self._is_doubled(track):
                self._doubles.add(track)
            else:
                self.counted.add(track)
                crossed.append(track)
        return crossed

    def items(self) -> list[Track]:
        return [t for t in self._tracker.tracks if t in self.counted] + self._waiting()

    def _waiting(self) -> list[Track]:
        settled = self.counted | self._doubles
        return [t for t in self._tracker.tracks if t not in settled and _is_confirmed(t)]

    def _is_across(self, track: Track, centre_xy: Floats) -> bool:
        line, length = self.line, self._tracker.length
        if line is None or track.distance_moved < _MIN_TRAVEL * length:
            return False
        beyond = -np.sign(line.distance(track.origin_xy)) * line.distance(centre_xy)
        return bool(beyond > _HYSTERESIS * length) and line.spans(centre_xy)

    def _is_doubled(self, track: Track) -> bool:
        """A part of an item, or a box around two, beside the better founded track of the item."""
        rivals = [
            other.xyxy
            for other in self._tracker.tracks
            if other in self.counted or (other.evidence > track.evidence and _is_confirmed(other))
        ]
        own, others = track.xyxy[None], np.array(rivals).reshape(-1, 4)
        shares = np.maximum(
            boxes.share_inside(own, others)[0], boxes.share_inside(others, own)[:, 0]
        )
        ratios = boxes.area(others) / boxes.area(own)
        is_part = (ratios < _MAX_PART_AREA) | (ratios > 1 / _MAX_PART_AREA)
        return bool((shares > np.where(is_part, _PART_SHARE, _SAME_ITEM_SHARE)).any())
