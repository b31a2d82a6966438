"""The process in which an augmentation job does its heavy part."""

import time
from pathlib import Path
from typing import Any

from wastelens.augmentation.making import Supplies, make_pictures
from wastelens.augmentation.orders import AugmentOrder, GanOrder
from wastelens.learning.datasets.fetching import read_fetched
from wastelens.learning.datasets.stored import image_message
from wastelens.learning.formats import DatasetError
from wastelens.runtime.jobs.child import Report, serve_parent
from wastelens.v1.datasets_pb2 import ReadDatasetResponse
from wastelens.v1.jobs_pb2 import JobProgress
from wastelens.vision.decoding import ImageError


def _augment(given: Any, folder: Path, report: Report) -> str:
    order, started = AugmentOrder(**given["augment"]), time.monotonic()

    def progress(stage: str, share: float) -> None:
        left = (time.monotonic() - started) * (1 / share - 1) if share else None
        report(JobProgress(stage=stage, share_done=share, seconds_left=left))

    supplies = Supplies(
        dataset=read_fetched(folder / "photos"),
        detector=Path(given["detector"]),
        cores=given["cores"],
        backgrounds=read_fetched(folder / "backgrounds") if order.backgrounds_version else None,
        gan=folder / "gan" if order.gan_version else None,
    )
    numbers = {name: number for number, name in enumerate(supplies.dataset.classes)}
    made = make_pictures(order, supplies, folder / "made", progress)
    listing = ReadDatasetResponse(images=(image_message(*pair, numbers) for pair in made))
    (folder / "made.binpb").write_bytes(listing.SerializeToString())
    return str(folder / "made.binpb")


def _perform(given: Any, report: Report) -> str:
    folder = Path(given["folder"])
    if "augment" in given:
        return _augment(given, folder, report)

    from wastelens.augmentation.gans.training import train_gan

    dataset, order = read_fetched(folder / "photos"), GanOrder(**given["gan"])
    return str(train_gan(order, dataset, given["name"], folder / "run", given["cores"], report))


if __name__ == "__main__":
    serve_parent(_perform, DatasetError, ImageError)
