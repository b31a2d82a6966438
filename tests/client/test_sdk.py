import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import grpc
import pytest

from infra.local.programs import free_port
from wastelens.client import AsyncClient, Client, WastelensError
from wastelens.client.limits import MAX_IMAGE_BYTES
from wastelens.v1 import detection_pb2_grpc
from wastelens.v1.detection_pb2 import DetectResponse


def test_asyncio_gives_the_same_answers(server, site, battery, tmp_path):
    (tmp_path / "a.jpg").write_bytes(battery)

    async def ask():
        async with AsyncClient(server.address) as client:
            with pytest.raises(WastelensError, match="not an image"):
                await client.detect(b"junk")
            answer = await client.detect(tmp_path / "a.jpg", site_id=site, request_id="1")
            return answer, await client.classify(battery), await client.composition(site_id=site)

    assert asyncio.run(ask()) == (
        server.client.detect(battery, site_id=site, request_id="1"),
        server.client.classify(battery),
        server.client.composition(site_id=site),
    )


class Scripted(detection_pb2_grpc.DetectionServiceServicer):
    """Fails with each given code in turn; None hangs."""

    def __init__(self, *codes):
        self.codes, self.request_ids, self.over = list(codes), [], threading.Event()
        self.server = grpc.server(ThreadPoolExecutor(2))
        detection_pb2_grpc.add_DetectionServiceServicer_to_server(self, self.server)
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"

    def Detect(self, request, context):
        self.request_ids.append(request.request_id)
        if self.codes == [None]:
            self.over.wait()
        elif self.codes:
            context.abort(self.codes.pop(0), "scripted")
        return DetectResponse(width=1)

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *_):
        self.over.set()
        self.server.stop(0)


def test_a_large_request_is_retried_under_one_id():
    with Scripted(grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED) as flaky:
        assert Client(flaky.address).detect(bytes(2_000_000)).width == 1
    assert flaky.request_ids[0]
    assert flaky.request_ids == flaky.request_ids[:1] * 3


def test_a_refusal_is_not_retried():
    with Scripted(grpc.StatusCode.INVALID_ARGUMENT) as strict, pytest.raises(WastelensError):
        Client(strict.address).detect(b"x")
    assert len(strict.request_ids) == 1


def test_a_hung_server_meets_the_deadline():
    with Scripted(None) as hung, pytest.raises(WastelensError) as failure:
        Client(hung.address, timeout=0.3).detect(b"x")
    assert failure.value.code == grpc.StatusCode.DEADLINE_EXCEEDED


def test_mistakes_are_caught_before_sending():
    client = Client(f"127.0.0.1:{free_port()}")
    with pytest.raises(WastelensError, match="32 MB"):
        client.detect(bytes(MAX_IMAGE_BYTES + 1))
    with pytest.raises(WastelensError, match="time zone"):
        client.detect(b"x", captured_at=datetime.fromisoformat("2026-01-01T00:00"))
    with pytest.raises(TypeError, match="recrod"):
        client.detect(b"x", recrod=False)
