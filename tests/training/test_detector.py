import numpy as np
import pytest
import torch

from wastelens.learning.public_sets import category_mask
from wastelens.learning.scene import Scene
from wastelens.training.detector_bundle import export_detector
from wastelens.training.distillation import soften
from wastelens.training.errors import TrainingError
from wastelens.training.loss import Targets, assign
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.trainer import Trainer
from wastelens.vision import boxes
from wastelens.vision.backends import OnnxNetwork
from wastelens.vision.decoding import Picture
from wastelens.vision.detector import NETWORK_FILE, Detector

RECIPE = DetectorRecipe(input_side=64, steps=120, warmup_steps=5, head_learning_rate=5e-3)


def block(xyxy, colour, category):
    pixels = np.full((64, 64, 3), 128, np.uint8)
    pixels[xyxy[1] : xyxy[3], xyxy[0] : xyxy[2]] = colour
    return Scene(pixels, np.array([xyxy], np.float32), category_mask(category)[None])


SCENES = [
    block((4, 8, 34, 40), (255, 0, 0), "metal"),
    block((28, 20, 60, 58), (0, 0, 255), "glass"),
    Scene(np.full((64, 64, 3), 128, np.uint8)),
]


def trainer(recipe=RECIPE):
    return Trainer(recipe, torch.device("cpu"))


def test_it_learns_a_few_scenes_and_the_export_agrees(tmp_path):
    student = trainer()
    for _ in range(RECIPE.steps):
        student.learn(SCENES)
    student.save(tmp_path / "last")
    detector = Detector(export_detector(tmp_path / "last", tmp_path, ()))
    for scene in SCENES[:2]:
        best = detector.find(Picture(scene.pixels, 64, 64))[:1]
        assert boxes.iou(best.xyxy, scene.xyxy)[0, 0] > 0.7
        assert best.label_indices[0] == scene.categories.argmax()

    other_shape = np.tile(SCENES[0].pixels, (1, 2, 1))
    expected = student.average(torch.from_numpy(other_shape[None]))
    xyxy, presence, _ = OnnxNetwork(tmp_path / NETWORK_FILE).run(other_shape)
    assert presence == pytest.approx(expected.presence_logits[0].sigmoid().numpy(), abs=0.03)
    likeliest = presence.argsort()[-10:]
    assert xyxy[likeliest] == pytest.approx(expected.xyxy[0].numpy()[likeliest], abs=1.5)


def test_resuming_changes_nothing(tmp_path):
    unbroken, resumed = trainer(), trainer()
    unbroken.learn(SCENES)
    unbroken.save(tmp_path / "last")
    resumed.resume(tmp_path / "last")
    for _ in range(2):
        assert resumed.learn(SCENES) == pytest.approx(unbroken.learn(SCENES), rel=1e-4)
    with pytest.raises(TrainingError, match="another recipe"):
        trainer(RECIPE.model_copy(update={"steps": 9})).resume(tmp_path / "last")


def test_a_batch_of_empty_scenes_trains_and_a_broken_network_stops():
    student = trainer()
    assert student.learn(SCENES[2:] * 2)["box"] == 0
    student.network.boxes[0].bias.data[4] = torch.nan
    with pytest.raises(TrainingError, match="not finite"):
        student.learn(SCENES)


def test_an_item_between_cell_centres_still_gets_cells():
    outputs = trainer().average(torch.zeros(1, 64, 64, 3, dtype=torch.uint8))
    speck = Targets(
        torch.tensor([[[14.0, 14, 18, 18]]]), torch.from_numpy(SCENES[0].categories[None])
    )
    _, cells, _, quality = assign(outputs, speck)
    assert quality.max() > 0
    assert (outputs.cell_xy[cells] - 16).abs().max() < 8


def test_the_teacher_settles_an_open_label_but_does_not_overrule_a_firm_one():
    teacher = 0.7 * category_mask("glass") + 0.3 * category_mask("paper")
    for allowed, winner in ((("plastic", "paper"), "paper"), (("metal",), "metal")):
        soft = soften(category_mask(*allowed), teacher)
        assert soft.sum() == pytest.approx(1)
        assert soft.argmax() == category_mask(winner).argmax()
