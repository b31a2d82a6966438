"""Coloured blocks on grey: a data set that any detector learns in seconds."""

import numpy as np
from PIL import Image

from wastelens.learning.formats import Annotation, LabelledPhoto
from wastelens.learning.scene import Scene
from wastelens.training.photos import Photos

COLOURS = {"PET Bottle": (230, 30, 30), "glass": (30, 30, 230)}


def ground():
    return np.random.default_rng(0).integers(80, 180, (64, 64, 3), np.uint8)


def block(xyxy, colour, categories):
    pixels = ground()
    pixels[xyxy[1] : xyxy[3], xyxy[0] : xyxy[2]] = colour
    return Scene(pixels, np.array([xyxy], np.float32), np.array([categories], np.float32))


def block_photos(folder, count=24):
    rng, photos = np.random.default_rng(0), []
    for number in range(count):
        name = list(COLOURS)[number % 2]
        corner = rng.integers(2, 24, 2)
        xyxy = np.concatenate([corner, corner + rng.integers(22, 38, 2)])
        path = folder / f"{number}.png"
        Image.fromarray(block(xyxy, COLOURS[name], []).pixels).save(path)
        photos.append(LabelledPhoto(path, (Annotation(name, (xyxy / 64).astype(np.float32)),)))
    return Photos.of("blocks", photos[8:], photos[:8])
