"""Rendered batteries, since no public set at hand has photos of any."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from wastelens.learning.cutouts import Cutout
from wastelens.learning.public_sets import category_mask
from wastelens.learning.randomness import log_uniform, pick
from wastelens.vision.arrays import Floats, Pixels

_LENGTH = 240
_BLACK, _COPPER, _GOLD, _SILVER = (22, 22, 24), (196, 118, 58), (208, 170, 76), (190, 192, 196)
_WRAPS = (
    *(_BLACK, _BLACK, _COPPER, _GOLD, _SILVER, (236, 236, 232), (24, 56, 150), (196, 30, 34)),
    *((30, 134, 66), (238, 200, 36), (70, 150, 210), (232, 112, 26), (84, 86, 92), (140, 196, 60)),
)
_PRINTS = ("ALKALINE", "1.5V", "LR6 AA", "LR03 AAA", "HEAVY DUTY", "Ni-MH 2000mAh", "LONG LIFE")
_SYLLABLES = ("VOL", "TA", "DUR", "EN", "ER", "MAX", "CELL", "PO", "WER", "ON", "IC", "GI", "SU")
# Length over diameter: AAA, AA, 18650, C and D.
_SLENDERNESS = (4.2, 4.2, 3.5, 3.5, 3.5, 3.5, 3.6, 1.9, 1.8)


def render_battery(rng: Generator) -> Cutout:
    draw = pick(rng, (_cylinder,) * 7 + (_nine_volt,) * 2 + (_coin_cell,))
    return Cutout(draw(rng), category_mask("battery"))


def _write(
    image: Image.Image, text: str, centre: tuple[float, float], size: float, rng: Generator
) -> None:
    """Print in an ink that stands out from what is under it."""
    under = np.asarray(image)[int(centre[1]) % image.height, int(centre[0]) % image.width]
    ink = pick(rng, [c for c in _WRAPS if abs(np.mean(c) - under[:3].mean()) > 60])
    font = ImageFont.load_default(max(5, size))
    weight = rng.uniform(0, size / 22)
    ImageDraw.Draw(image).text(centre, text, ink, font, "mm", stroke_width=weight)


def _wrap(width: int, height: int, letter_height: float, rng: Generator) -> Image.Image:
    """A flat label whose positive end is on the right."""
    body, band = pick(rng, _WRAPS), pick(rng, _WRAPS)
    if rng.random() < 0.2:
        body, band = _BLACK, pick(rng, (_COPPER, _GOLD, _SILVER))
    label = Image.new("RGB", (width, height), body)
    pen = ImageDraw.Draw(label)
    edge, slant = width * rng.uniform(0.6, 0.88), pick(rng, (0, 0, 0, rng.normal(0, 25)))
    pen.polygon([(edge, 0), (width, 0), (width, height), (edge + slant, height)], band)
    for _ in range(rng.integers(3)):
        at, thickness = rng.uniform(0, 1), rng.uniform(2, 12)
        ring = (at * width, 0, at * width + thickness, height)
        stripe = (0, at * height, edge, at * height + thickness)
        pen.rectangle(pick(rng, (ring, ring, stripe)), pick(rng, _WRAPS))
    brand = "".join(pick(rng, _SYLLABLES) for _ in range(rng.integers(2, 4)))
    brand = brand if rng.random() < 0.6 else brand.title()
    size = min(letter_height, 1.4 * edge / len(brand))
    _write(label, brand, (edge / 2, height * 0.5), size, rng)
    _write(label, pick(rng, _PRINTS), (edge / 2, height * 0.5 + size * 0.85), size * 0.45, rng)
    _write(label, "+", ((edge + width) / 2, height * 0.5), size, rng)
    for row in (0.02, 0.08, 0.14, 0.92):
        small_print = " ".join(pick(rng, _PRINTS).lower() for _ in range(4))
        _write(label, small_print, (edge / 2, height * row), 8, rng)
    return label


def _lit(colours: Floats, angles: Floats, rng: Generator) -> Floats:
    """Shade a cylinder whose rows face the given angles."""
    lamp = rng.uniform(-0.8, 0.8)
    ambient = rng.uniform(0.25, 0.65)
    diffuse = ambient + (1.05 - ambient) * np.cos(angles - lamp).clip(0)
    gloss = np.zeros_like(angles)
    for where in (lamp / 2, rng.uniform(-1.2, 1.2)):
        gloss += rng.uniform(0, 150) * np.exp(-(((angles - where) / rng.uniform(0.05, 0.3)) ** 2))
    along = np.linspace(rng.uniform(0.4, 1.1), rng.uniform(0.4, 1.1), colours.shape[1])
    return np.asarray(colours * diffuse[:, None, None] + np.outer(gloss, along)[..., None])


def _cylinder(rng: Generator) -> Pixels:
    diameter = int(_LENGTH / pick(rng, _SLENDERNESS))
    label = np.asarray(_wrap(_LENGTH, diameter * 3, diameter * rng.uniform(0.4, 0.65), rng))
    angles = np.arcsin(np.linspace(-0.99, 0.99, diameter))
    rows = (angles + rng.normal(0, 0.9)) / (2 * np.pi) + 0.5
    body = _lit(label[(rows * len(label)).astype(int) % len(label)], angles, rng)
    groove = int(pick(rng, (0.04, 0.05, 0.95)) * _LENGTH)
    body[:, groove : groove + 3] *= rng.uniform(0.5, 1)
    # Seen from the side, a tilted cell shows one end as an ellipse, and its rings as arcs.
    bulge = int(diameter / 2 * pick(rng, (0.08, 0.12, rng.uniform(0.15, 0.7))))
    positive_end_shows = rng.random() < 0.7
    body = body if positive_end_shows else body[:, ::-1]
    canvas = np.zeros((diameter, _LENGTH + 2 * bulge + 14, 4), np.uint8)
    for row, offset in enumerate((bulge * (1 - np.cos(angles))).astype(int)):
        canvas[row, offset : offset + _LENGTH, :3] = body[row].clip(0, 255)
        canvas[row, offset : offset + _LENGTH, 3] = 255
    centre = (_LENGTH + bulge - 1, diameter // 2)
    steel = rng.uniform(130, 225)
    for share, colour in ((1, body[diameter // 3, -1].clip(0, 255)), (0.8, [steel] * 3)):
        axes = (int(bulge * share), int(diameter / 2 * share))
        cv2.ellipse(canvas, centre, axes, 0, 0, 360, (*map(float, colour), 255), -1)
    if positive_end_shows:
        radius = max(4, min(diameter // 6, 12))
        nub = np.full((2 * radius, bulge // 2 + 9, 3), steel)
        spot = canvas[centre[1] - radius :, centre[0] :][: nub.shape[0], : nub.shape[1]]
        spot[..., :3] = _lit(nub, np.linspace(-1.4, 1.4, len(nub)), rng).clip(0, 255)
        spot[..., 3] = 255
    return canvas


def _nine_volt(rng: Generator) -> Pixels:
    length, width, depth = 200, 116, int(rng.uniform(0, 50))
    face = _wrap(length, width, rng.uniform(24, 40), rng)
    _write(face, "9V", (length * 0.3, width * 0.25), 28, rng)
    canvas = Image.new("RGBA", (length + 16, width + depth))
    pen = ImageDraw.Draw(canvas)
    for at, radius in ((0.27, 13), (0.73, 18)):
        middle, steel = at * width + depth / 2, int(rng.uniform(130, 220))
        terminal = (length - 4, middle - radius, length + 14, middle + radius)
        pen.rounded_rectangle(terminal, 4, (steel,) * 3, (steel // 2,) * 3, 2)
    body = Image.new("RGB", (length, width + depth))
    body.paste(face.crop((0, width // 5, length, width // 5 + 1)).resize(body.size))
    body = body.point(lambda level: level * 0.6)
    body.paste(face)
    outline = Image.new("L", body.size)
    ImageDraw.Draw(outline).rounded_rectangle((0, 0, *body.size), 9, 255)
    canvas.paste(body, mask=outline)
    rgba = np.array(canvas)
    angles = np.linspace(-1, 1, len(rgba)) ** 7 * 1.3
    rgba[..., :3] = _lit(rgba[..., :3] * 0.85, angles, rng).clip(0, 255)
    return rgba


def _coin_cell(rng: Generator) -> Pixels:
    side = 128
    face = Image.new("L", (side, side), 255)
    lines = ("+", pick(rng, ("CR2032", "CR2025", "CR2016", "LR44")), "LITHIUM 3V")
    for text, height, size in zip(lines, (0.24, 0.5, 0.7), (30, 23, 13), strict=True):
        font = ImageFont.load_default(size)
        ImageDraw.Draw(face).text((side / 2, side * height), text, 130, font, "mm")
    y, x = np.mgrid[:side, :side] / (side - 1) * 2 - 1
    radius = np.hypot(x, y)
    sheen = np.cos(2 * np.arctan2(y, x) + rng.uniform(0, 6)) * rng.uniform(0, 30) + x * 35
    steel = (rng.uniform(120, 215) + sheen) * np.asarray(face) / 255
    steel *= np.where(radius > 0.9, 0.75 + 0.35 * y, 1)
    rgba = np.dstack([steel] * 3 + [(radius < 1) * 255]).clip(0, 255).astype(np.uint8)
    return cv2.resize(rgba, (side, int(side * log_uniform(rng, 0.65, 1))))
