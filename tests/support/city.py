"""Recording made-up answers straight into analytics."""

import uuid
from datetime import UTC, datetime

import numpy as np

from tests.support.servers import eventually
from tests.support.stored import store_picture, unique
from wastelens.simulation.drawn import drawn_pieces, on_a_tray
from wastelens.v1.analytics_pb2 import KeptPicture, Observation, RecordObservationsRequest
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.pictures_pb2 import Picture
from wastelens.v1.reviews_pb2 import ReviewLabel
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.types_pb2 import Box, Decision, Item
from wastelens.vision.decoding import to_jpeg
from wastelens.vision.rules import load_rule_set

RULES = load_rule_set("four-stream")
MIDDLE = Box(left=0.25, top=0.25, right=0.75, bottom=0.75)


def item(kind, confidence=0.9):
    """Like "glass", "plastic/film", or "glass?" for an unsure one."""
    category, _, grade = kind.removesuffix("?").partition("/")
    unsure = kind.endswith("?")
    return Item(
        category=category,
        grade=grade,
        stream=RULES.fallback if unsure else RULES.stream_of(category),
        confidence=confidence,
        unsure=unsure,
        hazard=category in RULES.hazardous,
        box=Box(left=25, top=25, right=75, bottom=75),
    )


def answer(site_id, *kinds, at=None, device="bin", model="m1", kept=None, confidence=0.9, **fields):
    items, now = [item(kind, confidence) for kind in kinds], datetime.now(UTC)
    if kept:
        reason = Picture.Reason.Value(f"REASON_{kept.upper()}")
        fields["kept"] = KeptPicture(reason=reason, region=Box(right=100, bottom=100))
    return Observation(
        **{"key": uuid.uuid4().hex, "received_at": at or now} | fields,
        site_id=site_id,
        device_id=device,
        captured_at=at or now,
        items=items,
        decision=Decision(hazard=any(one.hazard for one in items)),
        model_version=model,
    )


def labels(*kinds):
    return [
        ReviewLabel(category=one.category, grade=one.grade, box=MIDDLE) for one in map(item, kinds)
    ]


def record(server, observations):
    observations = list(observations)
    if not hasattr(server, "analytics"):
        server.analytics = server.stub(AnalyticsServiceStub)
    for start in range(0, len(observations), 1000):
        batch = observations[start : start + 1000]
        server.analytics.RecordObservations(RecordObservationsRequest(observations=batch))
    return observations


def keep(server, observation, content=None):
    """Gives storage the observation's picture."""
    observation.kept.picture_id = store_picture(
        server.stub(StorageServiceStub),
        content or unique(),
        observation_key=observation.key,
        site_id=observation.site_id,
    )
    return observation


def new_site(server, **place):
    return server.client.update_place(f"s{uuid.uuid4().hex[:12]}", **place).site_id


def send_drawn_items(client, site_id, count):
    """The shipped model takes most of them for batteries. Gives the truth by device."""
    rng = np.random.default_rng(0)
    pieces = {f"bin-{number}": piece for number, piece in enumerate(drawn_pieces(count, rng))}
    client.update_site(site_id)
    for device_id, piece in pieces.items():
        image = to_jpeg(np.asarray(on_a_tray(piece, rng)))
        client.detect(image, site_id=site_id, device_id=device_id, profile="fast")
    eventually(lambda: len(list(client.reviews(site_id=site_id))) == count)
    return {device_id: piece.category for device_id, piece in pieces.items()}


def review_all(client, site_id, truth):
    for review in list(client.reviews(site_id=site_id)):
        box = review.labels[0].box if review.labels else MIDDLE
        label = ReviewLabel(category=truth[review.device_id], box=box)
        client.submit_review(review.observation_key, [label])
