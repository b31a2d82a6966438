"""The C library, built on the host with sanitizers, against the real gateway."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

from infra.local.programs import NotInstalled
from tests.support.data import ROOT
from tests.support.pictures import encoded
from tests.support.servers import Server, installed
from wastelens.simulation.belt import Conditions, SimulatedBelt
from wastelens.simulation.drawn import drawn_pieces
from wastelens.v1.detection_pb2 import DetectResponse

OK, UNANSWERED, REFUSED, BAD_ARGUMENT, BAD_ANSWER = "01234"


def build(folder, *options):
    with installed():
        if not shutil.which("protoc-gen-nanopb"):
            raise NotInstalled("nanopb is missing: on Debian, apt install nanopb libnanopb-dev")
    protoc = f"PROTOC={sys.executable} -m grpc_tools.protoc"
    make = ["make", "-C", ROOT / "clients/firmware", "host", f"OUT={folder}", protoc, *options]
    subprocess.run(make, check=True)
    return folder / "bin"


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    return build(tmp_path_factory.mktemp("firmware"))


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("gateway"), keyless=False) as running:
        yield running


@pytest.fixture
def photo(tmp_path, battery):
    (tmp_path / "a.jpg").write_bytes(battery)
    return tmp_path / "a.jpg"


def run(program, port, *picture, key):
    command, environment = [program, str(port), *picture], os.environ | {"WASTELENS_KEY": key}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=90)
    assert result.stderr == ""
    return dict(line.split("=", 1) for line in result.stdout.splitlines() if "=" in line)


@contextmanager
def relay(gateway, changes):
    """Passes requests on, and gives back what each of `changes` makes of one answer."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            for change in changes:
                with listener.accept()[0] as near, near.makefile("rb") as request:
                    head = b"".join(iter(request.readline, b"\r\n"))
                    body = request.read(int(head.split()[-1]))
                    with socket.create_connection(("127.0.0.1", gateway.http.base_url.port)) as far:
                        far.sendall(head + b"\r\n" + body)
                        near.sendall(change(b"".join(iter(lambda: far.recv(65536), b""))))

        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


def test_a_detection_and_a_heartbeat(firmware, gateway, photo):
    key, port = gateway.client.add_device("esp"), gateway.http.base_url.port
    answer = run(firmware, port, photo, key=key)
    assert (answer["status"], answer["stream"], answer["hazard"]) == (OK, "hazardous", "1")
    assert (answer["item0"].split()[0], answer["in_place"]) == ("battery", "1")
    assert run(firmware, port, key=gateway.client.add_device("quiet"))["status"] == OK
    fills = {one.device_id: one.fill_percent for one in gateway.client.device_status()}
    assert (fills["esp"], fills["quiet"]) == (40, 40)


def test_a_crowded_picture_fits_in_4_kb_with_no_heap(tmp_path, gateway):
    program = build(tmp_path, "CFLAGS=-Os")
    belt = SimulatedBelt(drawn_pieces(20, np.random.default_rng(0)), Conditions(), 0)
    (tmp_path / "a.jpg").write_bytes(encoded(belt.render(belt.crossing_frames()[9])))
    answer = run(program, gateway.http.base_url.port, tmp_path / "a.jpg", key=gateway.key)
    assert ("item3" in answer, "item4" in answer, int(answer["omitted"]) > 0) == (True, False, True)
    print(answer["ram"])
    assert 1000 < int(answer["ram"]) < 4096
    # nanopb allocates only for fields of the kind POINTER.
    sources = "".join(path.read_text() for path in tmp_path.glob("library/**/*.[ch]"))
    assert ("POINTER" in sources, "alloc(" in sources) == (False, False)


def test_lost_and_cut_answers_are_retried_and_count_once(firmware, gateway, photo):
    gateway.client.update_site("flaky")
    key = gateway.client.add_device("flaky", site_ids=["flaky"])
    busy = b"HTTP/1.1 503 Busy\r\nRetry-After: 0\r\nContent-Length: 0\r\n\r\n"
    with relay(gateway, [lambda _: b"", lambda whole: whole[:-9], lambda _: busy, bytes]) as port:
        assert run(firmware, port, photo, key=key)["stream"] == "hazardous"
    assert gateway.client.composition(site_id="flaky").picture_count == 1


def test_refusals_are_not_retried(firmware, gateway, tmp_path):
    port, large = gateway.http.base_url.port, tmp_path / "large.bmp"
    Image.new("RGB", (900, 900)).save(large)
    answer = run(firmware, port, large, key="wl_wrong")
    assert (answer["status"], answer["http"], "not known" in answer["error"]) == (
        REFUSED,
        "401",
        True,
    )
    assert "not an image" in run(firmware, port, __file__, key=gateway.key)["error"]
    assert run(firmware, port, key="a\r\nX-Other: b")["status"] == BAD_ARGUMENT


def protobuf(body):
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/x-protobuf\r\nContent-Length: {len(body)}"
    return head.encode() + b"\r\n\r\n" + body


@pytest.mark.parametrize(
    "answer",
    [
        b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
        b"HTTP/1.1 302 Sign in\r\nContent-Length: 99999999999999999999\r\n\r\n" + b"x" * 999,
        protobuf(b"\xff" * 40),
        protobuf(DetectResponse(items=[{"category": "x"}] * 7).SerializeToString()),
        protobuf(DetectResponse(decision={"state": 1, "stream": "x" * 999}).SerializeToString()),
    ],
    ids=["portal", "redirect", "noise", "too-many", "too-long"],
)
def test_a_bad_answer_is_no_decision(firmware, gateway, photo, answer):
    with relay(gateway, [lambda _: answer]) as port:
        result = run(firmware, port, photo, key=gateway.key)
    assert (result["status"], result["state"], result["stream"]) == (BAD_ANSWER, "0", "")
