import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from infra.local.programs import free_port
from tests.support.data import ROOT
from tests.support.servers import Server, eventually, outcome
from wastelens.v1.analytics_pb2 import Observation, RecordObservationsRequest
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.detection_pb2 import DetectRequest

NOW = datetime.now(UTC)


def test_heartbeats_bring_readings_and_count_nothing(server, site):
    server.client.heartbeat(device_id="a", site_id=site, fill_percent=0, weight_grams=1200)
    assert server.http.post(f"/v1/heartbeat?device_id=a&site_id={site}&weight_grams=900").is_success
    in_the_body = server.http.post("/v1/heartbeat?device_id=a", json={"fill_percent": 80})
    assert (in_the_body.status_code, "in the URL" in in_the_body.text) == (400, True)
    (device,) = server.http.get(f"/v1/devices?site_id={site}").json()["devices"]
    assert (device["fill_percent"], device["weight_grams"]) == (0, 900)
    assert server.client.composition(site_id=site).picture_count == 0
    for bad in ({"fill_percent": 101}, {"weight_grams": float("nan")}, {"device_id": ""}):
        assert outcome(server.client.heartbeat, **{"device_id": "a"} | bad) == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    ("clock", "wrong"),
    [
        (datetime(1970, 1, 1, tzinfo=UTC), True),
        (NOW + timedelta(days=365), True),
        (NOW - timedelta(days=40), False),
    ],
)
def test_a_wrong_clock_is_flagged_and_replaced(server, site, battery, clock, wrong):
    answer = server.client.detect(
        battery, site_id=site, device_id="a", captured_at=clock, profile="fast"
    )
    today = server.client.composition(NOW, NOW + timedelta(days=1), site)
    (device,) = server.client.device_status(site)
    assert (answer.clock_wrong, device.clock_wrong, today.item_count) == (wrong, wrong, wrong)


def test_a_late_upload_does_not_replace_newer_readings(office):
    def report(device_id, hours_ago, fill_percent):
        return Observation(
            key=f"late {device_id} {hours_ago}",
            device_id=device_id,
            site_id="late",
            captured_at=NOW - timedelta(hours=hours_ago),
            received_at=NOW,
            readings={"fill_percent": fill_percent},
            heartbeat=True,
        )

    record = office.stub(AnalyticsServiceStub).RecordObservations
    for hours_ago, fill_percent in ((1, 10), (5, 90), (1, 10)):
        for names in (range(600), range(600, 1100)):
            reports = [report(f"bin {name}", hours_ago, fill_percent) for name in names]
            record(RecordObservationsRequest(observations=reports))
    assert [one.fill_percent for one in office.client.device_status("late")] == [10] * 1100


def test_a_protobuf_body(server, battery):
    headers, body = (
        {"content-type": "application/x-protobuf"},
        DetectRequest(image=battery, request_id="7"),
    )
    post = server.http.post
    assert (
        post("/v1/detect", content=body.SerializeToString(), headers=headers).json()["request_id"]
        == "7"
    )
    assert (
        post(
            "/v1/detect?record=false", content=body.SerializeToString(), headers=headers
        ).status_code
        == 400
    )
    assert (
        "not a wastelens.v1.DetectRequest"
        in post("/v1/detect", content=battery, headers=headers).text
    )


def test_the_raspberry_pi_example_uploads_later_with_the_capture_time(tmp_path, battery):
    port, spool = free_port(), tmp_path / "spool"
    (tmp_path / "a.jpg").write_bytes(battery)
    command = [
        sys.executable,
        ROOT / "clients/python/examples/raspberry_pi.py",
        f"127.0.0.1:{port}",
    ]
    command += ["--spool", spool, "--camera", f"cat {tmp_path}/a.jpg"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as pi:
        print(file=pi.stdin, flush=True)
        assert pi.stdout.readline().startswith("offline")
        back_at = datetime.now(UTC)
        with Server(tmp_path / "data", grpc_port=port) as server:
            eventually(lambda: not any(spool.iterdir()))
            assert pi.communicate("\n")[0] == "hazardous\n"
            counts = [server.client.composition(end=end).item_count for end in (back_at, None)]
    assert counts == [1, 2]
