"""Logs, on standard error so that they never mix with a command's results."""

import logging
import sys

import grpc
import structlog
from opentelemetry import trace
from structlog.typing import EventDict, Processor

from wastelens.client.errors import describe
from wastelens.runtime.keys import without_keys
from wastelens.runtime.metrics import DEPENDENCY_UP


def configure_logging(level: int = logging.INFO) -> None:
    """Libraries' warnings take the same form as our own lines."""
    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        _add_trace_id,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"]),
        lambda _logger, _level, line: without_keys(str(line)),
    ]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler()
    without_meta = structlog.stdlib.ProcessorFormatter.remove_processors_meta
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processors=[without_meta, *processors])
    )
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler])
    # It warns at each retry of an outage that we report once.
    logging.getLogger("urllib3").setLevel(logging.ERROR)


def _add_trace_id(_logger: object, _level: str, event: EventDict) -> EventDict:
    if (span := trace.get_current_span().get_span_context()).is_valid:
        event["trace_id"] = trace.format_trace_id(span.trace_id)
    return event


class Outage:
    """Logs when a dependency stops and starts working, and not each failure in between."""

    def __init__(self, dependency: str) -> None:
        self._dependency, self._ongoing = dependency, False

    def failed(self, error: Exception) -> None:
        if not self._ongoing:
            cause = describe(error) if isinstance(error, grpc.RpcError) else str(error)
            structlog.get_logger().warning("not working", what=self._dependency, cause=cause)
        self._ongoing = True
        DEPENDENCY_UP.labels(self._dependency).set(0)

    def worked(self) -> None:
        if self._ongoing:
            structlog.get_logger().info("working again", what=self._dependency)
        self._ongoing = False
        DEPENDENCY_UP.labels(self._dependency).set(1)
