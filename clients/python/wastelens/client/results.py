"""Answers as plain values. `dataclasses.asdict` gives the JSON of the HTTP API and the CLI."""

from dataclasses import dataclass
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
        edges = (item.box.left, item.box.top, item.box.right, item.box.bottom)
        return cls(
            category=item.category,
            confidence=_share(item.confidence),
            stream=item.stream,
            box=Box(*(round(edge, 1) for edge in edges)),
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
