"""One DetectStream call: frames in, and each counted item judged, recorded and reported."""

import itertools
import time
import uuid

import numpy as np

from wastelens.detection.belt.camera import Camera, needed_long_side
from wastelens.detection.belt.tracking import Track
from wastelens.detection.models import ServingDetector
from wastelens.detection.recording import Recorder
from wastelens.detection.requests import complete_stream, timed
from wastelens.detection.second_opinion import Findings, SecondOpinion
from wastelens.runtime.cores import Cores
from wastelens.runtime.metrics import FRAMES
from wastelens.runtime.sites import Site
from wastelens.v1 import detection_pb2 as messages
from wastelens.v1.analytics_pb2 import Observation
from wastelens.v1.detection_pb2 import Crossing, DetectStreamRequest, DetectStreamResponse, Point
from wastelens.v1.types_pb2 import PROFILE_ACCURATE, Box
from wastelens.vision.arrays import Floats
from wastelens.vision.decoding import ImageError, decode
from wastelens.vision.detections import Detections
from wastelens.vision.fusion import crops_to_judge

_UNTIMED_FRAME_SECONDS = 1 / 30
# Past this, nothing in view can be trusted to be what was there before.
_GAP_SECONDS = 5
_CLASSIFY_SECONDS = 2
_CROP_LONG_SIDE = 1280
# Below this share of its presence, the classifier has called a track "not waste", such as a hand.
_MIN_WASTE_SHARE = 0.2


class BeltStream:
    def __init__(
        self,
        settings: messages.StreamSettings,
        second_opinion: SecondOpinion,
        recorder: Recorder,
        cores: Cores,
    ) -> None:
        complete_stream(settings)
        self.settings = settings
        self._second_opinion, self._recorder, self._cores = second_opinion, recorder, cores
        self._id, self._numbers = "", itertools.count(1)
        self._camera: Camera | None = None
        self._seconds = 0.0

    def answer(
        self, frame: DetectStreamRequest, site: Site, detector: ServingDetector
    ) -> DetectStreamResponse:
        FRAMES.labels("dropped").inc(max(0, frame.dropped_count))
        if self.settings.record:
            self._recorder.check_room()
        self._advance_clock(frame)
        # By its start, so that a video that is sent again with the same times counts once.
        self._id = self._id or uuid.uuid5(uuid.NAMESPACE_OID, f"{site.site_id} {self._seconds}").hex
        image, times = (
            frame.image,
            timed(frame.captured_at if frame.HasField("captured_at") else None),
        )
        try:
            camera, crossed = self._cores.run(lambda: self._see(image, detector))
        except ImageError as error:
            FRAMES.labels("corrupt").inc()
            return DetectStreamResponse(error=str(error))
        FRAMES.labels("skipped" if crossed is None else "inferred").inc()
        response = self._view(camera)
        response.inferred, response.clock_wrong = crossed is not None, times.clock_wrong
        if crossed:
            found = camera.as_found(crossed, self._seconds)
            response.crossings.extend(self._judged(crossed, found, image, times, site, detector))
            for crossing in response.crossings:
                # A sorter computes arrival on the camera's own clock, right or wrong.
                own_time = frame.captured_at if frame.HasField("captured_at") else times.captured_at
                crossing.captured_at.CopyFrom(own_time)
        return response

    def _advance_clock(self, frame: DetectStreamRequest) -> None:
        if frame.HasField("captured_at"):
            seconds = frame.captured_at.seconds + frame.captured_at.nanos / 1e9
        else:
            seconds = max(time.time(), self._seconds + _UNTIMED_FRAME_SECONDS)
        if frame.after_gap or abs(seconds - self._seconds) > _GAP_SECONDS:
            self._camera, self._seconds = None, seconds
        self._seconds = max(seconds, self._seconds)

    def _see(self, image: bytes, detector: ServingDetector) -> tuple[Camera, list[Track] | None]:
        picture, camera = decode(image, needed_long_side(self.settings, detector)), self._camera
        size = picture.width, picture.height
        if camera is None or (camera.detector, camera.size) != (detector, size):
            camera = self._camera = Camera(self.settings, detector, size, self._numbers)
        return camera, camera.see(picture, self._seconds)

    def _view(self, camera: Camera) -> DetectStreamResponse:
        response = DetectStreamResponse(width=camera.size[0], height=camera.size[1])
        if (line := camera.line_xyxy()) is not None:
            response.line.CopyFrom(messages.Line(start=_point(line[:2]), end=_point(line[2:])))
        tracks = camera.counter.items()
        found = camera.as_found(tracks, self._seconds)
        for track, xyxy, label in zip(
            tracks, found.xyxy.tolist(), found.label_indices, strict=True
        ):
            response.tracks.add(
                track_id=track.number,
                box=Box(left=xyxy[0], top=xyxy[1], right=xyxy[2], bottom=xyxy[3]),
                category=found.labels[label],
                counted=track in camera.counter.counted,
            )
        return response

    def _judged(
        self,
        tracks: list[Track],
        found: Detections,
        image: bytes,
        times: Observation,
        site: Site,
        detector: ServingDetector,
    ) -> list[Crossing]:
        settings, opinion = self.settings, None
        if settings.profile == PROFILE_ACCURATE:
            long_side = max(_CROP_LONG_SIDE, needed_long_side(settings, detector))
            rows, crops = self._cores.run(lambda: crops_to_judge(found, decode(image, long_side)))
            opinion = self._second_opinion.ask(
                found, rows, crops, site.site_id, _CLASSIFY_SECONDS, detector.say
            )
        findings, crossings = opinion or Findings(found), []
        sorter = detector.sorter(site, opinion is not None, findings.taught)
        for row in np.flatnonzero(
            findings.found.presence >= _MIN_WASTE_SHARE * found.presence
        ).tolist():
            one = findings.of_row(row)
            # A track is an item however unsure its category, so no threshold applies.
            items, decision = sorter.sort(
                one.found, found[row : row + 1], one.grades, 0, one.general
            )
            degraded = settings.profile == PROFILE_ACCURATE and opinion is None
            crossing = Crossing(track_id=tracks[row].number, item=items[0], degraded=degraded)
            crossings.append(self._with_motion(crossing, found.xyxy[row], tracks[row].velocity_xy))
            if settings.record:
                observation = Observation(
                    device_id=settings.device_id,
                    site_id=site.site_id,
                    request_id=f"{self._id}-{crossing.track_id}",
                    on_belt=True,
                )
                observation.MergeFrom(times)
                answer = messages.DetectResponse(
                    items=items,
                    decision=decision,
                    profile=settings.profile,
                    model_version=detector.version(site, findings.classifier_version),
                    rule_set_version=site.rules.version,
                )
                self._recorder.add_answer(observation, answer, image)
        return crossings

    def _with_motion(self, crossing: Crossing, xyxy: Floats, velocity_xy: Floats) -> Crossing:
        centre_xy, scale = (xyxy[:2] + xyxy[2:]) / 2, self.settings.millimetres_per_pixel
        for motion, factor in ((crossing.pixels, 1), (crossing.millimetres, scale)):
            if factor:
                motion.position.CopyFrom(_point(centre_xy * factor))
                motion.velocity_per_second.CopyFrom(_point(velocity_xy * factor))
        return crossing


def _point(xy: Floats) -> Point:
    return Point(x=float(xy[0]), y=float(xy[1]))
