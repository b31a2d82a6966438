"""Channels: keys, TLS, message sizes, keepalive, reconnection and retries."""

import ipaddress
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import grpc

from wastelens.client.errors import invalid
from wastelens.client.limits import MAX_MESSAGE_BYTES

DEFAULT_ADDRESS = "localhost:50051"
DEFAULT_TIMEOUT_SECONDS = 30.0
KEEPALIVE_MS = 60_000

# Only calls that change nothing when they are repeated.
_REPEATABLE = {
    "DetectionService": ["Detect", "Heartbeat"],
    "ClassificationService": ["Classify"],
    "AnalyticsService": ["GetComposition", "ListDeviceStatus"],
    "StorageService": [
        *("UpdateSite", "ListSites", "GetModel", "ListModels", "PromoteModel"),
        *("ListDevices", "RevokeDevice", "ListPictures", "GetDataset", "ListDatasets"),
        "FindValidSet",
    ],
}
_SERVICE_CONFIG = {
    "methodConfig": [
        {
            "name": [
                {"service": f"wastelens.v1.{service}", "method": method}
                for service, methods in _REPEATABLE.items()
                for method in methods
            ],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.25s",
                "maxBackoff": "2s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"],
            },
        }
    ]
}

Options = Sequence[tuple[str, int | str]]
BASE_OPTIONS: Options = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A web proxy named in the environment is no way to a server on this machine or its LAN.
    ("grpc.enable_http_proxy", 0),
]
# Pings find a connection that a NAT box or a dead machine has dropped without a word.
KEEPALIVE_OPTIONS: Options = [
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]
RETRYING_OPTIONS: Options = [
    *BASE_OPTIONS,
    *KEEPALIVE_OPTIONS,
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    # gRPC does not retry a request larger than this buffer, which is 256 KiB by default.
    ("grpc.per_rpc_retry_buffer_size", MAX_MESSAGE_BYTES),
]

File = str | os.PathLike[str]


@dataclass(frozen=True)
class Tls:
    """PEM files. `ca` replaces the public authorities; `cert` and `key` are for mutual TLS."""

    ca: File | None = None
    cert: File | None = None
    key: File | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        if bool(self.cert) != bool(self.key):
            raise invalid("mutual TLS needs both a certificate and its key")
        files = (self.ca, self.key, self.cert)
        return grpc.ssl_channel_credentials(*(Path(f).read_bytes() if f else None for f in files))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_on_this_machine(address: str) -> bool:
    return address.startswith("unix:") or is_loopback(address.rsplit(":", 1)[0].strip("[]"))


def open_channel(
    address: str,
    options: Options,
    key: str | None = None,
    tls: Tls | bool | None = None,
    flavour: ModuleType = grpc,
) -> Any:
    """Unless `tls` says otherwise, a key leaves this machine only inside TLS.

    `flavour` is grpc or grpc.aio.
    """
    if tls is None:
        tls = bool(key) and not _is_on_this_machine(address)
    if tls:
        credentials = (Tls() if tls is True else tls).credentials()
        channel = flavour.secure_channel(address, credentials, options)
    else:
        channel = flavour.insecure_channel(address, options)
    return _KeyedChannel(channel, key) if key else channel


def bearer(key: str) -> tuple[tuple[str, str], ...]:
    key = key.strip()  # as read from a file
    if not (key.isascii() and key.isprintable()):
        raise invalid("the key has characters that no key has: copy it again")
    return (("authorization", f"Bearer {key}"),)


class _KeyedChannel:
    """gRPC's own call credentials refuse channels without TLS, even on loopback."""

    def __init__(self, channel: Any, key: str) -> None:
        self._metadata, self.close = bearer(key), channel.close
        for kind in ("unary_unary", "unary_stream", "stream_unary", "stream_stream"):
            setattr(self, kind, partial(self._method, getattr(channel, kind)))

    def _method(self, make: Any, *arguments: object, **options: object) -> Any:
        return partial(make(*arguments, **options), metadata=self._metadata)
