"""Drawn empty surfaces: floors, tables, belts and bin trays."""

import cv2
import numpy as np
from numpy.random import Generator

from wastelens.learning.randomness import log_uniform, pick
from wastelens.vision.arrays import Floats, Pixels


def draw_surface(side: int, rng: Generator) -> Pixels:
    return pick(rng, (_plain, _tiles, _wood, _speckled, _cloth, _tray, _tray))(side, rng)


def _colour(rng: Generator, low: float, high: float) -> Floats:
    tint = rng.normal(0, 0.3 if rng.random() < 0.25 else 0.05, 3)
    return np.asarray(np.clip(rng.uniform(low, high) * (1 + tint), 0, 255))


def _blotches(side: int, across: int, down: int, rng: Generator) -> Floats:
    return cv2.resize(rng.standard_normal((down, across), np.float32), (side, side))


def _painted(relief: Floats, colour: Floats) -> Pixels:
    return cv2.merge([cv2.convertScaleAbs(relief, alpha=level, beta=level) for level in colour])


def _mottle(side: int, rng: Generator) -> Floats:
    coarse = _blotches(side, 3, 3, rng) * log_uniform(rng, 0.01, 0.12)
    cells = int(log_uniform(rng, 12, side / 2))
    return coarse + _blotches(side, cells, cells, rng) * log_uniform(rng, 0.003, 0.08)


def _turned(pixels: Pixels, rng: Generator) -> Pixels:
    side = len(pixels)
    corners = np.array([[0, 0], [side, 0], [side, side], [0, side]], np.float32)
    moved = np.roll(corners, rng.integers(4), 0) + rng.normal(0, side / 10, (4, 2))
    view = cv2.getPerspectiveTransform(corners, moved.astype(np.float32))
    return cv2.warpPerspective(pixels, view, (side, side), borderMode=cv2.BORDER_REFLECT)


def _plain(side: int, rng: Generator) -> Pixels:
    return _painted(_mottle(side, rng), _colour(rng, 5, 255))


def _tiles(side: int, rng: Generator) -> Pixels:
    pixels, joint = _painted(_mottle(side, rng), _colour(rng, 70, 240)), _colour(rng, 20, 220)
    step, width = int(log_uniform(rng, side / 9, side)), rng.integers(1, 5)
    for start in range(rng.integers(step), side, step):
        pixels[start : start + width] = pixels[:, start : start + width] = joint
    return _turned(pixels, rng)


def _wood(side: int, rng: Generator) -> Pixels:
    grain = _blotches(side, int(rng.integers(3, 9)), int(rng.integers(40, 160)), rng)
    relief = grain * rng.uniform(0.03, 0.13) + _mottle(side, rng)
    for start in range(0, side, int(rng.integers(side // 8, side))):
        relief[start:] += rng.normal(0, 0.05)
        relief[start : start + 2] -= 0.3
    warmth = rng.uniform(0.1, 0.4)
    colour = rng.uniform(70, 225) * np.array([1, 1 - warmth, 1 - 1.7 * warmth])
    return _turned(_painted(relief, colour), rng)


def _speckled(side: int, rng: Generator) -> Pixels:
    cells = int(rng.integers(side // 6, side // 2))
    grit = _blotches(side, cells, cells, rng) * rng.uniform(0.06, 0.3)
    return _turned(_painted(grit + _mottle(side, rng), _colour(rng, 40, 200)), rng)


def _cloth(side: int, rng: Generator) -> Pixels:
    motif = rng.standard_normal(rng.integers(2, 6, 2), np.float32) * rng.uniform(0.05, 0.3)
    repeats = int(rng.integers(4, 30))
    weave = cv2.resize(np.tile(motif, (repeats, repeats)), (side, side))
    return _turned(_painted(weave + _mottle(side, rng), _colour(rng, 25, 220)), rng)


def _tray(side: int, rng: Generator) -> Pixels:
    """The inside of a bin from above: a dark floor, walls, scuffs and a lamp's glare."""
    relief = _mottle(side, rng)
    inset = rng.uniform(-0.1, 0.22, 4) * side
    left, top, right, bottom = (np.array([0, 0, side, side]) + inset * [1, 1, -1, -1]).astype(int)
    floor = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    rim = np.array([[0, 0], [side, 0], [side, side], [0, side]])
    walls = np.zeros_like(relief)
    if rng.random() < 0.25:
        walls += rng.normal(0, 0.5)
        cv2.circle(walls, floor.mean(0).astype(int).tolist(), int(right - left) // 2, (0,), -1)
    else:
        for wall in range(4):
            quad = np.array([rim[wall - 1], rim[wall], floor[wall], floor[wall - 1]], np.int32)
            cv2.fillPoly(walls, [quad], (rng.normal(0.1, 0.4),))
    for _ in range(rng.integers(12)):
        start = rng.integers(0, side, 2)
        end = start + rng.integers(-30, 30, 2)
        cv2.line(walls, start.tolist(), end.tolist(), (rng.uniform(0, 0.5),))
    x, y = ((np.linspace(0, 1, side, dtype=np.float32) - rng.random()) ** 2 for _ in range(2))
    spread = log_uniform(rng, 0.004, 0.3)
    glare = np.outer(np.exp(-y / spread), np.exp(-x / spread)) * np.float32(rng.uniform(0, 1.6))
    relief = np.maximum(relief + cv2.blur(walls, (3, 3)) + glare, -0.9)
    return _turned(_painted(relief, _colour(rng, 12, 90 if rng.random() < 0.8 else 200)), rng)
