import asyncio
import json
import socket
import threading
from types import SimpleNamespace

import grpc
import httpx
import pytest
from google.protobuf import message_factory

from tests.support.servers import Server, eventually, outcome
from tests.support.stored import create_dataset, image, store_picture, unique
from wastelens.client import AsyncClient
from wastelens.client.channels import bearer
from wastelens.v1 import (
    analytics_pb2,
    augmentation_pb2,
    classification_pb2,
    detection_pb2,
    evaluation_pb2,
    storage_pb2,
    training_pb2,
)
from wastelens.v1.devices_pb2 import ListKeyChangesRequest
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.bundles import SHIPPED_DETECTOR

METHODS = [
    method
    for module in (
        analytics_pb2,
        augmentation_pb2,
        classification_pb2,
        detection_pb2,
        evaluation_pb2,
        storage_pb2,
        training_pb2,
    )
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
]
FOR_SERVICES = {"RecordObservations", "CreateModel", "ListKeyChanges", "StorePicture"}
FOR_SERVICES |= {"CreateSites"}
FOR_VIEWERS = {"Classify", "GetComposition", "ListSites", "GetModel", "ListModels", "ListDevices"}
FOR_VIEWERS |= {"GetDataset", "ListDatasets", "FindValidSet", "GetJob", "ListJobs", "WatchJob"}
FOR_VIEWERS |= {"ListDeviceStatus", "GetReport", "ExportReport", "ListPlaces", "ListUnitMasses"}
FOR_VIEWERS |= {"ListAlerts", "GetLiveView"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyed"), keyless=False) as server:
        for site_id in ("north", "south"):
            server.client.update_site(site_id)
        keys = {
            role: server.client.add_device(role, role) for role in ("device", "viewer", "admin")
        }
        keys |= {
            f"north_{role}": server.client.add_device(f"north {role}", role, ["north"])
            for role in ("device", "viewer", "admin")
        }
        server.keys = SimpleNamespace(**keys)
        yield server
        assert [key for key in keys.values() if key in server.log()] == []


def allowed(server, key):
    """The calls that get past the key's check, be their empty request valid or not."""
    names = set()
    with grpc.insecure_channel(server.address) as channel:
        for method in METHODS:
            call = channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
            empty = message_factory.GetMessageClass(method.input_type)().SerializeToString()
            status = outcome(list, call(iter([empty]), metadata=bearer(key) if key else None))
            if status not in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
                names.add(method.name)
    return names


def test_each_role_reaches_its_own_calls_and_no_others(keyed):
    assert allowed(keyed, None) == allowed(keyed, "wl_" + "0" * 48) == set()
    assert allowed(keyed, keyed.keys.device) == {"Detect", "DetectStream", "Heartbeat", "Classify"}
    assert allowed(keyed, keyed.keys.viewer) == FOR_VIEWERS
    assert allowed(keyed, keyed.keys.admin) == {method.name for method in METHODS} - FOR_SERVICES
    assert keyed.is_serving()


def test_a_key_names_its_device_and_site(keyed, battery):
    north, anywhere = (
        keyed.client_with(keyed.keys.north_device),
        keyed.client_with(keyed.keys.device),
    )
    same = {"profile": "fast", "request_id": "1"}
    for _ in range(2):
        north.detect(battery, **same)
        anywhere.detect(battery, site_id="north", **same)
    anywhere.detect(battery, site_id="south")
    assert outcome(north.detect, battery, site_id="south") == "PERMISSION_DENIED"
    assert outcome(north.classify, battery, "default") == "PERMISSION_DENIED"
    assert outcome(north.detect, battery, device_id="device") == "PERMISSION_DENIED"

    viewer = keyed.client_with(keyed.keys.north_viewer)
    assert (viewer.composition().picture_count, keyed.client.composition().picture_count > 2) == (
        2,
        True,
    )
    assert outcome(viewer.composition, site_id="south") == "PERMISSION_DENIED"
    assert outcome(viewer.detect, battery) == "PERMISSION_DENIED"
    assert viewer.detect(battery, record=False).items


def test_an_admin_of_one_site_reaches_no_other(keyed):
    admin, stub = keyed.client_with(keyed.keys.north_admin), keyed.stub(StorageServiceStub)
    own, other = (store_picture(stub, unique(), site_id=name) for name in ("north", "south"))
    create_dataset(stub, "southern", [image(unique())], site_id="south")
    shared = keyed.client.add_model(SHIPPED_DETECTOR).version
    assert [site.site_id for site in admin.sites()] == ["north"]
    assert {one.site_id for one in admin.pictures()} == {"north"}
    assert {tuple(one.site_ids) for one in admin.devices()} == {("north",)}
    assert admin.promote(shared, force=True).site_id == admin.roll_back().site_id == "north"
    assert outcome(admin.read_picture, own) == "OK"
    assert (
        outcome(keyed.client_with(admin.add_device("deputy", "admin")).update_site, "south") != "OK"
    )

    as_admin = keyed.stub(StorageServiceStub, keyed.keys.north_admin)
    refused = [
        outcome(admin.update_site, "south"),
        outcome(admin.promote, shared, "south"),
        outcome(admin.add_device, "spy", "viewer", ["south"]),
        outcome(admin.revoke_device, "admin"),
        outcome(admin.read_picture, other),
        outcome(create_dataset, as_admin, "stolen", [image(picture_id=other)]),
        outcome(create_dataset, as_admin, "copy", [image(b"x")], parent_version="southern"),
    ]
    assert refused == ["PERMISSION_DENIED"] * 3 + ["NOT_FOUND"] * 4
    both = unique()
    for name in ("north", "south"):
        picture_id = store_picture(stub, both, site_id=name)
        create_dataset(stub, f"{name}-too", [image(both)], site_id=name)
    erased = admin.erase_picture(picture_id)
    assert (erased.review_count, erased.dataset_versions) == (1, ["north-too@1"])
    erased = keyed.client.erase_picture(picture_id)
    assert (erased.review_count, erased.dataset_versions) == (1, ["south-too@1"])


def test_http_needs_the_same_keys(keyed, battery):
    def status(path, key, content=None):
        headers = dict(bearer(key)) if key else {}
        method = "POST" if content else "GET"
        return httpx.request(
            method, keyed.url + path, headers=headers, content=content, trust_env=False
        ).status_code

    keys = keyed.keys
    order = (None, "nonsense", keys.device, keys.viewer, keys.north_viewer)
    assert [status("v1/detect", key, battery) for key in order] == [401, 401, 200, 403, 403]
    assert [status("v1/composition", key) for key in order] == [401, 401, 403, 200, 200]
    assert [status("metrics", key) for key in order] == [401, 401, 403, 200, 403]
    assert [status(path, None) for path in ("", "openapi.json", "healthz")] == [401, 401, 200]


def test_an_upload_without_a_key_is_refused_before_it_is_sent(keyed):
    with socket.create_connection(("127.0.0.1", httpx.URL(keyed.url).port), 10) as connection:
        connection.sendall(b"POST /v1/detect HTTP/1.1\r\nHost: a\r\nContent-Length: 999999\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_a_cookie_serves_only_the_dashboards_own_pages(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False) as browser:
        cookie = browser.post("v1/session", headers=dict(bearer(keyed.keys.viewer))).headers[
            "set-cookie"
        ]
        assert ("HttpOnly" in cookie, "SameSite=strict" in cookie) == (True, True)
        assert browser.get("v1/composition").status_code == 200
        assert (
            browser.get("v1/composition", headers={"origin": "http://127.0.0.1:1"}).status_code
            == 403
        )


def test_each_key_has_its_own_rate_limit(keyed, battery):
    slow, other = (keyed.client.add_device(name, calls_per_minute=3) for name in ("slow", "other"))
    replies = [
        keyed.http.post("v1/detect?profile=fast", content=battery, headers=dict(bearer(key)))
        for key in (slow, slow, slow, slow, other)
    ]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429, 200]
    assert "retry-after" in replies[3].headers


def test_a_device_whose_uploads_hang_holds_up_no_other(keyed, battery):
    key, over = keyed.client.add_device("hanging"), threading.Event()
    with grpc.insecure_channel(keyed.address) as channel:
        detect = channel.stream_unary("/wastelens.v1.DetectionService/Detect")
        calls = [detect.future(iter(over.wait, True), metadata=bearer(key)) for _ in range(40)]
        try:
            eventually(lambda: sum(call.done() for call in calls) == 8)
            assert {call.code().name for call in calls if call.done()} == {"RESOURCE_EXHAUSTED"}
            assert keyed.client_with(keyed.keys.device).detect(battery, record=False).items
        finally:
            over.set()


def test_the_asyncio_client_shows_its_key(keyed):
    async def count(key):
        async with AsyncClient(keyed.address, key=key) as client:
            return await client.composition()

    assert outcome(asyncio.run, count(keyed.keys.viewer + "\n")) == "OK"
    assert outcome(asyncio.run, count(None)) == "UNAUTHENTICATED"


def test_keyless_use_ends_with_the_first_key(tmp_path, cli):
    with Server(tmp_path / "default-data") as server:
        for header in ("x-forwarded-for", "forwarded", "via", "x-real-ip"):
            assert server.http.get("v1/composition", headers={header: "x"}).status_code == 403
        with grpc.insecure_channel(server.address) as channel:
            listing = StorageServiceStub(channel).ListSites
            request = storage_pb2.ListSitesRequest()
            assert (
                outcome(listing, request, metadata=[("x-forwarded-for", "x")])
                == "PERMISSION_DENIED"
            )
        assert server.http.get("v1/composition").status_code == 200

        key = cli("device", "add", "ops", "--role", "admin").stdout.strip()
        assert server.http.get("v1/composition").status_code == 401
        listed = cli("device", "list", "--json", "--server", server.address, WASTELENS_KEY=key)
        assert json.loads(listed.stdout)["role"] == "admin"
        assert "has a key already" in cli("device", "add", "ops").stderr
        cli("device", "revoke", "ops")
        assert (
            outcome(server.client_with(key).sites)
            == outcome(server.client.sites)
            == "UNAUTHENTICATED"
        )
    files = (path for path in (tmp_path / "default-data").rglob("*") if path.is_file())
    assert not any(key.encode() in file.read_bytes() for file in files)


def test_a_replica_learns_of_new_revoked_and_reissued_keys(office, tmp_path):
    with Server(tmp_path, only="analytics", storage_address=office.address) as replica:

        def answer_to(key):
            return outcome(replica.client_with(key).composition)

        first = office.client.add_device("reissued", "viewer")
        assert answer_to(first) == "OK"
        office.client.revoke_device("reissued")
        second = office.client.add_device("reissued", "viewer")
        eventually(lambda: answer_to(first) == "UNAUTHENTICATED", seconds=60)
        assert answer_to(second) == "OK"
    changes = office.stub(StorageServiceStub).ListKeyChanges
    assert changes(ListKeyChangesRequest(cursor="1:of-another-database")).from_start
    assert not changes(ListKeyChangesRequest(cursor=changes(ListKeyChangesRequest()).cursor)).keys


def test_a_service_with_another_service_key_is_refused(keyed, tmp_path):
    settings = {"storage_address": keyed.address, "service_key": "another" * 5}
    with Server(tmp_path, only="detection", **settings) as stranger:
        eventually(lambda: "key is not known" in stranger.log())
        assert (stranger.is_serving(), stranger.is_serving("liveness")) == (False, True)
        assert "another" not in stranger.log()
