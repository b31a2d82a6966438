import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support.pictures import battery_on_floor
from wastelens.learning import cutouts, masks
from wastelens.learning.cutouts import Cutout
from wastelens.learning.duplicates import copies_of
from wastelens.learning.mixture import SceneMixture
from wastelens.learning.pasting import paste
from wastelens.learning.public_sets import category_mask
from wastelens.learning.scene import Scene
from wastelens.learning.transforms import random_view
from wastelens.vision import boxes

rngs = st.integers(0, 10_000).map(np.random.default_rng)
METAL = category_mask("metal")


def block_scene(ground=0):
    pixels = np.full((150, 200, 3), ground, np.uint8)
    pixels[40:110, 60:120] = (255, 0, 0)
    return Scene(pixels, np.array([[60, 40, 120, 110]], np.float32), METAL[None])


@given(rngs, st.floats(0.6, 1.3))
def test_a_box_follows_its_item_through_any_view(rng, zoom):
    view = random_view(block_scene(), 128, zoom, rng)
    assert np.abs(masks.box_of(view.pixels[..., 0] > 127) - view.xyxy[0]).max() <= 2


@given(rngs)
def test_a_pasted_item_lies_within_its_box(rng):
    cutout = Cutout(np.full((40, 90, 4), 255, np.uint8), METAL)
    scene = paste(Scene(np.zeros((160, 160, 3), np.uint8)), [cutout], [70], rng)
    drawn = masks.box_of(scene.pixels[..., 0] > 30)[None]
    assert boxes.share_inside(drawn, scene.xyxy)[0, 0] > 0.99
    assert boxes.iou(drawn, scene.xyxy)[0, 0] > 0.6


@pytest.mark.parametrize("lift", [cutouts.from_plain_backdrop, cutouts.from_any_backdrop])
def test_an_item_is_cut_from_its_backdrop(lift):
    (cutout,) = lift(block_scene(ground=240))
    assert np.abs(np.subtract(cutout.rgba.shape[:2], (70, 60))).max() <= 4
    assert cutout.rgba[..., 1][cutout.rgba[..., 3] > 250].mean() < 15


def test_the_same_seed_draws_the_same_scene():
    mixture = SceneMixture([], 96)
    first, again, other = (mixture.draw(np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert np.array_equal(first.pixels, again.pixels)
    assert not np.array_equal(first.pixels, other.pixels)


def test_a_turned_and_stretched_copy_is_recognised(tmp_path):
    original = battery_on_floor()
    original.save(tmp_path / "original.jpg")
    original.transpose(Image.Transpose.TRANSPOSE).resize((384, 384)).save(tmp_path / "copy.jpg")
    battery_on_floor(seed=7).rotate(30).save(tmp_path / "other.jpg")
    paths = [tmp_path / "copy.jpg", tmp_path / "other.jpg"]
    assert copies_of(paths, [tmp_path / "original.jpg"]).tolist() == [True, False]
