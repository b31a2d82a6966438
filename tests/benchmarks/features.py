"""`make bench-features`: each everyday task through each interface, small and ten times larger.

Run it on idle cores. Reports, large imports and augmentation have benchmarks of their own.
"""

import shutil
import statistics
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.benchmarks import load, reporting
from tests.support.belts import real_pieces, write_video
from tests.support.data import DATA
from tests.support.servers import WASTELENS, Server, chromium
from wastelens.gateway.pages import PATHS
from wastelens.simulation.belt import Conditions, SimulatedBelt
from wastelens.vision.files import image_files

SIZES = (20, 200)
# Each is in TrashNet under two classes, which teaching refuses.
MISLABELLED_TWINS = ("glass115", "glass176", "glass389")


def command(*arguments, cwd=None):
    subprocess.run([WASTELENS, *map(str, arguments)], check=True, capture_output=True, cwd=cwd)


def from_four_callers(make_caller, images):
    def call_all(some):
        call = make_caller()
        return [call(image) for image in some]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call_all, (images[start::4] for start in range(4))))


def copied(paths, folder):
    folder.mkdir(parents=True)
    return [Path(shutil.copy(path, folder)) for path in paths]


def lesson(folder, count):
    pairs = []
    for source in sorted((DATA / "trashnet/train").iterdir())[:4]:
        paths = [path for path in image_files(source) if path.stem not in MISLABELLED_TWINS]
        pairs += [(source.name, p) for p in copied(paths[: count // 4], folder / source.name)]
    return pairs


def labelled(folder, count):
    photos = image_files(DATA / "materials/valid/images")[:: 400 // count]
    copied(photos, folder / "valid/images")
    copied([p.parents[1] / f"labels/{p.stem}.txt" for p in photos], folder / "valid/labels")
    shutil.copy(DATA / "materials/data.yaml", folder)
    return folder


def tasks(server, folder, count):
    """`count` is of photos, and a video has a quarter as many items."""
    photos = folder / "photos"
    paths = copied(image_files(DATA / "household/train/images")[:count], photos)
    images, port = [path.read_bytes() for path in paths], server.http.base_url.port
    here, there = ("--data-dir", folder / "data"), ("--server", server.address)
    for profile in ("fast", "accurate"):
        name, detect = f"detect, {profile}", partial(server.client.detect, profile=profile)
        cli = partial(command, "detect", photos, "--profile", profile)
        over_http = partial(load.http_caller, port, f"/v1/detect?profile={profile}")
        yield name, "CLI", partial(cli, *here)
        yield name, "CLI with a server", partial(cli, *there)
        yield name, "SDK", partial(from_four_callers, lambda detect=detect: detect, images)
        yield name, "HTTP", partial(from_four_callers, over_http, images)
    over_http = partial(load.http_caller, port, "/v1/classify")
    yield "classify", "CLI", partial(command, "classify", photos, *here)
    yield "classify", "CLI with a server", partial(command, "classify", photos, *there)
    yield "classify", "SDK", partial(server.client.classify_many, images)
    yield "classify", "HTTP", partial(from_four_callers, over_http, images)

    pairs = lesson(folder / "lesson", count)
    yield "teach", "CLI", partial(command, "teach", folder / "lesson", *here, "--site", "taught")
    yield "teach", "SDK", partial(server.client.teach, pairs, f"taught-{count}")

    video = folder / "belt.mp4"
    write_video(video, SimulatedBelt(real_pieces("valid", count // 4, 0), Conditions(), seed=0))
    dataset, name = labelled(folder / "set", count), f"set-{count}"
    for interface, where in (("CLI", here), ("CLI with a server", there)):
        yield "watch", interface, partial(command, "watch", video, *where)
        yield (
            "import",
            interface,
            partial(command, "dataset", "import", dataset, "--name", name, *where),
        )
        options = ("--dataset", name, "--rename", "biodegradable=organic", "--robustness", 0)
        yield (
            "evaluate",
            interface,
            partial(command, "evaluate", "detector", *options, *where, cwd=folder),
        )


def cold_starts(folder):
    (photo := folder / "one.jpg").write_bytes(load.camera_pictures(1)[0])
    detect = ("detect", photo, "--data-dir", folder / "data")
    commands = {
        "--help": ("--help",),
        "detect": detect,
        "detect --profile fast": (*detect, "--profile", "fast"),
    }
    return {
        name: statistics.median(load.seconds_taken(command, *arguments) for _ in range(5))
        for name, arguments in commands.items()
    }


def pages(server):
    """Until the last of a page's requests has been answered."""
    last_answer = "Math.max(...performance.getEntriesByType('resource').map(r => r.responseEnd))"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page()
        for path in PATHS:
            assert page.goto(server.url + path[1:], wait_until="networkidle").ok
            yield path, page.evaluate(last_answer) / 1000


def main():
    seconds = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as root, Server(Path(root, "server")) as server:
        figures = {"cold_seconds": cold_starts(Path(root))}
        for count in SIZES:
            for task, interface, work in tasks(server, Path(root, str(count)), count):
                seconds[task][interface].append(load.seconds_taken(work))
        figures |= {"sizes": SIZES, "seconds": seconds, "page_seconds": dict(pages(server))}
    reporting.save("features", "make bench-features", figures)


if __name__ == "__main__":
    main()
