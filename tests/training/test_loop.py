from dataclasses import replace

import pytest

from tests.support.training import block_photos
from wastelens.learning.formats import Annotation
from wastelens.training import optimising
from wastelens.training.designs import MrsYolo, YoloEc
from wastelens.training.detector_bundle import export_detector
from wastelens.training.errors import TrainingError
from wastelens.training.own_detector import plan_for
from wastelens.training.photos import Photos
from wastelens.training.processes import train
from wastelens.training.saved import Saved
from wastelens.training.validation import map50
from wastelens.vision.bundles import SHIPPED_DETECTOR, DetectorRecord, load_bundle
from wastelens.vision.categories import DEFAULT_CATEGORIES
from wastelens.vision.detector import NETWORK_FILE, Detector

SHIPPED = load_bundle(SHIPPED_DETECTOR, DetectorRecord)
SMALL = {"input_side": 64, "batch_size": 4}


class StopError(Exception):
    pass


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return block_photos(tmp_path_factory.mktemp("blocks"))


@pytest.fixture(scope="module")
def tuned(photos, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    plan = plan_for(photos, SHIPPED, run, steps=60, checks=2, **SMALL)
    train(plan, cores=1)
    return export_detector(plan.checkpoint, run / "detector", ())


def test_fine_tuning_adds_the_new_classes_and_keeps_the_old(tuned, photos):
    assert tuned.record.labels == (*DEFAULT_CATEGORIES, "pet_bottle")
    assert map50(Detector(tuned), photos.valid) > 90


def test_a_stopped_training_ends_as_an_unbroken_one(photos, tmp_path):
    unbroken, broken = (
        plan_for(photos, SHIPPED, tmp_path / name, steps=4, checks=2, **SMALL) for name in "ab"
    )

    def stop(progress):
        if progress.curve:
            raise StopError

    with pytest.raises(StopError):
        train(broken, 1, stop)
    assert Saved.read(broken.checkpoint).progress.step == 2
    first, second = (train(plan, 1).curve[-1].losses for plan in (unbroken, broken))
    assert second == pytest.approx(first, rel=1e-3)

    other_photos = replace(photos, train=photos.train[1:])
    with pytest.raises(TrainingError, match=r"another recipe \(inputs_digest\)"):
        train(plan_for(other_photos, SHIPPED, tmp_path / "b", steps=4, checks=2, **SMALL), 1)


def test_it_stops_early_with_its_best_weights(photos, tuned, tmp_path):
    """Learning the classes the wrong way round makes each check worse than the first."""
    other = {"glass": "pet_bottle", "pet_bottle": "glass"}
    swapped = [
        replace(photo, annotations=tuple(replace(a, name=other[a.name]) for a in photo.annotations))
        for photo in photos.train
    ]
    plan = plan_for(
        replace(photos, train=swapped), tuned, tmp_path, steps=200, checks=40, patience=2, **SMALL
    )
    progress = train(plan, 1)
    assert progress.stopped_early
    kept = Detector(export_detector(plan.checkpoint, tmp_path / "detector", ()))
    assert map50(kept, photos.valid) == pytest.approx(progress.best.valid_map50, abs=3)
    assert progress.curve[-1].valid_map50 < progress.best.valid_map50


def test_a_time_budget_ends_it(photos, tmp_path):
    progress = train(plan_for(photos, MrsYolo(), tmp_path, minutes=0.01, checks=1, **SMALL), 1)
    assert (progress.share_spent, len(progress.curve)) == (1, 1)
    assert progress.seconds >= 0.6


def test_anchors_are_fitted_to_the_photos(photos, tmp_path):
    anchors = plan_for(photos, YoloEc(), tmp_path, steps=1, **SMALL).recipe.design.anchors
    assert len(anchors) == 9
    assert 20 < anchors[4][0] < 40


def test_int8_is_kept_only_while_it_finds_as_much(tuned, photos, tmp_path, monkeypatch):
    small = optimising.in_int8(tuned, photos, tmp_path / "kept")
    sizes = [(bundle.folder / NETWORK_FILE).stat().st_size for bundle in (small, tuned)]
    assert sizes[0] < 0.8 * sizes[1]
    with pytest.raises(TrainingError, match="INT8"):
        train(plan_for(photos, small, tmp_path, steps=1, **SMALL), 1)

    monkeypatch.setattr(optimising, "_FLOAT_SHARES", (0,))
    monkeypatch.setattr(optimising, "MAX_MAP50_DROP", -20)  # a gain that it cannot make
    with pytest.raises(TrainingError, match="refused: INT8 takes mAP50"):
        optimising.in_int8(tuned, photos, tmp_path / "refused")
    assert not (tmp_path / "refused").exists()


def test_pruning_that_is_not_made_good_is_refused(tuned, photos, tmp_path):
    plan = plan_for(photos, tuned, tmp_path, steps=1, pruned_share=0.9, **SMALL)
    train(plan, 1)
    pruned = export_detector(plan.checkpoint, tmp_path / "detector", ())
    with pytest.raises(TrainingError, match="refused: pruning takes mAP50"):
        optimising.keep_if_as_good(pruned, tuned, photos)


@pytest.mark.parametrize(
    ("name", "box", "cause"),
    [("a/b", [0, 0, 1, 1], "rename"), ("Not waste", [0, 0, 1, 1], "unboxed"), ("a", None, "boxes")],
)
def test_unusable_labels_are_named(photos, name, box, cause):
    odd = replace(photos.train[0], annotations=(Annotation(name, box),))
    with pytest.raises(TrainingError, match=cause):
        Photos.of("set", [odd], photos.valid)
