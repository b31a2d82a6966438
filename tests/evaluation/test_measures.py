import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.datasets import write_files
from tests.support.predictions import RULES, made_up, our_ledger, reference_evaluation
from wastelens.evaluation.bootstrap import compare, scorer
from wastelens.evaluation.cases import Case, Reply, nothing
from wastelens.evaluation.cost import network_cost
from wastelens.evaluation.damage import DAMAGES, damaged
from wastelens.evaluation.ledger import Ledger
from wastelens.evaluation.measures import SIZES, measure
from wastelens.evaluation.results_files import read_results
from wastelens.learning.formats import Annotation, DatasetError, LabelledPhoto
from wastelens.learning.scores import Boxes
from wastelens.vision.decoding import decode


@pytest.mark.parametrize(("photos", "guesses", "classes"), [(80, 8, 5), (40, 1, 3), (6, 120, 1)])
def test_average_precision_agrees_with_pycocotools(photos, guesses, classes):
    labels, results = made_up(photos, guesses, classes)
    ledger, reference = our_ledger(labels, results), reference_evaluation(labels, results)
    scores = measure(ledger, RULES)
    by_size = [scores.map.ap50_95_by_size.get(size, -1) for size in SIZES]
    assert [scores.map.ap50_95, scores.map.ap50, *by_size] == pytest.approx(
        reference.stats[[0, 1, 3, 4, 5]], abs=1e-9
    )
    ap50 = reference.eval["precision"][0, :, :, 0, -1].mean(0)
    names = [category["name"] for category in labels["categories"]]
    assert {c.name: c.ap.ap50 for c in scores.classes} == pytest.approx(
        dict(zip(names, ap50, strict=True))
    )
    assert scores.ap50_spread.standard_deviation == pytest.approx(ap50.std())
    unweighted = scorer(ledger)(np.ones((1, photos)))
    assert [*unweighted["map50_95"], *unweighted["map50"]] == pytest.approx(reference.stats[:2])


def test_a_photo_drawn_twice_counts_as_two_photos():
    ledger, rng = our_ledger(*made_up(30, 6, 3)), np.random.default_rng(0)
    untied = [
        replace(r, found=replace(r.found, confidence=rng.random(len(r.listed))))
        for r in ledger.replies
    ]
    weights = rng.multinomial(30, [1 / 30] * 30)
    rows = np.repeat(range(30), weights)
    drawn = Ledger([ledger.cases[row] for row in rows], [untied[row] for row in rows], True)
    weighted = scorer(Ledger(ledger.cases, untied, True))(weights[None].astype(float))
    scores = measure(drawn, RULES)
    assert [*weighted["map50_95"], *weighted["f1"]] == pytest.approx(
        [scores.map.ap50_95, scores.f1]
    )


def labelled_wholly(truth, said):
    blank = Case(0, "", Path(), 10, 10, nothing(), nothing())
    cases = [replace(blank, photo=n, truth=blank.as_whole(name)) for n, name in enumerate(truth)]
    replies = [Reply(blank.as_whole(name, 0.9), np.ones(1, bool), [""], [""]) for name in said]
    return Ledger(cases, replies, has_boxes=False)


def test_intervals_are_as_wide_as_theory_says_and_pair_the_photos():
    truth = ["glass"] * 400
    perfect, fair = labelled_wholly(truth, truth), labelled_wholly(truth, truth[:320] + ["x"] * 80)
    accuracy = compare(perfect, fair)[0]
    margin = 1.96 * (0.2 * 0.8 / 400) ** 0.5
    assert (accuracy.low, accuracy.high) == pytest.approx((0.2 - margin, 0.2 + margin), abs=0.005)
    assert {(same.low, same.high) for same in compare(fair, fair)} == {(0, 0)}
    sharp, loose = (our_ledger(*made_up(60, 4, 2, jitter=jitter)) for jitter in (0.05, 0.2))
    assert all(0 < c.low < c.score - c.other_score < c.high for c in compare(sharp, loose))


def row_of(*items):
    xyxy = np.array([[left, 0, left + 10, 10] for left, *_ in items], float).reshape(-1, 4)
    return Boxes(xyxy, [item[1] for item in items], np.array([item[2] for item in items]))


def test_counts_on_a_scene_worked_out_by_hand():
    truth = row_of(*((20 * n, name, 1) for n, name in enumerate(["metal"] * 3 + ["battery"] * 2)))
    found = row_of(
        (0, "metal", 0.95), (20, "glass", 0.95), (40, "metal", 0.1), (60, "metal", 0.55),
        (80, "battery", 0.55),
    )  # fmt: skip
    streams = ["recyclable", "recyclable", "", "recyclable", ""]
    cases = [Case(0, "", Path(), 99, 99, one, nothing()) for one in (truth, nothing(), nothing())]
    replies = [
        Reply(found, found.confidence > 0.5, streams, [""] * 5),
        Reply(row_of((0, "metal", 0.55)), np.array([True]), [""], [""]),
        Reply(row_of((0, "metal", 0.1)), np.array([False]), [""], [""]),
    ]
    scores = measure(Ledger(cases, replies, True), RULES)
    assert (scores.precision, scores.recall, scores.false_alarm_rate) == (2 / 5, 2 / 5, 1 / 2)
    assert scores.macro_f1 == pytest.approx((2 / 6 + 2 / 3) / 2)
    assert {(c.labelled, c.found): c.count for c in scores.confusion.cells} == dict.fromkeys(
        [("metal", name) for name in ("metal", "glass", "")]
        + [("battery", "metal"), ("battery", "battery"), ("", "metal")],
        1,
    )
    assert (scores.binning.wrong_bin_rate, scores.binning.unsure_rate) == (1 / 4, 1 / 4)
    error = (2 * (0.95 - 1 / 2) + 3 * (0.55 - 1 / 3)) / 5
    assert scores.reliability.expected_calibration_error == pytest.approx(error)


def test_nothing_found_and_nothing_labelled():
    labels, results = made_up(5, 3, 2)
    assert measure(our_ledger(labels, b"[]"), RULES).map.ap50 == 0
    scores = measure(our_ledger(labels | {"annotations": []}, results), RULES)
    assert (scores.HasField("map"), scores.empty_photo_count, scores.precision) == (False, 5, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": "a"}, None),
        ({"image_id": 1.0, "category_id": "1", "segmentation": {"counts": "x"}}, None),
        ({"image_id": 99, "file_name": "a.jpg"}, None),
        ({"image_id": 99}, "no one photo of this split is 99"),
        ({"category_id": 0}, "no category 0"),
        ({"score": 87}, r"<= 1.0 - at `\$\[0\].score`"),
        ({"bbox": None}, r"at `\$\[0\].bbox`"),
    ],
)
def test_results_name_photos_by_id_or_file(change, message):
    data = json.dumps(
        [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 1} | change]
    )
    arguments = (data.encode(), [LabelledPhoto(Path(), name="x/a.jpg")], {1: "Can"}, RULES, 0.5)
    if message:
        with pytest.raises(DatasetError, match=message):
            read_results(*arguments)
    else:
        (reply,) = read_results(*arguments)
        assert (reply.found.xyxy.tolist(), reply.found.categories) == ([[1, 2, 4, 6]], ["can"])


def test_damage_is_repeatable_and_occlusion_stays_in_the_box(tmp_path):
    label = Annotation("can", np.array([0.5, 0, 1, 1]))
    case = Case.of(0, LabelledPhoto(write_files(tmp_path, {"a.jpg": None}) / "a.jpg", (label,)))
    assert len({damaged(case, damage) for damage in [*DAMAGES] * 2}) == len(DAMAGES)
    changed = (decode(damaged(case, "occlusion")).pixels != case.pixels()).any(2)
    assert (changed[:, :40].sum(), changed[:, 40:].mean()) == (0, 0.25)


def test_parameters_and_flops_of_a_known_network(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17]>
        g (uint8[1, 8, 8, 3] pixels) => (float[1, 4, 6, 5] out) {
            floats = Cast<to = 1>(pixels)
            planes = Transpose<perm = [0, 3, 1, 2]>(floats)
            features = Conv(planes, kernel)
            out = MatMul(features, matrix)
        }""")
    for name, shape in (("kernel", (4, 3, 3, 3)), ("matrix", (6, 5))):
        weights = onnx.numpy_helper.from_array(np.ones(shape, np.float32), name)
        model.graph.initializer.append(weights)
    onnx.save(model, tmp_path / "a.onnx")
    cost = network_cost(tmp_path / "a.onnx", 8)
    assert (cost.parameter_count, cost.flops) == (108 + 30, 2 * (36 * 108 + 24 * 30))
