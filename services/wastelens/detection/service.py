"""The Detect RPC."""

import sqlite3
import uuid
from functools import lru_cache

import grpc
from google.protobuf.timestamp_pb2 import Timestamp

from wastelens.client import WastelensError
from wastelens.client.errors import invalid
from wastelens.detection.observations import observe
from wastelens.detection.outbox import Outbox
from wastelens.detection.second_opinion import Findings, SecondOpinion
from wastelens.runtime.cores import Admission, Cores
from wastelens.runtime.server import rpc
from wastelens.runtime.sites import Site, SiteMirror
from wastelens.runtime.times import checked_time
from wastelens.v1.detection_pb2 import DetectRequest, DetectResponse
from wastelens.v1.detection_pb2_grpc import DetectionServiceServicer
from wastelens.v1.types_pb2 import PROFILE_ACCURATE, PROFILE_FAST, Profile
from wastelens.vision.bundles import Bundle, DetectorRecord
from wastelens.vision.calibration import Calibration, load_calibration
from wastelens.vision.decoding import ImageError, Picture, decode
from wastelens.vision.detections import Detections
from wastelens.vision.detector import Detector
from wastelens.vision.fusion import crops_to_judge
from wastelens.vision.sorting import Sorter

_MAX_ID_LENGTH = 128
_NO_DEADLINE_SECONDS = 60.0


class DetectionService(DetectionServiceServicer):
    def __init__(
        self,
        bundle: Bundle[DetectorRecord],
        sites: SiteMirror,
        second_opinion: SecondOpinion,
        outbox: Outbox | None,
        cores: Cores,
        admission: Admission,
    ) -> None:
        self._detector, self._record = Detector(bundle), bundle.record
        self._sites, self._second_opinion, self._outbox = sites, second_opinion, outbox
        self._cores, self._admission = cores, admission
        self._fast_examples = load_calibration(bundle.folder, "fast")
        self._accurate_examples = load_calibration(bundle.folder, "accurate")
        self._sorter = lru_cache(maxsize=4096)(self._make_sorter)

    @rpc
    def Detect(self, request: DetectRequest, context: grpc.ServicerContext) -> DetectResponse:
        received_at = Timestamp()
        received_at.GetCurrentTime()
        _check(request)
        site = self._sites.get(request.site_id)
        with self._admission.place():
            try:
                response = self._answer(request, site, context)
            except ImageError as error:
                raise invalid(str(error)) from None
        if self._outbox and (request.record or not request.HasField("record")):
            try:
                self._outbox.add(observe(request, response, site.site_id, received_at))
            except sqlite3.Error as error:
                message = f"the answer cannot be recorded: {error}"
                raise WastelensError(grpc.StatusCode.UNAVAILABLE, message) from None
        return response

    def _answer(
        self, request: DetectRequest, site: Site, context: grpc.ServicerContext
    ) -> DetectResponse:
        profile = request.profile or PROFILE_ACCURATE
        findings = None
        if profile == PROFILE_FAST:
            picture, found = self._cores.run(lambda: self._look(request.image))
        else:
            picture = self._cores.run(lambda: decode(request.image, self._record.closest_long_side))
            found = self._detector.find_closely(picture, self._cores.map)
            rows, crops = crops_to_judge(found, picture)
            seconds = context.time_remaining() or _NO_DEADLINE_SECONDS
            findings = self._second_opinion.ask(found, rows, crops, site.site_id, seconds)
        judged = findings is not None
        findings = findings or Findings(found)
        min_confidence = request.min_confidence if request.HasField("min_confidence") else None
        sorter = self._sorter(site, judged, findings.taught)
        items, decision = sorter.sort(findings.found, found, findings.grades, min_confidence)
        return DetectResponse(
            width=picture.width,
            height=picture.height,
            items=items,
            decision=decision,
            request_id=request.request_id or uuid.uuid4().hex,
            profile=profile,
            degraded=profile == PROFILE_ACCURATE and not judged,
            model_version="+".join(
                filter(None, (self._record.version, findings.classifier_version))
            ),
            rule_set_version=site.rules.version,
        )

    def _look(self, image: bytes) -> tuple[Picture, Detections]:
        picture = decode(image, self._record.long_side)
        return picture, self._detector.find(picture)

    def _make_sorter(self, site: Site, judged: bool, taught: bool) -> Sorter:
        examples = self._accurate_examples if judged else self._fast_examples
        if taught and site.model:
            own_examples = Calibration.from_message(site.model.calibration)
            if own_examples.can_bound(site.wrong_bin_rate):
                examples = own_examples
        thresholds = self._record.accurate if judged else self._record.fast
        return Sorter(site.rules, thresholds, examples.threshold(site.rules, site.wrong_bin_rate))


def _check(request: DetectRequest) -> None:
    if request.profile not in Profile.values():
        raise invalid(f"profile: expected fast or accurate, got {request.profile}")
    if not 0 <= request.min_confidence <= 1:
        raise invalid(f"min_confidence: expected 0 to 1, got {request.min_confidence:g}")
    for name, text in (("request_id", request.request_id), ("device_id", request.device_id)):
        if len(text) > _MAX_ID_LENGTH or not text.isprintable():
            raise invalid(f"{name}: expected up to {_MAX_ID_LENGTH} printable characters")
    checked_time("captured_at", request.captured_at)
