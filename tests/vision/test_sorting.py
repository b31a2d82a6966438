import numpy as np
import pytest

from tests.support.candidates import candidates, names
from wastelens.client.results import state_name
from wastelens.vision.bundles import Thresholds
from wastelens.vision.calibration import Calibration
from wastelens.vision.categories import DEFAULT_CATEGORIES, NOT_WASTE
from wastelens.vision.detections import Detections
from wastelens.vision.fusion import Say, fuse
from wastelens.vision.rules import load_rule_set
from wastelens.vision.sorting import Sorter

RULES = load_rule_set("four-stream")
THRESHOLDS = Thresholds(item=0.3, hazard=0.2)
HERE, THERE = (0, 0, 50, 50), (60, 0, 99, 50)


def decide(rows, min_confidence=None):
    found = candidates(*rows)
    items, decision = Sorter(RULES, THRESHOLDS, 0.7).sort(found, found, {}, min_confidence)
    return len(items), state_name(decision), decision.stream, decision.hazard


CASES = {
    "nothing": ([], (0, "empty", "", False)),
    "too faint": ([(HERE, 0.1, "metal")], (0, "empty", "", False)),
    "one stream": (
        [(HERE, 0.9, "metal"), (THERE, 0.8, "glass")],
        (2, "sorted", "recyclable", False),
    ),
    "two streams": ([(HERE, 0.9, "metal"), (THERE, 0.8, "organic")], (2, "mixed", "other", False)),
    "either, same bin": (
        [(HERE, 0.9, {"paper": 0.5, "cardboard": 0.5})],
        (1, "sorted", "recyclable", False),
    ),
    "either bin": ([(HERE, 0.9, {"paper": 0.6, "organic": 0.4})], (1, "unsure", "other", False)),
    "battery": ([(HERE, 0.9, "battery")], (1, "sorted", "hazardous", True)),
    "faint battery": ([(HERE, 0.25, "battery")], (1, "unsure", "other", True)),
    "can or battery": (
        [(HERE, 0.9, {"metal": 0.75, "battery": 0.25})],
        (1, "unsure", "other", True),
    ),
    "battery and can": (
        [(HERE, 0.9, "metal"), (THERE, 0.8, "battery")],
        (2, "mixed", "other", True),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_decisions(case):
    rows, expected = CASES[case]
    assert decide(rows) == expected


def test_min_confidence_cannot_hide_a_hazard():
    rows = [(HERE, 0.95, "metal"), (THERE, 0.6, "battery")]
    assert decide(rows, 0.9) == (1, "unsure", "other", True)


def test_items_come_most_confident_first_and_grades_choose_the_stream():
    found = candidates((HERE, 0.9, {"glass": 0.8, "metal": 0.2}), (THERE, 0.8, "plastic"))
    sorter = Sorter(load_rule_set("south-korea"), THRESHOLDS, 0.7)
    items, _ = sorter.sort(found, found, {1: {"plastic": "clear_pet_bottle", "glass": "bottle"}})
    assert [(item.stream, item.grade) for item in items] == [
        ("clear_pet", "clear_pet_bottle"),
        ("glass", ""),
    ]


def test_the_classifier_corrects_categories_and_removes_false_alarms():
    found = candidates((HERE, 0.9, {"glass": 0.6, "plastic": 0.4}), (THERE, 0.6, "paper"))
    judged = np.array([[0.95, 0.05, 0], [0.01, 0.01, 0.98]])
    fused = fuse(found, np.array([0, 1]), ["plastic", "glass", "not_waste"], judged, taught=False)
    assert names(fused) == ["plastic"]


def test_a_taught_category_wins_over_the_detector():
    found = candidates((HERE, 0.9, "cardboard"))
    fused = fuse(found, np.array([0]), ["cardboard", "wood"], np.array([[0.2, 0.8]]), taught=True)
    assert names(fused) == ["wood"]


def simulated(rng, count):
    """An overconfident model that is right about 80% of the time."""
    chance = rng.uniform(0.6, 1, count)
    stated = chance**0.3
    truth = (rng.random(count) > chance).astype(int)
    return Calibration(("metal", "organic"), np.stack([stated, 1 - stated], 1), truth)


@pytest.mark.parametrize("count", [19, 60, 500])
def test_the_threshold_holds_the_rate_on_new_items(count):
    rng = np.random.default_rng(0)
    new = simulated(rng, 20_000)
    certainty, wrong = new.certainty(RULES), new.wrong_stream(RULES)
    thresholds = [simulated(rng, count).threshold(RULES, 0.05) for _ in range(400)]
    assert 0.035 < np.mean([(wrong & (certainty > above)).mean() for above in thresholds]) < 0.054


def test_too_few_examples_bound_nothing():
    assert not simulated(np.random.default_rng(0), 18).can_bound(0.05)


def as_a_sites_detector(label, judged, weight=0.9, taught=False, site_labels=("cable", "metal")):
    """It is sure of `label`, and the classifier is sure of `judged`."""
    labels = (*DEFAULT_CATEGORIES, "cable")
    categories = (*DEFAULT_CATEGORIES, NOT_WASTE, *["cork"] * taught)
    chances, opinion = (
        np.array([[0.98 if name == sure else 0.02 / (len(known) - 1) for name in known]])
        for known, sure in ((labels, label), (categories, judged))
    )
    found, rows = (
        Detections(labels, np.array([HERE], float), np.array([0.9]), chances),
        np.arange(1),
    )
    fused = fuse(found, rows, categories, opinion, taught, Say(weight, site_labels))
    general = fuse(found, rows, categories, opinion, False)
    items, _ = Sorter(RULES, THRESHOLDS, 0.7, site_labels).sort(fused, found, {}, None, general)
    return [(item.category, item.hazard) for item in items]


@pytest.mark.parametrize(
    ("label", "judged", "options", "expected"),
    [
        ("cable", "plastic", {"weight": 0.25}, ("cable", False)),
        ("cable", NOT_WASTE, {"weight": 0.25}, ("cable", False)),
        ("cable", "e_waste", {}, ("cable", True)),
        ("metal", "glass", {"weight": 0.25}, ("glass", False)),
        ("metal", "glass", {}, ("metal", False)),
        ("metal", NOT_WASTE, {}, ("metal", False)),
        ("metal", "battery", {}, ("metal", True)),
        ("metal", "battery", {"site_labels": ("metal", "battery")}, ("metal", False)),
        ("metal", "cork", {"taught": True}, ("cork", False)),
        ("metal", "glass", {"taught": True}, ("metal", False)),
    ],
)
def test_a_sites_detector_keeps_its_own_categories_and_hazards_stay_flagged(
    label, judged, options, expected
):
    assert as_a_sites_detector(label, judged, **options) == [expected]
