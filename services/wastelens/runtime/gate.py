"""From a request's headers to its caller, for gRPC and HTTP alike."""

import hmac
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache

import grpc
from token_bucket import Limiter, MemoryStorage

from wastelens.client import WastelensError
from wastelens.client.errors import exhausted, unavailable
from wastelens.runtime.callers import TRUSTED, Caller, Role, denied
from wastelens.runtime.keys import KeyMirror
from wastelens.v1 import devices_pb2

_ROLES = {
    devices_pb2.ROLE_DEVICE: Role.DEVICE,
    devices_pb2.ROLE_VIEWER: Role.VIEWER,
    devices_pb2.ROLE_ADMIN: Role.ADMIN,
}
_PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")
# A bin stands in the street, and its key must not be enough to take all of a replica's threads.
_MAX_CALLS_OF_A_DEVICE = 32
_HOW_TO_GET_ONE = "`wastelens device add` issues one"


def _unknown(message: str) -> WastelensError:
    return WastelensError(grpc.StatusCode.UNAUTHENTICATED, message)


def bearer_key(authorization: str) -> str:
    scheme, _, key = authorization.strip().partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


class Gate:
    def __init__(self, service_key: str, may_be_keyless: bool) -> None:
        self._service_key, self._may_be_keyless = service_key.encode(), may_be_keyless
        # While this is None, only the service key passes.
        self.keys: KeyMirror | None = None
        self._limiter = lru_cache(None)(lambda rate: Limiter(rate / 60, rate, MemoryStorage()))
        self._open_calls, self._counting = Counter[str](), threading.Lock()

    def knows_keys(self) -> bool:
        return self.keys is not None and self.keys.is_whole()

    def is_keyless(self) -> bool:
        if self._may_be_keyless and self.keys:
            if self.keys.has_none():
                return True
            # Once keys are needed, they stay so, whatever becomes of the database.
            # The copy may have become whole just now, so its keys are counted after that.
            self._may_be_keyless = not self.keys.is_whole() or self.keys.has_none()
        return False

    def identify(self, key: str, header_names: Iterable[str], may_wait: bool = True) -> Caller:
        """With `may_wait`, storage is asked about a key that this replica has not seen."""
        if key and hmac.compare_digest(key.encode(), self._service_key):
            return TRUSTED
        if self.is_keyless():
            if any(name.startswith(_PROXY_HEADERS) for name in header_names):
                raise denied(f"a request through a proxy needs a key: {_HOW_TO_GET_ONE}")
            return TRUSTED
        if not key:
            raise _unknown(f"send a key as 'Authorization: Bearer KEY': {_HOW_TO_GET_ONE}")
        keys = self.keys
        device = (keys.find(key) or (keys.find_new(key) if may_wait else None)) if keys else None
        if device is None:
            if keys and not keys.is_whole():
                raise unavailable("this replica has not yet got the keys from storage")
            raise _unknown("this key is not known")
        if device.HasField("revoke_time"):
            raise _unknown("this key has been revoked")
        sites = frozenset(device.site_ids)
        return Caller(device.device_id, _ROLES[device.role], sites, device.calls_per_minute)

    @contextmanager
    def admitted(self, caller: Caller, roles: Role) -> Iterator[None]:
        if caller.role not in roles:
            raise denied(f"a key with the role {str(caller.role.name).lower()} may not do this")
        rate, name = caller.calls_per_minute, caller.name
        if rate and not self._limiter(rate).consume(name):
            raise exhausted(f"this key may make {rate} calls a minute: try again shortly")
        with self._counting:
            if caller.role is Role.DEVICE and self._open_calls[name] >= _MAX_CALLS_OF_A_DEVICE:
                raise exhausted(f"this key may have {_MAX_CALLS_OF_A_DEVICE} calls in progress")
            self._open_calls[name] += 1
        try:
            yield
        finally:
            with self._counting:
                self._open_calls[name] -= 1
                if not self._open_calls[name]:
                    del self._open_calls[name]
