import numpy as np
import pytest
import torch

from tests.support.training import block, ground
from wastelens.learning.public_sets import category_mask
from wastelens.learning.scene import Scene
from wastelens.training.distillation import soften
from wastelens.training.errors import TrainingError
from wastelens.training.networks.base import Targets
from wastelens.training.networks.catalogue import build
from wastelens.training.networks.mobile_loss import assign
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.saved import Saved
from wastelens.training.trainer import Trainer

RECIPE = DetectorRecipe(labels=("red", "blue"), input_side=64, steps=120, warmup_steps=5)
SCENES = [
    block((4, 8, 34, 40), (255, 0, 0), [1, 0]),
    block((28, 20, 60, 58), (0, 0, 255), [0, 1]),
    Scene(ground(), categories=np.zeros((0, 2), np.float32)),
]


def trainer():
    return Trainer(RECIPE, build(RECIPE.design, 2, pretrained=True), torch.device("cpu"))


def test_resuming_changes_nothing(tmp_path):
    unbroken, resumed = trainer(), trainer()
    unbroken.learn(SCENES)
    unbroken.save(tmp_path / "last")
    resumed.resume(Saved.read(tmp_path / "last"))
    for _ in range(2):
        assert resumed.learn(SCENES) == pytest.approx(unbroken.learn(SCENES), rel=1e-4)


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
