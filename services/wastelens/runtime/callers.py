"""Who is calling, and which sites they may touch."""

import re
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Flag, auto

import grpc

from wastelens.client import WastelensError
from wastelens.client.errors import invalid
from wastelens.client.limits import DEFAULT_SITE

_MAX_ID_LENGTH = 128


class Role(Flag):
    DEVICE = auto()
    VIEWER = auto()
    ADMIN = auto()
    # Another service, or whoever calls a server that needs no keys.
    SERVICE = auto()


SERVICES = Role.SERVICE
ADMINS = SERVICES | Role.ADMIN
READERS = ADMINS | Role.VIEWER
SENDERS = ADMINS | Role.DEVICE
ANYONE = READERS | Role.DEVICE


def denied(message: str) -> WastelensError:
    return WastelensError(grpc.StatusCode.PERMISSION_DENIED, message)


def checked_name(what: str, text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", text):
        raise invalid(
            f"{what}: expected up to 64 lower-case letters, digits, '-' and '_', got {text[:80]!r}"
        )
    return text


def checked_site_id(text: str) -> str:
    return checked_name("site", text or DEFAULT_SITE)


def checked_id(what: str, text: str) -> str:
    if len(text) > _MAX_ID_LENGTH or not text.isprintable():
        raise invalid(f"{what}: expected up to {_MAX_ID_LENGTH} printable characters")
    return text


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    # Empty for all sites.
    sites: frozenset[str] = frozenset()
    calls_per_minute: int = 0

    def covers(self, site_id: str) -> bool:
        """An empty `site_id` stands for what belongs to all sites."""
        return not self.sites or site_id in self.sites

    def site(self, named: str) -> str:
        """The one site that a request is about."""
        if not named and len(self.sites) == 1:
            return next(iter(self.sites))
        if not self.covers(site_id := checked_site_id(named)):
            raise self._outside("name one of them as site_id")
        return site_id

    def site_or_all(self, named: str) -> str:
        """As `site`, but empty for all sites if none is named and the key has no limit."""
        return self.site(named) if named or self.sites else ""

    def chosen_sites(self, named: str) -> frozenset[str]:
        """The sites that a listing or a count covers. Empty for all."""
        return frozenset([self.site(named)]) if named else self.sites

    def device(self, named: str) -> str:
        if self.role is Role.SERVICE:
            return checked_id("device_id", named)
        if named not in ("", self.name):
            raise denied(f"this key submits as {self.name!r} only: leave out device_id")
        return self.name

    def _outside(self, advice: str) -> WastelensError:
        return denied(f"this key is limited to the sites {', '.join(sorted(self.sites))}: {advice}")


TRUSTED = Caller("", Role.SERVICE)
current_caller: ContextVar[Caller] = ContextVar("caller")


def caller() -> Caller:
    """Of the call that this thread is serving."""
    return current_caller.get()
