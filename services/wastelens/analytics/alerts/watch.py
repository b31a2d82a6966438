"""Looking for the causes of alerts, time and again."""

from wastelens.analytics.alerts import duties
from wastelens.analytics.alerts.board import Board
from wastelens.analytics.alerts.causes import Causes
from wastelens.analytics.counting import COUNTING
from wastelens.analytics.slicing import Streams
from wastelens.runtime.database import Database
from wastelens.runtime.settings import Settings
from wastelens.v1 import alerts_pb2

# With how many rounds lie between two looks. The last two sum every device's days.
_CHECKS = (
    (alerts_pb2.ALERT_KIND_FULL, Causes.full, 1),
    (alerts_pb2.ALERT_KIND_SILENT, Causes.silent, 1),
    (alerts_pb2.ALERT_KIND_CONTAMINATION, Causes.contamination, 10),
    (alerts_pb2.ALERT_KIND_CONFIDENCE, Causes.confidence, 10),
)


def look(database: Database, board: Board, settings: Settings, streams: Streams) -> None:
    for kind, find, rounds in _CHECKS:
        if duties.claim(database, find.__name__, (rounds - 0.1) * settings.alert_seconds):
            with database.reading() as connection:
                alerted = board.open_of(connection, kind)
                causes = find(Causes(connection, settings, streams), alerted)
            if causes.keys() != alerted:
                with database.writing(COUNTING) as connection:
                    board.settle(connection, kind, causes)
