"""How much of an hour's fine-tuning ten minutes give, on a source that the model never saw.

python -m tests.benchmarks.fine_tuning [RUNS]

RUNS holds `default/detector-without-household`, from `make train`. Finished rows are skipped.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.data import DATA
from wastelens.learning.batteries import render_battery
from wastelens.learning.formats import Annotation, LabelledPhoto
from wastelens.learning.pasting import paste
from wastelens.learning.public_sets import HOUSEHOLD, MATERIALS
from wastelens.learning.scene import Scene
from wastelens.learning.stock import with_categories
from wastelens.learning.surfaces import draw_surface
from wastelens.training.detector_bundle import export_detector
from wastelens.training.own_detector import plan_for
from wastelens.training.photos import Photos, as_categories
from wastelens.training.processes import train
from wastelens.training.progress import show_progress
from wastelens.training.validation import map50
from wastelens.vision.bundles import DetectorRecord, load_bundle
from wastelens.vision.detector import Detector

RESULTS = Path(__file__).parent / "results" / "fine-tuning.json"
CORES = 2


def household():
    """300 photos to learn from and 100 more of `train` to choose on, then `valid` to score."""
    drawn = random.Random(0).sample(HOUSEHOLD.read(DATA, "train"), 400)
    photos = Photos.of("household", drawn[:300], drawn[300:])
    return photos, as_categories(HOUSEHOLD.read(DATA, "valid"))


def drawn_batteries(folder):
    """No set has real ones. These are drawn as in training, but with other seeds."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(100):
        rng = np.random.default_rng([1, seed])
        scene = paste(Scene(draw_surface(320, rng)), [render_battery(rng)], [110], rng)
        Image.fromarray(scene.pixels).save(path := folder / f"{seed}.png")
        yield LabelledPhoto(path, tuple(Annotation("battery", xyxy / 320) for xyxy in scene.xyxy))


def what_is_kept(bundles, runs):
    """Of what the starting model knew."""
    materials = [with_categories(MATERIALS, photo) for photo in MATERIALS.read(DATA, "valid")]
    sets = {"materials": materials, "drawn batteries": list(drawn_batteries(runs / "batteries"))}
    return {
        name: [round(map50(Detector(bundle), photos), 1) for bundle in bundles]
        for name, photos in sets.items()
    }


def main(runs):
    show_progress()
    photos, scored = household()
    start = load_bundle(runs / "default" / "detector-without-household", DetectorRecord)
    rows = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    rows["start"] = {"map50": round(map50(Detector(start), scored), 1)}
    for minutes in (10, 60):
        if (name := f"{minutes} minutes") in rows:
            continue
        run = runs / "fine-tuning" / str(minutes)
        plan = plan_for(photos, start, run, minutes=CORES * minutes, clock="cpu")
        progress = train(plan, CORES)
        detector = Detector(export_detector(plan.checkpoint, run / "detector", ()))
        rows[name] = {
            "cpu_minutes": round(progress.seconds / 60, 1),
            "steps": progress.step,
            "chosen_step": progress.best.step,
            "map50": round(map50(detector, scored), 1),
        }
        RESULTS.write_text(json.dumps(rows, indent=2) + "\n")
    if "before and after 10 minutes" not in rows:
        tuned = load_bundle(runs / "fine-tuning" / "10" / "detector", DetectorRecord)
        rows["before and after 10 minutes"] = what_is_kept([start, tuned], runs / "fine-tuning")
        RESULTS.write_text(json.dumps(rows, indent=2) + "\n")
    print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs"))
