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


def write_yolo(folder):
    (folder / "scratch").mkdir(parents=True)
    photos, names = block_photos(folder / "scratch"), ["pet_bottle", "glass"]
    for split, some in (("train", photos.train), ("valid", photos.valid)):
        for part in ("images", "labels"):
            (folder / split / part).mkdir(parents=True)
        for photo in some:
            photo.path.rename(folder / split / "images" / photo.path.name)
            (item,) = photo.annotations
            row = [*(item.xyxy[:2] + item.xyxy[2:]) / 2, *(item.xyxy[2:] - item.xyxy[:2])]
            line = " ".join(map(str, [names.index(item.name), *row]))
            (folder / split / "labels" / f"{photo.path.stem}.txt").write_text(line)
    (folder / "data.yaml").write_text(f"names: {list(COLOURS)}")
    return folder
