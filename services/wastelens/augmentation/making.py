"""From an order and a data set to the pictures that it asks for."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from wastelens.augmentation.classical import Classical
from wastelens.augmentation.generated import Generated
from wastelens.augmentation.orders import MAX_MADE, AugmentOrder, Method
from wastelens.augmentation.pasted import Pasted
from wastelens.augmentation.sources import HELD_OUT, Maker, Sources
from wastelens.learning.datasets.preparing import refuse_errors
from wastelens.learning.datasets.survey import Facts, survey
from wastelens.learning.formats import Dataset, DatasetError, LabelledPhoto
from wastelens.vision.origins import Origin, marked_jpeg

# Not by the count of cores, so that a seed gives the same pictures on any machine.
_BATCH = 64
_MAX_FAILURES_IN_A_ROW = 500

Progress = Callable[[str, float], object]


@dataclass(frozen=True)
class Supplies:
    dataset: Dataset
    detector: Path
    cores: int
    backgrounds: Dataset | None = None
    gan: Path | None = None


def sources_of(dataset: Dataset, long_side: int, cores: int) -> Sources:
    refuse_errors(dataset)
    surveyed = survey(dataset, cores)
    refuse_errors(surveyed.dataset)
    return Sources(surveyed, long_side)


def make_pictures(
    order: AugmentOrder, supplies: Supplies, folder: Path, progress: Progress
) -> Iterator[tuple[LabelledPhoto, Facts]]:
    """Saves each in `folder`."""
    cv2.setNumThreads(1)
    folder.mkdir(parents=True, exist_ok=True)
    progress("reading photos", 0)
    dataset, sources = (
        supplies.dataset,
        sources_of(supplies.dataset, order.long_side, supplies.cores),
    )
    split = "train" if any(photo.split for photo in dataset.photos) else ""
    wanted = _wanted(order, dataset, sources)
    total, failures, turns = wanted.total(), Counter[tuple[Method, str]](), Counter[str]()
    # Pictures made earlier with this seed have the lower numbers.
    numbers = itertools.count(len(dataset.photos))
    with ThreadPoolExecutor(supplies.cores) as pool:
        makers = {
            method: _maker(method, order, supplies, sources, pool) for method in order.methods
        }
        for maker, name in itertools.product(makers.values(), wanted):
            maker.check_can_make(name)

        def attempt(
            method: Method, name: str, number: int
        ) -> tuple[LabelledPhoto, Facts, bytes] | None:
            made = makers[method].make(name, np.random.default_rng([order.seed, number]))
            if made is None:
                return None
            origin = Origin(
                method=method,
                seed=order.seed,
                number=number,
                sources=made.sources,
                gan=made.gan,
                labelled_by=made.labelled_by,
            )
            data = marked_jpeg(made.pixels, origin)
            digest = hashlib.sha256(data)
            file = f"made-{method}-{digest.hexdigest()[:16]}.jpg"
            photo = LabelledPhoto(folder / digest.hexdigest(), made.annotations, split, file)
            return (
                photo,
                Facts(made.pixels.shape[1], len(made.pixels), digest.digest(), origin),
                data,
            )

        while wanted := +wanted:
            progress("making pictures", 1 - wanted.total() / total)
            names = [
                n
                for n, _ in zip(
                    itertools.cycle(wanted), range(min(_BATCH, wanted.total())), strict=False
                )
            ]
            methods = []
            for name in names:
                methods.append(order.methods[turns[name] % len(order.methods)])
                turns[name] += 1
            results = pool.map(attempt, methods, names, [next(numbers) for _ in names])
            for method, name, result in zip(methods, names, results, strict=True):
                failures[method, name] = 0 if result else failures[method, name] + 1
                if failures[method, name] > _MAX_FAILURES_IN_A_ROW:
                    raise DatasetError(
                        f"the method {method} gave no usable picture of {name}"
                        f" in {_MAX_FAILURES_IN_A_ROW} tries"
                    )
                if result and wanted[name] > 0:
                    photo, facts, data = result
                    photo.path.write_bytes(data)
                    wanted.subtract(
                        [a.name for a in photo.annotations] if order.balance else [name]
                    )
                    yield photo, facts


def _wanted(order: AugmentOrder, dataset: Dataset, sources: Sources) -> Counter[str]:
    """By class: labels for a balance, and else pictures."""
    present = [name for name in dataset.classes if sources.by_class[name]]
    if not present:
        raise DatasetError("train has no labelled photo, or only copies of held-out ones")
    if not order.balance:
        count = order.count or len(sources.photos)
        return Counter(itertools.islice(itertools.cycle(present), count))
    labels = [(photo.split, label.name) for photo in dataset.photos for label in photo.annotations]
    have = Counter(name for split, name in labels if split not in HELD_OUT)
    # A class that is only a name in the set's list is not missed.
    wanted = +Counter(
        {name: order.balance - have[name] for name in dict.fromkeys(n for _, n in labels)}
    )
    if wanted.total() > MAX_MADE:
        raise DatasetError(f"that takes {wanted.total():,} labels, and the limit is {MAX_MADE:,}")
    return wanted


def _maker(
    method: Method, order: AugmentOrder, supplies: Supplies, sources: Sources, pool: Executor
) -> Maker:
    if method == "classical":
        return Classical(sources)
    if method == "pasted":
        empty = supplies.backgrounds
        backgrounds = sources_of(empty, order.long_side, supplies.cores) if empty else None
        return Pasted(sources, backgrounds, pool, order.seed)
    assert supplies.gan
    return Generated(sources, supplies.gan, supplies.detector, any_scene=not order.balance)
