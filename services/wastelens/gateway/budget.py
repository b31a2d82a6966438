"""Bounds on the uploads that the gateway holds."""

import asyncio

from fastapi import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_MAX_HELD_BYTES = 512 * 2**20
_UPLOAD_SECONDS = 120


class UploadBudget:
    """Counts bytes as they arrive, so that many slow bins with small pictures all fit."""

    def __init__(self, app: ASGIApp, max_bytes: int = _MAX_HELD_BYTES) -> None:
        self._app, self._room = app, max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        held, deadline = 0, asyncio.get_running_loop().time() + _UPLOAD_SECONDS

        async def counted() -> Message:
            nonlocal held
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"the upload took over {_UPLOAD_SECONDS} s") from None
            size = len(message.get("body", b""))
            if size > self._room:
                raise HTTPException(429, "too busy: try again shortly")
            held, self._room = held + size, self._room - size
            return message

        try:
            await self._app(scope, counted, send)
        finally:
            self._room += held
