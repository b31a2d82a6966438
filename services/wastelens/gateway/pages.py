"""The dashboard's pages, and signing in to them with a key."""

from functools import cache
from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from wastelens.runtime.callers import ADMINS

PATHS = ("/", "/devices", "/belts", "/try", "/review", "/models", "/setup")
KEY_COOKIE = "wastelens_key"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:;"
    " frame-ancestors 'none'",
    "Cache-Control": "no-store",
}

router = APIRouter(include_in_schema=False)


@cache
def _page(name: str) -> bytes:
    return files("wastelens.dashboard").joinpath("pages", name).read_bytes()


def sign_in_page() -> Response:
    return HTMLResponse(_page("sign-in.html"), 401, _HEADERS | {"WWW-Authenticate": "Bearer"})


async def _any_page() -> Response:
    """The script goes by the address."""
    return HTMLResponse(_page("index.html"), headers=_HEADERS)


for path in PATHS:
    router.get(path)(_any_page)


@router.get("/v1/session")
async def who(request: Request) -> dict[str, object]:
    """The name is empty where no key is needed."""
    who = request.state.caller
    role = "admin" if who.role in ADMINS else who.role.name.lower()
    return {
        "name": who.name,
        "role": role,
        "sites": sorted(who.sites),
        "demo": request.app.state.is_demo,
    }


@router.post("/v1/session", status_code=204)
async def sign_in(request: Request, response: Response) -> None:
    """Moves the request's key into a cookie that no script can read."""
    secure = request.app.state.browsers_use_tls
    response.set_cookie(
        KEY_COOKIE, request.state.key, secure=secure, httponly=True, samesite="strict"
    )


@router.delete("/v1/session", status_code=204)
async def sign_out(response: Response) -> None:
    response.delete_cookie(KEY_COOKIE)
