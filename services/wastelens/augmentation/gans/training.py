"""From a data set's training photos to a GAN's bundle."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from PIL import Image
from torch import Tensor, nn

from wastelens.augmentation.gans.networks import LATENT_SIZE
from wastelens.augmentation.gans.trainer import GanTrainer
from wastelens.augmentation.making import sources_of
from wastelens.augmentation.orders import GanOrder
from wastelens.augmentation.sources import Sources
from wastelens.learning.export import to_onnx, with_half_weights
from wastelens.learning.formats import Dataset, DatasetError, LabelledPhoto
from wastelens.v1.jobs_pb2 import JobProgress
from wastelens.vision.bundles import Bundle, GanRecord, version_of
from wastelens.vision.generator import GENERATOR_FILE, SIDE
from wastelens.vision.resizing import resized

_BATCH_SIZE, _MIN_PHOTOS, _MAX_PHOTOS = 16, 20, 20_000
_SAVE_EVERY_SECONDS, _CURVE_POINTS = 30, 20
_PREVIEW_SIDE = 6
# The papers' own, and for `upsampling` the one with the lower FID.
_USUAL_OBJECTIVES = {"lightweight": "hinge", "dcgan": "wgan_gp", "upsampling": "dcgan"}


class _AsPixels(nn.Module):
    def __init__(self, generator: nn.Module) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, code: Tensor) -> Tensor:
        pixels: Tensor = (127.5 * self.generator(code) + 128).clamp(0, 255)
        return pixels.permute(0, 2, 3, 1).to(torch.uint8)


def _lessons(order: GanOrder, sources: Sources) -> dict[str, list[LabelledPhoto]]:
    """By class. Scenes have the empty name."""
    if order.only_class:
        name = "" if sources.has_boxes else order.only_class
        lessons = {name: sources.of_class(order.only_class)}
    elif sources.has_boxes:
        lessons = {"": [photo for photo in sources.photos if photo.annotations]}
    else:
        lessons = {name: photos for name, photos in sources.by_class.items() if photos}
    if (count := sum(map(len, lessons.values()))) < _MIN_PHOTOS:
        raise DatasetError(f"a GAN needs {_MIN_PHOTOS} real training photos, and there are {count}")
    if "" in lessons and order.objective in ("cgan", "acgan"):
        raise DatasetError(
            f"{order.objective} needs a class for each photo, and this set has boxes"
        )
    return {name: photos[: _MAX_PHOTOS // len(lessons)] for name, photos in lessons.items()}


def train_gan(
    order: GanOrder,
    dataset: Dataset,
    name: str,
    run: Path,
    cores: int,
    report: Callable[[JobProgress], object],
    clock: Callable[[], float] = time.monotonic,
) -> Path:
    """Goes on from what `run` holds, and gives the folder of the bundle."""
    torch.set_num_threads(cores)
    report(JobProgress(stage="reading photos"))
    sources = sources_of(dataset, 2 * SIDE, cores)
    lessons = _lessons(order, sources)
    labels = tuple(filter(None, lessons))
    pixels = [
        torch.from_numpy(np.stack([resized(sources.scene(p).pixels, SIDE, SIDE) for p in photos]))
        for photos in lessons.values()
    ]
    network = order.network or ("upsampling" if sources.has_boxes else "lightweight")
    objective = order.objective or _USUAL_OBJECTIVES[network]
    picture_ids = sorted({sources.picture_id(p) for photos in lessons.values() for p in photos})
    recipe = hashlib.sha256(
        repr((network, objective, order.seed, labels, picture_ids)).encode()
    ).hexdigest()
    trainer = GanTrainer(network, objective, len(labels), order.seed)
    (run / "gan").mkdir(parents=True, exist_ok=True)
    if (checkpoint := run / "last.safetensors").exists():
        trainer.resume(checkpoint, recipe)

    one_hot = torch.eye(len(lessons))[:, : len(labels)]

    def save() -> None:
        trainer.save(checkpoint, recipe)
        _save_preview(trainer, one_hot, run / "gan" / "preview.png")

    def share_done() -> float:
        return trainer.step / order.steps if order.steps else trainer.seconds / (60 * order.minutes)

    progress, saved_at = JobProgress(stage="training"), trainer.seconds
    while (before := share_done()) < 1:
        started, rng = clock(), np.random.default_rng([order.seed, trainer.step])
        # Each class equally often, since it is the rare ones that need more pictures.
        classes = rng.integers(len(pixels), size=_BATCH_SIZE)
        batch = torch.stack([pixels[n][rng.integers(len(pixels[n]))] for n in classes])
        batch = batch.flip(2) if rng.random() < 0.5 else batch
        losses = trainer.learn(batch.permute(0, 3, 1, 2) / 127.5 - 1, one_hot[classes])
        trainer.seconds += clock() - started
        progress.share_done = min(1, share_done())
        progress.seconds_left = trainer.seconds * (1 / progress.share_done - 1)
        if int(_CURVE_POINTS * progress.share_done) > int(_CURVE_POINTS * before):
            progress.curve.add(step=trainer.step, seconds=trainer.seconds, values=losses)
        if trainer.seconds - saved_at > _SAVE_EVERY_SECONDS:
            saved_at = trainer.seconds
            save()
        report(progress)
    save()

    folder, example = run / "gan", torch.zeros(1, LATENT_SIZE + len(labels))
    model = to_onnx(_AsPixels(trainer.average.cpu()), example, "code", ["pixels"])
    onnx.save(with_half_weights(model), folder / GENERATOR_FILE)
    record = GanRecord(
        version=version_of("gan", folder),
        labels=labels,
        data=(f"{name}/train",),
        network=network,
        objective=objective,
        latent_size=LATENT_SIZE,
        steps=trainer.step,
        picture_ids=tuple(picture_ids),
    )
    Bundle(folder, record).save_record()
    return folder


def _save_preview(trainer: GanTrainer, one_hot: Tensor, path: Path) -> None:
    """The same latents each time, so that previews show what training has changed."""
    count = _PREVIEW_SIDE**2
    latents = torch.randn(count, LATENT_SIZE, generator=torch.Generator().manual_seed(0))
    classes = one_hot[torch.arange(count) // _PREVIEW_SIDE % len(one_hot)]
    tiles = _AsPixels(trainer.average)(torch.cat([latents, classes], 1).to(trainer.device))
    rows = tiles.cpu().reshape(_PREVIEW_SIDE, _PREVIEW_SIDE, SIDE, SIDE, 3).transpose(1, 2)
    Image.fromarray(rows.reshape(_PREVIEW_SIDE * SIDE, -1, 3).numpy()).save(path)
