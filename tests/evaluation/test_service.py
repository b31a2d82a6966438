"""Evaluate and the gate, on a real server with the shipped models."""

import json

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.support.bundles import blind_detector, changed_bundle
from tests.support.pictures import bare_floor, battery_on_floor, encoded, token
from tests.support.servers import Server, chromium, outcome
from wastelens.client import WastelensError
from wastelens.v1.datasets_pb2 import Dataset, DatasetImage, Label
from wastelens.v1.types_pb2 import PROFILE_ACCURATE, PROFILE_FAST, Box
from wastelens.vision.rules import rule_set_text


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("plant"), keyless=False) as running:
        yield running


def battery_photo(seed, split="valid"):
    picture = battery_on_floor(seed)
    ys, xs = (np.array(picture) != np.array(bare_floor())).any(2).nonzero()
    box = Box(left=xs.min() / 640, top=ys.min() / 480, right=xs.max() / 640, bottom=ys.max() / 480)
    name, labels = f"<b>{seed}.jpg", [Label(box=box)]
    return DatasetImage(content=encoded(picture), file_name=name, split=split, labels=labels)


def site_with_batteries(client, name, extra=()):
    client.update_site(name)
    empty = DatasetImage(content=encoded(bare_floor()), file_name="empty.jpg", split="valid")
    images = [*map(battery_photo, (1, 2, 3, 4)), empty, *extra]
    client.create_dataset(Dataset(name=name, site_id=name, classes=["Battery", "<i>"]), images)
    return images


def test_a_detector_is_scored_as_it_is_served(plant, tmp_path):
    client, steps = plant.client, []
    stray = battery_photo(5)
    stray.labels[0].class_index = 1
    images = site_with_batteries(client, "scored", [stray])
    result = client.evaluate(
        "detector", site_id="scored", robustness_photo_count=1, progress=lambda *s: steps.append(s)
    )
    assert [scores.profile for scores in result.scores] == [PROFILE_ACCURATE, PROFILE_FAST]
    for scores, profile in zip(result.scores, ("accurate", "fast"), strict=True):
        served = [client.detect(i.content, profile=profile, record=False).items for i in images]
        confidence = sum(b.confidence * b.count for b in scores.reliability.bins)
        expected = sum(item.confidence for items in served for item in items)
        assert confidence == pytest.approx(expected, abs=1e-3)
        assert {c.name: c.recall for c in scores.classes if c.label_count} == {
            "<i>": 0,
            "battery": 1,
        }
        assert (scores.empty_photo_count, scores.false_alarm_rate) == (1, 0)
        assert len(scores.robustness) == 6
        assert scores.networks[0].flops > scores.networks[0].parameter_count > 10**6
    assert steps[-1] == (22, 22)
    assert any("does not know <i>" in note for note in result.notes)

    (tmp_path / "report.html").write_text(result.html)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page()
        fetched = []
        page.on("request", lambda request: fetched.append(request.url[:5]))
        page.goto((tmp_path / "report.html").as_uri())
        assert set(fetched) <= {"file:", "data:"}
        assert "<b>5.jpg" in page.locator("figcaption").first.inner_text()
        assert page.locator("b, i, script").count() == 0
        assert page.locator("polyline").count() >= 4


def test_the_gate(plant, tmp_path):
    client = plant.client
    client.update_site("gated")
    blind = client.add_model(blind_detector(tmp_path / "blind"), "gated").version
    with pytest.raises(WastelensError, match="dataset import FOLDER --site gated"):
        client.promote(blind)
    site_with_batteries(client, "gated")
    with pytest.raises(WastelensError, match="is worse than the model in service on the 5 valid"):
        client.promote(blind)
    assert not client.serving("gated").detector.version
    assert client.promote(blind, force=True).detector.version == blind

    sound = client.add_model(changed_bundle(tmp_path / "sound"), "gated").version
    promoted = client.promote(sound)
    assert promoted.detector.version == sound
    assert f"for {blind}" in promoted.verdicts[1]


def test_a_taught_version_is_judged_only_once_its_site_has_a_set(plant):
    client, colours = plant.client, {"red": (200, 0, 0), "blue": (0, 0, 200)}
    first, second = (
        client.teach([(name, token(colour, seed)) for seed in range(3)], "taught").model_version
        for name, colour in colours.items()
    )
    assert "was not judged" in client.promote(first).verdicts[0]
    client.promote(second)
    images = [
        DatasetImage(content=token(colour, seed), split="valid", labels=[Label(class_index=index)])
        for index, colour in enumerate(colours.values())
        for seed in (7, 8)
    ]
    client.create_dataset(Dataset(name="tokens", site_id="taught", classes=colours), images)
    with pytest.raises(WastelensError, match=f"accuracy 50.0 against 100.0 for {second}"):
        client.promote(first)


def test_photos_that_a_model_was_trained_on_do_not_count(plant, tmp_path):
    client = plant.client
    site_with_batteries(client, "resplit")
    record = Dataset(name="earlier", site_id="resplit", classes=["battery"])
    earlier = client.create_dataset(record, [battery_photo(1, "train")]).version
    model = client.add_model(changed_bundle(tmp_path / "a"), "resplit", dataset_version=earlier)
    result = client.evaluate(model.version, profile="fast", scores_only=True)
    assert (result.dataset_version, result.photo_count) == ("resplit@1", 4)


def test_results_files_rules_and_keys(plant, tmp_path):
    client = plant.client
    images = site_with_batteries(client, "filed")

    def results(name, category_id):
        rows = [
            {"image_id": number, "category_id": category_id, "score": 0.9}
            | {
                "bbox": [
                    640 * b.left,
                    480 * b.top,
                    640 * (b.right - b.left),
                    480 * (b.bottom - b.top),
                ]
            }
            for number, image in enumerate(images, 1)
            for b in (label.box for label in image.labels)
        ]
        (tmp_path / name).write_text(json.dumps(rows))
        return tmp_path / name

    files, rules = (results("right.json", 1), results("wrong.json", 2)), rule_set_text("germany")
    result = client.evaluate(*files, dataset="filed", rule_set_toml=rules)
    assert [(s.map.ap50_95, s.binning.wrong_bin_rate) for s in result.scores] == [(1, 0), (0, 1)]
    assert (result.comparisons[0].low, result.rule_set_version[:7]) == (1, "germany")
    with pytest.raises(WastelensError, match=r"bad\.json: the data set has no category"):
        client.evaluate(results("bad.json", 0), dataset="filed")

    client.update_site("other")
    stranger = plant.client_with(client.add_device("stranger", "admin", "other"))
    viewer = plant.client_with(client.add_device("viewer", "viewer"))
    assert [
        outcome(stranger.evaluate, *files, dataset="filed"),
        outcome(stranger.evaluate, *files, site_id="filed"),
        outcome(viewer.evaluate, *files, dataset="filed"),
        outcome(client.evaluate, *files, dataset="filed", split="test"),
        outcome(client.evaluate, "classifier", "detector", dataset="filed"),
    ] == ["NOT_FOUND", *["PERMISSION_DENIED"] * 2, *["INVALID_ARGUMENT"] * 2]
