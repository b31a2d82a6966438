import json

import numpy as np
import pytest
import torch

from tests.support.data import copy_sample
from tests.support.pictures import token
from wastelens.learning import mixture
from wastelens.training import default_crops, heads, weighting
from wastelens.training.backbones import Backbone
from wastelens.training.default_models import train_default_models
from wastelens.training.errors import TrainingError
from wastelens.training.members import RECIPES
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.saved import Saved
from wastelens.vision.ensemble import combine, softmax


@pytest.mark.parametrize("members", [2, 3])
def test_the_grid_has_a_thousand_weightings(members):
    grid = weighting.weight_grid(members)
    assert len(np.unique(grid, axis=0)) == 1000
    assert np.allclose(grid.sum(1), 1)


def test_the_better_member_weighs_more_and_the_average_is_calibrated():
    rng = np.random.default_rng(0)
    truth = np.eye(4, dtype=bool)[rng.integers(4, size=2000)]
    votes = np.stack(
        [softmax(3 * (truth * skill + rng.normal(size=truth.shape))) for skill in (2, 1)]
    )
    weights = weighting.search_weights(votes, truth)
    answers = combine(votes, weights, weighting.fit_temperature(votes, weights, truth))
    assert weights[0] > weights[1]
    assert weighting.accuracy(answers, truth) >= weighting.accuracy(votes[0], truth)
    assert answers.max(1).mean() == pytest.approx(weighting.accuracy(answers, truth), abs=0.03)


@pytest.mark.parametrize("member", RECIPES["incepx"], ids=lambda member: member.name)
def test_incepx_architectures_run_untrained(member):
    backbone = Backbone(member.backbone, member.side, pretrained=False).eval()
    assert backbone(torch.zeros(1, member.side, member.side, 3)).shape == (1, 2048)


def test_missing_weights_are_named():
    with pytest.raises(TrainingError, match="no_such_network"):
        Backbone("no_such_network", 64)


def test_a_trained_ensemble_is_served(tmp_path, cli):
    for split, seeds in (("train", range(8)), ("valid", range(8, 11))):
        for name, colour in (("red", (220, 40, 40)), ("blue", (40, 40, 220))):
            (tmp_path / "set" / split / name).mkdir(parents=True)
            for seed in seeds:
                (tmp_path / "set" / split / name / f"{seed}.jpg").write_bytes(token(colour, seed))
    member = ("--member", "mobilenetv3_large_100.ra_in1k", "64")
    trained = cli("train", "set", *member, "0", *member, "1", "--out", "run")
    assert trained.returncode == 0, trained.stderr
    (tmp_path / "new.jpg").write_bytes(token((220, 40, 40), 99))
    answer = json.loads(
        cli("classify", "new.jpg", "--json", WASTELENS_CLASSIFIER="run/classifier").stdout
    )
    assert answer["category"] == "red"
    assert len(answer["votes"]) == 2


def test_the_default_recipe_makes_bundles_that_serve(data, tmp_path, monkeypatch, cli, battery):
    monkeypatch.setattr(default_crops, "_BATTERY_CROPS", 4)
    monkeypatch.setattr(default_crops, "_NOT_WASTE_SCENES", 6)
    monkeypatch.setattr(mixture, "_BATTERY_COUNT", 8)
    monkeypatch.setattr(heads, "_STEPS", 20)
    recipe, run = DetectorRecipe(steps=6, batch_size=16, input_side=96), tmp_path / "run"
    train_default_models(copy_sample(tmp_path / "sample", 4), run, recipe, cores=1)
    assert Saved.read(run / "last.safetensors").progress.step == recipe.steps
    for kind in ("detector", "classifier"):
        assert "household" not in (run / f"{kind}-without-household" / "record.json").read_text()

    (tmp_path / "a.jpg").write_bytes(battery)
    bundles = {"WASTELENS_DETECTOR": "run/detector", "WASTELENS_CLASSIFIER": "run/classifier"}
    answer = json.loads(cli("detect", "a.jpg", "--json", **bundles).stdout)
    assert (
        json.loads((run / "detector/record.json").read_text())["version"] in answer["model_version"]
    )
