import resource
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import httpx
import psutil
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from infra.local.programs import free_port
from tests.support.servers import Server, eventually, outcome
from tests.support.stored import create_dataset, image
from wastelens.v1.detection_pb2 import DetectRequest
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub
from wastelens.v1.storage_pb2 import ListSitesRequest
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.types_pb2 import PROFILE_FAST
from wastelens.vision.bundles import SHIPPED_DETECTOR
from wastelens.vision.rules import rule_set_text

OFFICE = "storage,analytics"


def replica_of(port, folder, **settings):
    addresses = dict.fromkeys(("storage_address", "analytics_address"), f"127.0.0.1:{port}")
    return Server(folder, only="detection", **addresses, **settings)


def asker(server, photo):
    detect = server.stub(DetectionServiceStub).Detect
    return lambda: outcome(detect, DetectRequest(image=photo, profile=PROFILE_FAST))


def test_a_full_outbox_drops_pictures_then_refuses_and_recovers(tmp_path, battery):
    port, answered = free_port(), 0
    with replica_of(
        port, tmp_path / "replica", outbox_megabytes=0.04, keep_pictures="all"
    ) as replica:
        ask, spool = asker(replica, battery), tmp_path / "replica/replica/pictures"
        assert (ask(), len(list(spool.iterdir()))) == ("OK", 1)
        while (status := ask()) == "OK" and answered < 1000:
            answered += 1
        assert (status, list(spool.iterdir())) == ("RESOURCE_EXHAUSTED", [])
        assert replica.metric("wastelens_pictures_dropped_total") == answered + 1
        limit = replica.metric("wastelens_outbox_limit_bytes")
        assert replica.metric("wastelens_outbox_bytes", kind="answers") >= limit
        with Server(tmp_path / "office", only=OFFICE, grpc_port=port) as office:
            eventually(lambda: office.client.composition().picture_count == answered + 1)
            eventually(replica.is_serving)
            assert ask() == "OK"


def test_a_disk_that_takes_no_more_gives_a_clear_error_and_corrupts_nothing(tmp_path, battery):
    with Server(tmp_path, keep_pictures="all") as server:
        process, ask = psutil.Process(server.process.pid), asker(server, battery)
        assert ask() == "OK"
        eventually(lambda: list(server.client.pictures()))
        process.rlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        reply = server.http.post("v1/detect", content=battery)
        assert (reply.status_code, "cannot be recorded" in reply.text) == (503, True)
        assert (
            outcome(create_dataset, server.stub(StorageServiceStub), "x", [image(b"x")])
            == "UNAVAILABLE"
        )
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(server.is_serving)
        assert (ask(), server.client.composition().picture_count) == ("OK", 2)
    for file in tmp_path.rglob("*.sqlite"):
        with closing(sqlite3.connect(file)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_sigterm_finishes_calls_and_empties_the_outbox(tmp_path, battery):
    port = free_port()
    with (
        Server(tmp_path / "office", only=OFFICE, grpc_port=port) as office,
        replica_of(port, tmp_path / "replica") as replica,
        ThreadPoolExecutor(16) as pool,
    ):
        calls = [pool.submit(asker(replica, battery)) for _ in range(64)]
        calls[8].result()
        replica.process.send_signal(signal.SIGTERM)
        statuses = [call.result() for call in calls]
        assert replica.process.wait(60) == 0
        assert statuses.count("OK") >= 16
        assert office.client.composition().picture_count == statuses.count("OK")


def test_readiness_follows_the_database_and_not_the_object_store(tmp_path, postgresql, minio):
    settings = postgresql.fresh_settings() | minio.fresh_settings()
    postgresql.kill()
    minio.kill()
    try:
        with Server(tmp_path, only=OFFICE, **settings) as office:
            assert (office.is_serving(), office.is_serving("liveness")) == (False, True)
            assert (
                outcome(office.stub(StorageServiceStub).ListSites, ListSitesRequest())
                == "UNAVAILABLE"
            )
            postgresql.start()
            eventually(office.is_serving)
            assert office.client.add_device("bin")
            eventually(
                lambda: office.metric("wastelens_dependency_up", dependency="object store") == 0
            )
            secrets = settings["s3_secret_key"], httpx.URL(settings["database_url"]).password
            assert not any(secret in office.log() for secret in secrets)
    finally:
        for program in (postgresql, minio):
            if not program.family():
                program.start()


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans = []

    def Export(self, request, context):
        scopes = (scope for part in request.resource_spans for scope in part.scope_spans)
        self.spans += [span for scope in scopes for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()


def test_one_trace_follows_a_request_and_metrics_count_it(tmp_path, battery, monkeypatch):
    collector, receiver = Collector(), grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, receiver)
    port = receiver.add_insecure_port("127.0.0.1:0")
    receiver.start()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{port}")
    with Server(tmp_path, keyless=False) as server:
        key = server.client.add_device("bin-7")
        headers = {"authorization": f"Bearer {key}"}
        server.http.post("v1/detect?request_id=r-41", content=battery, headers=headers)
        server.http.post("v1/detect", content=b"junk")
        for code in ("OK", "INVALID_ARGUMENT"):
            assert server.metric("wastelens_calls_total", method="Detect", code=code) == 1
        assert server.metric("wastelens_ready", service="detection") == 1
    receiver.stop(0)
    (trace_id,) = {
        span.trace_id
        for span in collector.spans
        for attribute in span.attributes
        if (attribute.key, attribute.value.string_value) == ("wastelens.request_id", "r-41")
    }
    names = {span.name.rsplit("/")[-1] for span in collector.spans if span.trace_id == trace_id}
    assert names >= {"detect", "Detect", "Classify"}
    assert key not in str(collector.spans)


def test_a_replica_outlasts_a_lost_model_and_an_empty_database(tmp_path, battery):
    port = free_port()
    with replica_of(port, tmp_path / "replica") as replica:

        def answer(client=replica.client):
            return client.detect(battery, profile="fast", record=False)

        with Server(tmp_path / "office", only=OFFICE, grpc_port=port) as office:
            device = replica.client_with(office.client.add_device("bin"))
            eventually(replica.is_serving)
            lost = office.client.add_model(SHIPPED_DETECTOR)
            (office.data_dir / "objects" / lost.content_sha256).unlink()
            office.client.promote(lost.version, force=True)
            office.client.update_site("default", rule_set_text("germany"))
            eventually(lambda: answer().decision.stream == "sammelstelle")
            assert answer(device).model_version != lost.version
        with Server(tmp_path / "empty", only=OFFICE, grpc_port=port):
            time.sleep(3)  # a poll or two
            assert answer(device).decision.stream == "sammelstelle"
            assert replica.metric("wastelens_dependency_up", dependency="keys from storage") == 0
