"""A fleet against the local cluster, while each of its parts is killed in turn."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import httpx
import psycopg
import pytest

from infra.local.cluster import Cluster
from tests.support.pictures import battery_on_floor, encoded
from tests.support.servers import eventually, installed
from tests.support.stored import sha256
from wastelens.client import Client, requests
from wastelens.client.channels import BASE_OPTIONS, bearer
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub

DEVICES, REQUESTS, CALLERS = 1000, 20_000, 8
# Killed together. Bins must go on getting answers, unless Triton or the way in is among them.
OUTAGES = [
    *(["detection-1"], ["classification"], ["storage"], ["analytics"], ["postgresql"], ["minio"]),
    *(["triton"], ["gateway"], ["nginx"], ["detection-2", "storage", "analytics", "postgresql"]),
]
SILENCING = {"triton", "gateway", "nginx"}


class Fleet:
    def __init__(self, cluster, keys, channel, http):
        self.cluster, self.keys, self.http = cluster, keys, http
        self.detect = DetectionServiceStub(channel).Detect
        self.photos = [
            encoded(battery_on_floor(seed).crop((0, 80, 640, 272))) for seed in range(20)
        ]
        self.answered, self.retries, self.stopping = {}, itertools.count(), threading.Event()

    def send(self, number):
        """Every device counts its requests from 0, so their ids collide."""
        device, request_id = number % DEVICES, str(number // DEVICES)
        draw = random.Random(number)
        options = {
            "profile": "accurate" if draw.random() < 0.05 else "fast",
            "request_id": request_id,
        }
        photo, key = draw.choice(self.photos), bearer(self.keys[device])
        over = self.over_http if device % 4 == 0 else self.over_grpc
        # One answer in twenty is lost on its way, and the device asks again.
        for _ in range(1 + (draw.random() < 0.05)):
            while (count := over(photo, key, options)) is None:
                next(self.retries)
                assert not self.stopping.wait(0.2)
            self.answered.setdefault((f"bin-{device}", request_id), set()).add(count)

    def over_grpc(self, photo, key, options):
        try:
            return len(self.detect(requests.detect(photo, **options), 20, metadata=key).items)
        except grpc.RpcError as error:
            status = error.code().name
        assert status in (
            "UNAVAILABLE",
            "DEADLINE_EXCEEDED",
            "INTERNAL",
            "CANCELLED",
            "RESOURCE_EXHAUSTED",
        ), status
        return None

    def over_http(self, photo, key, options):
        try:
            reply = self.http.post("/v1/detect", params=options, content=photo, headers=dict(key))
        except httpx.TransportError:
            return None
        assert reply.status_code in (200, 429, 503, 504), reply.text
        return len(reply.json()["items"]) if reply.is_success else None

    def wait_for(self, count):
        eventually(lambda: len(self.answered) >= count, seconds=600)


def outage(cluster, fleet, names):
    for name in names:
        cluster.programs[name].kill()
    if SILENCING & set(names):
        time.sleep(3)
    else:
        fleet.wait_for(len(fleet.answered) + 200)
    if "detection-2" in names:
        # It must answer from its own disk, with storage still down.
        cluster.programs["detection-2"].start()
        with Client(cluster.programs["detection-2"].address, key=fleet.keys[1]) as device:
            assert device.detect(fleet.photos[0], record=False).items
    for name in reversed([name for name in names if name != "detection-2"]):
        cluster.programs[name].start()


def recorded(cluster):
    counts = """SELECT device_id, request_id, count(position) FROM observations
        LEFT JOIN items ON id = observation_id GROUP BY id"""
    with psycopg.connect(cluster.database_url) as database:
        return database.execute(counts).fetchall()


@pytest.mark.soak
def test_no_answered_request_is_lost_or_counted_twice(tmp_path):
    with (
        installed(),
        Cluster(tmp_path, audit_share="0.05") as cluster,
        Client(cluster.address, key=cluster.service_key) as admin,
        closing(grpc.insecure_channel(cluster.address, BASE_OPTIONS)) as channel,
        httpx.Client(base_url=cluster.url, timeout=40, trust_env=False) as http,
        ThreadPoolExecutor(CALLERS) as pool,
    ):
        fleet = Fleet(
            cluster, [admin.add_device(f"bin-{n}") for n in range(DEVICES)], channel, http
        )
        calls = [pool.submit(fleet.send, number) for number in range(REQUESTS)]
        try:
            for turn, names in enumerate(OUTAGES, 1):
                fleet.wait_for(turn * REQUESTS // (len(OUTAGES) + 3))
                outage(cluster, fleet, names)
            for call in calls:
                call.result(600)
        finally:
            fleet.stopping.set()
            pool.shutdown(cancel_futures=True)

        eventually(lambda: admin.composition().picture_count >= REQUESTS, seconds=120, pause=1)
        for name in ("detection-1", "detection-2"):
            eventually(
                lambda n=name: not any((tmp_path / n / "replica/pictures").glob("*.binpb")), 120
            )
            cluster.programs[name].stop()
        rows = recorded(cluster)
        assert Counter(row[:2] for row in rows) == Counter(fleet.answered.keys())
        assert len(rows) == REQUESTS
        assert all(count in fleet.answered[device, request] for device, request, count in rows)
        kept = {one.picture_id for one in admin.pictures()}
        assert kept == {sha256(admin.read_picture(picture_id)) for picture_id in kept} != set()
        print(f"{len(rows)} answered and recorded once, with {next(fleet.retries)} retries")
    assert not any("wl_" in log.read_text(errors="replace") for log in tmp_path.glob("*.log"))
