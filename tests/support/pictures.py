"""Pictures that the project draws itself."""

import io

import numpy as np
import pillow_heif
from PIL import Image

from wastelens.learning.batteries import render_battery
from wastelens.learning.pasting import overlay

pillow_heif.register_heif_opener()


def encoded(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def bare_floor(width=640, height=480):
    shading = np.linspace(150, 190, width)[None, :, None] * np.ones((height, 1, 3))
    return Image.fromarray(shading.astype(np.uint8))


def battery_on_floor(seed=1):
    """One battery, left of and above the middle."""
    pixels = np.array(bare_floor())
    overlay(pixels, render_battery(np.random.default_rng(seed)).rgba, 70, 90)
    return Image.fromarray(pixels)


def token(colour, seed):
    """A striped disc, which is nothing that the shipped model knows."""
    rng = np.random.default_rng(seed)
    pixels = np.array(bare_floor(320, 240))
    y, x = np.mgrid[:240, :320] - rng.uniform(100, 140, (2, 1, 1))
    disc = np.hypot(x, y) < rng.uniform(60, 90)
    pixels[disc] = colour
    pixels[disc & ((x + rng.uniform(-1, 1) * y) % 24 < 8)] = 20
    return encoded(Image.fromarray(pixels))
