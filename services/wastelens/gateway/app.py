"""The ASGI applications: the gateway, and the metrics of a process that runs without it."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

import grpc
import prometheus_client
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles
from grpc_health.v1.health_pb2_grpc import HealthStub

from wastelens.gateway import api, city_api, models_api, pages, review_api
from wastelens.gateway.access import KeysRequired
from wastelens.gateway.budget import UploadBudget
from wastelens.gateway.errors import handle_errors
from wastelens.gateway.upstream import Upstream
from wastelens.runtime.callers import READERS, denied
from wastelens.runtime.gate import Gate
from wastelens.runtime.settings import Settings
from wastelens.runtime.shortcut import Shortcut
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.augmentation_pb2_grpc import AugmentationServiceStub
from wastelens.v1.classification_pb2_grpc import ClassificationServiceStub
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub
from wastelens.v1.evaluation_pb2_grpc import EvaluationServiceStub
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.training_pb2_grpc import TrainingServiceStub

_UNTRACED = ("/healthz", "/livez", "/readyz", "/metrics")
_STUBS: dict[str, Callable[[grpc.aio.Channel], Any]] = {
    "detection": DetectionServiceStub,
    "classification": ClassificationServiceStub,
    "analytics": AnalyticsServiceStub,
    "storage": StorageServiceStub,
    "evaluation": EvaluationServiceStub,
    "training": TrainingServiceStub,
    "augmentation": AugmentationServiceStub,
}


def create_metrics_app(settings: Settings, gate: Gate, **options: Any) -> FastAPI:
    # FastAPI's documentation pages load their scripts from a CDN, so only /openapi.json is served.
    app = FastAPI(
        title="wastelens",
        version=version("wastelens"),
        docs_url=None,
        redoc_url=None,
        telemetry={"exclude": lambda scope: scope["path"] in _UNTRACED},
        **options,
    )
    handle_errors(app)
    app.add_middleware(UploadBudget)
    app.add_middleware(KeysRequired, gate, settings.allowed_hosts.replace(",", " ").split())

    @app.get("/metrics", include_in_schema=False)
    async def metrics(request: Request) -> Response:
        if request.state.caller.sites:
            raise denied("metrics cover all sites, and this key is limited to some")
        with gate.admitted(request.state.caller, READERS):
            text = prometheus_client.generate_latest()
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/livez", include_in_schema=False)
    async def livez() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz", include_in_schema=False)
    async def readyz() -> dict[str, str]:
        """Unlike /healthz, this passes while detection is down: reports still work then."""
        if not gate.knows_keys():
            raise HTTPException(503, "it has not yet got the keys from storage")
        return {"status": "ok"}

    return app


def _with_keys(describe: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """FastAPI cannot see the middleware that asks for them."""
    document = describe()
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return document | {"security": [{"key": []}, {}]}


def create_gateway(
    settings: Settings,
    gate: Gate,
    channel_to: Callable[[str], grpc.aio.Channel],
    detect: Shortcut | None = None,
) -> FastAPI:
    @asynccontextmanager
    async def connected(_: FastAPI) -> AsyncIterator[dict[str, Upstream]]:
        async with AsyncExitStack() as stack:
            channels = {name: await stack.enter_async_context(channel_to(name)) for name in _STUBS}
            stubs = {name: stub(channels[name]) for name, stub in _STUBS.items()}
            if detect:
                stubs["detection"].Detect = detect
            upstream = Upstream(
                **stubs, detection_health=HealthStub(channels["detection"]), gate=gate
            )
            yield {"upstream": upstream}

    app = create_metrics_app(settings, gate, lifespan=connected)
    app.state.browsers_use_tls = bool(settings.tls_cert or settings.behind_proxy)
    app.state.is_demo = settings.demo
    for routes in (api, city_api, review_api, models_api, pages):
        app.include_router(routes.router)
    app.openapi = partial(_with_keys, app.openapi)  # type: ignore[method-assign]
    app.mount("/static", StaticFiles(packages=[("wastelens.dashboard", "pages")]))
    return app
