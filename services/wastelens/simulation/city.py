"""A made-up city's past weeks: its bins, a model that errs, a better one, and an audit of both."""

import random
import uuid
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta

from wastelens.client import Client
from wastelens.client.channels import BASE_OPTIONS, open_channel
from wastelens.v1.analytics_pb2 import KeptPicture, Observation, RecordObservationsRequest
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.pictures_pb2 import Picture
from wastelens.v1.reviews_pb2 import ReviewLabel
from wastelens.v1.types_pb2 import Box, Item
from wastelens.vision.rules import DEFAULT_RULE_SET, load_rule_set

ZONE = "Europe/Berlin"
_DAYS, _NEW_MODEL_DAYS_AGO, _PICTURES, _AUDITED_SHARE = 42, 12, 14_000, 0.04
_DISTRICTS = {
    "Harbour": (0.02, -0.04),
    "Old Town": (0, 0),
    "Hillside": (0.025, 0.035),
    "Parkway": (-0.02, 0.04),
}
_SITES = ("market", "station", "school", "park")
_CONTENTS = {
    "recyclable": {"plastic": 9, "paper": 5, "cardboard": 3, "glass": 2, "metal": 3},
    "kitchen": {"organic": 1},
    "other": {"other": 1},
}
_TAKEN_FOR = {"glass": "plastic", "cardboard": "paper", "metal": "plastic", "other": "plastic"}
_BOX = Box(right=1, bottom=1)


def add_past(address: str) -> None:
    """To a server that needs no key."""
    rng = random.Random(0)
    with Client(address) as client, closing(open_channel(address, BASE_OPTIONS, None)) as channel:
        lines, sloppiness = ["site,device,name,district,time_zone,lat,lon,stream"], {}
        for district, (north, east) in _DISTRICTS.items():
            for kind in _SITES:
                site = f"{district} {kind}"
                where = 53 + north + rng.gauss(0, 0.006), 9 + east + rng.gauss(0, 0.01)
                lines.append(f"{site},,{site},{district},{ZONE},{where[0]:.4f},{where[1]:.4f},")
                lines += [f"{site},{stream}-bin,,,,,,{stream}" for stream in _CONTENTS]
                sloppiness[site.lower().replace(" ", "-")] = 0.04 + 0.6 * rng.random() ** 2
        client.import_places("\n".join(lines).encode())
        past = list(_pictures(sloppiness, rng))
        for start in range(0, len(past), 1000):
            batch = [observation for observation, _ in past[start : start + 1000]]
            AnalyticsServiceStub(channel).RecordObservations(
                RecordObservationsRequest(observations=batch)
            )
        for observation, truth in past:
            if observation.HasField("kept"):
                client.submit_review(observation.key, [ReviewLabel(category=truth, box=_BOX)])


def _pictures(
    sloppiness: dict[str, float], rng: random.Random
) -> Iterator[tuple[Observation, str]]:
    rules, now, sites = load_rule_set(DEFAULT_RULE_SET), datetime.now(UTC), list(sloppiness)
    for _ in range(_PICTURES):
        days_ago, site_id = rng.uniform(0, _DAYS), rng.choice(sites)
        if site_id == sites[-1] and days_ago < 6:
            continue  # its bins have lost power
        meant, strayed = rng.choices(list(_CONTENTS), [5, 2, 2], k=2)
        mix = _CONTENTS[strayed if rng.random() < sloppiness[site_id] else meant]
        (truth,), is_new = (
            rng.choices(list(mix), list(mix.values())),
            days_ago < _NEW_MODEL_DAYS_AGO,
        )
        errs, unsure = (
            rng.random() < (0.1 if is_new else 0.35),
            rng.random() < (0.03 if is_new else 0.06),
        )
        seen = _TAKEN_FOR.get(truth, truth) if errs else truth
        stream = rules.fallback if unsure else rules.stream_of(seen)
        observation = Observation(
            key=uuid.uuid4().hex,
            site_id=site_id,
            device_id=f"{meant}-bin",
            items=[Item(category=seen, stream=stream, unsure=unsure, confidence=0.85, box=_BOX)],
            model_version="made-up-2" if is_new else "made-up-1",
        )
        for time in (observation.captured_at, observation.received_at):
            time.FromDatetime(now - timedelta(days_ago))
        if rng.random() < _AUDITED_SHARE:
            observation.kept.CopyFrom(KeptPicture(reason=Picture.REASON_AUDIT))
        yield observation, truth
