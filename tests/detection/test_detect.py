import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from PIL import ExifTags, Image

from tests.support.pictures import bare_floor, battery_on_floor, encoded
from tests.support.servers import Server
from wastelens.client import WastelensError
from wastelens.vision.rules import rule_set_text

PROFILES = ["fast", "accurate"]


def edges(item):
    return [item.box.left, item.box.top, item.box.right, item.box.bottom]


@pytest.mark.parametrize("profile", PROFILES)
def test_a_battery_is_found_and_flagged(server, battery, profile):
    answer = server.client.detect(battery, profile=profile)
    (item,) = answer.items
    assert (item.category, item.stream, item.hazard) == ("battery", "hazardous", True)
    assert edges(item)[:2] == pytest.approx([70, 90], abs=15)
    assert (answer.decision.state, answer.decision.hazard) == ("sorted", True)
    assert (answer.profile, answer.degraded) == (profile, False)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(
    "image",
    [
        bare_floor(),
        *(Image.new("RGB", (640, 480), c) for c in ("black", "white")),
        bare_floor(1, 1),
    ],
    ids=["floor", "black", "white", "one pixel"],
)
def test_nothing_here_is_an_answer(server, image, profile):
    answer = server.client.detect(encoded(image), profile=profile)
    assert (answer.items, answer.decision.state, answer.decision.stream) == ([], "empty", None)


def test_boxes_are_in_the_upright_image(server, battery):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways = encoded(
        battery_on_floor().transpose(Image.Transpose.ROTATE_90), exif=exif, quality=92
    )
    turned, upright = server.client.detect(sideways), server.client.detect(battery)
    assert (turned.width, turned.height) == (640, 480)
    assert edges(turned.items[0]) == pytest.approx(edges(upright.items[0]), abs=4)


def test_a_large_phone_photo_passes_every_hop(server, battery):
    pixels = np.asarray(battery_on_floor().resize((8192, 6144))) // 8 * 7
    pixels += np.random.default_rng(0).integers(0, 28, (6144, 8192, 1), np.uint8)
    photo = encoded(Image.fromarray(pixels), quality=94)
    assert len(photo) > 20e6
    over_grpc = server.client.detect(photo)
    expected = np.array(edges(server.client.detect(battery).items[0])) * 12.8
    assert edges(over_grpc.items[0]) == pytest.approx(expected, abs=150)
    for upload in ({"content": photo}, {"files": {"image": photo}}):
        assert server.http.post("/v1/detect", **upload).json()["width"] == 8192


def test_each_site_has_its_own_rules(server, site, battery):
    server.client.update_site(site, rule_set_text("germany"))
    answer = server.client.detect(battery, site_id=site)
    assert (answer.decision.stream, answer.rule_set_version[:7]) == ("sammelstelle", "germany")
    assert server.client.detect(battery).decision.stream == "hazardous"


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ({"site_id": "nowhere"}, grpc.StatusCode.NOT_FOUND, "no site 'nowhere'"),
        ({"site_id": "../x"}, grpc.StatusCode.INVALID_ARGUMENT, "site: expected"),
        ({"min_confidence": 50}, grpc.StatusCode.INVALID_ARGUMENT, "min_confidence"),
        ({"min_confidence": float("nan")}, grpc.StatusCode.INVALID_ARGUMENT, "min_confidence"),
        ({"request_id": "x" * 200}, grpc.StatusCode.INVALID_ARGUMENT, "request_id"),
    ],
)
def test_bad_requests_are_named(server, battery, options, code, message):
    with pytest.raises(WastelensError, match=message) as refusal:
        server.client.detect(battery, **options)
    assert refusal.value.code == code


def test_health_and_reflection(server):
    with grpc.insecure_channel(server.address) as channel:
        services = ProtoReflectionDescriptorDatabase(channel).get_services()
        ours = [name for name in services if name.startswith("wastelens.v1.")]
        assert len(ours) == 7
        for name in ["", *ours]:
            reply = health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(service=name)
            )
            assert reply.status == health_pb2.HealthCheckResponse.SERVING


def test_without_classification_the_detector_answers_and_says_so(tmp_path, battery):
    with Server(tmp_path, only="detection") as alone:
        answer = alone.client.detect(battery)
    assert answer.degraded
    assert answer.items[0].category == "battery"


@pytest.mark.parametrize("profile", PROFILES)
def test_real_items_get_their_category(server, data, profile):
    photos = [
        (name, path)
        for name in ("cardboard", "glass", "metal", "paper", "plastic")
        for path in sorted((data / "trashnet/valid" / name).iterdir())[:8]
    ]
    answers = [(name, server.client.detect(path, profile=profile).items) for name, path in photos]
    assert sum(bool(items) and items[0].category == name for name, items in answers) >= 30
