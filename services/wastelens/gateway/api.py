"""The routes for devices. Each is one gRPC call."""

from dataclasses import dataclass
from typing import Annotated

import grpc
from fastapi import APIRouter, Query, Request, Response
from grpc_health.v1 import health_pb2
from pydantic import Field

from wastelens.client import (
    Answer,
    Classification,
    Composition,
    DeviceStatus,
    Heartbeat,
    requests,
    results,
)
from wastelens.gateway.errors import Failure, failure
from wastelens.gateway.queries import Options, Time
from wastelens.gateway.uploads import IMAGE_BODY, check_no_body, read_image, read_message
from wastelens.gateway.upstream import RESPONSES, as_caller, reply, upstream
from wastelens.runtime.tracing import name_request
from wastelens.v1.analytics_pb2 import ListDeviceStatusRequest, ListDeviceStatusResponse
from wastelens.v1.detection_pb2 import DetectRequest, HeartbeatRequest


class HeartbeatQuery(Options):
    request_id: str = Field("", description="A repeat with the same device and id counts once")
    device_id: str = Field("", description="Only where no key is needed: a key names its device")
    site_id: str = Field("", description="Whose rules and taught model to use")
    captured_at: Time | None = Field(None, description="RFC 3339; the time of arrival by default")
    fill_percent: float | None = None
    weight_grams: float | None = Field(None, description="Of the bin's whole load")


class DetectQuery(HeartbeatQuery):
    profile: requests.Profile = "accurate"
    min_confidence: float | None = Field(None, ge=0, le=1)
    record: bool = Field(True, description="False for a trial that must not be counted")
    max_items: int = Field(0, ge=0, le=10**6, description="List only this many, if above 0")


class DevicesQuery(Options):
    site_id: str = Field("", description="All sites by default")
    page_size: int = Field(100, ge=0, le=1000)
    page_token: str = ""
    district: str = ""
    only_belts: bool = False


@dataclass(frozen=True)
class DevicePage:
    devices: list[DeviceStatus]
    next_page_token: str

    @classmethod
    def from_message(cls, page: ListDeviceStatusResponse) -> "DevicePage":
        return cls(list(map(DeviceStatus.from_message, page.devices)), page.next_page_token)


class ClassifyQuery(Options):
    site_id: str = Field("", description="Whose taught model to use")


class CompositionQuery(Options):
    start: Time | None = Field(None, alias="from", description="RFC 3339")
    end: Time | None = Field(None, alias="to", description="RFC 3339")
    site_id: str = Field("", description="All sites by default")


router = APIRouter()


@router.post(
    "/v1/detect",
    response_model=Answer,
    responses=RESPONSES,
    openapi_extra=IMAGE_BODY | DetectQuery.described(),
)
async def detect(request: Request) -> Response:
    """The items in a picture, their streams, and one decision for the whole picture."""
    query = DetectQuery.of(request)
    message = await read_message(request, DetectRequest) or requests.detect(
        await read_image(request), **dict(query)
    )
    name_request(message.request_id, request.state.caller.name or message.device_id)
    answer = await upstream(request).detection.Detect(message, **as_caller(request))
    return reply(request, answer, Answer.from_message)


@router.post("/v1/heartbeat", response_model=Heartbeat, responses=RESPONSES)
async def heartbeat(request: Request, query: Annotated[HeartbeatQuery, Query()]) -> Response:
    """Says that a device is alive, and what its sensors read."""
    if not (message := await read_message(request, HeartbeatRequest)):
        await check_no_body(request)
        message = requests.heartbeat(**dict(query))
    answer = await upstream(request).detection.Heartbeat(message, **as_caller(request))
    return reply(request, answer, Heartbeat.from_message)


@router.get("/v1/devices", response_model=DevicePage, responses=RESPONSES)
async def devices(request: Request, query: Annotated[DevicesQuery, Query()]) -> Response:
    """When each device was last heard from, and its newest readings."""
    message = ListDeviceStatusRequest(**dict(query))
    page = await upstream(request).analytics.ListDeviceStatus(message, **as_caller(request))
    return reply(request, page, DevicePage.from_message)


@router.post(
    "/v1/classify", response_model=Classification, responses=RESPONSES, openapi_extra=IMAGE_BODY
)
async def classify(request: Request, query: Annotated[ClassifyQuery, Query()]) -> Response:
    """What the one item in a picture is. Nothing is recorded."""
    ((message, _),) = requests.classify([await read_image(request)], query.site_id)
    service = upstream(request).classification
    answer = await service.Classify(message, **as_caller(request))
    result = results.only(results.classifications(answer, {}))
    return reply(request, answer, lambda _: result)


@router.get("/v1/composition", response_model=Composition, responses=RESPONSES)
async def composition(request: Request, query: Annotated[CompositionQuery, Query()]) -> Response:
    """Counts of the recorded items, by capture time. `to` is not included."""
    message = requests.composition(query.start, query.end, query.site_id)
    service = upstream(request).analytics
    counts = await service.GetComposition(message, **as_caller(request))
    return reply(request, counts, Composition.from_message)


@router.get("/healthz", responses={503: {"model": Failure}})
async def healthz(request: Request) -> Response:
    """200 once the detection service can answer."""
    if not upstream(request).gate.knows_keys():
        return failure(503, "the gateway has not yet got the keys from storage")
    question = health_pb2.HealthCheckRequest(service="wastelens.v1.DetectionService")
    try:
        health = await upstream(request).detection_health.Check(question, timeout=2)
    except grpc.RpcError:
        return failure(503, "the detection service cannot be reached")
    if health.status != health_pb2.HealthCheckResponse.SERVING:
        return failure(503, "the detection service is not serving")
    return Response('{"status":"ok"}', media_type="application/json")
