"""Keeping other sites' pages from acting with a browser's own access."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from wastelens.client.channels import is_loopback
from wastelens.runtime.callers import denied


def check_host(headers: Headers, allowed_hosts: Collection[str]) -> None:
    """Stops DNS rebinding, which only a server without keys need fear."""
    name = _host_name(f"//{headers.get('host', 'localhost')}")
    if not (is_loopback(name) or name in allowed_hosts):
        raise denied(
            f"unknown host name {name!r}: if it is this server's, set WASTELENS_ALLOWED_HOSTS"
        )


def check_origin(headers: Headers) -> None:
    """The browser's own word holds also behind a proxy that changes the Host header."""
    origin, host = headers.get("origin", "").lower(), headers.get("host", "localhost").lower()
    is_own = origin in ("", f"http://{host}", f"https://{host}")
    if not is_own and headers.get("sec-fetch-site") != "same-origin":
        raise denied("pages from another origin cannot use this server")


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
