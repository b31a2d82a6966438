import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support.datasets import scene, write_files
from tests.support.pictures import bare_floor, encoded
from tests.support.servers import outcome
from tests.support.stored import create_dataset, image, sha256, unique
from wastelens.augmentation.making import Supplies, make_pictures
from wastelens.augmentation.orders import AugmentOrder
from wastelens.learning import transforms
from wastelens.learning.datasets.preparing import Changes, prepare
from wastelens.learning.datasets.reading import read_folder
from wastelens.learning.formats import DatasetError
from wastelens.learning.scene import Scene
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.bundles import SHIPPED_DETECTOR
from wastelens.vision.origins import Origin, marked_jpeg, origin_of


def left_of(seed):
    """Far enough apart that no photo passes for a copy of another."""
    return 10 + 37 * seed % 100


def photo(seed):
    """A blotchy square on a plain floor."""
    floor = bare_floor(200, 160)
    floor.paste(scene(seed, 80, 80).point(lambda value: value // 2), (left_of(seed), 40))
    return encoded(floor)


@pytest.fixture
def boxed(tmp_path):
    """train/0 is a copy of valid/20."""
    files = {"data.yaml": "names: [can, jar]"}
    for split, seeds in (("train", range(8)), ("valid", range(20, 23))):
        for seed in seeds:
            files[f"{split}/images/{seed}.jpg"] = photo(seed or 20) + b"\0" * (not seed)
            middle = (left_of(seed or 20) + 40) / 200
            files[f"{split}/labels/{seed}.txt"] = f"{int(seed % 4 == 1)} {middle} 0.5 0.4 0.5"
    return write_files(tmp_path / "set", files)


def made(folder, out, backgrounds=None, **order):
    supplies = Supplies(read_folder(folder), SHIPPED_DETECTOR, 2, backgrounds)
    return list(make_pictures(AugmentOrder(**order), supplies, out, lambda *_: None))


def ids(folder, pattern):
    return {sha256(path.read_bytes()) for path in folder.glob(pattern)}


@given(st.integers(0, 10_000))
def test_boxes_are_carried_along(seed):
    rng, pixels = np.random.default_rng(seed), np.zeros((120, 200, 3), np.uint8)
    pixels[45:75, 80:130] = 255
    start = Scene(pixels, np.array([[80, 45, 130, 75]], np.float32), np.zeros((1, 1)))
    views = [transforms.turned_view(start, 20, rng) for _ in range(4)]
    for result in (views[0], transforms.mosaic(views, rng)):
        covered = np.zeros(result.pixels.shape[:2], bool)
        for left, top, right, bottom in result.xyxy.round().astype(int):
            covered[max(0, top - 2) : bottom + 2, max(0, left - 2) : right + 2] = True
            assert (result.pixels[top:bottom, left:right] > 127).mean() > 0.45
        assert not (result.pixels[~covered] > 127).any()


@pytest.mark.parametrize("method", ["classical", "pasted"])
def test_a_balance_uses_only_training_photos_and_repeats_with_its_seed(boxed, tmp_path, method):
    order = {"methods": [method], "balance": 30, "seed": 7, "long_side": 160}
    pictures = made(boxed, tmp_path / "a", **order)
    names = [label.name for one, _ in pictures for label in one.annotations]
    assert (names.count("can") >= 24, names.count("jar") >= 28) == (True, True)
    origins = [origin_of(one.path.read_bytes()) for one, _ in pictures]
    assert {(origin.method, origin.seed) for origin in origins} == {(method, 7)}
    sources = {source for origin in origins for source in origin.sources}
    assert set() < sources <= ids(boxed, "train/images/[1-7].jpg")
    assert [f for _, f in made(boxed, tmp_path / "b", **order)] == [f for _, f in pictures]


def test_pasting_on_a_sites_empty_frames(boxed, tmp_path):
    frames = write_files(
        tmp_path / "frames", {"a.jpg": encoded(Image.new("RGB", (320, 120), "blue"))}
    )
    pictures = made(boxed, tmp_path / "a", read_folder(frames), methods=["pasted"], count=5)
    assert [(facts.width, facts.height) for _, facts in pictures] == [(320, 120)] * 5
    assert all(ids(frames, "*") < set(facts.origin.sources) for _, facts in pictures)


def test_class_folders_are_balanced_and_splitting_anew_leaks_nothing(tmp_path, cli):
    counts = {"train/can": 9, "train/jar": 4, "valid/can": 2, "valid/jar": 2}
    write_files(
        tmp_path / "set", {f"{at}/{n}.jpg": None for at in counts for n in range(counts[at])}
    )
    result = cli(
        "augment",
        "set",
        "--method",
        "classical",
        "--balance",
        "12",
        "--out",
        "more",
        "--sheet",
        "s.png",
    )
    assert [len(ids(tmp_path / "more" / at, "*")) for at in counts] == [12, 12, 2, 2], result.stderr
    assert ids(tmp_path / "more", "valid/*/*") == ids(tmp_path / "set", "valid/*/*")
    assert (tmp_path / "s.png").exists()

    stray = next((tmp_path / "more/train/jar").glob("made*"))
    stray.rename(tmp_path / "more/valid/jar/renamed.jpg")
    for shares in (None, {"train": 0.4, "valid": 0.6}):
        prepared = prepare(read_folder(tmp_path / "more"), Changes(shares=shares))
        facts = [(one.split, prepared.facts[one.name]) for one in prepared.dataset.photos]
        held_out = {one.sha256.hex() for split, one in facts if split != "train"}
        origins = [(split, one.origin) for split, one in facts if one.origin]
        assert {(split, bool(held_out & set(o.sources))) for split, o in origins} == {
            ("train", False)
        }
        assert (len(origins) == 11) == (shares is None)


def test_a_class_with_no_training_photo_is_named_and_nothing_is_written(boxed, tmp_path, cli):
    for seed in (1, 5):
        (boxed / f"train/labels/{seed}.txt").write_text("")
    result = cli("augment", "./set", "--balance", "20", "--out", "more")
    assert ("jar has no real training photo" in result.stderr, (tmp_path / "more").exists()) == (
        True,
        False,
    )
    shutil.rmtree(boxed / "train")
    with pytest.raises(DatasetError):
        made(boxed, tmp_path / "a", count=3)


def test_a_job_makes_the_next_version_and_an_erase_takes_made_pictures_along(boxed, cli):
    cli("dataset", "import", boxed, "--name", "belt")
    result = cli(
        "augment", "belt", "--count", "6", "--side", "96", "--out", "more", "--sheet", "s.png"
    )
    assert result.stdout == "belt@2\n", result.stderr
    files = list(boxed.parent.glob("more/train/images/made*"))
    source = origin_of(files[0].read_bytes()).sources[0]
    showing = {sha256(f.read_bytes()) for f in files if source in origin_of(f.read_bytes()).sources}
    assert (len(files), "succeeded" in cli("job", "list").stdout) == (6, True)
    cli("picture", "erase", source)
    assert not showing & {path.name for path in boxed.parent.glob("default-data/objects/*")}


def test_storage_refuses_a_made_picture_beside_its_held_out_source(office):
    stub, real = office.stub(StorageServiceStub), unique()
    origin = Origin(method="classical", seed=0, number=0, sources=[sha256(real)])
    copy = marked_jpeg(np.zeros((8, 8, 3), np.uint8), origin)
    outcomes = [
        outcome(create_dataset, stub, "leaky", [image(real, first), image(copy, second)])
        for first, second in (("valid", "train"), ("train", "test"), ("train", "train"))
    ]
    assert outcomes == ["INVALID_ARGUMENT", "INVALID_ARGUMENT", "OK"]
