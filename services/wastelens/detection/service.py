"""The Detect RPC."""

import uuid

import grpc
from google.protobuf.timestamp_pb2 import Timestamp

from wastelens.client.errors import invalid
from wastelens.client.results import state_name
from wastelens.detection.models import ServingDetector
from wastelens.detection.observations import observe
from wastelens.detection.outbox import Outbox
from wastelens.detection.review import Keeping, review_picture
from wastelens.detection.second_opinion import Findings, SecondOpinion
from wastelens.runtime import metrics
from wastelens.runtime.callers import ANYONE, Role, caller, checked_id, denied
from wastelens.runtime.cores import Admission, Cores
from wastelens.runtime.rpc import check_still_wanted, rpc
from wastelens.runtime.shelf import Shelf
from wastelens.runtime.sites import Site, SiteMirror
from wastelens.runtime.times import checked_time
from wastelens.runtime.tracing import name_request
from wastelens.v1.analytics_pb2 import Observation
from wastelens.v1.detection_pb2 import DetectRequest, DetectResponse
from wastelens.v1.detection_pb2_grpc import DetectionServiceServicer
from wastelens.v1.types_pb2 import PROFILE_ACCURATE, PROFILE_FAST, Profile
from wastelens.vision.decoding import ImageError, Picture, decode
from wastelens.vision.detections import Detections
from wastelens.vision.fusion import crops_to_judge

_NO_DEADLINE_SECONDS = 60.0


class DetectionService(DetectionServiceServicer):
    def __init__(
        self,
        detectors: Shelf[ServingDetector],
        sites: SiteMirror,
        second_opinion: SecondOpinion,
        outbox: Outbox | None,
        keeping: Keeping,
        cores: Cores,
        admission: Admission,
    ) -> None:
        self._detectors, self._sites, self._second_opinion = detectors, sites, second_opinion
        self._outbox, self._keeping = outbox, keeping
        self._cores, self._admission = cores, admission

    @rpc(ANYONE)
    def Detect(self, request: DetectRequest, context: grpc.ServicerContext) -> DetectResponse:
        received_at = Timestamp()
        received_at.GetCurrentTime()
        _complete(request)
        site = self._sites.get(request.site_id)
        outbox, image = self._outbox if request.record else None, request.image
        if outbox:
            outbox.check_room()
        with self._admission.place(len(image)):
            try:
                response = self._answer(image, request, site, context)
            except ImageError as error:
                raise invalid(str(error)) from None
            if outbox:
                self._record(outbox, image, observe(request, response, received_at))
        metrics.DECISIONS.labels(
            state_name(response.decision), str(response.degraded).lower()
        ).inc()
        return response

    def _answer(
        self, image: bytes, request: DetectRequest, site: Site, context: grpc.ServicerContext
    ) -> DetectResponse:
        detector, findings = self._detectors.of(site), None

        def decoded(long_side: int) -> Picture:
            check_still_wanted(context)  # its deadline may have passed in the queue
            return decode(image, long_side)

        def look() -> tuple[Picture, Detections]:
            picture = decoded(detector.record.long_side)
            return picture, detector.find(picture)

        if request.profile == PROFILE_FAST:
            picture, found = self._cores.run(look)
        else:
            picture = self._cores.run(lambda: decoded(detector.record.closest_long_side))
            found = detector.find_closely(picture, self._cores.map)
            rows, crops = crops_to_judge(found, picture)
            seconds = context.time_remaining() or _NO_DEADLINE_SECONDS
            findings = self._second_opinion.ask(
                found, rows, crops, site.site_id, seconds, detector.say
            )
        judged = findings is not None
        findings = findings or Findings(found)
        min_confidence = request.min_confidence if request.HasField("min_confidence") else None
        sorter = detector.sorter(site, judged, findings.taught)
        items, decision = sorter.sort(
            findings.found, found, findings.grades, min_confidence, findings.general
        )
        version = (site.detector or detector.record).version
        return DetectResponse(
            width=picture.width,
            height=picture.height,
            items=items,
            decision=decision,
            request_id=request.request_id,
            profile=request.profile,
            degraded=request.profile == PROFILE_ACCURATE and not judged,
            model_version="+".join(filter(None, (version, findings.classifier_version))),
            rule_set_version=site.rules.version,
        )

    def _record(self, outbox: Outbox, image: bytes, observation: Observation) -> None:
        picture = None
        if reason := self._keeping.reason(observation):
            picture = self._cores.run(lambda: review_picture(image, observation, reason))
        outbox.add(observation, picture)


def _complete(request: DetectRequest) -> None:
    """Check a request, and fill in what it leaves to its key or to the server."""
    if request.profile not in Profile.values():
        raise invalid(f"profile: expected fast or accurate, got {request.profile}")
    if not 0 <= request.min_confidence <= 1:
        raise invalid(f"min_confidence: expected 0 to 1, got {request.min_confidence:g}")
    checked_time("captured_at", request.captured_at)
    request.profile = request.profile or PROFILE_ACCURATE
    request.record = request.record or not request.HasField("record")
    request.request_id = checked_id("request_id", request.request_id) or uuid.uuid4().hex
    request.device_id = caller().device(request.device_id)
    request.site_id = caller().site(request.site_id)
    if request.record and caller().role is Role.VIEWER:
        raise denied("a viewer's key can only try a picture: set record=false")
    name_request(request.request_id, request.device_id)
