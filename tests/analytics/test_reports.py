import csv
import io
import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, text

from tests.support.city import RULES, answer, labels, new_site, record
from tests.support.data import ROOT
from tests.support.servers import Server
from wastelens.client import WastelensError
from wastelens.runtime.database import Database
from wastelens.runtime.settings import Settings
from wastelens.v1.types_pb2 import Readings
from wastelens.vision.rules import load_rule_set

JUNE = datetime(2026, 6, 1, 12, tzinfo=UTC)


def shares(row, which="counted"):
    return {one.name: round(getattr(one.share, which), 2) for one in row.slices}


def test_shares_by_count_and_by_mass_with_unsure_items_apart(office):
    site_id = new_site(office)
    record(
        office,
        [
            answer(site_id, *["plastic/clear_pet_bottle"] * 8, "glass/bottle", "metal?"),
            answer(site_id),
        ],
    )
    by_count, by_mass = (
        office.client.report(site_id=site_id, measure=m) for m in ("count", "mass")
    )
    assert shares(by_count.rows[0]) == {"plastic": 0.8, "glass": 0.1, "": 0.1}
    assert list(shares(by_mass.rows[0]).items()) == [("glass", 0.67), ("plastic", 0.28), ("", 0.05)]
    assert shares(office.client.report(site_id=site_id, breakdown="stream").rows[0]) == {
        "recyclable": 0.9,
        "": 0.1,
    }
    assert (by_count.rows[0].picture_count, by_count.rows[0].estimated_grams) == (
        2,
        8 * 18 + 350 + 25,
    )
    assert all(word in " ".join(by_mass.notes) for word in ("estimates", "uncorrected"))


def test_contamination_and_recyclables_lost_also_for_the_past(office):
    site_id = new_site(office)
    record(
        office,
        [
            answer(site_id, "glass", "paper", "metal", "organic", "other?", device="blue"),
            answer(site_id, "other", "glass", "battery", "other", device="grey"),
        ],
    )
    assert not office.client.report(site_id=site_id).rows[0].HasField("contamination")
    office.client.update_place(site_id, intended_stream="Recyclable")
    office.client.update_place(site_id, "grey", intended_stream="other")
    blue, grey = office.client.report(site_id=site_id, group="device").rows
    assert (blue.contamination.counted, blue.purity.counted, grey.contamination.counted) == (
        0.25,
        0.75,
        0.5,
    )
    (both,) = office.client.report(site_id=site_id).rows
    assert (both.recyclables_lost.counted, both.lost_item_count, both.lost_estimated_grams) == (
        0.2,
        1,
        280,
    )


def test_a_new_model_and_a_dead_device_do_not_look_like_a_change(office):
    site_id, rng, truths, answers = (
        new_site(office, intended_stream="recyclable"),
        np.random.default_rng(0),
        {},
        [],
    )
    for day, model, devices in ((0, "old", "ab"), (1, "new", "a")):
        for number in range(1000):
            truth = "organic" if number % 10 < 4 else "glass"
            seen = "glass" if model == "old" and number % 10 < 2 else truth
            at, kept = JUNE + timedelta(day, 10 * number), "audit" if rng.random() < 0.1 else None
            answers.append(
                answer(
                    site_id,
                    seen,
                    at=at,
                    device=devices[number % len(devices)],
                    model=model,
                    kept=kept,
                )
            )
            truths |= {answers[-1].key: truth} if kept else {}
    record(office, answers)
    asked = {
        "site_id": site_id,
        "period": "day",
        "start": date(2026, 6, 1),
        "end": date(2026, 6, 3),
    }
    before = office.client.report(**asked)
    assert [shares(row).get("organic") for row in before.rows] == [0.2, 0.4, None]
    assert [row.reporting_share for row in before.rows] == [1, 0.5, 0]
    assert [list(row.new_model_versions) for row in before.rows] == [[], ["new"], []]

    for key, truth in truths.items():
        office.client.submit_review(key, labels(truth))
    old, new, _ = (after := office.client.report(**asked)).rows
    for row in (old, new):
        organic = next(one.share for one in row.slices if one.name == "organic")
        assert organic.low < 0.4 < organic.high < organic.low + 0.2
        assert row.contamination.corrected == pytest.approx(organic.corrected)
    assert old.audit_count + new.audit_count == len(truths)
    assert after.notes[0].startswith("Masses are estimates")
    assert not any(word in " ".join(after.notes) for word in ("uncorrected", "evenly"))


def test_only_a_fair_random_sample_corrects(office):
    district = new_site(office)
    north, south = (new_site(office, district=district) for _ in range(2))
    for site_id, kept in ((north, "unsure"), (north, "audit"), (south, "audit")):
        answers = record(office, [answer(site_id, "glass", at=JUNE, kept=kept) for _ in range(40)])
        for one in answers if site_id == north else ():
            office.client.submit_review(one.key, labels("metal"))
        audited = [
            office.client.report(**where).rows[0].audit_count
            for where in ({"site_id": north}, {"district": district})
        ]
        assert audited == [40 * (kept == "audit"), 40 * ((site_id, kept) == (north, "audit"))]


def test_reviews_from_a_few_sites_or_days_do_not_pass_for_a_random_sample(office):
    district, site_id = new_site(office), new_site(office)
    lines = "".join(f"{district}-{number},{district}\n" for number in range(50))
    office.client.import_places(f"site,district\n{lines}".encode())
    spread = [answer(f"{district}-{n // 9}", "glass", at=JUNE, kept="audit") for n in range(450)]
    daily = [answer(site_id, "glass", at=JUNE + timedelta(n / 8), kept="audit") for n in range(240)]
    record(office, spread + daily)
    for one in (*spread[:36], *daily[:40], daily[-1]):
        office.client.submit_review(one.key, labels("glass"))
    assert office.client.report(district=district).rows[0].audit_count == 0
    assert "not spread evenly" in " ".join(office.client.report(site_id=site_id).notes)


def test_new_rules_and_a_wrong_date_spoil_no_figure(office):
    site_id, german = new_site(office, intended_stream="recyclable"), load_rule_set("germany")
    later = answer(site_id, "plastic", rule_set_version=german.version)
    later.items[0].stream = german.stream_of("plastic")
    misdated = answer(site_id, at=JUNE.replace(2020), received_at=datetime.now(UTC), heartbeat=True)
    record(office, [answer(site_id, "plastic", rule_set_version=RULES.version), later, misdated])
    (row,) = office.client.report(site_id=site_id).rows
    assert (row.item_count, row.purity.counted, row.reporting_share) == (2, 1, 1)


def test_a_reading_counts_again_under_a_repeated_key(office):
    site_id = new_site(office)
    for fill in (0, 95, 0):
        beat = {
            "key": f"{site_id}{fill}",
            "heartbeat": True,
            "readings": Readings(fill_percent=fill),
        }
        record(office, [answer(site_id, **beat)])
    assert office.client.device_status(site_id)[0].fill_percent == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"start": date(2026, 2, 1), "end": date(2026, 1, 31)},
            "reversed: from 2026-02-01 is after to 2026-01-31",
        ),
        ({"start": JUNE, "end": JUNE - timedelta(1)}, "reversed"),
        ({"start": "2026-02-30"}, "from: expected a day like 2027-01-31, got '2026-02-30'"),
        ({"period": "year"}, "period: expected one of hour, day, week, month, got 'year'"),
        ({"period": "hour", "start": date(2001, 1, 1)}, "the limit is 20,000"),
    ],
)
def test_a_bad_question_is_named(office, options, message):
    record(office, [answer("old", "glass", at=datetime(2020, 1, 1, tzinfo=UTC))])
    with pytest.raises(WastelensError, match=message):
        office.client.report(**options)


def test_exports_and_views(office):
    site_id, client = (
        new_site(office, latitude=52.5, longitude=13.4, district="@Mitte"),
        office.client,
    )
    client.update_place(site_id, "=cmd|a b", intended_stream="kitchen")
    readings = Readings(fill_percent=80, weight_grams=14200)
    record(
        office, [answer(site_id, "glass", "organic", at=JUNE, device="=cmd|a b", readings=readings)]
    )

    table = client.export_report("csv", site_id=site_id, group="device").content.decode("utf-8-sig")
    line, _ = csv.DictReader(io.StringIO(table))
    assert (line["device"], line["district"], line["slice"]) == ("'=cmd|a b", "'@Mitte", "glass")
    assert (line["estimated_kg"], line["share_corrected"], line["contamination_counted"]) == (
        "0.28",
        "",
        "0.5",
    )
    (feature,) = json.loads(client.export_report("geojson", site_id=site_id).content)["features"]
    assert (feature["geometry"]["coordinates"], feature["properties"]["share_glass"]) == (
        [13.4, 52.5],
        0.5,
    )
    (entity,) = json.loads(client.export_report("fiware", site_id=site_id).content)
    assert entity["id"] == f"urn:ngsi-ld:WasteContainer:{site_id}:%3Dcmd%7Ca%20b"
    assert [entity[name] for name in ("fillingLevel", "cargoWeight", "storedWasteKind")] == [
        0.8,
        14.2,
        "organic",
    ]

    settings = Settings(data_dir=office.data_dir, database_url=office.settings.get("database_url"))
    engine = Database(settings, ROOT / "services/wastelens/analytics/migrations").engine
    with engine.connect() as connection:
        for view in ("district", "site", "device"):
            query = "SELECT day, sum(item_count), sum(estimated_kg)"
            query += f" FROM waste_by_{view} WHERE district = '@Mitte' GROUP BY day"
            ((day, count, kg),) = connection.execute(text(query))
            assert (str(day), count, float(kg)) == ("2026-06-01", 2, pytest.approx(0.36))
    engine.dispose()


def test_the_first_releases_answers_are_all_counted(tmp_path):
    config, engine = Config(), create_engine(f"sqlite:///{tmp_path}/analytics.sqlite")
    config.set_main_option("path_separator", "newline")
    config.set_main_option("script_location", f"{ROOT}/services/wastelens/runtime/alembic")
    config.set_main_option("version_locations", f"{ROOT}/services/wastelens/analytics/migrations")
    with engine.begin() as connection:
        config.attributes.update(connection=connection, service="analytics")
        command.upgrade(config, "0001")
        time = "2026-06-01 12:00:00.000000"
        rows = [(n, str(n), time, time, f"bin-{n % 2}", f"site-{n % 3}") for n in range(1, 2501)]
        connection.exec_driver_sql(
            "INSERT INTO observations VALUES (?, ?, ?, ?, 0, ?, ?, '', '', '', '', 'm', '')", rows
        )
        connection.exec_driver_sql(
            "INSERT INTO items SELECT id, 0, 'glass', '', 'recyclable', 0, 0, 1, 0, 0, 1, 1"
            " FROM observations"
        )
    engine.dispose()
    with Server(tmp_path, only="storage,analytics") as server:
        assert server.client.composition().categories == {"glass": 2500}
        (row,) = server.client.report(period="day", start=JUNE.date(), end=JUNE.date()).rows
        assert (row.picture_count, row.reporting_share) == (2500, 1)
