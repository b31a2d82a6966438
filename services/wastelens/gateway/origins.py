"""Keeping other sites' pages from using a server that has no keys."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


class SameOriginOnly:
    """The Host check stops DNS rebinding; the Origin check stops posts from other pages."""

    def __init__(self, app: ASGIApp, listening_on: str, allowed_hosts: Collection[str]) -> None:
        self._app = app
        self._names = {name.lower() for name in (listening_on, *allowed_hosts)}
        self._any_address = not is_loopback(listening_on)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        app = JSONResponse({"error": refusal}, 403) if refusal else self._app
        await app(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        host = headers.get("host", "localhost").lower()
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        if not (is_loopback(name) or name in self._names or (self._any_address and _address(name))):
            return (
                f"unknown host name {name!r}: if it is this server's, set WASTELENS_ALLOWED_HOSTS"
            )
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return "pages from another origin cannot use this server"
        return None
