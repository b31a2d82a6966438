import io
import json
import shutil

import pytest
from PIL import Image

from tests.support.pictures import bare_floor, battery_on_floor, encoded, token
from tests.support.servers import Server
from wastelens.client import WastelensError
from wastelens.vision.bundles import SHIPPED_CLASSIFIER
from wastelens.vision.rules import rule_set_text

RED, BLUE = (220, 40, 40), (40, 60, 220)


def tokens(category, colour, count=5):
    return [(category, token(colour, seed)) for seed in range(count)]


def test_an_answer_holds_each_members_vote(server, battery):
    result = server.client.classify(battery)
    assert result.category == "battery"
    assert result.confidence == result.probabilities["battery"]
    assert sum(result.probabilities.values()) == pytest.approx(1, abs=0.01)
    assert len({vote.member for vote in result.votes}) >= 2


def test_a_bad_picture_fails_alone_and_batches_change_no_answer(server, battery):
    images = [encoded(bare_floor()), *[b"junk"] * 70, "gone.jpg", bytearray(battery)]
    floor, *junk, gone, last = server.client.classify_many(images)
    assert floor.category == "not_waste"
    assert all("not an image" in error.message for error in junk)
    assert "No such file" in gone.message
    assert last == server.client.classify(battery)


def test_teaching_changes_one_site_keeps_the_rest_and_rolls_back(server, site, battery):
    client, new = server.client, token(RED, 99)
    shipped = client.classify(new)
    report = client.teach(tokens("Game Token", RED), site)
    assert (report.accuracy_before, report.accuracy_after, report.calibrated) == (0, 1, False)
    assert report.categories[0].unruled
    assert client.classify(new, site).category == "game_token"
    assert client.classify(battery, site).category == "battery"
    assert client.classify(new) == shipped

    client.update_site(site, rule_set_text("four-stream").replace('"wood"', '"wood", "game token"'))
    answer = client.detect(new, site_id=site)
    assert (answer.items[0].category, answer.decision.stream) == ("game_token", "recyclable")
    assert answer.model_version.endswith(report.model_version)

    client.roll_back(site)
    assert client.classify(new, site) == shipped


def test_a_second_lesson_adds_to_the_first(server, site):
    server.client.teach(tokens("red", RED, 10), site)
    report = server.client.teach(tokens("blue", BLUE, 10), site)
    assert (report.photo_count, report.calibrated) == (20, True)
    answers = [server.client.classify(token(colour, 99), site).category for colour in (RED, BLUE)]
    assert answers == ["red", "blue"]


def test_teaching_photos_again_corrects_their_category(server, site):
    server.client.teach(tokens("mistake", RED), site)
    report = server.client.teach(tokens("right", RED), site)
    assert [(c.category, c.photo_count) for c in report.categories] == [("right", 5)]


def test_a_new_name_for_a_hazardous_item_keeps_the_flag(server, site, battery):
    server.client.teach([("cells", encoded(battery_on_floor(seed))) for seed in range(8)], site)
    answer = server.client.detect(battery, site_id=site)
    assert (answer.items[0].category, answer.decision.hazard) == ("cells", True)


RESAVED = encoded(Image.open(io.BytesIO(token(RED, 0))).resize((640, 480)), "PNG")
BAD_LESSONS = {
    "no photos": ([], "no photos"),
    "one photo": (
        tokens("red", RED) + tokens("blue", BLUE, 1),
        r"blue has only one photo \(photo 6\)",
    ),
    "one photo twice": (tokens("blue", BLUE, 1) * 2, "blue has only one photo"),
    "under two categories": (
        [*tokens("red", RED), *tokens("blue", BLUE), ("blue", RESAVED)],
        "photo 1 and photo 11 are the same photo, under both red and blue",
    ),
    "not an image": ([*tokens("red", RED), ("red", b"junk")], "photo 6: not an image"),
    "missing file": ([*tokens("red", RED), ("red", "gone.jpg")], "gone.jpg.*No such file"),
    "a split": (tokens("Train", RED), "train is a split"),
    "a plural": (tokens("Plastics", RED), "very like plastic"),
    "no category": (tokens(" ", RED), "expected a category"),
}


@pytest.mark.parametrize("case", BAD_LESSONS)
def test_a_bad_lesson_is_named_and_changes_nothing(server, site, case):
    photos, message = BAD_LESSONS[case]
    with pytest.raises(WastelensError, match=message):
        server.client.teach(photos, site)
    assert server.client.models(site) == []


def test_a_taught_model_outlives_a_restart_and_a_new_ensemble(tmp_path):
    with Server(tmp_path / "data") as first:
        first.client.teach(tokens("red", RED))
    newer = shutil.copytree(SHIPPED_CLASSIFIER, tmp_path / "newer")
    record = json.loads((newer / "record.json").read_text())
    (newer / "record.json").write_text(json.dumps(record | {"version": "classifier-newer"}))
    with Server(tmp_path / "data", only="classification", classifier=newer) as second:
        result = second.client.classify(token(RED, 99))
    assert (result.category, result.model_version) == ("red", "classifier-newer+default-1")
