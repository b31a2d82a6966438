"""The HTTP routes. Each is one gRPC call."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

import grpc
from fastapi import APIRouter, Query, Request, Response
from google.protobuf.message import Message
from grpc_health.v1 import health_pb2
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)
from pydantic_core import to_json

from wastelens.client import (
    Answer,
    Classification,
    Composition,
    DeviceStatus,
    Heartbeat,
    requests,
    results,
)
from wastelens.client.channels import DEFAULT_TIMEOUT_SECONDS
from wastelens.gateway.errors import Failure, failure
from wastelens.gateway.uploads import IMAGE_BODY, PROTOBUF, read_image, read_message
from wastelens.runtime.gate import Gate
from wastelens.runtime.tracing import name_request
from wastelens.v1.analytics_pb2 import ListDeviceStatusRequest, ListDeviceStatusResponse
from wastelens.v1.detection_pb2 import DetectRequest, HeartbeatRequest

if TYPE_CHECKING:
    from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceAsyncStub
    from wastelens.v1.classification_pb2_grpc import ClassificationServiceAsyncStub
    from wastelens.v1.detection_pb2_grpc import DetectionServiceAsyncStub

M = TypeVar("M", bound=Message)
_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {PROTOBUF: {}}},
    "4XX": {"model": Failure},
    "5XX": {"model": Failure},
}


def _rfc_3339(text: str) -> str:
    # Pydantic would take a bare year for seconds since 1970.
    if not re.match(r"\d{4}-\d\d-\d\d[Tt ]", text):
        raise ValueError(f"expected a time like 2027-01-31T08:00:00Z, got {text[:40]!r}")
    # The "+" of a time zone arrives as a space unless the caller escaped it.
    return re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text)


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError("expected a time in the years 1 to 9999") from None


Time = Annotated[AwareDatetime, BeforeValidator(_rfc_3339), AfterValidator(_in_utc)]


class _Query(BaseModel):
    # A mistyped option that is ignored gives another site's bins, or counts a retry twice.
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, object]) -> dict[str, object]:
        """A form, or firmware that fills in a template, sends `from=` for an option left out."""
        return {name: value for name, value in given.items() if value != ""}


class HeartbeatQuery(_Query):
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


class DevicesQuery(_Query):
    site_id: str = Field("", description="All sites by default")
    page_size: int = Field(100, ge=0, le=1000)
    page_token: str = ""


@dataclass(frozen=True)
class DevicePage:
    devices: list[DeviceStatus]
    next_page_token: str

    @classmethod
    def from_message(cls, page: ListDeviceStatusResponse) -> "DevicePage":
        return cls(list(map(DeviceStatus.from_message, page.devices)), page.next_page_token)


class ClassifyQuery(_Query):
    site_id: str = Field("", description="Whose taught model to use")


class CompositionQuery(_Query):
    start: Time | None = Field(None, alias="from", description="RFC 3339")
    end: Time | None = Field(None, alias="to", description="RFC 3339")
    site_id: str = Field("", description="All sites by default")


@dataclass(frozen=True)
class Upstream:
    detection: "DetectionServiceAsyncStub"
    classification: "ClassificationServiceAsyncStub"
    analytics: "AnalyticsServiceAsyncStub"
    detection_health: Any
    gate: Gate


router = APIRouter()


def _upstream(request: Request) -> Upstream:
    return cast(Upstream, request.state.upstream)


def _as_caller(request: Request) -> dict[str, Any]:
    return {"timeout": DEFAULT_TIMEOUT_SECONDS, "metadata": request.state.metadata}


def _reply(request: Request, message: M, as_result: Callable[[M], object]) -> Response:
    if PROTOBUF in request.headers.get("accept", ""):
        return Response(message.SerializeToString(), media_type=PROTOBUF)
    return Response(to_json(as_result(message)), media_type="application/json")


@router.post("/v1/detect", response_model=Answer, responses=_RESPONSES, openapi_extra=IMAGE_BODY)
async def detect(request: Request, query: Annotated[DetectQuery, Query()]) -> Response:
    """The items in a picture, their streams, and one decision for the whole picture."""
    message = await read_message(request, DetectRequest) or requests.detect(
        await read_image(request), **dict(query)
    )
    name_request(message.request_id, request.state.caller.name or message.device_id)
    answer = await _upstream(request).detection.Detect(message, **_as_caller(request))
    return _reply(request, answer, Answer.from_message)


@router.post("/v1/heartbeat", response_model=Heartbeat, responses=_RESPONSES)
async def heartbeat(request: Request, query: Annotated[HeartbeatQuery, Query()]) -> Response:
    """Says that a device is alive, and what its sensors read."""
    message = await read_message(request, HeartbeatRequest) or requests.heartbeat(**dict(query))
    answer = await _upstream(request).detection.Heartbeat(message, **_as_caller(request))
    return _reply(request, answer, Heartbeat.from_message)


@router.get("/v1/devices", response_model=DevicePage, responses=_RESPONSES)
async def devices(request: Request, query: Annotated[DevicesQuery, Query()]) -> Response:
    """When each device was last heard from, and its newest readings."""
    message = ListDeviceStatusRequest(**dict(query))
    page = await _upstream(request).analytics.ListDeviceStatus(message, **_as_caller(request))
    return _reply(request, page, DevicePage.from_message)


@router.post(
    "/v1/classify", response_model=Classification, responses=_RESPONSES, openapi_extra=IMAGE_BODY
)
async def classify(request: Request, query: Annotated[ClassifyQuery, Query()]) -> Response:
    """What the one item in a picture is. Nothing is recorded."""
    ((message, _),) = requests.classify([await read_image(request)], query.site_id)
    service = _upstream(request).classification
    answer = await service.Classify(message, **_as_caller(request))
    result = results.only(results.classifications(answer, {}))
    return _reply(request, answer, lambda _: result)


@router.get("/v1/composition", response_model=Composition, responses=_RESPONSES)
async def composition(request: Request, query: Annotated[CompositionQuery, Query()]) -> Response:
    """Counts of the recorded items, by capture time. `to` is not included."""
    message = requests.composition(query.start, query.end, query.site_id)
    service = _upstream(request).analytics
    counts = await service.GetComposition(message, **_as_caller(request))
    return _reply(request, counts, Composition.from_message)


@router.get("/healthz", responses={503: {"model": Failure}})
async def healthz(request: Request) -> Response:
    """200 once the detection service can answer."""
    if not _upstream(request).gate.knows_keys():
        return failure(503, "the gateway has not yet got the keys from storage")
    question = health_pb2.HealthCheckRequest(service="wastelens.v1.DetectionService")
    try:
        health = await _upstream(request).detection_health.Check(question, timeout=2)
    except grpc.RpcError:
        return failure(503, "the detection service cannot be reached")
    if health.status != health_pb2.HealthCheckResponse.SERVING:
        return failure(503, "the detection service is not serving")
    return Response('{"status":"ok"}', media_type="application/json")
