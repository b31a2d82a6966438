import io
import unicodedata
import zipfile

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support.datasets import coco, scene, voc, write_files
from tests.support.pictures import encoded
from wastelens.learning.datasets.reading import open_dataset, read_folder
from wastelens.learning.formats import DatasetError
from wastelens.vision.decoding import decode, size_and_orientation

CAN = "0 0.5 0.5 0.5 0.5"
NAMES = {"data.yaml": "names: [can]"}
SPLIT = {"train/images/a.jpg": None, "train/labels/a.txt": CAN}
FLAT = {"a.jpg": None, "a.txt": CAN}
# Each has one can, in the middle of one photo of this split.
LAYOUTS = {
    "Roboflow": ("train", SPLIT | {"data.yaml": "train: ../train/images\nnames: ['can']"}),
    "names by number": ("train", SPLIT | {"data.yaml": "names:\n  0: can\n  3: no"}),
    "images first": ("valid", NAMES | {"images/val/a.JPG": None, "labels/val/a.txt": CAN}),
    "Windows paths": (
        "valid",
        {"data.yaml": "\ufeffval: C:\\me\\Day2\\images\r\nnames: [can]"}
        | {"day2/images/a.jpg": None, "day2/labels/a.txt": f"\ufeff{CAN}\r\n\r\n"},
    ),
    "list of photos": (
        "test",
        FLAT | {"data.yaml": "test: x.txt\nnames: [can]", "x.txt": "./a.jpg"},
    ),
    "LabelImg": ("", FLAT | {"classes.txt": "can\n"}),
    "labels elsewhere": ("", {"x/a.jpg": None, "y/a.txt": CAN, "y/classes.txt": "can"}),
    "Darknet": (
        "train",
        {"obj.names": "can", "train.txt": "data/obj/a.jpg", "obj/a.jpg": None, "obj/a.txt": CAN},
    ),
    "polygon": ("", NAMES | FLAT | {"a.txt": "0 .25 .25 .75 .25 .5 .75"}),
    "decimal commas": ("", NAMES | FLAT | {"a.txt": "0 0,5 0,5 0,5 0,5"}),
    "commas": ("", NAMES | FLAT | {"a.txt": "0.0,0.5,0.5,0.5,0.5"}),
    "plots beside": ("train", NAMES | SPLIT | {"runs/detect/train/batch0.jpg": None}),
    "macOS": ("", NAMES | FLAT | {"__MACOSX/._a.jpg": b"x", "._a.txt": b"\xff"}),
    "COCO": ("valid", {"annotations/instances_val2017.json": coco("a.jpg"), "val2017/a.jpg": None}),
    "COCO from Windows": (
        "",
        {"c.json": coco("D:\\x\\B1\\A.jpg"), "b1/a.jpg": None, "b2/a.jpg": None},
    ),
    "COCO, scaled down": (
        "",
        {"c.json": coco("a.jpg", size=(160, 80), bbox=(40, 20, 80, 40)), "a.jpg": None},
    ),
    "accents": ("", {"c.json": coco("é瓶.jpg"), unicodedata.normalize("NFD", "é瓶.jpg"): None}),
    "VOC": (
        "valid",
        {"JPEGImages/a.jpg": None, "Annotations/a.xml": voc(), "ImageSets/Main/val.txt": "a\n"}
        | {"SegmentationClass/a.png": None},
    ),
    "VOC, renamed, no size": ("", {"b.jpg": None, "b.xml": "\ufeff" + voc("old.jpg", (0, 0))}),
}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_alike_as_folder_and_zip(tmp_path, layout):
    split, files = LAYOUTS[layout]
    folder = write_files(tmp_path / "set", files)
    packed = {f"my set/{name}".replace("/", "\\"): (folder / name).read_bytes() for name in files}
    for path in (folder, write_files(tmp_path, {"a.zip": zipped(packed)}) / "a.zip"):
        with open_dataset(path) as dataset:
            ((label,),) = [photo.annotations for photo in dataset.photos]
            assert (label.name, dataset.photos[0].split, dataset.errors) == ("can", split, [])
            assert label.xyxy == pytest.approx([0.25, 0.25, 0.75, 0.75])


def test_missing_and_empty_label_files_are_backgrounds_and_overhangs_are_clipped(tmp_path):
    files = {"a.txt": "0 0.5 0.5 1.0004 1.002", "b.jpg": None, "b.txt": "", "c.jpg": None}
    a, b, c = read_folder(write_files(tmp_path, NAMES | FLAT | files)).photos
    assert (a.annotations[0].xyxy.tolist(), b.annotations, c.annotations) == ([0, 0, 1, 1], (), ())


def test_one_name_in_several_folders(tmp_path):
    files = {"x/a.jpg": None, "x/a.txt": CAN, "x/classes.txt": "can\njar"}
    files |= {"y/a.jpg": None, "y/a.txt": CAN, "y/classes.txt": "jar\ncan"}
    photos = read_folder(write_files(tmp_path, files)).photos
    assert [photo.annotations[0].name for photo in photos] == ["can", "jar"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["glass/a.jpg", "paper/deep/a.jpg"], [("", "glass"), ("", "paper")]),
        (["x/y/glass/a.jpg", "x/y/paper/a.jpg"], [("", "glass"), ("", "paper")]),
        (["train/glass/a.jpg", "val/glass/a.jpg"], [("train", "glass"), ("valid", "glass")]),
        (["glass/test/a.jpg", "paper/train/a.jpg"], [("test", "glass"), ("train", "paper")]),
    ],
)
def test_class_folders(tmp_path, names, expected):
    photos = read_folder(write_files(tmp_path, dict.fromkeys(names))).photos
    assert [(photo.split, photo.annotations[0].name) for photo in photos] == expected


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("tool_turns_it", [True, False])
def test_boxes_follow_the_exif_turn(tmp_path, orientation, tool_turns_it):
    stored = Image.new("L", (80, 40))
    stored.paste(255, (8, 4, 24, 12))
    exif = stored.getexif()
    exif[0x0112] = orientation
    upright = ImageOps.exif_transpose(stored)
    shown = upright if tool_turns_it else stored
    files = {
        "a.jpg": encoded(stored, exif=exif),
        "a.xml": voc("a.jpg", shown.size, shown.getbbox()),
    }
    (photo,) = read_folder(write_files(tmp_path, files)).photos
    assert photo.annotations[0].xyxy * np.tile(upright.size, 2) == pytest.approx(upright.getbbox())


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_a_turned_photos_header_gives_its_decoded_size(tmp_path, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encoded(scene(0), kind, exif=exif.tobytes())
    picture = decode(data)
    assert (picture.width, picture.height) == (40, 80)
    assert size_and_orientation(write_files(tmp_path, {"a": data}) / "a") == (40, 80, 6)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (NAMES | {"a.txt": f"{CAN}\n\n4 .5 .5 .1 .1"}, "a.txt:3: there is no class 4"),
        (NAMES | {"a.txt": "0 40 20 10 10"}, "a.txt:1: expected shares"),
        (NAMES | {"a.txt": "0 .5 .5 nan .1"}, "a.txt:1: expected a number, got 'nan'"),
        (NAMES | {"a.txt": "0 .5 .5 .1"}, "a.txt:1: expected a class and 4 numbers"),
        (NAMES | {"a.txt": CAN, "a.png": None}, "a.txt: fits both a.jpg and a.png"),
        ({"a.xml": voc(edges=(1, 2, "x", 4))}, "a.xml:4: expected a number"),
        ({"a.xml": voc()[:-9]}, "a.xml: not XML"),
        ({"a.xml": voc(size=(40, 80))}, "turned after labelling"),
        (
            {"c.json": coco("a.jpg", bbox=(500, 0, 9, 9))},
            "annotations[0]: the box lies far outside",
        ),
        ({"c.json": coco("a.jpg", "../outside.jpg")}, "images[1]: no photo is named"),
        ({"glass/b.jpg": None}, "a.jpg: is in no class's folder"),
    ],
)
def test_errors_name_their_place(tmp_path, files, message):
    write_files(tmp_path, {"outside.jpg": None})
    dataset = read_folder(write_files(tmp_path / "set", {"a.jpg": None} | files))
    assert message in str(dataset.errors[0])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": CAN, "a.xml": voc()}, "voc and yolo labels: choose"),
        ({"a.json": {"shapes": []}}, "a.json seems to hold labels"),
        ({"c.json": '{"images": ['}, "c.json: not JSON"),
        ({"c.json": coco("a.jpg") | {"images": [{"id": 1}]}}, "has no 'file_name'"),
        ({"a.txt": CAN, "data.yaml": "a: 1\nnames: [can"}, "data.yaml:2: not YAML"),
    ],
)
def test_sets_that_cannot_be_read_say_why(tmp_path, files, message):
    with pytest.raises(DatasetError, match=message):
        read_folder(write_files(tmp_path, {"a.jpg": None} | files))


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("../escaped.jpg", 1, "points outside"),
        ("a\\..\\..\\escaped.jpg", 1, "points outside"),
        ("big.txt", 257 * 2**20, "would grow to 257 MB"),
    ],
)
def test_a_zip_stays_in_bounds_and_leaves_nothing(tmp_path, monkeypatch, name, size, message):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    write_files(tmp_path, {"a.zip": zipped({"a.jpg": encoded(scene(0)), name: bytes(size)})})
    with pytest.raises(DatasetError, match=message), open_dataset(tmp_path / "a.zip"):
        pass
    assert list(scratch.iterdir()) == []
