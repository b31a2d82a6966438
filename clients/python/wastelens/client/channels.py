"""Channel options: message sizes, reconnection and retries."""

import json

from wastelens.client.limits import MAX_MESSAGE_BYTES

DEFAULT_ADDRESS = "localhost:50051"
DEFAULT_TIMEOUT_SECONDS = 30.0

# Only calls that change nothing when they are repeated.
_REPEATABLE = {
    "DetectionService": ["Detect"],
    "ClassificationService": ["Classify"],
    "AnalyticsService": ["GetComposition"],
    "StorageService": ["UpdateSite", "ListSites", "ListModels", "PromoteModel"],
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

BASE_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A web proxy named in the environment is no way to a server on this machine or its LAN.
    ("grpc.enable_http_proxy", 0),
]
RETRYING_OPTIONS = [
    *BASE_OPTIONS,
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    # gRPC does not retry a request larger than this buffer, which is 256 KiB by default.
    ("grpc.per_rpc_retry_buffer_size", MAX_MESSAGE_BYTES),
]
