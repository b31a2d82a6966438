import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.support.pictures import encoded
from wastelens.client.limits import MAX_IMAGE_BYTES
from wastelens.vision.decoding import ImageError, decode

QUARTERS = np.array([[[220, 30, 30], [30, 200, 30]], [[30, 30, 220], [230, 230, 230]]], np.uint8)
UPRIGHT = Image.fromarray(QUARTERS).resize((192, 128), Image.Resampling.NEAREST)
GREY = UPRIGHT.convert("L")
# How a camera stores an upright scene under each orientation.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
KINDS = ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP"]


def assert_shows(picture, expected):
    assert (picture.width, picture.height) == expected.size
    wanted = expected.convert("RGB").resize(picture.pixels.shape[1::-1])
    assert np.abs(picture.pixels.astype(int) - np.asarray(wanted)).mean() < 8


@pytest.mark.parametrize("long_side", [None, 48])
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", KINDS[:-1])
def test_orientation_is_applied_once(kind, orientation, long_side):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = UPRIGHT.transpose(STORED_AS[orientation]) if orientation > 1 else UPRIGHT
    assert_shows(decode(encoded(stored, kind, exif=exif.tobytes()), long_side), UPRIGHT)


SIXTEEN_BIT = Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)
FORMS = {
    "progressive": (encoded(UPRIGHT, progressive=True), UPRIGHT),
    "cmyk": (encoded(UPRIGHT.convert("CMYK")), UPRIGHT),
    "grey": (encoded(GREY), GREY),
    "padded": (encoded(UPRIGHT) + bytes(5000), UPRIGHT),
    "two pictures": (encoded(UPRIGHT, "MPO", save_all=True, append_images=[GREY]), UPRIGHT),
    "palette": (encoded(UPRIGHT.quantize(8), "PNG"), UPRIGHT),
    "opaque alpha": (encoded(UPRIGHT.convert("RGBA"), "PNG"), UPRIGHT),
    "grey with alpha": (encoded(GREY.convert("LA"), "PNG"), GREY),
    "16-bit png": (encoded(SIXTEEN_BIT, "PNG"), GREY),
    "16-bit tiff": (encoded(SIXTEEN_BIT, "TIFF"), GREY),
    "lzw tiff": (encoded(UPRIGHT, "TIFF", compression="tiff_lzw"), UPRIGHT),
    "bmp": (encoded(UPRIGHT, "BMP"), UPRIGHT),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_picture(form):
    data, expected = FORMS[form]
    assert_shows(decode(data, 64), expected)


def test_transparent_parts_are_white():
    assert decode(encoded(Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG")).pixels.min() == 255


def test_unreadable_exif_does_not_cost_the_picture():
    assert_shows(decode(encoded(UPRIGHT, exif=b"Exif\0\0" + b"\xff" * 40)), UPRIGHT)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_large_pictures_are_reduced_but_keep_their_size(kind):
    picture = decode(encoded(UPRIGHT.resize((3072, 2048)), kind), 320)
    assert (picture.width, picture.height) == (3072, 2048)
    assert 320 <= picture.pixels.shape[1] < 640


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_file_is_refused(kind):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (128, 128, 3), np.uint8))
    data = encoded(noise, kind)
    with pytest.raises(ImageError, match="not an image"):
        decode(data[: len(data) * 2 // 3])


@pytest.mark.parametrize("data", [b"", b"hello", b"%PDF-1.7", encoded(UPRIGHT, "GIF")], ids=len)
def test_other_files_are_refused(data):
    with pytest.raises(ImageError, match="not an image"):
        decode(data)


@pytest.mark.parametrize("side", [10_001, 60_000])
def test_too_many_pixels_are_refused_from_the_header_alone(side):
    png = encoded(GREY, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(ImageError, match="100 megapixels"):
        decode(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


def test_too_many_bytes_are_refused():
    with pytest.raises(ImageError, match="32 MB"):
        decode(encoded(UPRIGHT).ljust(MAX_IMAGE_BYTES + 1, b"\0"))
