import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.city import answer, keep, labels, new_site, record, review_all, send_drawn_items
from tests.support.servers import Server, outcome
from wastelens.client import WastelensError
from wastelens.v1.reviews_pb2 import ReviewLabel


def test_the_queue_has_the_pictures_that_are_still_kept(office):
    site_id, client = new_site(office), office.client
    yesterday = {"received_at": datetime.now(UTC) - timedelta(1)}
    audit, erased, unsure = (
        keep(office, answer(site_id, "glass?", kept=reason, **yesterday))
        for reason in ("audit", "audit", "unsure")
    )
    record(office, [audit, erased, unsure, answer(site_id, "glass")])
    client.erase_picture(erased.kept.picture_id)
    (review,) = client.reviews("audit", site_id)
    assert (review.observation_key, review.labels[0].box.left) == (audit.key, 0.25)
    assert "plastic/film" in review.choices

    for kinds in (["paper", "paper"], ["metal/foil"]):
        assert client.submit_review(unsure.key, labels(*kinds)).reviewed
    assert list(client.reviews("unsure", site_id)) == []
    counts = client.composition(site_id=site_id)
    assert (counts.categories, counts.unsure_count) == ({"glass": 1, "metal": 1}, 2)
    for label, message in (
        (labels("glas")[0], "no category glas"),
        (ReviewLabel(category="glass"), "a box"),
    ):
        with pytest.raises(WastelensError, match=message):
            client.submit_review(audit.key, [label])


def test_a_key_of_one_site_sees_and_changes_no_other(office):
    own, other = new_site(office), new_site(office, district="far")
    (foreign,) = record(office, [keep(office, answer(other, "battery", kept="audit"))])
    admin = office.client_with(office.client.add_device(f"admin of {own}", "admin", [own]))
    assert admin.report().rows[0].item_count == admin.report(district="far").rows[0].item_count == 0
    assert (admin.alerts(), list(admin.reviews()), len(admin.places())) == ([], [], 1)
    assert json.loads(admin.export_report("geojson").content)["features"] == []
    admin.set_unit_mass("glass", 1)
    assert {one.source for one in office.client.unit_masses(other).masses} == {"default"}
    assert [
        outcome(admin.submit_review, foreign.key, []),
        outcome(admin.acknowledge_alert, office.client.alerts(other)[0].alert_id),
        outcome(admin.update_place, other, name="mine"),
        outcome(admin.import_places, f"site,name\n{other},mine".encode()),
        outcome(admin.improve, other),
    ] == ["NOT_FOUND"] * 2 + ["PERMISSION_DENIED"] * 3


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("reviewed"), audit_share=1) as server:
        review_all(server.client, "depot", send_drawn_items(server.client, "depot", 48))
        yield server


def test_one_action_teaches_and_judges_but_promotes_nothing(reviewed, cli):
    client = reviewed.client
    result = cli("improve", "--site", "depot", "--server", reviewed.address, "--json")
    job = json.loads(result.stdout.splitlines()[-1])
    assert job["result"]["version"] == "depot-1", job
    assert job["result"]["scores"]["accuracy"] > job["result"]["scores"]["accuracy_in_service"]
    assert not client.serving("depot").model.version
    assert client.promote("depot-1").model.version == "depot-1"

    taught = next(client.read_dataset("reviewed-depot", "train", with_content=False)).picture_id
    assert list(client.erase_picture(taught).model_versions) == ["depot-1"]
    *_, again = client.watch_job(client.improve("depot", "dataset").job_id)
    assert sum(client.dataset(again.result.version).image_counts.values()) == 47
    assert "no reviewed picture" in cli("improve", "--server", reviewed.address).stderr


@pytest.mark.soak
def test_fine_tuning_from_the_reviews(reviewed):
    *_, job = reviewed.client.watch_job(reviewed.client.improve("depot", "fine_tune", 2).job_id)
    assert (job.error, job.result.version) == ("", "detector.1")
    assert reviewed.client.model("detector.1").site_id == "depot"
    assert {"map50", "map50_in_service"} == set(job.result.scores)
