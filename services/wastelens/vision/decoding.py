"""Image bytes to upright RGB pixels."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from wastelens.client.limits import MAX_IMAGE_BYTES, NOT_AN_IMAGE, TOO_LARGE, TOO_MANY_BYTES
from wastelens.vision.arrays import Pixels

MAX_IMAGE_PIXELS = 100_000_000
_TOO_MANY_PIXELS = f"{TOO_LARGE}: the limit is {MAX_IMAGE_PIXELS // 10**6} megapixels"
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "BMP", "TIFF")
SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)

pillow_heif.register_heif_opener()
# Pillow warns from 89 megapixels; our own limit is checked below.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


class ImageError(ValueError):
    """The bytes are not a usable picture."""


@dataclass(frozen=True)
class Picture:
    """`pixels` may be scaled down; `width` and `height` are those of the full upright image."""

    pixels: Pixels
    width: int
    height: int


def decode(data: bytes, long_side: int | None = None) -> Picture:
    """Decode an image, at reduced scale if `long_side` pixels are all that the caller needs."""
    if not data:
        raise ImageError(f"{NOT_AN_IMAGE}: the file is empty")
    if len(data) > MAX_IMAGE_BYTES:
        raise ImageError(TOO_MANY_BYTES)
    with _opened(io.BytesIO(data)) as image:
        return _decode(image, long_side)


def size_and_orientation(path: Path) -> tuple[int, int, int]:
    """The upright width and height, and the EXIF orientation, without decoding the pixels."""
    with _opened(path) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        width, height = image.size
        if orientation in SIDEWAYS_ORIENTATIONS and image.format != "TIFF":
            width, height = height, width
        return width, height, image.info.get("original_orientation") or orientation


@contextmanager
def _opened(source: Path | io.BytesIO) -> Iterator[Image.Image]:
    try:
        with Image.open(source, formats=_FORMATS) as image:
            yield image
    except ImageError:
        raise
    except UnidentifiedImageError:
        raise ImageError(
            f"{NOT_AN_IMAGE}: expected a whole JPEG, PNG, WebP, HEIC, AVIF, BMP or TIFF"
        ) from None
    except Image.DecompressionBombError:
        raise ImageError(_TOO_MANY_PIXELS) from None
    except Exception as error:  # each decoder has its own exceptions for damaged files
        raise ImageError(f"{NOT_AN_IMAGE}: truncated or damaged ({error})") from None


def to_jpeg(pixels: Pixels) -> bytes:
    """Pixels alone: no EXIF or other metadata."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def _decode(image: Image.Image, long_side: int | None) -> Picture:
    width, height = image.size
    if width * height > MAX_IMAGE_PIXELS:
        raise ImageError(f"{_TOO_MANY_PIXELS}, got {width}x{height}")
    spare = max(width, height) / long_side if long_side else 1
    if spare > 1:
        image.draft("RGB", (math.ceil(width / spare), math.ceil(height / spare)))
    # TIFF and HEIC turn themselves upright as they load, and drop the tag; the others keep it.
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS_ORIENTATIONS:
        width, height = height, width
    ImageOps.exif_transpose(image, in_place=True)
    image = _eight_bit(image)
    if long_side and max(image.size) >= 2 * long_side:
        image = image.reduce(max(image.size) // long_side)
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return Picture(np.asarray(image), width, height)


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips these at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)
