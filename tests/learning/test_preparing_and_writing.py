from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageEnhance

from tests.support.datasets import scene, write_files
from tests.support.pictures import encoded
from wastelens.learning.datasets.classes import renamed
from wastelens.learning.datasets.preparing import Changes, prepare
from wastelens.learning.datasets.reading import open_dataset, read_folder
from wastelens.learning.datasets.splits import DEFAULT_SHARES, stratified
from wastelens.learning.datasets.survey import survey
from wastelens.learning.datasets.writing import write_dataset
from wastelens.learning.formats import SPLITS, Annotation, Dataset, DatasetError, LabelledPhoto

CLASSES = ("no", "7", "Drink can", "塑料 <&>")
edges = st.lists(st.integers(0, 40), min_size=2, max_size=2, unique=True).map(sorted)
labels = st.lists(st.tuples(st.sampled_from(CLASSES), edges, edges), max_size=3)
photo_names = st.sampled_from(["a.jpg", "A.JPG", "classes.jpg", "train.jpg", "é ü.jpeg", "7.jpg"])


@settings(max_examples=25)
@pytest.mark.parametrize("target", ["set", "set.zip"])
@pytest.mark.parametrize("format", ["yolo", "coco", "voc"])
@given(st.lists(st.tuples(photo_names, st.sampled_from(SPLITS), labels), min_size=1, max_size=5))
def test_what_is_written_reads_back(tmp_path_factory, format, target, rows):
    root = write_files(tmp_path_factory.mktemp("x"), {f"{n}.jpg": None for n in range(len(rows))})
    photos = [
        LabelledPhoto(
            root / f"{row}.jpg",
            tuple(Annotation(c, np.array([x, y], np.float32).T.ravel() / 40) for c, x, y in boxes),
            split,
            f"{row}/{name}",
        )
        for row, (name, split, boxes) in enumerate(rows)
    ]
    write_dataset(Dataset("", CLASSES, photos), format, root / target)

    def essence(photos):
        return {
            photo.path.read_bytes(): (
                photo.split,
                [(a.name, (a.xyxy * 40).round(2).tolist()) for a in photo.annotations],
            )
            for photo in photos
        }

    with open_dataset(root / target) as back:
        assert (back.format, back.problems, essence(back.photos)) == (format, [], essence(photos))


def test_polygons_and_class_folders_survive_and_nothing_is_overwritten(tmp_path):
    files = {"a.jpg": None, "a.txt": "0 .1 .2 .9 .2 .5 .8", "classes.txt": "../can"}
    dataset = read_folder(write_files(tmp_path / "in", files))
    for format in ("coco", "yolo"):
        write_dataset(dataset, format, tmp_path / format)
        dataset = read_folder(tmp_path / format)
    outline = dataset.photos[0].annotations[0].outline_xy
    assert outline.ravel() == pytest.approx([0.1, 0.2, 0.9, 0.2, 0.5, 0.8])
    write_dataset(dataset, "folders", tmp_path / "folders")
    assert read_folder(tmp_path / "folders").classes == ("_._can",)
    with pytest.raises(DatasetError, match="exists"):
        write_dataset(dataset, "voc", tmp_path / "in")


def test_classes_are_renamed_merged_and_dropped(tmp_path):
    files = dict.fromkeys(["PET/a.jpg", "HDPE/a.jpg", "junk/a.jpg", "glass/a.jpg"])
    dataset = read_folder(write_files(tmp_path, files))
    changed = renamed(dataset, {"pet": "plastic", "HDPE": "plastic"}, ["junk"])
    assert changed.label_counts("") == {"plastic": 2, "glass": 1}
    assert (changed.classes, len(changed.photos)) == (("plastic", "glass"), 3)
    with pytest.raises(DatasetError, match="no class 'tin'"):
        renamed(dataset, {"tin": "metal"})


def test_copies_are_found_by_look_and_by_name(tmp_path):
    original = scene(100, 320, 240)
    alike = {
        "train/x/a.jpg": encoded(original),
        "valid/x/b.jpg": encoded(original.rotate(90, expand=True).resize((200, 200)), quality=40),
        "valid/x/c.png": encoded(ImageEnhance.Brightness(original).enhance(0.7), "PNG"),
    }
    roboflow = [f"{split}/x/d_jpg.rf.{split[1] * 32}.jpg" for split in ("train", "valid")]
    named = ["train/x/e.jpg", "train/x/e_aug_2.jpg"]
    files = alike | dict.fromkeys([*roboflow, *named, "valid/x/e.jpg", "train/x/e2.jpg"])
    dataset = read_folder(write_files(tmp_path, files))
    assert sorted(survey(dataset).copies) == [list(alike), roboflow, named]
    prepared = prepare(dataset, Changes())
    assert prepared.notes == ["Moved 2 photos from train to valid, where their copies are."]
    assert len(prepare(dataset, Changes(keep_splits=True)).dataset.photos_in("train")) == 5


def test_a_fixed_cameras_frames_are_no_copies_of_each_other(tmp_path):
    files = {}
    for place in range(12):
        frame = Image.new("RGB", (320, 240), "#303030")
        frame.paste(scene(1, 320, 80))  # the machine above the belt
        frame.paste("#d0d0e0", (25 * place, 150, 25 * place + 20, 175))
        files[f"{place}.jpg"] = encoded(frame)
    files["again.jpg"] = encoded(frame, quality=50)
    assert survey(read_folder(write_files(tmp_path, files))).copies == [["11.jpg", "again.jpg"]]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=5), st.integers(1, 3), st.integers(0, 9))
def test_splits_are_stratified_and_keep_copies_together(class_sizes, copy_count, seed):
    groups = [
        [f"{kind}/{number}/{copy}" for copy in range(copy_count)]
        for kind, size in enumerate(class_sizes)
        for number in range(size)
    ]
    photos = [LabelledPhoto(Path(), (Annotation(n[0], None),), "", n) for g in groups for n in g]
    splits = {p.name: p.split for p in stratified(photos, groups, DEFAULT_SHARES, seed)}
    assert all(len({splits[name] for name in group}) == 1 for group in groups)
    counts = Counter((group[0][0], splits[group[0]]) for group in groups)
    for kind, size in enumerate(class_sizes):
        assert counts[str(kind), "train"] >= 1
        assert counts[str(kind), "valid"] >= (size > 1)
        for split, share in DEFAULT_SHARES.items():
            assert abs(counts[str(kind), split] - share * size) <= 1


def test_bad_photos_stop_an_import_unless_skipped(tmp_path):
    files = {"a.jpg": None, "a.txt": "0 .5 .5 .2 .2\n" * 2 + "0 .5 .5 0 .2", "classes.txt": "can"}
    dataset = read_folder(write_files(tmp_path, files | {"b.jpg": encoded(scene(9))[:-200]}))
    with pytest.raises(DatasetError, match=r"b\.jpg: not an image"):
        prepare(dataset, Changes())
    (photo,) = prepare(dataset, Changes(skip_bad=True)).dataset.photos
    assert (photo.name, len(photo.annotations), photo.split) == ("a.jpg", 1, "train")
