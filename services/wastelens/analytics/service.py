"""Recording answers once each, and counting them."""

from collections.abc import Callable
from pathlib import Path

import grpc
from sqlalchemy import ColumnElement, func, insert, select

from wastelens.analytics import devices
from wastelens.analytics.tables import items, observations
from wastelens.client.errors import invalid
from wastelens.client.results import profile_name, state_name
from wastelens.runtime.callers import READERS, SERVICES, caller
from wastelens.runtime.database import Database
from wastelens.runtime.rpc import rpc
from wastelens.runtime.settings import Settings
from wastelens.runtime.times import checked_range, checked_time
from wastelens.v1 import analytics_pb2 as messages
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceServicer
from wastelens.v1.types_pb2 import Item

_MAX_BATCH = 1000


class AnalyticsService(AnalyticsServiceServicer):
    def __init__(
        self, settings: Settings, before_counting: Callable[[], object] = lambda: None
    ) -> None:
        """`before_counting` lets an outbox in the same process hand in its latest answers."""
        self.database = Database(settings, Path(__file__).parent / "migrations")
        self._before_counting = before_counting

    @rpc(SERVICES)
    def RecordObservations(
        self, request: messages.RecordObservationsRequest, context: grpc.ServicerContext
    ) -> messages.RecordObservationsResponse:
        if len(request.observations) > _MAX_BATCH:
            raise invalid(
                f"expected up to {_MAX_BATCH} observations, got {len(request.observations)}"
            )
        # Of two with one key the first counts, as it would across two calls.
        by_key = {observation.key: observation for observation in reversed(request.observations)}
        if "" in by_key:
            raise invalid("an observation has no key")
        if not by_key:
            return messages.RecordObservationsResponse()
        # In one order, so that two replicas with the same retries never deadlock.
        pictures = [by_key[key] for key in sorted(by_key) if not by_key[key].heartbeat]
        add = self.database.insert(observations).on_conflict_do_nothing(index_elements=["key"])
        add_new = add.returning(observations.c.id, observations.c.key)
        with self.database.writing() as connection:
            rows = list(map(_observation_row, pictures))
            added = connection.execute(add_new, rows).all() if rows else []
            item_rows = [
                _item_row(observation_id, position, item)
                for observation_id, key in added
                for position, item in enumerate(by_key[key].items)
            ]
            if item_rows:
                connection.execute(insert(items), item_rows)
            devices.note(self.database, connection, by_key.values())
        return messages.RecordObservationsResponse(new_count=len(added))

    @rpc(READERS)
    def GetComposition(
        self, request: messages.GetCompositionRequest, context: grpc.ServicerContext
    ) -> messages.Composition:
        chosen = _filters(request)
        self._before_counting()
        groups = (items.c.category, items.c.stream, items.c.unsure)
        counts = select(*groups, func.count()).group_by(*groups)
        if chosen:
            counts = counts.join_from(items, observations).where(*chosen)
        with self.database.reading() as connection:
            pictures = connection.scalar(
                select(func.count()).select_from(observations).where(*chosen)
            )
            composition = messages.Composition(picture_count=pictures or 0)
            for category, stream, unsure, count in connection.execute(counts):
                composition.item_count += count
                composition.streams[stream] += count
                if unsure:
                    composition.unsure_count += count
                else:
                    composition.categories[category] += count
        return composition

    @rpc(READERS)
    def ListDeviceStatus(
        self, request: messages.ListDeviceStatusRequest, context: grpc.ServicerContext
    ) -> messages.ListDeviceStatusResponse:
        self._before_counting()
        with self.database.reading() as connection:
            return devices.status_page(connection, request)


def _filters(request: messages.GetCompositionRequest) -> list[ColumnElement[bool]]:
    (start, end), sites = checked_range(request), caller().chosen_sites(request.site_id)
    filters = [observations.c.site_id.in_(sites)] if sites else []
    return [
        *filters,
        *([observations.c.captured_at >= start] if start else []),
        *([observations.c.captured_at < end] if end else []),
    ]


def _observation_row(observation: messages.Observation) -> dict[str, object]:
    return {
        "key": observation.key,
        "device_id": observation.device_id,
        "site_id": observation.site_id,
        "request_id": observation.request_id,
        "captured_at": checked_time("captured_at", observation.captured_at),
        "received_at": checked_time("received_at", observation.received_at),
        "state": state_name(observation.decision),
        "stream": observation.decision.stream,
        "hazard": observation.decision.hazard,
        "profile": profile_name(observation.profile),
        "model_version": observation.model_version,
        "rule_set_version": observation.rule_set_version,
        "clock_wrong": observation.clock_wrong,
    }


def _item_row(observation_id: int, position: int, item: Item) -> dict[str, object]:
    return {
        "observation_id": observation_id,
        "position": position,
        "category": item.category,
        "grade": item.grade,
        "stream": item.stream,
        "confidence": item.confidence,
        "unsure": item.unsure,
        "hazard": item.hazard,
        "box_left": item.box.left,
        "box_top": item.box.top,
        "box_right": item.box.right,
        "box_bottom": item.box.bottom,
    }
