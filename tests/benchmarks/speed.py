"""`make bench`: wastelens and its peer, in turns in one run. Run it on idle cores."""

import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from PIL import Image

from infra.local.programs import free_port
from tests.benchmarks import load
from tests.support.data import DATA, ROOT
from tests.support.pictures import encoded
from tests.support.servers import WASTELENS, Server, eventually
from wastelens.cli.tables import print_table
from wastelens.vision.files import image_files

ROUNDS, SECONDS = 3, 5
# Each is in TrashNet under two classes, which teaching refuses.
MISLABELLED_TWINS = ("glass115", "glass176", "glass389")


@contextmanager
def peer(folder):
    port = free_port()
    command = [
        ROOT / ".venv-peer/bin/python",
        Path(__file__).with_name("peer_server.py"),
        str(port),
    ]
    environment = os.environ | {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(folder)}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL
    ) as process:
        try:
            yield process.pid, partial(load.http_caller, port, "/predict", "request")
        finally:
            for member in load.family(process.pid):
                member.kill()


def answers(make_caller, image):
    try:
        make_caller()(image)
    except (OSError, AssertionError):
        return False
    return True


def command_seconds(*arguments):
    run = partial(subprocess.run, [WASTELENS, *arguments], check=True, stdout=subprocess.DEVNULL)
    return statistics.median(load.seconds_taken(run) for _ in range(3))


def serving(folder, images):
    started = time.perf_counter()
    with Server(folder / "data") as server:
        port, pid = server.http.base_url.port, server.process.pid
        over_http = partial(load.http_caller, port, "/v1/detect?profile=fast")
        over_http()(images[0])
        yield "first answer after starting", f"{time.perf_counter() - started:.1f} s", "3 s"
        fast, accurate = (partial(server.client.detect, profile=p) for p in ("fast", "accurate"))
        load.requests_per_second(lambda: fast, images, 2)
        yield "resident after fast load", f"{load.resident_mb(pid):.0f} MB", "500 MB"

        with peer(folder) as (peer_pid, peer_caller):
            eventually(lambda: answers(peer_caller, images[0]), 40, pause=0.5)
            load.requests_per_second(peer_caller, images, 2)
            callers = {
                "peer": peer_caller,
                "fast, gRPC": lambda: fast,
                "fast, HTTP": over_http,
                "accurate, gRPC": lambda: accurate,
            }
            rates = defaultdict(list)
            for name in [*callers] * ROUNDS:
                rates[name].append(load.requests_per_second(callers[name], images, SECONDS))
            rate = {name: statistics.median(rounds) for name, rounds in rates.items()}
            for name in callers:
                figure = f"{rate[name]:.0f} a second, {rate[name] / rate['peer']:.1f}x"
                yield f"{name}: four callers", figure, "3.5x" * (name == "fast, gRPC")
            for name in ("peer", "fast, gRPC", "fast, HTTP"):
                yield (
                    f"{name}: p95 of one caller",
                    f"{load.p95_ms(callers[name](), images[:100]):.0f} ms",
                    "",
                )
            yield "peer: resident", f"{load.resident_mb(peer_pid):.0f} MB", ""

        few = [image for image in images[:130] if 1 <= len(accurate(image).items) <= 3]
        yield "accurate, 1 to 3 items: p95", f"{load.p95_ms(accurate, few):.0f} ms", "150 ms"
        yield "resident after accurate load", f"{load.resident_mb(pid):.0f} MB", "1000 MB"
        yield "classify: p95", f"{load.p95_ms(server.client.classify, images[:50]):.0f} ms", ""
        for count in (10, 100):
            folders = sorted((DATA / "trashnet/train").iterdir())
            lesson = [(f.name, path) for f in folders for path in image_files(f)[:count]]
            lesson = [(name, path) for name, path in lesson if path.stem not in MISLABELLED_TWINS]
            seconds = load.seconds_taken(server.client.teach, lesson, f"site-{count}")
            yield f"teach {len(lesson)} photos", f"{seconds:.1f} s", "10 s" * (count == 10)


def commands(folder, images):
    for number, image in enumerate(images[:200]):
        (folder / f"{number}.jpg").write_bytes(image)
    yield "wastelens --help", f"{command_seconds('--help'):.2f} s", ""
    for profile in ("fast", "accurate"):
        seconds = command_seconds("detect", folder / "0.jpg", "--profile", profile)
        yield f"wastelens detect, {profile}: 1 photo", f"{seconds:.2f} s", ""
    seconds = command_seconds("detect", folder, "--profile", "fast")
    yield "wastelens detect, fast: 200 photos", f"{seconds:.2f} s", ""


def main():
    paths = image_files(DATA / "materials/train/images")[::4]
    paths.sort(key=lambda path: path.stem[::-1])  # mixes the categories
    images = [encoded(Image.open(path).resize((640, 480)), quality=85) for path in paths]
    with tempfile.TemporaryDirectory() as folder:
        rows = [*serving(Path(folder), images), *commands(Path(folder), images)]
    print_table(["measure", "figure", "target"], rows)


if __name__ == "__main__":
    main()
