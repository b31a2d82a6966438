"""The services behind the gateway, and calling them as the request's own caller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

from fastapi import Request, Response
from google.protobuf.message import Message
from pydantic_core import to_json

from wastelens.client.channels import DEFAULT_TIMEOUT_SECONDS
from wastelens.client.plain import to_plain
from wastelens.gateway.errors import Failure
from wastelens.gateway.uploads import PROTOBUF
from wastelens.runtime.gate import Gate

if TYPE_CHECKING:
    from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceAsyncStub
    from wastelens.v1.augmentation_pb2_grpc import AugmentationServiceAsyncStub
    from wastelens.v1.classification_pb2_grpc import ClassificationServiceAsyncStub
    from wastelens.v1.detection_pb2_grpc import DetectionServiceAsyncStub
    from wastelens.v1.evaluation_pb2_grpc import EvaluationServiceAsyncStub
    from wastelens.v1.storage_pb2_grpc import StorageServiceAsyncStub
    from wastelens.v1.training_pb2_grpc import TrainingServiceAsyncStub

M = TypeVar("M", bound=Message)
RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {PROTOBUF: {}}},
    "4XX": {"model": Failure},
    "5XX": {"model": Failure},
}
# Whoever may import a data set chose these bytes, so they must never run as a page.
INERT = {
    "Content-Security-Policy": "sandbox; default-src 'none'; img-src data:;"
    " style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Upstream:
    detection: "DetectionServiceAsyncStub"
    classification: "ClassificationServiceAsyncStub"
    analytics: "AnalyticsServiceAsyncStub"
    storage: "StorageServiceAsyncStub"
    evaluation: "EvaluationServiceAsyncStub"
    training: "TrainingServiceAsyncStub"
    augmentation: "AugmentationServiceAsyncStub"
    detection_health: Any
    gate: Gate


def upstream(request: Request) -> Upstream:
    return cast(Upstream, request.state.upstream)


def as_caller(request: Request, timeout: float = DEFAULT_TIMEOUT_SECONDS) -> dict[str, Any]:
    return {"timeout": timeout, "metadata": request.state.metadata}


def reply(request: Request, message: M, as_result: Callable[[M], object] = to_plain) -> Response:
    if PROTOBUF in request.headers.get("accept", ""):
        return Response(message.SerializeToString(), media_type=PROTOBUF)
    return Response(to_json(as_result(message)), media_type="application/json")


async def relay(
    request: Request, method: Any, message: Message, timeout: float = DEFAULT_TIMEOUT_SECONDS
) -> Response:
    return reply(request, await method(message, **as_caller(request, timeout)))
