"""The default classifier's crops, in pools that can be left out to measure what a source adds."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

from numpy.random import Generator

from wastelens.learning import crops, public_sets
from wastelens.learning.batteries import render_battery
from wastelens.learning.crops import Crop
from wastelens.learning.cutouts import Cutout
from wastelens.learning.duplicates import copies_of
from wastelens.learning.formats import LabelledPhoto
from wastelens.learning.mixture import SceneMixture
from wastelens.learning.public_sets import HOUSEHOLD, LITTER, MATERIALS, TRASHNET, PublicSet
from wastelens.learning.randomness import pick
from wastelens.learning.stock import Stock, stock_of
from wastelens.training.features import CropJob
from wastelens.vision.detector import Detector
from wastelens.vision.files import image_files

# "core" is all that owes nothing to TrashNet, whose photos `materials` also holds, or to household.
POOLS = ("core", "trashnet", "household")
_SCENE_SIDE = 320
_VIEWS_OF_SMALL_SETS = 2
_BATTERY_CROPS = 700
_NOT_WASTE_SCENES = 1900


class DefaultCrops:
    def __init__(self, data: Path, stocks: Sequence[Stock], detector: Detector) -> None:
        """`detector` supplies the hard negatives. It must not have seen household."""
        self._data, self._detector = data, detector
        self._stocks = {stock.source.name: stock for stock in stocks}

    def training_jobs(self, pool: str) -> list[CropJob]:
        if pool == "household":
            stock = self._stocks[HOUSEHOLD.name]
            return _real(HOUSEHOLD, stock.photos) + self._pasted(stock.cutouts * 5)
        if pool == "trashnet":
            copies, trash = self._materials[1], self._stocks[TRASHNET.name]
            real = _real(MATERIALS, copies.photos) + _real(
                TRASHNET, TRASHNET.training_photos(self._data)
            )
            return real + self._pasted(copies.cutouts + trash.cutouts)
        materials, litter = self._materials[0], self._stocks[LITTER.name]
        jobs = _real(MATERIALS, materials.photos) + _real(LITTER, litter.photos)
        jobs += self._pasted(materials.cutouts)
        for source in (public_sets.ELECTRONICS, public_sets.TEXTILES):
            stock = self._stocks[source.name]
            jobs += _real(source, stock.photos * _VIEWS_OF_SMALL_SETS) + self._pasted(stock.cutouts)
        jobs += [partial(self._pasted_with_grades, photo) for photo in litter.photos]
        jobs += [self._battery] * _BATTERY_CROPS
        return jobs + [self._not_waste] * _NOT_WASTE_SCENES

    def tuning_jobs(self, pool: str) -> list[CropJob]:
        own, copies = self._apart_from_trashnet(MATERIALS.tuning_photos(self._data), "valid")
        sources = {
            "core": (LITTER, public_sets.ELECTRONICS, public_sets.TEXTILES, public_sets.NO_WASTE),
            "trashnet": (TRASHNET,),
            "household": (HOUSEHOLD,),
        }[pool]
        photos = [
            (source, photo) for source in sources for photo in source.tuning_photos(self._data)
        ]
        photos += [(MATERIALS, photo) for photo in {"core": own, "trashnet": copies}.get(pool, [])]
        return [partial(_plain_crops, source, photo) for source, photo in photos]

    def _apart_from_trashnet(
        self, photos: list[LabelledPhoto], split: str
    ) -> tuple[list[LabelledPhoto], list[LabelledPhoto]]:
        originals = image_files(self._data / TRASHNET.name / split)
        copied = list(zip(photos, copies_of([p.path for p in photos], originals), strict=True))
        return [p for p, copy in copied if not copy], [p for p, copy in copied if copy]

    @cached_property
    def _materials(self) -> list[Stock]:
        parts = self._apart_from_trashnet(self._stocks[MATERIALS.name].photos, "train")
        return [stock_of(MATERIALS, photos) for photos in parts]

    @cached_property
    def _grounds(self) -> SceneMixture:
        names = (LITTER.name, public_sets.NO_WASTE.name, public_sets.ELECTRONICS.name)
        return SceneMixture([self._stocks[name] for name in names], _SCENE_SIDE)

    def _pasted(self, cutouts: Sequence[Cutout]) -> list[CropJob]:
        return [partial(self._paste, cutout) for cutout in cutouts]

    def _paste(self, cutout: Cutout, rng: Generator, grade: str = "") -> Iterator[Crop]:
        return crops.pasted_crops(self._grounds.background(rng), cutout, rng, grade)

    def _pasted_with_grades(self, photo: LabelledPhoto, rng: Generator) -> Iterator[Crop]:
        for cutout, grade in crops.graded_cutouts(photo):
            yield from self._paste(cutout, rng, grade)

    def _battery(self, rng: Generator) -> Iterator[Crop]:
        return self._paste(render_battery(rng), rng)

    def _not_waste(self, rng: Generator) -> Iterator[Crop]:
        name = pick(
            rng, (public_sets.NO_WASTE.name, public_sets.NO_WASTE.name, LITTER.name, "", "")
        )
        scene = self._grounds.photo(name, rng) if name else self._grounds.background(rng)
        return crops.not_waste_crops(scene, self._detector, rng)


def _real(source: PublicSet, photos: Sequence[LabelledPhoto]) -> list[CropJob]:
    return [partial(crops.real_crops, source, photo) for photo in photos]


def _plain_crops(source: PublicSet, photo: LabelledPhoto, _: Generator) -> Iterator[Crop]:
    return crops.real_crops(source, photo, None)
