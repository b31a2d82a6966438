"""The routes for models, their reports and the jobs that make them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from wastelens.client.limits import DATASET_TIMEOUT_SECONDS
from wastelens.client.training import service_of
from wastelens.gateway.city_api import SiteQuery
from wastelens.gateway.queries import Page
from wastelens.gateway.uploads import read_json
from wastelens.gateway.upstream import INERT, RESPONSES, as_caller, relay, upstream
from wastelens.v1 import jobs_pb2, storage_pb2
from wastelens.v1.evaluation_pb2 import Contender, EvaluateRequest

router = APIRouter(prefix="/v1", responses=RESPONSES)


class ModelsQuery(SiteQuery, Page):
    pass


class JobsQuery(Page):
    service: Literal["training", "augmentation", "analytics"] = "training"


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
    return HTMLResponse(html, headers=INERT)


@router.get("/jobs")
async def jobs(request: Request, query: Annotated[JobsQuery, Query()]) -> Response:
    """One service's jobs, oldest first."""
    message = jobs_pb2.ListJobsRequest(page_size=query.page_size, page_token=query.page_token)
    return await relay(request, getattr(upstream(request), query.service).ListJobs, message)


@router.post("/jobs/{job_id}/cancel")
async def cancel_job(request: Request, job_id: str) -> Response:
    service = getattr(upstream(request), service_of(job_id))
    return await relay(request, service.CancelJob, jobs_pb2.CancelJobRequest(job_id=job_id))
