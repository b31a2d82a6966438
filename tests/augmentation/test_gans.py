import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.support.datasets import write_files
from tests.support.pictures import battery_on_floor
from wastelens.augmentation.gans import objectives
from wastelens.augmentation.gans.trainer import GanTrainer
from wastelens.augmentation.gans.training import train_gan
from wastelens.augmentation.generated import Generated
from wastelens.augmentation.making import sources_of
from wastelens.augmentation.orders import GanOrder
from wastelens.learning.datasets.reading import read_folder
from wastelens.learning.formats import DatasetError
from wastelens.vision.bundles import SHIPPED_DETECTOR
from wastelens.vision.decoding import decode
from wastelens.vision.detections import Detections
from wastelens.vision.detector import Detector
from wastelens.vision.generator import Generator

REAL, FAKE = torch.tensor([2.0, 0.0]), torch.tensor([-3.0, 0.5])
PICTURES = torch.rand(2, 3, 128, 128, generator=torch.Generator().manual_seed(0)) * 2 - 1


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    files = {
        f"{split}/{name}/{n}.jpg": None
        for split, count in (("train", 10), ("valid", 1))
        for name in ("can", "jar")
        for n in range(count)
    }
    return write_files(tmp_path_factory.mktemp("photos"), files)


@pytest.fixture(scope="module")
def gan(photos, tmp_path_factory):
    run = tmp_path_factory.mktemp("gan")
    return train_gan(GanOrder(steps=1), read_folder(photos), "photos", run, 1, lambda _: None)


@pytest.mark.parametrize(
    ("objective", "of_discriminator", "of_generator"),
    [
        ("hinge", 0.5 + 0.75, 1.25),
        ("wgan_gp", -1.25 - 1, 1.25),
        ("lsgan", (1 + 4.625) / 2, 8.125 / 2),
        (
            "dcgan",
            -(REAL.sigmoid().log() + (1 - FAKE.sigmoid()).log()).mean(),
            -FAKE.sigmoid().log().mean(),
        ),
    ],
)
def test_the_losses(objective, of_discriminator, of_generator):
    assert objectives.discriminator_loss(objective, REAL, FAKE) == pytest.approx(of_discriminator)
    assert objectives.generator_loss(objective, FAKE) == pytest.approx(of_generator)


def test_the_penalty_is_the_slopes_distance_from_one():
    slope = 3 / math.sqrt(PICTURES[0].numel())
    penalty = objectives.gradient_penalty(lambda x: slope * x.sum((1, 2, 3)), PICTURES, -PICTURES)
    assert penalty.item() == pytest.approx(4, rel=1e-3)


@pytest.mark.parametrize(
    ("network", "objective", "class_count"),
    [
        ("lightweight", "hinge", 2),
        ("upsampling", "wgan_gp", 0),
        ("dcgan", "dcgan", 0),
        ("lightweight", "lsgan", 1),
        ("dcgan", "cgan", 2),
        ("dcgan", "acgan", 2),
    ],
)
def test_a_resumed_training_goes_on_as_an_unbroken_one(tmp_path, network, objective, class_count):
    unbroken, resumed = (GanTrainer(network, objective, class_count, seed=1) for _ in range(2))
    classes = torch.eye(2)[:, :class_count]
    first = unbroken.learn(PICTURES, classes)
    unbroken.save(tmp_path / "last", "recipe")
    resumed.resume(tmp_path / "last", "recipe")
    assert resumed.learn(PICTURES, classes) == unbroken.learn(PICTURES, classes) != first
    assert torch.equal(resumed.average.start.weight, unbroken.average.start.weight)
    assert ("reconstruction" in first) == (network == "lightweight")
    assert ("penalty" in first) == (objective == "wgan_gp")


def test_a_diverging_loss_and_too_few_photos_are_named(photos, tmp_path):
    with pytest.raises(DatasetError, match="diverged at step 0"):
        GanTrainer("dcgan", "dcgan", 0, 0).learn(PICTURES * math.nan, torch.zeros(2, 0))
    for name, message in (("can", "there are 10"), ("tin", "no class 'tin'")):
        with pytest.raises(DatasetError, match=message):
            train_gan(GanOrder(only_class=name), read_folder(photos), "", tmp_path, 1, print)


def test_samples_are_screened(photos, gan, monkeypatch):
    dataset, rng = read_folder(photos), np.random.default_rng(0)
    maker = Generated(sources_of(dataset, 128, 1), gan, SHIPPED_DETECTOR)
    assert maker.make("can", rng).pixels.shape == (128, 128, 3)
    by_heart = decode(dataset.photos_in("train")[0].path.read_bytes()).pixels
    monkeypatch.setattr(Generator, "draw", lambda *_: by_heart[:, ::-1])
    assert maker.make("can", rng) is None
    with pytest.raises(DatasetError, match="collapsed"):
        maker.check_can_make("can")

    swapped = [replace(one, split="valid") for one in dataset.photos[:3]] + dataset.photos[3:]
    with pytest.raises(DatasetError, match="learnt from 3 photos that this set holds out"):
        Generated(sources_of(replace(dataset, photos=swapped), 128, 1), gan, SHIPPED_DETECTOR)


def test_the_detector_labels_a_scene_which_is_marked_so(tmp_path, monkeypatch):
    files = {"classes.txt": "battery\nglass\npaper\n"}
    for n in range(20):
        files |= {
            f"train/images/{n}.jpg": None,
            f"train/labels/{n}.txt": f"{n % 2} 0.5 0.5 0.4 0.4",
        }
    dataset, rng = read_folder(write_files(tmp_path / "set", files)), np.random.default_rng(0)
    gan = train_gan(GanOrder(steps=1), dataset, "set", tmp_path / "run", 1, lambda _: None)
    record = Generator(gan).record
    assert (record.network, record.objective) == ("upsampling", "dcgan")
    monkeypatch.setattr(Generator, "draw", lambda *_: np.asarray(battery_on_floor()))
    strict, loose = (
        Generated(sources_of(dataset, 128, 1), gan, SHIPPED_DETECTOR, any_scene)
        for any_scene in (False, True)
    )
    assert strict.make("glass", rng) is None
    for made in (strict.make("battery", rng), loose.make("glass", rng)):
        assert [label.name for label in made.annotations] == ["battery"]
        assert made.labelled_by.startswith("detector-")

    sheet = Detections(("paper",), np.array([[1.0, 1, 127, 127]]), np.ones(1), np.ones((1, 1)))
    monkeypatch.setattr(Detector, "find", lambda *_: sheet)
    for darkest, is_kept in ((0, True), (240, False)):
        pixels = rng.integers(darkest, 256, (128, 128, 3), np.uint8)
        monkeypatch.setattr(Generator, "draw", lambda *_, pixels=pixels: pixels)
        assert (loose.make("paper", rng) is not None) == is_kept


def test_a_gan_is_trained_as_a_job_and_registered_but_never_serves(photos, cli, tmp_path):
    cli("dataset", "import", photos, "--name", "items")
    result = cli("train-gan", "items", "--steps", "1")
    assert result.stdout == "gan.1\n", result.stderr
    assert "is a GAN" in cli("model", "promote", "gan.1", "--force").stderr
    scores = json.loads(cli("evaluate", "gan.1", "--json").stdout)["realism"]
    assert [(row["model"], row["sample_count"]) for row in scores] == [
        ("gan.1", 10),
        ("real photos", 10),
    ]
    assert scores[0]["fid"] > scores[1]["fid"] > 0
    assert 1 <= scores[0]["inception_score"] < scores[1]["inception_score"]
    assert "only with another GAN" in cli("evaluate", "gan.1", "--against", "detector").stderr
    cli("model", "get", "gan.1", "copy")
    assert (tmp_path / "copy/preview.png").exists()
    assert Generator(tmp_path / "copy").record.labels == ("can", "jar")
