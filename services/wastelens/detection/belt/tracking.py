"""Following items that ride on one belt.

General trackers give each item a velocity of its own, and lose them all when the belt stops or
frames are dropped. Here all items vote on one shift for each frame. So an item that the detector
misses for a while is still carried along, and is not found again as a new one.
"""

import itertools
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Mask
from wastelens.vision.detections import Detections

MIN_PRESENCE = 0.08
_MIN_NEW_PRESENCE = 0.15
_MIN_IOU = 0.3
_MAX_TRACKS = 200
_MAX_VOTERS = 16
# In the frame's long sides: for each second, and from where it was expected.
_MAX_SPEED, _SURPRISING_SHIFT = 5.0, 0.1
_BOX_GAIN = 0.35
_VELOCITY_SECONDS = 0.3
_EDGE_PIXELS = 0.01
# An item that is first seen this far past the line may still have crossed it.
_LATE_SIGHTING = 0.15
# A track goes when it has been missed this many times more than it has been seen, or in a row.
_PATIENCE, _MAX_MISSES = 3, 60


@dataclass(eq=False)
class Track:
    number: int
    xyxy: Floats
    # Its first and its latest sighting.
    first_xyxy: Floats
    last_xyxy: Floats
    # Where its centre probably was some time before the first.
    origin_xy: Floats
    # Summed over its sightings: presence, and presence times each category's chance.
    evidence: float
    votes: Floats
    sightings: int = 1
    looks: int = 1
    misses_in_a_row: int = 0
    path: deque[tuple[float, Floats]] = field(default_factory=lambda: deque(maxlen=32))

    @property
    def centre_xy(self) -> Floats:
        return np.asarray((self.xyxy[:2] + self.xyxy[2:]) / 2)

    @property
    def distance_moved(self) -> float:
        """As sighted, and by both sides: a fixture's box may stretch, but does not travel."""
        moves = (self.last_xyxy - self.first_xyxy).reshape(2, 2)
        return float(np.hypot(*(np.abs(moves).min(0) * (moves.prod(0) > 0))))

    @property
    def presence(self) -> float:
        """A look that missed it counts as none."""
        return self.evidence / self.looks

    @property
    def velocity_xy(self) -> Floats:
        now, here = self.path[-1]
        earlier = [step for step in self.path if step[0] <= now - _VELOCITY_SECONDS]
        then, there = earlier[-1] if earlier else self.path[0]
        return np.asarray((here - there) / max(now - then, 1e-3))


class Tracker:
    def __init__(self, width: int, height: int, numbers: "itertools.count[int]") -> None:
        self.tracks: list[Track] = []
        # The belt's, in pixels a second, and in pixels for as long as items have shown it.
        self.velocity_xy, self.travel_xy = np.zeros(2), np.zeros(2)
        self.length = max(width, height)
        self._size, self._numbers = (width, height), numbers
        self._seconds: float | None = None

    def stand_still(self, seconds: float) -> None:
        self.velocity_xy, self._seconds = np.zeros(2), seconds
        for track in self.tracks:
            track.path.append((seconds, track.centre_xy))

    def update(self, found: Detections, still: Mask, seconds: float) -> None:
        """`still` marks what has not moved, such as a bolt in the rail."""
        elapsed = 0.0 if self._seconds is None else seconds - self._seconds
        before = np.array([track.xyxy for track in self.tracks], np.float32).reshape(-1, 4)
        weights = np.array([track.presence * min(track.sightings, 5) for track in self.tracks])
        fixed = boxes.iou(before, found.xyxy[still]).max(1, initial=0) > 0.7
        shift = self._voted_shift(before[~fixed], weights[~fixed], found[~still], elapsed)
        pairs = self._pairs(before + np.tile(shift, 2) * ~fixed[:, None], weights, found)
        if riding := [(t, row) for t, row in pairs.items() if not (fixed[t] or still[row])]:
            shift = self._measured_shift(riding, before, weights, found, shift)
            self.travel_xy += shift
        elif fixed.sum() > 1 and fixed.sum() > (~still).sum():
            shift = np.zeros(2)  # something moves over a belt that stands
        if elapsed > 0:
            self.velocity_xy += (shift / elapsed - self.velocity_xy) * min(1, elapsed / 0.1)
        self._seconds = seconds

        for index, track in enumerate(self.tracks):
            track.xyxy = track.xyxy + np.tile(shift, 2) * (not fixed[index])
            self._note(track, found, pairs.get(index))
        self.tracks = [track for track in self.tracks if self._is_kept(track)]
        for row in np.flatnonzero(found.presence >= _MIN_NEW_PRESENCE).tolist():
            if row not in pairs.values() and len(self.tracks) < _MAX_TRACKS:
                self.tracks.append(self._new_track(found, row))
        for track in self.tracks:
            track.path.append((seconds, track.centre_xy))

    def _touches_edge(self, xyxy: Floats) -> Mask:
        """For each of a box's four sides."""
        return np.asarray(np.abs(xyxy - [0, 0, *self._size]) < _EDGE_PIXELS * self.length)

    def _voted_shift(
        self, before: Floats, weights: Floats, found: Detections, elapsed: float
    ) -> Floats:
        expected = self.velocity_xy * elapsed
        voters, found = np.argsort(-weights)[:_MAX_VOTERS], found.most_present(_MAX_VOTERS)
        if not (len(voters) and len(found)):
            return expected
        moves = (found.xyxy[None] - before[voters, None]).reshape(-1, 4)
        moves = (moves[:, :2] + moves[:, 2:]) / 2
        possible = np.hypot(*moves.T) <= _MAX_SPEED * self.length * elapsed
        shifts = np.vstack([expected, moves[possible]])
        moved = boxes.clip(
            (before[voters] + np.tile(shifts, 2)[:, None]).reshape(-1, 4), *self._size
        )
        fits = boxes.iou(moved, found.xyxy).reshape(len(shifts), len(voters), -1)
        scores = (np.where(fits > _MIN_IOU, fits**2, 0) * found.presence).max(2) @ weights[voters]
        surprise = np.hypot(*(shifts - expected).T) / (_SURPRISING_SHIFT * self.length)
        return np.asarray(shifts[(scores / (1 + 0.5 * surprise)).argmax()])

    def _pairs(self, expected: Floats, weights: Floats, found: Detections) -> dict[int, int]:
        """Rows of `found` by track. Of two tracks on one item, the better founded gets it."""
        fits = boxes.iou(boxes.clip(expected, *self._size), found.xyxy)
        scores = np.where(fits > _MIN_IOU, fits * np.outer(weights, found.presence) ** 0.3, 0)
        pairs = {}
        while scores.size and scores.max() > 0:
            track, row = divmod(int(scores.argmax()), len(found))
            pairs[track] = row
            scores[track], scores[:, row] = 0, 0
        return pairs

    def _measured_shift(
        self,
        pairs: list[tuple[int, int]],
        before: Floats,
        weights: Floats,
        found: Detections,
        voted: Floats,
    ) -> Floats:
        tracks, rows = np.array(pairs).T
        # A side that the frame cuts off says nothing of the motion.
        usable = ~(self._touches_edge(found.xyxy[rows]) | self._touches_edge(before[tracks]))
        moves, trust = found.xyxy[rows] - before[tracks], usable * weights[tracks, None]
        shift = voted.copy()
        for axis in (0, 1):
            if trust[:, axis::2].any():
                shift[axis] = np.quantile(
                    moves[:, axis::2], 0.5, weights=trust[:, axis::2], method="inverted_cdf"
                )
        return shift

    def _note(self, track: Track, found: Detections, row: int | None) -> None:
        track.looks += 1
        if row is None:
            track.misses_in_a_row += 1
            return
        xyxy, presence = found.xyxy[row], float(found.presence[row])
        # While it comes into view its box grows, and must not be averaged.
        gain = 1 if self._touches_edge(xyxy).any() else max(_BOX_GAIN, 1 / (track.sightings + 1))
        track.xyxy = track.xyxy + gain * (xyxy - track.xyxy)
        track.evidence += presence
        track.votes = track.votes + presence * found.probabilities[row]
        track.sightings += 1
        track.misses_in_a_row, track.last_xyxy = 0, xyxy

    def _is_kept(self, track: Track) -> bool:
        in_view = boxes.area(boxes.clip(track.xyxy[None], *self._size))[0] > 0
        return bool(in_view) and track.misses_in_a_row < min(
            _MAX_MISSES, track.sightings + _PATIENCE
        )

    def _new_track(self, found: Detections, row: int) -> Track:
        xyxy, presence = found.xyxy[row], float(found.presence[row])
        centre, reach = (xyxy[:2] + xyxy[2:]) / 2, _LATE_SIGHTING * self.length
        origin = centre - np.clip(self.travel_xy, -reach, reach)
        votes = presence * found.probabilities[row]
        return Track(next(self._numbers), xyxy, xyxy, xyxy, origin, presence, votes)
