from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.support.city import answer, new_site, record
from wastelens.analytics import periods
from wastelens.analytics.places import Place
from wastelens.analytics.spreadsheets import Row
from wastelens.client import WastelensError
from wastelens.v1 import places_pb2
from wastelens.v1.types_pb2 import Readings

CLEAN = (
    "site,device,district,time_zone,latitude,longitude,stream\n"
    "{0},,Köpenick,Europe/Berlin,52.445,13.574,recyclable\n"
    "{0},Tonne 1,,,52.446,-13.5,kitchen\n"
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
AS_SAVED = {
    "clean": (CLEAN, "utf-8"),
    "Excel's UTF-8": (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
    "Excel in Germany": (GERMAN, "cp1252"),
    "Unicode text": (CLEAN.replace(",", "\t"), "utf-16"),
    "title and blank rows": (
        "sep=;\r\nOur bins, 2027;;\r\n;;;\r\n" + GERMAN + ";;;;;;\r\n\r\n",
        "utf-8",
    ),
    "other titles": (
        CLEAN.replace("time_zone,latitude", " Time Zone ,Lat").replace("site", "Site ID"),
        "utf-8",
    ),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_excel_saves_it(office, form):
    site_id, (text, encoding) = f"file-{list(AS_SAVED).index(form)}", AS_SAVED[form]
    office.client.import_places(text.format(site_id.replace("file-", "File ")).encode(encoding))
    site, device = office.client.places(site_id)
    assert (site.district, site.time_zone, site.latitude) == ("Köpenick", "Europe/Berlin", 52.445)
    assert (device.device_id, device.longitude, device.intended_stream) == (
        "Tonne 1",
        -13.5,
        "kitchen",
    )
    assert site_id in [one.site_id for one in office.client.sites()]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("refused,,,Europe/Berln,,,", "row 4: unknown time zone 'Europe/Berln'"),
        ("refused,b,,,152,13,", "row 4: latitude: expected -90 to 90"),
        ("refused,b,,,52°N,13,", "row 4: latitude: expected a plain number, got '52°N'"),
        ("refused,b,,,52,,", "row 4: a location needs both"),
        ("refused,b,,,,,papers", "row 4: the rules four-stream have no stream 'papers'"),
        ("refused,b,Mitte,,,,", "row 4: refused has the district Köpenick in an earlier row"),
        ("refused,b,,,52,4,13,5,other", "row 4 has more cells"),
        (",b,,,,,", "row 4: site is empty"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(office, row, message):
    with pytest.raises(WastelensError, match=message):
        office.client.import_places((CLEAN.format("refused") + row).encode())
    assert office.client.places("refused") == []


def test_a_bins_new_purpose_leaves_its_past_alone():
    def changed(place, stream, site=None):
        return place.changed(places_pb2.Place(intended_stream=stream), site or place)

    mended = changed(changed(Place("site"), "slip"), "paper")
    later = changed(mended._replace(intended_at=periods.now() - 2 * periods.DAY), "glass")
    assert [mended.intended(0), later.intended(0), later.intended(periods.now() + 1)] == [
        "paper",
        "paper",
        "glass",
    ]
    own = changed(Place("site", "bin"), "glass", mended._replace(intended_at=1))
    assert [own.intended(0), own.intended(periods.now() + 1)] == ["", "glass"]


def grams(table):
    return {"/".join(filter(None, (m.category, m.grade))): m.grams for m in table.masses}


def test_weighed_samples_hold_for_their_site_alone(office):
    here, there = new_site(office), new_site(office)
    record(
        office,
        [answer(site_id, "glass/bottle", "metal/drink_can", "metal") for site_id in (here, there)],
    )
    samples = (
        "Category;Grade;Count;Weight (kg)\nGlass;;10;4,5\nglass;;30;15,5\nmetal;drink can;100;1,3\n"
    )
    table = grams(office.client.calibrate_from_samples(samples.encode(), here))
    assert (table["glass/bottle"], table["metal/drink_can"], table["metal"]) == (500, 13, 25)
    assert [office.client.report(site_id=s).rows[0].estimated_grams for s in (here, there)] == [
        538,
        389,
    ]
    assert grams(office.client.set_unit_mass("glass", 0, here))["glass/bottle"] == 350
    with pytest.raises(WastelensError, match=r"row 2: grams: 1.250 can be read two ways"):
        office.client.calibrate_from_samples(b"category,count,grams\nglass,3,1.250", here)


@pytest.mark.parametrize(
    "text", ["15200.5", "15200,5", "15,200.5", "15.200,5", "15 200,5", "1.52005E4"]
)
def test_numbers_as_spreadsheets_show_them(text):
    assert Row(2, {"grams": text}).number("grams") == 15200.5


def test_scales_find_what_items_weigh_through_emptyings(office):
    site_id, rng, answers, load = new_site(office), np.random.default_rng(0), [], 0
    with pytest.raises(WastelensError, match="has 0 in 30 days"):
        office.client.calibrate_from_scales(site_id)
    true, start = {"glass": 450, "organic": 40}, datetime.now(UTC) - timedelta(days=5)
    for number in range(1500):
        kind = str(rng.choice(list(true), p=[0.2, 0.8] if number % 200 < 100 else [0.6, 0.4]))
        load = load * bool(number % 130) + true[kind] * rng.uniform(0.7, 1.3)
        readings = Readings(weight_grams=load + rng.normal(0, 10) if number < 1450 else 1e30)
        answers.append(
            answer(site_id, kind, at=start + timedelta(minutes=number), readings=readings)
        )
    record(office, answers)
    table = grams(office.client.calibrate_from_scales(site_id))
    assert (table["glass"], table["organic"], table["paper"]) == pytest.approx(
        (450, 40, 10), rel=0.15
    )


def test_a_device_that_never_reported_is_listed_among_the_others(office):
    site_id = new_site(office, intended_stream="recyclable")
    record(office, [answer(site_id, "glass", device=name) for name in "bd"])
    for name in "abc":
        office.client.update_place(site_id, name, retired=name == "c")
    listed = office.client.device_status(site_id)
    assert [(one.device_id, bool(one.last_seen_at), one.retired) for one in listed] == [
        ("a", False, False),
        ("b", True, False),
        ("c", False, True),
        ("d", True, False),
    ]
    assert {one.intended_stream for one in listed} == {"recyclable"}
