"""Answers as plain values. `dataclasses.asdict` gives the JSON of the HTTP API and the CLI."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from wastelens.client.errors import WastelensError, invalid
from wastelens.v1 import analytics_pb2, classification_pb2, detection_pb2, types_pb2


def _share(value: float) -> float:
    return round(value, 4)


def state_name(decision: types_pb2.Decision) -> str:
    return types_pb2.Decision.State.Name(decision.state).removeprefix("STATE_").lower()


def profile_name(profile: "types_pb2.Profile.ValueType") -> str:
    return types_pb2.Profile.Name(profile).removeprefix("PROFILE_").lower()


@dataclass(frozen=True)
class Box:
    """Pixels of the upright image."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def from_message(cls, box: types_pb2.Box) -> Self:
        return cls(*(round(edge, 1) for edge in (box.left, box.top, box.right, box.bottom)))


@dataclass(frozen=True)
class Item:
    category: str
    confidence: float
    stream: str
    box: Box
    unsure: bool
    hazard: bool
    grade: str | None

    @classmethod
    def from_message(cls, item: types_pb2.Item) -> Self:
        return cls(
            category=item.category,
            confidence=_share(item.confidence),
            stream=item.stream,
            box=Box.from_message(item.box),
            unsure=item.unsure,
            hazard=item.hazard,
            grade=item.grade or None,
        )


@dataclass(frozen=True)
class Decision:
    """`state` is sorted, empty, mixed or unsure. An empty picture has no stream."""

    state: str
    stream: str | None
    hazard: bool


@dataclass(frozen=True)
class Answer:
    width: int
    height: int
    items: list[Item]
    decision: Decision
    request_id: str
    profile: str
    degraded: bool
    model_version: str
    rule_set_version: str
    clock_wrong: bool = False
    omitted_count: int = 0

    @classmethod
    def from_message(cls, response: detection_pb2.DetectResponse) -> Self:
        decision = response.decision
        return cls(
            width=response.width,
            height=response.height,
            items=[Item.from_message(item) for item in response.items],
            decision=Decision(state_name(decision), decision.stream or None, decision.hazard),
            request_id=response.request_id,
            profile=profile_name(response.profile),
            degraded=response.degraded,
            model_version=response.model_version,
            rule_set_version=response.rule_set_version,
            clock_wrong=response.clock_wrong,
            omitted_count=response.omitted_count,
        )


@dataclass(frozen=True)
class Vote:
    member: str
    weight: float
    category: str
    confidence: float


@dataclass(frozen=True)
class Classification:
    category: str
    confidence: float
    grade: str | None
    probabilities: dict[str, float]
    votes: list[Vote]
    model_version: str

    @classmethod
    def from_message(
        cls, one: classification_pb2.Classification, response: classification_pb2.ClassifyResponse
    ) -> Self:
        return cls(
            category=one.category,
            confidence=_share(one.confidence),
            grade=one.grades.get(one.category),
            probabilities=dict(
                zip(response.categories, map(_share, one.probabilities), strict=True)
            ),
            votes=[
                Vote(vote.member, _share(vote.weight), vote.category, _share(vote.confidence))
                for vote in one.votes
            ],
            model_version=response.model_version,
        )


@dataclass(frozen=True)
class Composition:
    picture_count: int
    item_count: int
    unsure_count: int
    categories: dict[str, int]
    streams: dict[str, int]

    @classmethod
    def from_message(cls, counts: analytics_pb2.Composition) -> Self:
        categories, streams = (
            dict(sorted(group.items(), key=lambda entry: (-entry[1], entry[0])))
            for group in (counts.categories, counts.streams)
        )
        return cls(
            counts.picture_count, counts.item_count, counts.unsure_count, categories, streams
        )


@dataclass(frozen=True)
class Heartbeat:
    clock_wrong: bool
    server_time: datetime

    @classmethod
    def from_message(cls, response: detection_pb2.HeartbeatResponse) -> Self:
        return cls(response.clock_wrong, response.server_time.ToDatetime(UTC))


@dataclass(frozen=True)
class DeviceStatus:
    device_id: str
    site_id: str
    last_seen_at: datetime | None
    clock_wrong: bool
    fill_percent: float | None
    weight_grams: float | None
    intended_stream: str = ""
    retired: bool = False
    is_belt: bool = False

    @classmethod
    def from_message(cls, status: analytics_pb2.DeviceStatus) -> Self:
        readings = {field.name: round(value, 2) for field, value in status.readings.ListFields()}
        return cls(
            status.device_id,
            status.site_id,
            status.last_seen_at.ToDatetime(UTC) if status.HasField("last_seen_at") else None,
            status.clock_wrong,
            readings.get("fill_percent"),
            readings.get("weight_grams"),
            status.intended_stream,
            status.retired,
            status.is_belt,
        )


def classifications(
    response: classification_pb2.ClassifyResponse, unread: dict[int, WastelensError]
) -> list[Classification | WastelensError]:
    """For each picture its answer, or the error that it alone met."""
    return [
        unread.get(place, invalid(one.error))
        if one.error
        else Classification.from_message(one, response)
        for place, one in enumerate(response.classifications)
    ]


def only(results: list[Classification | WastelensError]) -> Classification:
    (result,) = results
    if isinstance(result, WastelensError):
        raise result
    return result
