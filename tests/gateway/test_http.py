from dataclasses import asdict

import pytest

from infra.local.programs import free_port
from tests.support.servers import Server
from wastelens.client.limits import MAX_IMAGE_BYTES
from wastelens.v1.detection_pb2 import DetectResponse


def test_raw_multipart_and_grpc_give_one_answer(server, battery):
    expected = asdict(server.client.detect(battery, request_id="7"))
    uploads = [
        {"content": battery},
        {"content": battery, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"content": iter([battery[:99], battery[99:]])},
        {"files": {"anything": ("a.JPG", battery)}, "data": {"submit": "Send"}},
    ]
    for upload in uploads:
        assert server.http.post("/v1/detect?request_id=7", **upload).json() == expected


def test_protobuf_on_request(server, battery):
    reply = server.http.post(
        "/v1/detect", content=battery, headers={"accept": "application/x-protobuf"}
    )
    assert reply.headers["content-type"] == "application/x-protobuf"
    assert DetectResponse.FromString(reply.content).items[0].category == "battery"


def test_classify(server, battery):
    assert server.http.post("/v1/classify", content=battery).json() == asdict(
        server.client.classify(battery)
    )
    assert server.http.post("/v1/classify", content=b"junk").status_code == 400


def test_answers_are_counted_by_capture_time(server, site, battery):
    for query in ("captured_at=2026-03-01T00:30:00+01:00", "record=false", "device_id=bin-1"):
        assert server.http.post(f"/v1/detect?site_id={site}&{query}", content=battery).is_success
    for query, count in (("", 2), ("from=2026-02-28T23:00:00Z&to=2026-03-01T00:00:00Z", 1)):
        counts = server.http.get(f"/v1/composition?site_id={site}&{query}").json()
        assert (counts["item_count"], counts["categories"]) == (count, {"battery": count})


def test_options_left_blank_are_not_given(server, battery):
    assert (
        server.http.get("/v1/composition?from=&to=").json()
        == server.http.get("/v1/composition").json()
    )
    assert server.http.post(
        "/v1/detect?profile=&captured_at=&request_id=", content=battery
    ).is_success


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/v1/detect?profile=quick", 400, "profile"),
        ("/v1/detect?recrod=false", 400, "recrod: no such option"),
        ("/v1/composition?start=2026-03-02T00:00:00Z", 400, "start"),
        ("/v1/detect?record=perhaps", 400, "record"),
        ("/v1/detect?min_confidence=nan", 400, "min_confidence"),
        ("/v1/detect?captured_at=2026", 400, "captured_at"),
        ("/v1/detect?captured_at=2026-03-01T00:30:00", 400, "timezone"),
        ("/v1/detect?captured_at=0001-01-01T00:00:00+09:00", 400, "captured_at"),
        ("/v1/detect?site_id=nowhere", 404, "nowhere"),
        ("/v1/composition?from=2026-03-02T00:00:00Z&to=2026-03-01T00:00:00Z", 400, "reversed"),
        ("/v1/composition?from=yesterday", 400, "from"),
    ],
)
def test_bad_options_are_named(server, battery, path, status, message):
    reply = server.http.post(path, content=battery) if "detect" in path else server.http.get(path)
    assert reply.status_code == status
    assert message in reply.json()["error"]


def test_bad_uploads_are_named_and_not_counted(server, site, battery):
    huge = battery.ljust(MAX_IMAGE_BYTES + 1, b"\0")
    cases = [
        ({"content": b""}, 400, "empty"),
        ({"content": battery[:2000]}, 400, "truncated"),
        ({"content": huge}, 413, "32 MB"),
        ({"content": iter([huge])}, 413, "32 MB"),
        ({"files": {"image": huge}}, 413, "32 MB"),
        ({"files": {"a": battery, "b": battery}}, 400, "one file"),
        ({"files": {"a": battery}, "data": {"record": "false"}}, 400, "record"),
        (
            {"content": b"x", "headers": {"content-type": "multipart/form-data; boundary=b"}},
            400,
            "one file",
        ),
    ]
    for upload, status, message in cases:
        reply = server.http.post(f"/v1/detect?site_id={site}", **upload)
        assert (reply.status_code, message in reply.json()["error"]) == (status, True), reply.text
    assert server.client.composition(site_id=site).picture_count == 0


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://elsewhere.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "rebound.example", "origin": "http://rebound.example"}, 403),
        ({"host": "localhost.rebound.example"}, 403),
        ({"host": "localhost:8080", "origin": "http://localhost:8080"}, 200),
        ({"host": "[::1]:8080"}, 200),
    ],
)
def test_only_its_own_pages_may_use_it(server, battery, headers, status):
    assert server.http.post("/v1/detect", content=battery, headers=headers).status_code == status
    assert server.http.get("/v1/composition", headers=headers).status_code == status


def test_openapi_describes_the_routes(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    assert set(paths) > {
        "/healthz",
        *(f"/v1/{name}" for name in ("detect", "classify", "composition", "heartbeat", "report")),
    }
    assert "multipart/form-data" in paths["/v1/detect"]["post"]["requestBody"]["content"]
    assert {"profile", "request_id"} < {
        p["name"] for p in paths["/v1/detect"]["post"]["parameters"]
    }


def test_with_no_detection_service_it_says_to_retry(server, tmp_path, battery):
    assert server.http.get("/healthz").status_code == 200
    with Server(tmp_path, only="gateway", grpc_port=free_port()) as alone:
        for reply in (alone.http.get("/healthz"), alone.http.post("/v1/detect", content=battery)):
            assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
            assert "127.0.0.1" not in reply.text
