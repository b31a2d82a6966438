"""A contact sheet: the quickest way to see that boxes and names are where they belong."""

import math
import random
from collections import defaultdict
from itertools import chain, zip_longest

from PIL import Image, ImageDraw, ImageFont

from wastelens.learning.datasets.survey import Survey
from wastelens.learning.formats import LabelledPhoto
from wastelens.vision import boxes
from wastelens.vision.decoding import decode
from wastelens.vision.drawing import COLOURS, draw_box

_COLUMNS, _MAX_TILES = 8, 48
_TILE, _CAPTION, _GAP = 232, 18, 6


def contact_sheet(surveyed: Survey) -> Image.Image:
    photos, classes = _sample(surveyed), surveyed.dataset.classes
    across, down = _TILE + _GAP, _TILE + _CAPTION + _GAP
    rows = max(1, math.ceil(len(photos) / _COLUMNS))
    sheet = Image.new("RGB", (_COLUMNS * across + _GAP, rows * down + _GAP), "#202020")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(11)
    for place, photo in enumerate(photos):
        left, top = _GAP + place % _COLUMNS * across, _GAP + place // _COLUMNS * down
        tile = _tile(photo, classes)
        sheet.paste(tile, (left + (_TILE - tile.width) // 2, top + _TILE - tile.height))
        caption = photo.name[-38:].encode("ascii", "replace").decode().replace("\n", " ")
        pen.text((left, top + _TILE + 2), caption, "white", font)
    return sheet


def _sample(surveyed: Survey) -> list[LabelledPhoto]:
    """Each class in turn, and photos without labels as one more."""
    photos = [photo for photo in surveyed.dataset.photos if photo.name in surveyed.facts]
    random.Random(0).shuffle(photos)
    by_class = defaultdict[str, list[LabelledPhoto]](list)
    for photo in photos:
        for name in {label.name for label in photo.annotations} or {""}:
            by_class[name] += [photo][: _MAX_TILES - len(by_class[name])]
    in_turn = chain.from_iterable(zip_longest(*(by_class[name] for name in sorted(by_class))))
    return list({photo.name: photo for photo in in_turn if photo}.values())[:_MAX_TILES]


def _tile(photo: LabelledPhoto, classes: tuple[str, ...]) -> Image.Image:
    image = Image.fromarray(decode(photo.path.read_bytes(), _TILE).pixels)
    zoom = _TILE / max(image.size)
    image = image.resize((max(1, int(image.width * zoom)), max(1, int(image.height * zoom))))
    for label in photo.annotations:
        number = classes.index(label.name)
        xyxy = [0, 0, image.width - 1, image.height - 1]
        if label.xyxy is not None:
            xyxy = boxes.scale(label.xyxy, *image.size).tolist()
        # The built-in font has few letters.
        text = label.name if label.name.isascii() else f"class {number}"
        draw_box(image, xyxy, text, COLOURS[number % len(COLOURS)])
    return image
