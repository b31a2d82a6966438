"""A conveyor seen from above, which carries cut-outs from left to right."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFilter

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats

_EXPOSURE_SECONDS = 1 / 120
_RAIL = 0.05  # of the frame's height, on each side


@dataclass(frozen=True)
class Piece:
    rgba: Image.Image
    category: str


@dataclass(frozen=True)
class Conditions:
    width: int = 1280
    height: int = 720
    frame_rate: int = 30
    # Frame widths a second. The belt takes a new speed from this range every few seconds.
    speeds: tuple[float, float] = (0.2, 0.5)
    # At each such change, the chance that it stops for a moment.
    stop_chance: float = 0.12
    # Long sides, as shares of the frame's height.
    sizes: tuple[float, float] = (0.16, 0.36)
    most_in_view: int = 10
    # This share of the items is laid against another, with up to `max_overlap` of either's box.
    overlapping_share: float = 0.15
    max_overlap: float = 0.3
    # The chance that a frame starts a run of one to five that are lost.
    drop_chance: float = 0.01
    # Seconds for which the belt stops as the item with that index lies on the middle.
    stops_on_items: dict[int, float] = field(default_factory=dict)


class SimulatedBelt:
    """`xyxy` holds the items' boxes before the belt has moved. All start left of the frame."""

    def __init__(self, pieces: Sequence[Piece], conditions: Conditions, seed: int) -> None:
        self.conditions, rng = conditions, np.random.default_rng(seed)
        self.pieces = [Piece(_posed(one.rgba, conditions, rng), one.category) for one in pieces]
        self.xyxy = _laid_out([piece.rgba.size for piece in self.pieces], conditions, rng)
        self.middles = conditions.width / 2 - (self.xyxy[:, 0] + self.xyxy[:, 2]) / 2
        # How far the belt has moved at each frame, in pixels.
        self.travel = np.array(list(self._travel(rng)))
        drops = rng.random(len(self.travel)) < conditions.drop_chance
        lost = {n + k for n in np.flatnonzero(drops).tolist() for k in range(rng.integers(1, 6))}
        self.frame_numbers = [n for n in range(len(self.travel)) if n not in lost]
        self._rubber = _rubber(conditions, rng)

    def boxes_at(self, frame_number: int) -> Floats:
        return np.asarray(self.xyxy + self.travel[frame_number] * np.array([1, 0, 1, 0]))

    def crossing_frames(self) -> list[int]:
        """For each item, the first frame in which its centre is past the middle."""
        return [int(frame) for frame in np.searchsorted(self.travel, self.middles, "right")]

    def render(self, frame_number: int) -> Image.Image:
        width, height = self.conditions.width, self.conditions.height
        travel, rail = self.travel[frame_number], round(_RAIL * height)
        smear = (travel - self.travel[max(0, frame_number - 1)]) * self.conditions.frame_rate
        blur = ImageFilter.BoxBlur((smear * _EXPOSURE_SECONDS / 2, 0))
        start = -round(travel) % width
        rubber = self._rubber[frame_number % len(self._rubber)]
        frame = rubber.crop((start, 0, start + width, height))
        for top in (0, height - rail):
            frame.paste((128, 132, 136), (0, top, width, top + rail))
        xyxy = self.boxes_at(frame_number).round().astype(int)
        for index in np.flatnonzero((xyxy[:, 2] > 0) & (xyxy[:, 0] < width)):
            rgba, (left, top) = self.pieces[index].rgba.filter(blur), xyxy[index, :2].tolist()
            shadow = rgba.getchannel("A").point(lambda alpha: alpha // 3)
            frame.paste(0, (left + height // 120, top + height // 120), shadow)
            frame.paste(rgba, (left, top), rgba)
        return frame

    def _travel(self, rng: Generator) -> Iterator[float]:
        conditions, travel, speed = self.conditions, 0.0, 0.0
        rate, width = conditions.frame_rate, conditions.width
        stops = sorted((self.middles[n], s) for n, s in conditions.stops_on_items.items())
        while travel < width - self.xyxy[:, 0].min():
            stopping = travel > 0 and rng.random() < conditions.stop_chance
            wanted = 0 if stopping else rng.uniform(*conditions.speeds) * width / rate
            for _ in range(round(rate * (rng.uniform(1, 2) if stopping else rng.uniform(2, 8)))):
                speed += np.clip(wanted - speed, -width / rate**2, width / rate**2)
                travel += speed
                if stops and travel >= stops[0][0]:
                    (travel, seconds), speed = stops.pop(0), 0
                    yield from itertools.repeat(travel, round(seconds * rate))
                yield travel


def _posed(rgba: Image.Image, conditions: Conditions, rng: Generator) -> Image.Image:
    zoom = rng.uniform(*conditions.sizes) * conditions.height / max(rgba.size)
    scaled = rgba.resize((max(1, round(rgba.width * zoom)), max(1, round(rgba.height * zoom))))
    turned = scaled.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
    return turned.crop(turned.getchannel("A").point(lambda alpha: 255 * (alpha > 24)).getbbox())


def _laid_out(sizes: list[tuple[int, int]], conditions: Conditions, rng: Generator) -> Floats:
    xyxy, right = np.zeros((len(sizes), 4), np.float32), 0.0
    rail, most = _RAIL * conditions.height, conditions.most_in_view
    for index, (width, height) in enumerate(sizes):
        earlier = xyxy[max(0, index - 2 * most) : index]
        right -= rng.exponential(0.8 * conditions.width / most)
        if index >= most:  # the one that came `most` before must have left the view
            right = min(right, xyxy[: index - most + 1, 0].min() - conditions.width)
        overlaps = index > 0 and rng.random() < conditions.overlapping_share
        while True:
            tops = rng.uniform(rail, conditions.height - rail - height, 30)
            places = np.stack(np.broadcast_arrays(right - width, tops, right, tops + height), 1)
            shares = np.maximum(
                boxes.share_inside(places, earlier), boxes.share_inside(earlier, places).T
            )
            overlap = shares.max(1, initial=0)
            fits = overlap <= (conditions.max_overlap if overlaps else 0)
            if fits.any():
                xyxy[index] = places[fits][overlap[fits].argmax()]
                break
            right -= 0.02 * conditions.width
    return xyxy


def _rubber(conditions: Conditions, rng: Generator) -> list[Image.Image]:
    """Worn, stained rubber, twice over so that it scrolls. Each copy has other sensor noise."""
    size = conditions.width, conditions.height

    def relief(across: int, down: int, depth: float) -> Floats:
        coarse = Image.fromarray(rng.normal(0, depth, (down, across)).astype(np.float32))
        return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))

    shade = relief(8, 5, 3) + relief(6, 160, 3) + relief(300, 170, 2)
    # Blending the ends leaves no seam where it repeats.
    shade -= np.linspace(0, 1, conditions.width) * (shade[:, -1:] - shade[:, :1])
    colour = rng.uniform(45, 75) + rng.normal(0, 3, 3)
    noisy = (colour + (shade + rng.normal(0, 2, shade.shape))[..., None] for _ in range(3))
    return [Image.fromarray(np.tile(one.clip(0, 255).astype(np.uint8), (1, 2, 1))) for one in noisy]
