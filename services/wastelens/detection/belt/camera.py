"""One camera's view of a belt, from frame to frame."""

import itertools
import math
from dataclasses import replace

import numpy as np

from wastelens.detection.belt import motion
from wastelens.detection.belt.counting import Counter, Line
from wastelens.detection.belt.tracking import MIN_PRESENCE, Track, Tracker
from wastelens.v1.detection_pb2 import StreamSettings
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Pixels
from wastelens.vision.decoding import Picture
from wastelens.vision.detections import Detections
from wastelens.vision.detector import Detector
from wastelens.vision.tiling import find_in_tiles, part_of

# Items on a belt are smaller in the frame than items in a bin.
_ZOOM = 1.6
_LOOK_EVERY_SECONDS = 0.06
_LOOK_EVERY_SHARE = 0.03


def _region_shares(settings: StreamSettings) -> Floats:
    region = settings.region
    return np.array([region.left, region.top, region.right, region.bottom], np.float32)


def needed_long_side(settings: StreamSettings, detector: Detector) -> int:
    shares = _region_shares(settings)
    zoom = _ZOOM * max(1, settings.tiles) / float((shares[2:] - shares[:2]).min())
    return math.ceil(zoom * detector.record.long_side)


class Camera:
    """Tracks are in pixels of the region. All that it gives out is in pixels of the frame."""

    def __init__(
        self,
        settings: StreamSettings,
        detector: Detector,
        size: tuple[int, int],
        numbers: "itertools.count[int]",
    ) -> None:
        self.detector, self.size, self._tiles = detector, size, settings.tiles
        self._region = boxes.scale(_region_shares(settings), *size)
        self._corner_xy = self._region[:2]
        width, height = (
            np.maximum(1, self._region[2:] - self._corner_xy).round().astype(int).tolist()
        )
        start, end = (
            np.array([point.x, point.y]) * size - self._corner_xy
            for point in (settings.line.start, settings.line.end)
        )
        line = Line(start, end) if settings.HasField("line") else None
        self._tracker = Tracker(width, height, numbers)
        self.counter = Counter(self._tracker, width, height, line)
        self._thumbnail: Pixels | None = None
        self._looked_at = -math.inf

    def see(self, frame: Picture, seconds: float) -> list[Track] | None:
        """The tracks that have crossed the line, or None if the detector did not need to look."""
        if not self._is_due(seconds - self._looked_at):
            return None
        picture, self._looked_at = part_of(frame, self._region), seconds
        thumbnail = motion.thumbnail(picture.pixels)
        changed = np.ones(thumbnail.shape[:2], bool)
        if self._thumbnail is not None and self._thumbnail.shape == thumbnail.shape:
            changed = motion.changed_cells(self._thumbnail, thumbnail)
        if not motion.anything_moves(changed):
            self._tracker.stand_still(seconds)
            return None
        self._thumbnail = thumbnail
        long_side = round(_ZOOM * self.detector.record.long_side)
        found = find_in_tiles(self.detector, picture, long_side, self._tiles)
        found = found[found.presence >= MIN_PRESENCE]
        still = motion.stand_still(found.xyxy, changed, picture.width, picture.height)
        self._tracker.update(found, still, seconds)
        return self.counter.crossings()

    def _is_due(self, elapsed: float) -> bool:
        shift = np.hypot(*self._tracker.velocity_xy) * min(elapsed, _LOOK_EVERY_SECONDS)
        return (
            elapsed >= _LOOK_EVERY_SECONDS
            or shift >= _LOOK_EVERY_SHARE * self._tracker.length
            or self.counter.expects_crossing(elapsed)
        )

    def line_xyxy(self) -> Floats | None:
        if (line := self.counter.line) is None:
            return None
        return np.concatenate([line.start_xy + self._corner_xy, line.end_xy + self._corner_xy])

    def as_found(self, tracks: list[Track], seconds: float) -> Detections:
        """With the categories voted over each track, and moved on to the time `seconds`."""
        labels = self.detector.record.labels
        found = Detections(
            labels,
            np.array([track.xyxy for track in tracks], np.float32).reshape(-1, 4),
            np.array([track.presence for track in tracks], np.float32),
            np.array([t.votes / t.evidence for t in tracks], np.float32).reshape(-1, len(labels)),
        )
        shift = self._corner_xy + self._tracker.velocity_xy * (seconds - self._looked_at)
        return replace(found, xyxy=boxes.clip(found.xyxy + np.tile(shift, 2), *self.size))
