"""`wastelens dataset import` of up to 50,000 photos, with storage in the same process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.datasets import scene
from tests.support.servers import WASTELENS
from wastelens.cli.tables import Table

WIDTH, HEIGHT, BOXES, CORNERS = 640, 480, 5, 16
NAMES = [f"class {number}" for number in range(11)]


def draw_photos(folder, count):
    """Distinct, and grainy enough to take about as many bytes as a real photo."""
    grain = Image.effect_noise((WIDTH, HEIGHT), 40).convert("RGB")
    folder.mkdir(parents=True)
    for number in range(count):
        Image.blend(scene(number, WIDTH, HEIGHT), grain, 0.1).save(folder / f"{number}.jpg")


def labelled(root, photos, count, format):
    """YOLO with boxes, or COCO with polygons."""
    rng, images, annotations = np.random.default_rng(0), [], []
    root.mkdir()
    (root / "classes.txt").write_text("\n".join(NAMES))
    for number in range(count):
        os.link(photos / f"{number}.jpg", root / f"{number}.jpg")
        kinds, shares = (
            rng.integers(0, len(NAMES), BOXES).tolist(),
            rng.uniform(0.2, 0.4, (BOXES, 4)),
        )
        if format == "yolo":
            np.savetxt(root / f"{number}.txt", np.c_[kinds, shares], "%g")
            continue
        images.append(
            {"id": number, "file_name": f"{number}.jpg", "width": WIDTH, "height": HEIGHT}
        )
        for kind, bbox in zip(kinds, (shares * HEIGHT).round(1).tolist(), strict=True):
            outline = (bbox[:2] + rng.random((CORNERS, 2)) * bbox[2:]).round(1).ravel().tolist()
            entry = {
                "image_id": number,
                "category_id": kind,
                "bbox": bbox,
                "segmentation": [outline],
            }
            annotations.append(json.dumps(entry))
    if format == "coco":
        categories = [{"id": number, "name": name} for number, name in enumerate(NAMES)]
        head = json.dumps({"images": images, "categories": categories})[:-1]
        with (root / "labels.json").open("w") as file:
            file.writelines([head, ', "annotations": [', ",".join(annotations), "]}"])
    return root


def imported(path):
    """Seconds, CPU seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as data:
        started = time.perf_counter()
        command = [WASTELENS, "dataset", "import", path, "--data-dir", data]
        process, peak = subprocess.Popen(command, stdout=subprocess.DEVNULL), 0
        # The peak in rusage would include this process's own, from before the exec.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            status = Path(f"/proc/{process.pid}/status").read_text().split()
            peak = int(status[status.index("VmHWM:") + 1]) if "VmHWM:" in status else peak
            time.sleep(0.1)
        assert ended[1] == 0
        return time.perf_counter() - started, ended[2].ru_utime + ended[2].ru_stime, peak / 1024


def main(largest=50_000):
    titles = ["format", "photos", "seconds", "cpu seconds", "a second (target 300)", "MB (500)"]
    table = Table(dict.fromkeys(titles, 0))
    with tempfile.TemporaryDirectory() as scratch:
        draw_photos(photos := Path(scratch, "photos"), largest)
        for format, count in (("yolo", largest // 4), ("yolo", largest), ("coco", largest)):
            path = labelled(Path(scratch, f"{format}-{count}"), photos, count, format)
            seconds, cpu, peak = imported(path)
            figures = (count, seconds, cpu, count / seconds, peak)
            table.print([format, *(f"{figure:.0f}" for figure in figures)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
