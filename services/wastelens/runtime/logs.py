"""Logs, on standard error so that they never mix with a command's results."""

import logging
import sys

import structlog


def configure_logging(level: int = logging.INFO) -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"]),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )


class Outage:
    """Logs when a dependency stops and starts working, and not each failure in between."""

    def __init__(self, dependency: str) -> None:
        self._dependency, self._ongoing = dependency, False

    def failed(self, error: Exception) -> None:
        if not self._ongoing:
            cause = error.details() if hasattr(error, "details") else str(error)
            structlog.get_logger().warning("not reachable", what=self._dependency, cause=cause)
        self._ongoing = True

    def worked(self) -> None:
        if self._ongoing:
            structlog.get_logger().info("reachable again", what=self._dependency)
        self._ongoing = False
