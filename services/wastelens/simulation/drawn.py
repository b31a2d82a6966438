"""Waste that the project draws itself, so that the demo needs no photos."""

import colorsys
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from wastelens.simulation.belt import Piece
from wastelens.vision.arrays import Floats

_LENGTH = 300


def _bright(rng: Generator) -> Floats:
    return np.array(colorsys.hsv_to_rgb(rng.random(), 0.85, rng.uniform(150, 230)))


def _turned(outline: list[tuple[float, float]], colours: Floats, gloss: float) -> Image.Image:
    """A lit body of revolution. `outline` pairs a share of its length with its radius there."""
    shares, radii = np.array(outline).T
    radius = np.interp(np.linspace(0, 1, _LENGTH), shares, radii) * _LENGTH
    radius = np.convolve(np.pad(radius, 2, "edge"), np.ones(5) / 5, "valid")[:, None]
    across = (np.arange(2 * int(radius.max()) + 2) - radius.max()) / radius
    facing = np.sqrt((1 - across**2).clip(0))
    shine = np.exp(-(((across + 0.45) / 0.09) ** 2)) + 0.4 * np.exp(-(((across - 0.7) / 0.06) ** 2))
    rgb = colours[:, None] * (0.35 + 0.65 * facing)[..., None] + gloss * shine[..., None]
    alpha = 255 * ((1 - np.abs(across)) * radius).clip(0, 1)
    return Image.fromarray(np.dstack([rgb, alpha]).clip(0, 255).astype(np.uint8))


def _bands(*bands: tuple[float, Floats | tuple[int, int, int]]) -> Floats:
    """Each colour from its share of the length on."""
    colours = np.zeros((_LENGTH, 3))
    for start, colour in bands:
        colours[round(start * _LENGTH) :] = colour
    return colours


def _glass_bottle(rng: Generator) -> Image.Image:
    glass = np.array([(30, 110, 40), (105, 55, 15)][rng.integers(2)])
    outline = [
        (0, 0.045),
        (0.04, 0.047),
        (0.05, 0.04),
        (0.27, 0.055),
        (0.42, 0.125),
        (0.98, 0.125),
        (1, 0.11),
    ]
    return _turned(outline, _bands((0, glass)), 170)


def _plastic_bottle(rng: Generator) -> Image.Image:
    clear = (190, 215, 235)
    ribs = [(0.58 + n / 40, 0.145 - 0.012 * (n % 2)) for n in range(16)]
    outline = [
        (0, 0.055),
        (0.07, 0.055),
        (0.08, 0.045),
        (0.11, 0.05),
        (0.2, 0.12),
        (0.28, 0.145),
        *ribs,
        (1, 0.12),
    ]
    colours = _bands((0, (20, 70, 200)), (0.07, clear), (0.36, _bright(rng)), (0.55, clear))
    colours[175:] *= 1 + 0.12 * np.sin(np.arange(_LENGTH - 175) / 2.4)[:, None]
    return _turned(outline, colours, 130)


def _tin(rng: Generator) -> Image.Image:
    colours = _bands((0, (200, 200, 205)))
    colours[45:255] *= 1 + 0.25 * np.sin(np.arange(210) / rng.uniform(1.8, 2.6))[:, None]
    colours[[8, 9, 290, 291]] *= 0.4
    return _turned(
        [(0, 0.34), (0.025, 0.34), (0.03, 0.325), (0.97, 0.325), (0.975, 0.34), (1, 0.34)],
        colours,
        110,
    )


def _orange(rng: Generator) -> Image.Image:
    y, x = np.mgrid[-1:1:200j, -1:1:200j]
    light = np.sqrt((1 - 0.8 * ((x + 0.2) ** 2 + (y + 0.25) ** 2)).clip(0.15))
    peel = light * (1 + rng.normal(0, 0.05, x.shape))
    rgb = np.array([250, rng.uniform(120, 160), 15]) * peel[..., None]
    rgb[np.hypot(x - 0.2, y + 0.1) < 0.06] = (70, 90, 30)
    alpha = 255 * (100 * (1 - np.hypot(x, y))).clip(0, 1)
    return Image.fromarray(np.dstack([rgb, alpha]).clip(0, 255).astype(np.uint8))


def _box(rng: Generator) -> Image.Image:
    image, brown = Image.new("RGBA", (300, 270)), np.array([196, 152, 102]) * rng.uniform(0.9, 1.1)
    pen = ImageDraw.Draw(image)
    for shade, corners in (
        (1.12, [(0, 60), (120, 0), (300, 45), (185, 112)]),
        (0.95, [(0, 60), (185, 112), (183, 270), (5, 205)]),
        (0.72, [(185, 112), (300, 45), (295, 190), (183, 270)]),
        (0.85, [(50, 35), (70, 25), (252, 73), (234, 84)]),
    ):
        pen.polygon(corners, tuple((brown * shade).astype(int).tolist()))
    return image


def _newspaper(rng: Generator) -> Image.Image:
    image = Image.new("RGBA", (230, 300), (226, 224, 216, 255))
    pen = ImageDraw.Draw(image)
    pen.text((12, 6), "Daily News", (25, 25, 25), ImageFont.load_default(40))
    letters = np.array(list("etaoin shrdlu cmf"))
    for top in range(58, 290, 7):
        for left in (10, 82, 154):
            pen.text(
                (left, top),
                "".join(rng.choice(letters, 19)),
                (60, 60, 60),
                ImageFont.load_default(7),
            )
    pen.rectangle((82, 60, 220, 140), (110, 115, 120))
    return image


_DRAWERS: list[tuple[str, Callable[[Generator], Image.Image]]] = [
    ("glass", _glass_bottle),
    ("plastic", _plastic_bottle),
    ("metal", _tin),
    ("organic", _orange),
    ("cardboard", _box),
    ("paper", _newspaper),
]


def drawn_pieces(count: int, rng: Generator) -> list[Piece]:
    drawers = (_DRAWERS[number % len(_DRAWERS)] for number in rng.permutation(count))
    return [Piece(draw(rng).filter(ImageFilter.SMOOTH), category) for category, draw in drawers]


def on_a_tray(piece: Piece, rng: Generator) -> Image.Image:
    tray = Image.new("RGB", (640, 480), (int(rng.integers(170, 225)),) * 3)
    rgba = piece.rgba.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
    left, top = (
        int(rng.uniform(0.2, 0.8) * (room - side))
        for room, side in zip(tray.size, rgba.size, strict=True)
    )
    shadow = rgba.getchannel("A").filter(ImageFilter.BoxBlur(6)).point(lambda alpha: alpha // 3)
    tray.paste(0, (left + 6, top + 8), shadow)
    tray.paste(rgba, (left, top), rgba)
    return tray
