"""The gateway's ASGI application."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version

import grpc
from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from grpc_health.v1.health_pb2_grpc import HealthStub

from wastelens.client.channels import BASE_OPTIONS
from wastelens.gateway.api import Upstream, router
from wastelens.gateway.errors import handle_errors
from wastelens.gateway.origins import SameOriginOnly
from wastelens.runtime.settings import Settings
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.classification_pb2_grpc import ClassificationServiceStub
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub

_PAGE_POLICY = "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'"


def create_app(settings: Settings, own_grpc_address: str) -> FastAPI:
    @asynccontextmanager
    async def connected(_: FastAPI) -> AsyncIterator[dict[str, Upstream]]:
        async with AsyncExitStack() as stack:
            detection, classification, analytics = [
                await stack.enter_async_context(
                    grpc.aio.insecure_channel(address or own_grpc_address, BASE_OPTIONS)
                )
                for address in (
                    settings.detection_address,
                    settings.classification_address,
                    settings.analytics_address,
                )
            ]
            upstream = Upstream(
                DetectionServiceStub(detection),
                ClassificationServiceStub(classification),
                AnalyticsServiceStub(analytics),
                HealthStub(detection),
            )
            yield {"upstream": upstream}

    # FastAPI's documentation pages load their scripts from a CDN, so only /openapi.json is served.
    app = FastAPI(
        title="wastelens",
        version=version("wastelens"),
        lifespan=connected,
        docs_url=None,
        redoc_url=None,
    )
    handle_errors(app)
    app.include_router(router)
    pages = StaticFiles(packages=[("wastelens.dashboard", "pages")])
    app.mount("/static", pages)

    @app.get("/", include_in_schema=False)
    async def first_page(request: Request) -> Response:
        page = await pages.get_response("index.html", request.scope)
        page.headers["Content-Security-Policy"] = _PAGE_POLICY
        return page

    app.add_middleware(
        SameOriginOnly, settings.host, settings.allowed_hosts.replace(",", " ").split()
    )
    return app
