"""The GANs' realism, and whether made pictures help a classifier and a detector.

python -m tests.benchmarks.gans [RUNS [GAN...]]

Finished rows are skipped. A GAN is trained again only if a row that needs its pictures is missing.
"""

import json
import random
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from tests.support.data import DATA
from tests.support.servers import WASTELENS
from wastelens.augmentation.gans.training import train_gan
from wastelens.augmentation.orders import GanOrder
from wastelens.evaluation.realism import measure_realism
from wastelens.learning.datasets.classes import renamed
from wastelens.learning.datasets.reading import read_folder
from wastelens.learning.datasets.writing import write_dataset
from wastelens.vision.generator import Generator

RESULTS = Path(__file__).parent / "results"
CORES = 2
# On one thread. A second one makes a step only 11% faster, so this is 45 minutes on two.
CPU_MINUTES = 50
PAPERS_COUNTS = (41, 169, 238, 249, 339, 631)
# The shipped detector labels the GAN's scenes, and has its own name for this class.
RENAME = {"biodegradable": "organic"}
GANS = {
    "wasserstein": ("materials-300", "upsampling", "wgan_gp"),
    "lightweight": ("trashnet-cut", "lightweight", "hinge"),
    "plain-on-scenes": ("materials-300", "dcgan", "dcgan"),
    "plain-upsampling": ("materials-300", "upsampling", "dcgan"),
    "wasserstein-transposed": ("materials-300", "dcgan", "wgan_gp"),
    "plain-on-items": ("trashnet-cut", "dcgan", "dcgan"),
}
DEFAULT_GANS = ("plain-upsampling", "lightweight")


def with_train(dataset, train):
    return replace(dataset, photos=[*train, *(p for p in dataset.photos if p.split != "train")])


def trashnet_cut():
    """The rarest class gets the paper's smallest count, and so on, scaled to fit."""
    dataset = read_folder(DATA / "trashnet")
    counts, train = dataset.label_counts("train"), []
    shares = dict(zip(sorted(counts, key=counts.get), PAPERS_COUNTS, strict=True))
    scale = min(counts[name] / share for name, share in shares.items())
    for name, share in shares.items():
        photos = [p for p in dataset.photos_in("train") if p.annotations[0].name == name]
        train += random.Random(0).sample(photos, round(scale * share))
    return with_train(dataset, train)


def materials_300():
    dataset = renamed(read_folder(DATA / "materials"), RENAME)
    return with_train(dataset, random.Random(0).sample(dataset.photos_in("train"), 300))


def has_row(file, row):
    return (RESULTS / file).exists() and row in json.loads((RESULTS / file).read_text())["rows"]


def trained(name, runs):
    data, network, objective = GANS[name]
    order = GanOrder(network=network, objective=objective, minutes=CPU_MINUTES)
    dataset = read_folder(runs / data)
    return train_gan(order, dataset, data, runs / name, 1, lambda _: None, time.process_time)


def add_realism(name, runs):
    folder, data = trained(name, runs), GANS[name][0]
    # 300 photos are too few for FID, and are a random draw from these.
    source = DATA / "materials" if data == "materials-300" else runs / data
    gan, real = measure_realism({name: folder}, read_folder(source).photos_in("train"), CORES)
    path = RESULTS / "gans.json"
    table = json.loads(path.read_text()) if path.exists() else {"rows": {}}
    table["conditions"] = {"cpu_minutes": CPU_MINUTES, "weights": gan.inception_weights}
    for title, row in ((name, gan), (f"real {data}", real)):
        scores = {"fid": round(row.fid, 1), "inception_score": round(row.inception_score, 2)}
        table["rows"][title] = scores | {"pictures": row.sample_count}
    table["rows"][name]["steps"] = Generator(folder).record.steps
    path.write_text(json.dumps(table, indent=2) + "\n")


def run(*arguments):
    subprocess.run([WASTELENS, *map(str, arguments)], check=True)


def main(runs, names):
    for data, make in (("materials-300", materials_300), ("trashnet-cut", trashnet_cut)):
        if not (runs / data).exists():
            write_dataset(dataset := make(), dataset.format, runs / data)
    for name in names:
        data = GANS[name][0]
        if not has_row("gans.json", name):
            add_realism(name, runs)
        if name in DEFAULT_GANS and not has_row(f"{data}.json", "gan"):
            options = ["--gan", trained(name, runs), "--results", RESULTS / f"{data}.json"]
            run("compare-augmentation", runs / data, "--out", runs / "comparisons", *options)
        if name == "plain-upsampling" and not has_row("yolo-ec.json", "yolov4+gan"):
            options = ["--gan", trained(name, runs), "--results", RESULTS / "yolo-ec.json"]
            options += ["--rename", *map("=".join, RENAME.items())]
            run("ablate", "yolo-ec", DATA / "materials", "--out", runs / "ablations", *options)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs/gans"), sys.argv[2:] or GANS)
