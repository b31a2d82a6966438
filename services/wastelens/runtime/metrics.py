"""Every Prometheus metric. infra/prometheus/alerts.yml is written against these."""

from prometheus_client import Counter, Gauge, Histogram

CALLS = Counter("wastelens_calls", "Finished gRPC calls", ["method", "code"])
CALL_SECONDS = Histogram(
    "wastelens_call_seconds",
    "Time taken by successful gRPC calls",
    ["method"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
)
HTTP_REFUSALS = Counter("wastelens_http_refusals", "Failed HTTP requests", ["status"])
DECISIONS = Counter("wastelens_decisions", "Answers of Detect", ["state", "degraded"])
FRAMES = Counter("wastelens_frames", "Frames of belt cameras", ["fate"])
READY = Gauge("wastelens_ready", "1 while a service can answer", ["service"])
DEPENDENCY_UP = Gauge("wastelens_dependency_up", "1 while its last use worked", ["dependency"])
OUTBOX_BYTES = Gauge("wastelens_outbox_bytes", "Waiting on this replica's disk", ["kind"])
OUTBOX_LIMIT_BYTES = Gauge("wastelens_outbox_limit_bytes", "Answers of this size stop requests")
PICTURES_DROPPED = Counter("wastelens_pictures_dropped", "Review pictures given up for room or age")
