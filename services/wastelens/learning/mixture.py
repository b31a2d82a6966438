"""The stream of training scenes: real photos, pasted scenes and empty ones."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from wastelens.learning import transforms
from wastelens.learning.batteries import render_battery
from wastelens.learning.cutouts import Cutout
from wastelens.learning.pasting import paste
from wastelens.learning.randomness import log_uniform, pick
from wastelens.learning.scene import Scene
from wastelens.learning.stock import Stock, load_scene
from wastelens.learning.surfaces import draw_surface
from wastelens.vision import boxes
from wastelens.vision.categories import DEFAULT_CATEGORIES

_SCENE_SHARES = {
    "materials": 0.37,
    "pasted": 0.24,
    "litter": 0.19,
    "household": 0.07,
    "no-waste": 0.055,
    "electronics": 0.025,
    "empty": 0.025,
    "textiles": 0.015,
    "trashnet": 0.003,
}
_CUTOUT_SHARES = {
    "plastic": 0.25,
    "metal": 0.14,
    "glass": 0.12,
    "paper": 0.11,
    "cardboard": 0.11,
    "organic": 0.09,
    "battery": 0.06,
    "e_waste": 0.04,
    "textile": 0.035,
    "medical": 0.025,
    "other": 0.02,
}
_BATTERY_COUNT = 600


class SceneMixture:
    def __init__(self, stocks: Sequence[Stock], side: int) -> None:
        self._side = side
        self._stocks = {stock.source.name: stock for stock in stocks if stock.photos}
        self._kinds = [*self._stocks, "pasted", "empty"]
        self._kind_shares = _normalised([_SCENE_SHARES[kind] for kind in self._kinds])
        rng = np.random.default_rng(0)
        batteries = [render_battery(rng) for _ in range(_BATTERY_COUNT)]
        self._cutouts: dict[str, list[Cutout]] = defaultdict(list)
        for cutout in [*batteries, *(cutout for stock in stocks for cutout in stock.cutouts)]:
            self._cutouts[DEFAULT_CATEGORIES[cutout.categories.argmax()]].append(cutout)
        self._cutout_shares = _normalised([_CUTOUT_SHARES[name] for name in self._cutouts])

    def draw(self, rng: Generator) -> Scene:
        kind = self._kinds[rng.choice(len(self._kinds), p=self._kind_shares)]
        if kind == "pasted":
            scene = self.pasted(rng)
        elif kind == "empty":
            scene = Scene(draw_surface(self._side, rng))
        else:
            scene = self.photo(kind, rng)
        strength = rng.uniform(0, 1) if kind in ("materials", "litter") else rng.uniform(0.3, 1.3)
        return transforms.through_cheap_camera(scene, rng, strength)

    def pasted(self, rng: Generator) -> Scene:
        count, smallest, largest = pick(
            rng, ((1, 0.25, 0.95), (1, 0.15, 0.8), (3, 0.2, 0.6), (5, 0.12, 0.45), (8, 0.04, 0.3))
        )
        chosen = self.cutouts(count, rng)
        sizes = [log_uniform(rng, smallest, largest) * self._side for _ in chosen]
        return paste(self.background(rng), chosen, sorted(sizes, reverse=True), rng)

    def cutouts(self, count: int, rng: Generator) -> list[Cutout]:
        pools = list(self._cutouts.values())
        return [pick(rng, pools[i]) for i in rng.choice(len(pools), count, p=self._cutout_shares)]

    def _any_scene(self, name: str, rng: Generator) -> Scene:
        stock = self._stocks[name]
        photo = pick(rng, stock.photos)
        scene = load_scene(stock.source, photo)
        return replace(scene, categories=stock.soft_labels.get(photo.path, scene.categories))

    def photo(self, name: str, rng: Generator) -> Scene:
        scene, focus_xy = self._any_scene(name, rng), None
        if name == "litter":
            # Most of its items are tiny, so most views are close ones around an item.
            zoom = log_uniform(rng, 1.5, 2.8) if rng.random() < 0.8 else rng.uniform(1, 1.5)
            scene = transforms.with_decoy_patches(scene, rng)
            if len(scene.xyxy) and rng.random() < 0.9:
                focus_xy = scene.xyxy[rng.integers(len(scene.xyxy))].reshape(2, 2).mean(0)
        elif name == "no-waste":
            zoom = log_uniform(rng, 0.9, 2.6)
        else:
            zoom = log_uniform(rng, 0.8, 1.25) if rng.random() < 0.7 else log_uniform(rng, 0.5, 1.5)
        return transforms.random_view(scene, self._side, zoom, rng, focus_xy)

    def background(self, rng: Generator) -> Scene:
        name = pick(
            rng, ("litter",) * 7 + ("no-waste",) * 2 + ("household", "electronics") + ("",) * 9
        )
        if name not in self._stocks:
            return Scene(draw_surface(self._side, rng))
        if name in ("litter", "no-waste"):
            return self.photo(name, rng) if rng.random() < 0.4 else self._bare_part(name, rng)
        return self._bare_part(name, rng)

    def _bare_part(self, name: str, rng: Generator) -> Scene:
        """A square of a photo that touches none of its items, or a drawn surface if none does."""
        scene = self._any_scene(name, rng)
        size = np.array(scene.pixels.shape[1::-1])
        sides = np.linspace(0.7, 0.3, 24)[:, None] * size.min()
        corners = rng.random((len(sides), 2)) * (size - sides)
        squares = np.hstack([corners, corners + sides])
        bare = squares[boxes.intersection(squares, scene.xyxy).sum(1) == 0]
        if not len(bare):
            return Scene(draw_surface(self._side, rng))
        left, top, right, bottom = bare[0].astype(int)
        return Scene(cv2.resize(scene.pixels[top:bottom, left:right], (self._side, self._side)))


def _normalised(weights: list[float]) -> list[float]:
    return [weight / sum(weights) for weight in weights]
