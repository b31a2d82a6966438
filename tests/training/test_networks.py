"""Every network learns a few scenes, exports, and can be trained on from its export."""

from importlib.util import find_spec
from itertools import product

import numpy as np
import pytest
import torch

from tests.support.training import block, ground
from wastelens.learning.scene import Scene
from wastelens.training.costs import parameter_count
from wastelens.training.designs import Mobile, MrsYolo, YoloEc
from wastelens.training.detector_bundle import export_detector
from wastelens.training.errors import TrainingError
from wastelens.training.networks.base import Serving
from wastelens.training.networks.catalogue import build
from wastelens.training.parity import check_parity
from wastelens.training.pruning import prune
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.saved import Saved
from wastelens.training.surgery import add_categories
from wastelens.training.trainer import Trainer
from wastelens.training.unfolding import unfold
from wastelens.vision import boxes
from wastelens.vision.backends import OnnxNetwork
from wastelens.vision.decoding import Picture
from wastelens.vision.detector import NETWORK_FILE, Detector
from wastelens.vision.openvino_network import OpenVinoNetwork

SCENES = [block((4, 8, 34, 40), (255, 0, 0), [1, 0]), block((28, 20, 60, 58), (0, 0, 255), [0, 1])]
EMPTY = [Scene(ground(), categories=np.zeros((0, 2), np.float32))]
PIXELS = torch.from_numpy(np.stack([scene.pixels for scene in SCENES]))
ANCHORS = tuple((side, side) for side in (20, 26, 32, 90, 100, 110, 120, 130, 140))


def slow(design):
    return pytest.param(design, marks=pytest.mark.soak)


DESIGNS = [
    Mobile(),
    MrsYolo(),
    YoloEc(anchors=ANCHORS),
    slow(YoloEc(anchors=ANCHORS, attention="squeeze-excitation")),
    slow(YoloEc(anchors=ANCHORS, backbone="cspdarknet53")),
    slow(MrsYolo(block="c2f", repvit=False, slide_loss="none")),
    slow(MrsYolo(block="c3", repvit=False, slide_loss="fixed")),
    slow(MrsYolo(pool_attention=False, cutting=False)),
]


@pytest.mark.parametrize("design", DESIGNS)
def test_it_overfits_exports_and_comes_back_from_its_export(design, tmp_path):
    torch.manual_seed(0)
    recipe = DetectorRecipe(
        design=design,
        labels=("red", "blue"),
        input_side=64,
        steps=60 if design.is_pretrained else 180,
        warmup_steps=5,
        backbone_learning_rate=1e-3,
        head_learning_rate=3e-3,
    )
    trainer = Trainer(recipe, build(design, 2, pretrained=True), torch.device("cpu"))
    for step in range(recipe.steps):
        trainer.progress.share_spent = step / recipe.steps
        trainer.learn(SCENES + EMPTY)
    trainer.save(tmp_path / "last")
    bundle = export_detector(tmp_path / "last", tmp_path, ())
    fast = [OpenVinoNetwork] if find_spec("openvino") else []
    for detector, scene in product([Detector(bundle, one) for one in (OnnxNetwork, *fast)], SCENES):
        best = detector.find(Picture(scene.pixels, 64, 64))[:1]
        assert boxes.iou(best.xyxy, scene.xyxy)[0, 0] > 0.7
        assert best.label_indices[0] == scene.categories.argmax()

    network = unfold(bundle, PIXELS)
    before = Serving(network)(PIXELS)
    assert (before.presence - Serving(trainer.average)(PIXELS).presence).abs().max() < 0.03
    add_categories(network, 2, 1)
    after = Serving(network)(PIXELS).categories
    assert after.argmax(-1).equal(before.categories.argmax(-1))

    whole = parameter_count(network)
    prune(network, 0.5, PIXELS)
    assert parameter_count(network) < 0.8 * whole
    recipe = recipe.model_copy(update={"labels": ("red", "blue", "new")})
    trainer = Trainer(recipe, network, torch.device("cpu"))
    trainer.learn([block((4, 8, 34, 40), (0, 255, 0), [0, 0, 1])] * 2)
    trainer.save(tmp_path / "pruned")
    reloaded = Saved.read(tmp_path / "pruned").network()
    assert parameter_count(reloaded) == parameter_count(network)

    other = build(design, 2, pretrained=False)
    with pytest.raises(TrainingError, match="answers differ"):
        check_parity(other, tmp_path / NETWORK_FILE, 64)
