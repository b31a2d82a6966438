"""Where a made picture comes from. It is written into the file, so no export or copy loses it."""

import io

from PIL import Image
from pydantic import BaseModel, ValidationError

from wastelens.vision.arrays import Pixels

_MARK = b"made by wastelens: "
# The comment follows the JFIF header.
_SEARCHED_BYTES = 64


class Origin(BaseModel, frozen=True):
    method: str
    seed: int
    # With the seed, this picks the picture's random numbers.
    number: int
    # The SHA-256 of each photo that it shows parts of. A GAN's are listed in its bundle.
    sources: tuple[str, ...] = ()
    gan: str = ""
    # The detector that made its boxes, if it is model-labelled.
    labelled_by: str = ""


def marked_jpeg(pixels: Pixels, origin: Origin) -> bytes:
    buffer, comment = io.BytesIO(), _MARK + origin.model_dump_json(exclude_defaults=True).encode()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=90, comment=comment)
    return buffer.getvalue()


def origin_of(data: bytes) -> Origin | None:
    """None for a real photo."""
    if (start := data.find(_MARK, 0, _SEARCHED_BYTES)) < 2:
        return None
    # A JPEG segment starts with its length, which counts its own two bytes.
    end = start - 2 + int.from_bytes(data[start - 2 : start])
    try:
        return Origin.model_validate_json(data[start + len(_MARK) : end])
    except ValidationError:
        return Origin(method="unknown", seed=0, number=0)
