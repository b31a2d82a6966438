"""OpenTelemetry traces, and the request id that they and the logs carry."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import structlog
from opentelemetry import trace

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
# Polls would outnumber the traces that anyone looks at.
_POLLS = ("ListSites", "ListKeyChanges", "Check", "Export")


def name_request(request_id: str, device_id: str) -> None:
    structlog.contextvars.bind_contextvars(request_id=request_id, device_id=device_id)
    trace.get_current_span().set_attributes(
        {"wastelens.request_id": request_id, "wastelens.device_id": device_id}
    )


@contextmanager
def tracing(service_name: str) -> Iterator[None]:
    """Exports traces of all servers and channels made inside, if a collector is named."""
    if not any(map(os.environ.get, _ENDPOINTS)):
        yield
        return

    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    from opentelemetry.instrumentation import grpc as instruments
    from opentelemetry.instrumentation.grpc import filters
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    os.environ.setdefault("OTEL_SERVICE_NAME", service_name)
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    polls: list[Any] = [filters.method_name(name) for name in _POLLS]
    wanted = filters.negate(filters.any_of(*polls))
    for instrumentor in (
        instruments.GrpcInstrumentorServer,
        instruments.GrpcInstrumentorClient,
        instruments.GrpcAioInstrumentorClient,
    ):
        instrumentor(filter_=wanted).instrument()
    try:
        yield
    finally:
        provider.shutdown()
