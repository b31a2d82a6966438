"""The routes for looking at pictures and belts, and for the models that come of it."""

from typing import Annotated, Literal

import grpc
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from wastelens.client.limits import DATASET_TIMEOUT_SECONDS
from wastelens.client.plain import from_plain
from wastelens.client.training import service_of
from wastelens.gateway.city_api import SiteQuery
from wastelens.gateway.queries import Page
from wastelens.gateway.uploads import read_json
from wastelens.gateway.upstream import RESPONSES, as_caller, relay, upstream
from wastelens.v1 import jobs_pb2, reviews_pb2, storage_pb2
from wastelens.v1.detection_pb2 import GetLiveViewRequest
from wastelens.v1.evaluation_pb2 import Contender, EvaluateRequest
from wastelens.v1.pictures_pb2 import ReadPictureRequest

# Each call goes to the next replica, and only one has a belt's stream.
_REPLICAS_TO_ASK = 4
# Whoever may import a data set chose these bytes, so they must never run as a page.
_INERT = {
    "Content-Security-Policy": "sandbox; default-src 'none'; img-src data:;"
    " style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

router = APIRouter(prefix="/v1", responses=RESPONSES)


class ReviewsQuery(SiteQuery, Page):
    reason: Literal["audit", "unsure", "all"] = "audit"


class BeltQuery(SiteQuery):
    device_id: str = ""


class ModelsQuery(SiteQuery, Page):
    pass


class JobsQuery(Page):
    service: Literal["training", "augmentation", "analytics"] = "training"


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
    return Response(content, headers=_INERT, media_type="image/jpeg")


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


@router.get("/sites")
async def sites(request: Request, query: Annotated[Page, Query()]) -> Response:
    """With the models that are in service."""
    message = storage_pb2.ListSitesRequest(**dict(query))
    return await relay(request, upstream(request).storage.ListSites, message)


@router.get("/models")
async def models(request: Request, query: Annotated[ModelsQuery, Query()]) -> Response:
    """Those that a site may use. By default the key's one site, or `default`."""
    message = storage_pb2.ListModelsRequest(with_bundles=True, **dict(query))
    return await relay(request, upstream(request).storage.ListModels, message)


@router.post("/models/promote")
async def promote(request: Request) -> Response:
    """The body is a wastelens.v1.PromoteModelRequest in JSON."""
    message = await read_json(request, storage_pb2.PromoteModelRequest)
    service = upstream(request).storage
    return await relay(request, service.PromoteModel, message, DATASET_TIMEOUT_SECONDS)


@router.post("/models/rollback")
async def roll_back(request: Request) -> Response:
    """The body is a wastelens.v1.RollBackModelRequest in JSON."""
    message = await read_json(request, storage_pb2.RollBackModelRequest)
    return await relay(request, upstream(request).storage.RollBackModel, message)


@router.get("/models/{version}/report", response_class=HTMLResponse)
async def model_report(
    request: Request, version: str, query: Annotated[SiteQuery, Query()]
) -> Response:
    """Scores the model on the site's valid set, beside the one in service. It can take minutes."""
    message = EvaluateRequest(
        contenders=[Contender(model=version)], against_serving=True, site_id=query.site_id
    )
    options, html = as_caller(request, DATASET_TIMEOUT_SECONDS), ""
    async for news in (call := upstream(request).evaluation.Evaluate(message, **options)):
        html = news.evaluation.html
        if await request.is_disconnected():
            call.cancel()
            break
    return HTMLResponse(html, headers=_INERT)


@router.get("/jobs")
async def jobs(request: Request, query: Annotated[JobsQuery, Query()]) -> Response:
    """One service's jobs, oldest first."""
    message = jobs_pb2.ListJobsRequest(page_size=query.page_size, page_token=query.page_token)
    return await relay(request, getattr(upstream(request), query.service).ListJobs, message)


@router.post("/jobs/{job_id}/cancel")
async def cancel_job(request: Request, job_id: str) -> Response:
    service = getattr(upstream(request), service_of(job_id))
    return await relay(request, service.CancelJob, jobs_pb2.CancelJobRequest(job_id=job_id))
