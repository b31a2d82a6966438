"""The detection service's RPCs."""

from collections.abc import Iterator
from contextlib import ExitStack

import grpc

from wastelens.client.errors import invalid
from wastelens.client.results import state_name
from wastelens.detection.belt.live import LiveBelts
from wastelens.detection.belt.stream import BeltStream
from wastelens.detection.models import ServingDetector
from wastelens.detection.recording import Recorder
from wastelens.detection.requests import arrival, complete_detect, complete_heartbeat
from wastelens.detection.second_opinion import Findings, SecondOpinion
from wastelens.runtime import metrics
from wastelens.runtime.callers import ADMINS, ANYONE, READERS, SENDERS, caller
from wastelens.runtime.cores import Admission, Cores
from wastelens.runtime.rpc import check_still_wanted, rpc
from wastelens.runtime.shelf import Shelf
from wastelens.runtime.sites import Site, SiteMirror
from wastelens.v1.detection_pb2 import (
    DetectRequest,
    DetectResponse,
    DetectStreamRequest,
    DetectStreamResponse,
    GetLiveViewRequest,
    HeartbeatRequest,
    HeartbeatResponse,
    LiveView,
)
from wastelens.v1.detection_pb2_grpc import DetectionServiceServicer
from wastelens.v1.types_pb2 import PROFILE_ACCURATE, PROFILE_FAST
from wastelens.vision.decoding import ImageError, Picture, decode
from wastelens.vision.detections import Detections
from wastelens.vision.fusion import crops_to_judge

_NO_DEADLINE_SECONDS = 60.0
# Each holds one of the server's spare threads.
MAX_STREAMS = 32


class DetectionService(DetectionServiceServicer):
    def __init__(
        self,
        detectors: Shelf[ServingDetector],
        sites: SiteMirror,
        second_opinion: SecondOpinion,
        recorder: Recorder,
        cores: Cores,
        max_waiting_calls: int,
    ) -> None:
        self._detectors, self._sites, self._second_opinion = detectors, sites, second_opinion
        self._recorder, self._cores = recorder, cores
        self._admission, self._streams = Admission(max_waiting_calls), Admission(MAX_STREAMS)
        self._live = LiveBelts()

    def drain(self, seconds: float) -> None:
        self._streams.drain(0)
        self._admission.drain(seconds)

    @rpc(ANYONE, is_busy=lambda service: service._admission.is_full())
    def Detect(self, request: DetectRequest, context: grpc.ServicerContext) -> DetectResponse:
        complete_detect(request)
        observation, site, image = arrival(request), self._sites.get(request.site_id), request.image
        if request.record:
            self._recorder.check_room()
        with self._admission.place(len(image)):
            try:
                response = self._answer(image, request, site, context)
            except ImageError as error:
                raise invalid(str(error)) from None
            if request.record:
                self._recorder.add_answer(observation, response, image)
        state, degraded = state_name(response.decision), str(response.degraded).lower()
        metrics.DECISIONS.labels(state, degraded).inc()
        response.clock_wrong = observation.clock_wrong
        if request.max_items:
            response.omitted_count = max(0, len(response.items) - request.max_items)
            del response.items[request.max_items :]
        return response

    @rpc(SENDERS)
    def Heartbeat(
        self, request: HeartbeatRequest, context: grpc.ServicerContext
    ) -> HeartbeatResponse:
        complete_heartbeat(request)
        self._sites.get(request.site_id)
        observation = arrival(request)
        self._recorder.check_room()
        with self._admission.place():
            self._recorder.add_heartbeat(observation)
        return HeartbeatResponse(
            clock_wrong=observation.clock_wrong, server_time=observation.received_at
        )

    @rpc(ANYONE)
    def DetectStream(
        self, frames: Iterator[DetectStreamRequest], context: grpc.ServicerContext
    ) -> Iterator[DetectStreamResponse]:
        with self._streams.place(), ExitStack() as stack:
            stream = None
            for frame in frames:
                self._streams.check_open()
                if stream is None:
                    stream = BeltStream(
                        frame.settings, self._second_opinion, self._recorder, self._cores
                    )
                    window = stack.enter_context(self._live.window(stream.settings))
                site = self._sites.get(stream.settings.site_id)
                answer = stream.answer(frame, site, self._detectors.of(site))
                window.show(frame, answer)
                yield answer

    @rpc(READERS)
    def GetLiveView(self, request: GetLiveViewRequest, context: grpc.ServicerContext) -> LiveView:
        window = self._live.find(caller().site(request.site_id), request.device_id)
        with_image = caller().role in ADMINS and self._recorder.keeps_pictures
        with self._admission.place():
            return self._cores.run(lambda: window.view(with_image))

    def _answer(
        self, image: bytes, request: DetectRequest, site: Site, context: grpc.ServicerContext
    ) -> DetectResponse:
        detector, findings = self._detectors.of(site), None

        def decoded(long_side: int) -> Picture:
            check_still_wanted(context)  # its deadline may have passed in the queue
            return decode(image, long_side)

        def look() -> tuple[Picture, Detections]:
            picture = decoded(detector.record.fast_side)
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
        return DetectResponse(
            width=picture.width,
            height=picture.height,
            items=items,
            decision=decision,
            request_id=request.request_id,
            profile=request.profile,
            degraded=request.profile == PROFILE_ACCURATE and not judged,
            model_version=detector.version(site, findings.classifier_version),
            rule_set_version=site.rules.version,
        )
