"""The routes for reviewing pictures and looking at belts."""

from typing import Annotated, Literal

import grpc
from fastapi import APIRouter, Query, Request, Response

from wastelens.client.plain import from_plain
from wastelens.gateway.city_api import SiteQuery
from wastelens.gateway.queries import Page
from wastelens.gateway.uploads import read_json
from wastelens.gateway.upstream import INERT, RESPONSES, as_caller, relay, upstream
from wastelens.v1 import reviews_pb2
from wastelens.v1.detection_pb2 import GetLiveViewRequest
from wastelens.v1.pictures_pb2 import ReadPictureRequest

# Each call goes to the next replica, and only one has a belt's stream.
_REPLICAS_TO_ASK = 4

router = APIRouter(prefix="/v1", responses=RESPONSES)


class ReviewsQuery(SiteQuery, Page):
    reason: Literal["audit", "unsure", "all"] = "audit"


class BeltQuery(SiteQuery):
    device_id: str = ""


@router.get("/reviews")
async def reviews(request: Request, query: Annotated[ReviewsQuery, Query()]) -> Response:
    """The pictures that wait for review."""
    message = from_plain(reviews_pb2.ListReviewsRequest, dict(query))
    return await relay(request, upstream(request).analytics.ListReviews, message)


@router.post("/reviews")
async def submit_review(request: Request) -> Response:
    """The body is a wastelens.v1.SubmitReviewRequest in JSON."""
    message = await read_json(request, reviews_pb2.SubmitReviewRequest)
    return await relay(request, upstream(request).analytics.SubmitReview, message)


@router.post("/improve")
async def improve(request: Request) -> Response:
    """The body is a wastelens.v1.ImproveRequest in JSON, and the answer a job."""
    message = await read_json(request, reviews_pb2.ImproveRequest)
    return await relay(request, upstream(request).analytics.Improve, message)


@router.get("/pictures/{picture_id}")
async def picture(request: Request, picture_id: str) -> Response:
    message = ReadPictureRequest(picture_id=picture_id)
    parts = upstream(request).storage.ReadPicture(message, **as_caller(request))
    content = b"".join([part.chunk async for part in parts])
    return Response(content, headers=INERT, media_type="image/jpeg")


@router.get("/belt")
async def belt(request: Request, query: Annotated[BeltQuery, Query()]) -> Response:
    """What a belt shows now: a wastelens.v1.LiveView. 204 if it is not found running."""
    message, service = GetLiveViewRequest(**dict(query)), upstream(request).detection
    for _ in range(_REPLICAS_TO_ASK):
        try:
            return await relay(request, service.GetLiveView, message)
        except grpc.aio.AioRpcError as error:
            if error.code() != grpc.StatusCode.NOT_FOUND:
                raise
    return Response(status_code=204)
