"""`make bench-belts`: counting, speed, latency and memory on simulated belts. Use idle cores."""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from tests.benchmarks import load
from tests.support.belts import real_pieces, score, write_video
from tests.support.servers import WASTELENS, Server
from wastelens.cli.video import Video
from wastelens.client import Client, Frame
from wastelens.simulation.belt import Conditions, SimulatedBelt

ITEMS, CAMERAS, LIVE_SECONDS = 1000, 2, 40
START = datetime.now(UTC).replace(microsecond=0) - timedelta(days=1)


def counting(server, belts, videos):
    command = [
        WASTELENS,
        "watch",
        "--json",
        "--server",
        server.address,
        "--start",
        START.isoformat(),
    ]
    outputs, started = [video.with_suffix(".jsonl") for video in videos], time.perf_counter()
    cameras = [
        subprocess.Popen(
            [*command, video], stdout=output.open("w"), stderr=subprocess.PIPE, text=True
        )
        for video, output in zip(videos, outputs, strict=True)
    ]
    for camera in cameras:
        yield "camera", camera.communicate()[1].strip()
    seconds = time.perf_counter() - started
    yield "frames a second", f"{sum(len(belt.frame_numbers) for belt in belts) / seconds:.0f}"
    missed, extra, right, unsure = 0, 0, [], []
    for belt, output in zip(belts, outputs, strict=True):
        lines = list(map(json.loads, output.read_text().splitlines()))
        times = (
            (datetime.fromisoformat(line["captured_at"]) - START).total_seconds() for line in lines
        )
        result = score(
            belt,
            [
                (round(30 * t), [*line["box"].values()])
                for t, line in zip(times, lines, strict=True)
            ],
        )
        missed, extra = missed + len(result.missed), extra + result.extra_count
        found = [
            (line, belt.pieces[n]) for line, n in zip(lines, result.items, strict=True) if n >= 0
        ]
        right += [line["category"] == piece.category for line, piece in found]
        unsure += [line["unsure"] for line, _ in found]
    yield f"of {ITEMS} items", f"{missed} missed, {extra} counted twice or for nothing"
    yield "categories", f"{np.mean(right):.1%} right, {np.mean(unsure):.1%} unsure"
    yield "recorded", server.client.composition().item_count


def live_camera(address, belt, path):
    """Each event's delay from its own frame's capture, and from the item's true crossing."""
    video, started = Video(str(path), print), time.time() + 2

    def paced():
        source = video.frames(datetime.fromtimestamp(started, UTC))
        # A frame is decoded only once it is due, so that decoding counts.
        for number in belt.frame_numbers[: 30 * LIVE_SECONDS]:
            time.sleep(max(0, started + number / 30 - time.time()))
            frame = next(source)
            yield Frame(frame.image, frame.captured_at)

    events, delays, dropped = [], [], 0
    with Client(address) as client:
        for answer in client.watch(paced(), live=True):
            dropped += answer.dropped_count
            for crossing in answer.crossings:
                captured = crossing.captured_at.timestamp()
                delays.append(time.time() - captured)
                events.append(
                    (round(30 * (captured - started)), [*vars(crossing.item.box).values()])
                )
    truth = belt.crossing_frames()
    pairs = zip(events, delays, score(belt, events).items, strict=True)
    return (
        delays,
        [delay + (n - truth[item]) / 30 for (n, _), delay, item in pairs if item >= 0],
        dropped,
    )


def main(split):
    pieces = real_pieces(split, ITEMS, seed=0)
    print(f"{len(set(map(id, pieces)))} different cut-outs from materials/{split}")
    belts = [SimulatedBelt(pieces[n::CAMERAS], Conditions(), seed=10 + n) for n in range(CAMERAS)]
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(CAMERAS) as pool:
        paths = [Path(folder, f"{n}.mp4") for n in range(CAMERAS)]
        list(pool.map(write_video, paths, belts))
        with Server(Path(folder, "data")) as server:
            for row in counting(server, belts, paths):
                print(*row, sep=": ", flush=True)
            own, true, dropped = zip(
                *pool.map(live_camera, [server.address] * CAMERAS, belts, paths), strict=True
            )
            for name, delays in (("its frame's capture", own), ("the true crossing", true)):
                p95 = 1000 * np.percentile(np.concatenate(delays), 95)
                print(f"live, p95 from {name}: {p95:.0f} ms")
            print(f"live: {sum(map(len, own))} events, {sum(dropped)} frames dropped")
            print(f"server: {load.resident_mb(server.process.pid):.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "test")
