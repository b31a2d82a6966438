"""`make bench-fleet`: the local cluster's cost for each request, and overload. Use idle cores."""

import asyncio
import itertools
import statistics
import tempfile
import time
import uuid
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

import grpc
import numpy as np
import psycopg
import uvloop
from PIL import Image

from infra.local.cluster import Cluster
from tests.benchmarks import load
from tests.support.data import DATA
from tests.support.pictures import encoded
from wastelens.client import Client, requests
from wastelens.client.channels import BASE_OPTIONS, bearer, open_channel
from wastelens.runtime.keys import KeyMirror, key_hash, new_key
from wastelens.v1.analytics_pb2 import Observation, RecordObservationsRequest
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.devices_pb2 import Device, KeyRecord
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.types_pb2 import Item

SECONDS, OVERLOAD, OVERLOAD_ROUNDS = 10, 5, 3
OBSERVATIONS, KEYS = 200_000, 100_000


def cpu_seconds(cluster):
    used = Counter()
    for name, program in cluster.programs.items():
        for process in program.family():
            used[name.partition("-")[0]] += sum(process.cpu_times()[:4])
    return used


def costs(cluster, work):
    """`work` says how many things it did."""
    before, started = cpu_seconds(cluster), time.perf_counter()
    count = work()
    rate, used = count / (time.perf_counter() - started), cpu_seconds(cluster) - before
    parts = ", ".join(f"{name} {1000 * cost / count:.2f}" for name, cost in used.most_common())
    return f"{rate:.0f} a second; CPU ms each: {parts}"


def closed_loop(make_caller, images, callers=8):
    started = time.perf_counter()
    rate = load.requests_per_second(make_caller, images, SECONDS, callers)
    return rate * (time.perf_counter() - started)


async def offered(cluster, address, key, images, rate):
    """Sends at a fixed rate, whatever comes back, and never retries."""
    bodies = [requests.detect(image, profile="fast") for image in images]
    for body in bodies:
        body.ClearField("request_id")
    bodies, metadata = [body.SerializeToString() for body in bodies], bearer(key)
    results, rounds = [], []

    async def one(body):
        sent, status = time.perf_counter(), "OK"
        try:
            await detect(body, timeout=30, metadata=metadata)
        except grpc.RpcError as error:
            status = error.code().name
        results.append((status, time.perf_counter() - sent))

    async with (
        grpc.aio.insecure_channel(
            address, [*BASE_OPTIONS, ("grpc.lb_policy_name", "round_robin")]
        ) as channel,
        asyncio.TaskGroup() as calls,
    ):
        detect = channel.unary_unary("/wastelens.v1.DetectionService/Detect")
        # The first round fills the queues, and is left out.
        for _ in range(1 + OVERLOAD_ROUNDS):
            started, sent = time.perf_counter(), 0
            results.clear()
            while (elapsed := time.perf_counter() - started) < SECONDS:
                while sent < rate * elapsed:
                    calls.create_task(one(bodies[sent % len(bodies)]))
                    sent += 1
                await asyncio.sleep(0.02)
            memory = sum(
                load.resident_mb(cluster.programs[f"detection-{n}"].process.pid) for n in (1, 2)
            )
            rounds.append((list(results), sent / elapsed, elapsed, memory))
    return rounds[1:]


def overload(cluster, key, images):
    with Client(cluster.address, key=key) as client:
        fast = partial(client.detect, profile="fast")
        peak = max(load.requests_per_second(lambda: fast, images, SECONDS, n) for n in (4, 8, 16))
    yield "peak", f"{peak:.0f} a second"
    replicas = ",".join(cluster.programs[f"detection-{n}"].address for n in (1, 2))
    for way, address in (("the balancer", cluster.address), ("the replicas", f"ipv4:{replicas}")):
        yield "sent to", way
        yield from described(
            uvloop.run(offered(cluster, address, key, images, OVERLOAD * peak)), peak
        )


def described(rounds, peak):
    for results, sent, seconds, memory in rounds:
        statuses = Counter(status for status, _ in results)
        waits = {name: [s for status, s in results if status == name] for name in statuses}
        times = "; ".join(
            f"{name} p95 {1000 * np.percentile(s, 95):.0f} ms" for name, s in waits.items()
        )
        accepted = statuses["OK"] / seconds
        yield (
            f"offered {sent:.0f} a second",
            f"accepted {accepted:.0f} ({accepted / peak:.0%}); {times}; {memory:.0f} MB",
        )


def answering(cluster, admin, key, images):
    with Client(cluster.address, key=key) as client:
        for profile in ("fast", "accurate"):
            detect = partial(client.detect, profile=profile)
            load.requests_per_second(lambda d=detect: d, images, 2)
            yield (
                f"{profile}, gRPC",
                costs(cluster, partial(closed_loop, lambda d=detect: d, images)),
            )
        beat = partial(closed_loop, lambda: lambda _: client.heartbeat(fill_percent=50), images)
        yield "heartbeat", costs(cluster, beat)
    port = cluster.services["gateway"].port
    over_http = partial(
        load.http_caller, port, "/v1/detect?profile=fast", headers=dict(bearer(key))
    )
    yield "fast, HTTP", costs(cluster, partial(closed_loop, over_http, images))
    kept, counts = list(admin.pictures()), admin.composition()
    size = statistics.mean(len(admin.read_picture(one.picture_id)) for one in kept[:100])
    yield "kept for review", f"{len(kept) / counts.picture_count:.1%}, {size / 1000:.0f} kB each"
    yield "items in a picture", f"{counts.item_count / counts.picture_count:.1f}"


def recording(cluster, admin, channel):
    def record_all():
        for _ in range(OBSERVATIONS // 500):
            items = [Item(category="plastic", stream="recyclable", grade="film")] * 2
            versions = {
                "model_version": "detector-00000000+classifier-00000000",
                "rule_set_version": "four-stream-00000000",
            }
            batch = [
                Observation(
                    key=(name := uuid.uuid4().hex),
                    request_id=name,
                    device_id="bin-000001",
                    site_id="default",
                    items=items,
                    **versions,
                )
                for _ in range(500)
            ]
            AnalyticsServiceStub(channel).RecordObservations(
                RecordObservationsRequest(observations=batch)
            )
        return OBSERVATIONS

    yield "recording answers of two items", costs(cluster, record_all)


def keys(cluster, admin, channel, folder):
    names = map(str, itertools.count())
    seconds = statistics.median(
        load.seconds_taken(admin.add_device, next(names)) for _ in range(100)
    )
    yield "issuing a key", f"{1000 * seconds:.0f} ms"
    with (
        psycopg.connect(cluster.database_url) as database,
        database.cursor().copy("COPY key_changes FROM STDIN") as rows,
    ):
        for number in range(1000, 1000 + KEYS):
            record = KeyRecord(
                key_sha256=key_hash(new_key()), device=Device(device_id=f"bin-{number}")
            )
            rows.write_row((number, "tag", record.SerializeToString()))
    time.sleep(10)  # the cluster's own replicas fetch them first
    with closing(KeyMirror(folder / "keys.sqlite", StorageServiceStub(channel))) as mirror:
        yield f"a new replica fetching {KEYS:,} keys", f"{load.seconds_taken(mirror.refresh):.1f} s"


def main():
    files = sorted(DATA.glob("materials/valid/images/*"))
    images = [
        encoded(Image.open(file).convert("RGB").resize((640, 480)), quality=85) for file in files
    ]
    print(f"{len(images)} JPEGs of {statistics.mean(map(len, images)) / 1000:.0f} kB")
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder)) as cluster,
        Client(cluster.address, key=cluster.service_key) as admin,
        closing(open_channel(cluster.address, BASE_OPTIONS, cluster.service_key)) as channel,
    ):
        key = admin.add_device("load", "admin")  # which has no limits of its own
        for row in itertools.chain(
            answering(cluster, admin, key, images),
            overload(cluster, key, images),
            recording(cluster, admin, channel),
            keys(cluster, admin, channel, Path(folder)),
        ):
            print(*row, sep=": ", flush=True)


if __name__ == "__main__":
    main()
