import itertools
import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import av
import numpy as np
import psutil
import pytest
from PIL import Image

from infra.local.programs import free_port
from tests.support.belts import Rtsp, mjpeg_camera, score, write_video
from tests.support.pictures import encoded
from tests.support.servers import WASTELENS, Server, eventually, installed, outcome
from wastelens.cli.video import without_secrets
from wastelens.client import Client, Frame
from wastelens.simulation.belt import Conditions, SimulatedBelt
from wastelens.simulation.drawn import drawn_pieces

SMALL = {"width": 640, "height": 360, "frame_rate": 15, "speeds": (0.4, 0.5), "stop_chance": 0}
START = datetime.now(UTC) - timedelta(days=1)


def belt_of(count, **conditions):
    pieces = drawn_pieces(count, np.random.default_rng(0))
    return SimulatedBelt(pieces, Conditions(**SMALL | conditions), seed=1)


def frames_of(belt, numbers=None):
    for number in numbers or belt.frame_numbers:
        yield Frame(encoded(belt.render(number)), START + timedelta(seconds=number / 15))


def crossings_of(answers):
    return [crossing for answer in answers for crossing in answer.crossings]


def test_items_are_recorded_once_with_where_and_how_fast(server, site):
    belt = belt_of(6, stops_on_items={2: 60})
    before = server.metric("wastelens_calls_total", method="Classify", code="OK") or 0
    frames = list(frames_of(belt))
    frames[5:5] = [
        Frame(b"junk", frames[5].captured_at),
        Frame(frames[5].image[:999], frames[5].captured_at),
    ]
    answers = list(server.client.watch(frames, site_id=site, millimetres_per_pixel=2))
    assert [n for n, answer in enumerate(answers) if "not an image" in answer.error] == [5, 6]
    assert (len(answers), sum(answer.inferred for answer in answers) < 100) == (len(frames), True)

    crossings = crossings_of(answers)
    numbers = [round((one.captured_at - START).total_seconds() * 15) for one in crossings]
    result = score(
        belt,
        [(n, [*vars(one.item.box).values()]) for n, one in zip(numbers, crossings, strict=True)],
    )
    assert (result.missed, result.extra_count) == ([], 0)
    first, number = crossings[0], numbers[0]
    speed = 15 * (belt.travel[number] - belt.travel[number - 1])
    assert first.pixels.x_per_second == pytest.approx(speed, rel=0.1)
    assert first.millimetres.x == pytest.approx(
        2 * belt.boxes_at(number)[result.items[0], ::2].mean(), abs=12
    )
    counts = server.client.composition(end=START + timedelta(minutes=2), site_id=site)
    assert (counts.item_count, counts.picture_count) == (6, 6)
    assert 0 < server.metric("wastelens_calls_total", method="Classify", code="OK") - before <= 6

    assert len(crossings_of(server.client.watch(frames, site_id=site))) == 6
    assert server.client.composition(site_id=site).item_count == 6


def test_a_reconnect_does_not_count_the_items_in_view_again(server):
    belt = belt_of(6)
    frames, cut = list(frames_of(belt, range(len(belt.travel)))), belt.crossing_frames()[2] + 3
    frames[cut] = Frame(frames[cut].image, frames[cut].captured_at, gap_seconds=3)
    assert len(crossings_of(server.client.watch(frames, profile="fast", record=False))) == 6


def test_a_region_and_tiles(server):
    belt = belt_of(4)

    def counted(**options):
        def in_a_corner(frame):
            hall = Image.new("RGB", (2560, 1440), (60, 60, 60))
            hall.paste(frame, (1920, 1080))
            return encoded(hall)

        frames = (Frame(in_a_corner(belt.render(n))) for n in range(0, len(belt.travel), 2))
        return crossings_of(server.client.watch(frames, profile="fast", record=False, **options))

    in_region = counted(region=(0.75, 0.75, 1, 1))
    assert [2240 < one.pixels.x < 2320 and one.pixels.y > 1080 for one in in_region] == [True] * 4
    assert len(counted(tiles=3, line=(0.875, 0, 0.875, 1))) == 4


@pytest.mark.parametrize(
    "bad",
    [
        {"line": (0, 0, 0, 0)},
        {"line": (0, 0, 640, 0)},
        {"region": (1, 0, 0, 1)},
        {"region": (0, 0, 0.4, 1), "line": (0.5, 0, 0.5, 1)},
        {"tiles": 99},
        {"millimetres_per_pixel": -1},
    ],
)
def test_bad_settings_are_refused(server, battery, bad):
    assert outcome(list, server.client.watch([Frame(battery)], **bad)) == "INVALID_ARGUMENT"


def test_a_live_source_drops_old_frames_and_outlasts_the_server(tmp_path, battery):
    port, made = free_port(), []

    def camera():
        while len(made) < 100_000:
            made.append(time.sleep(0.002))
            yield Frame(battery)

    with Client(f"127.0.0.1:{port}") as client:
        answers = client.watch(camera(), live=True)
        with Server(tmp_path, grpc_port=port) as server:
            next(answers)
            time.sleep(0.3)
            assert sum(next(answers).dropped_count for _ in range(4)) > 10
            server.kill()
        with Server(tmp_path, grpc_port=port) as server:
            assert eventually(lambda: next(answers).frame.gap_seconds, pause=0) > 0
            server.client.add_device("first")
            assert outcome(list, answers) == "UNAUTHENTICATED"


def test_watching_a_file(tmp_path, cli):
    belt = belt_of(5)
    write_video(
        tmp_path / "12:30 ü.MP4", belt, lambda frame: frame.transpose(Image.Transpose.ROTATE_90)
    )
    result = cli(
        "watch", "12:30 ü.MP4", "--json", "--draw", "out.mp4", "--start", "2026-05-01T10:00Z"
    )
    lines = list(map(json.loads, result.stdout.splitlines()))
    assert [line["pixels"]["y_per_second"] < -200 for line in lines] == [True] * 5, result.stderr
    assert lines[0]["captured_at"].startswith("2026-05-01T10:00:0")
    assert f"5 items in {len(belt.frame_numbers)} frames" in result.stderr
    with av.open(tmp_path / "out.mp4") as drawn:
        assert len(list(drawn.decode(video=0))) == len(belt.frame_numbers)
    assert "exists" in cli("watch", "12:30 ü.MP4", "--draw", "out.mp4").stderr
    assert "cannot open" in cli("watch", __file__, "--profile", "fast").stderr


@pytest.mark.parametrize(
    "source",
    [
        "rtsp://admin:secret@cam:554/live",
        "rtsp://admin:se/cr@et#?@cam:554/live",
        "http://cam:554/video.cgi?user=a@b&pwd=secret",
        "rtsp://cam:554/user=admin&password=secret.sdp",
        "rtsp://cam:554/user=admin&password=a@secret",
    ],
)
def test_a_sources_name_holds_no_password(source):
    assert without_secrets(source).partition("://")[2] in ("cam:554", "...")


@contextmanager
def watching(tmp_path, server, source):
    command = [WASTELENS, "watch", "--json", "--profile", "fast", "--server", server.address]
    environment = os.environ | {"WASTELENS_SOURCE": source}
    with (tmp_path / "items").open("w") as items, (tmp_path / "log").open("w") as log:
        watch = subprocess.Popen(command, stdout=items, stderr=log, env=environment)
    try:
        yield watch
    finally:
        watch.kill()
        watch.wait()


def test_rtsp_reconnects_reports_the_gap_and_keeps_the_password(tmp_path, server):
    belt, items, log = belt_of(6, speeds=(0.15, 0.2)), tmp_path / "items", tmp_path / "log"
    cut = belt.crossing_frames()[2] + 8
    with (
        installed(),
        Rtsp(tmp_path, belt) as camera,
        watching(tmp_path, server, camera.url) as watch,
    ):
        camera.play_once_read(until=cut)
        eventually(lambda: len(items.read_text().splitlines()) >= 3)
        camera.kill()
        eventually(lambda: "reconnecting" in log.read_text())
        camera.start()
        eventually(lambda: "gap of" in log.read_text(), seconds=60)
        camera.play_once_read(until=len(belt.travel) - 1)
        camera.kill()
        eventually(lambda: log.read_text().count("reconnecting") == 2)
        watch.send_signal(signal.SIGINT)
        assert watch.wait(5) == 0
    assert ("6 items in" in log.read_text(), "hunter2" in log.read_text()) == (True, False), (
        log.read_text()
    )


def test_mjpeg_over_http(tmp_path, server):
    with (
        mjpeg_camera(belt_of(3, speeds=(0.2, 0.25))) as url,
        watching(tmp_path, server, url),
    ):
        eventually(lambda: "reconnecting" in (tmp_path / "log").read_text(), seconds=60)
    assert len((tmp_path / "items").read_text().splitlines()) == 3


@pytest.mark.soak
def test_memory_stays_flat_over_100_000_frames(tmp_path):
    belt = belt_of(
        12, width=480, height=96, frame_rate=60, speeds=(0.3, 0.4), sizes=(0.5, 0.6), drop_chance=0
    )
    images = itertools.cycle([encoded(belt.render(number)) for number in belt.frame_numbers])
    frames = (Frame(next(images), START + timedelta(seconds=n / 60)) for n in range(100_000))
    with Server(tmp_path) as server:
        megabytes, counted = [], 0
        for number, answer in enumerate(server.client.watch(frames, profile="fast"), 1):
            counted += len(answer.crossings)
            if number % 10_000 == 0:
                processes = psutil.Process(server.process.pid), psutil.Process()
                megabytes.append([process.memory_info().rss // 10**6 for process in processes])
        print(f"{counted} items; server and client MB: {megabytes}")
        assert server.client.composition().item_count == counted > 1000
    assert (np.subtract(megabytes[-1], megabytes[1]) < 10).all()
