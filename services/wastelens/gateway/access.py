"""Refusing a request with no valid key before its body is read. Services check its role."""

import asyncio
from collections.abc import Collection

import grpc
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from wastelens.client import WastelensError
from wastelens.client.channels import bearer
from wastelens.gateway import origins, pages
from wastelens.gateway.errors import refusal
from wastelens.runtime.callers import Caller
from wastelens.runtime.gate import Gate, bearer_key

# These hold nothing of any user's.
_OPEN_PATHS = ("/healthz", "/livez", "/readyz", "/static/")


class KeysRequired:
    """Leaves `caller`, `key` and the gRPC `metadata` that carries it in the request's state."""

    def __init__(self, app: ASGIApp, gate: Gate, allowed_hosts: Collection[str]) -> None:
        self._app, self._gate = app, gate
        self._allowed_hosts = {name.lower() for name in allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and not scope["path"].startswith(_OPEN_PATHS):
            try:
                await self._check(HTTPConnection(scope))
            except WastelensError as error:
                signs_in = (
                    scope["path"] in pages.PATHS and error.code == grpc.StatusCode.UNAUTHENTICATED
                )
                app = pages.sign_in_page() if signs_in else refusal(error.code, error.message)
        await app(scope, receive, send)

    async def _check(self, request: HTTPConnection) -> None:
        key = ""
        if self._gate.is_keyless():
            origins.check_host(request.headers, self._allowed_hosts)
            origins.check_origin(request.headers)
        elif not (key := bearer_key(request.headers.get("authorization", ""))):
            origins.check_origin(request.headers)
            key = request.cookies.get(pages.KEY_COOKIE, "")
        request.state.caller = await self._identify(key, request.headers.keys())
        request.state.key, request.state.metadata = key, bearer(key) if key else ()

    async def _identify(self, key: str, header_names: list[str]) -> Caller:
        try:
            return self._gate.identify(key, header_names, may_wait=False)
        except WastelensError:
            if not key:
                raise
        return await asyncio.to_thread(self._gate.identify, key, header_names)
