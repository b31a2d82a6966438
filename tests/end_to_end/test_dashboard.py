import os
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.city import answer, record, review_all, send_drawn_items
from tests.support.servers import WASTELENS, Server
from wastelens.v1.types_pb2 import Readings

PLACES = (
    "site;device;name;district;time zone;lat;lon;stream\r\n"
    "north;;<b>Market</b>;Höhe;Europe/Berlin;52,52;13,40;recyclable\r\n"
    "south;;School;Tal;Europe/Berlin;52,48;13,45;recyclable\r\n"
)


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("city"), audit_share=1, alert_seconds=0.5) as server:
        server.client.import_places(PLACES.encode())
        times = [datetime.now(UTC) - timedelta(days) for days in range(10)]
        record(server, [answer("north", "glass", "organic", at=at, device="<i>a") for at in times])
        record(server, [answer("south", "paper", "metal?", at=at, device="b") for at in times])
        yield server


@pytest.fixture
def page(browser, city):
    page, problems = browser.new_page(base_url=city.url), []
    page.on("pageerror", problems.append)
    page.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
    page.on("request", lambda one: one.url.startswith(city.url) or problems.append(one.url))
    yield page
    page.close()
    assert problems == []


def test_the_overview_and_its_filters(page):
    page.goto("/")
    items = page.locator(".tile strong").first
    expect(items).to_have_text("40")
    expect(page.locator(".notice")).to_contain_text("Uncorrected")
    expect(page.locator(".composition")).to_contain_text("not sure")
    expect(page.locator("canvas")).to_have_count(2)
    expect(page.locator(".map circle")).to_have_count(2)
    worst = page.locator(".card", has_text="Worst sites").locator("tbody tr").first
    expect(worst).to_contain_text("<b>Market</b>50%")

    page.get_by_label("District").select_option("Höhe")
    page.get_by_label("Shares of").select_option("Estimated mass")
    page.reload()
    expect(page.locator(".composition tbody tr").first).to_contain_text("glass78%")
    with page.expect_download() as download:
        page.get_by_role("link", name="this table (CSV)").click()
    assert ",glass,10,2.8,mass,0.77778," in download.value.path().read_text()
    page.go_back()
    page.go_back()
    expect(items).to_have_text("40")


def test_empty_and_error_states(page):
    page.goto("/?site_id=default")
    expect(page.get_by_text("No items here")).to_be_visible()
    page.goto("/?days=dates&from=2026-02-01&to=2026-01-01")
    expect(page.get_by_role("alert")).to_contain_text("reversed")
    page.route("**/v1/report*", lambda route: route.abort())
    page.goto("/")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute("**/v1/report*")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".composition")).to_be_visible()
    page.route(re.compile(r"/v1/places|service=analytics"), lambda route: route.fulfill(status=503))
    page.goto("/models")
    expect(page.locator("#models")).to_contain_text("in service here")


@pytest.mark.parametrize(
    "path", ["", "devices", "belts", "try", "review", "models", "setup?site_id=north"]
)
def test_a_page_fits_a_phone(page, path):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"/{path}")
    expect(page.locator("main .card").first).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_alerts_and_devices(page, city):
    city.client.update_place("south", "dead")
    page.goto("/devices?site_id=south")
    record(city, [answer("south", "battery", device="c", readings=Readings(fill_percent=97))])
    expect(page.locator("#alerts")).to_contain_text("97% full")
    expect(page.locator("#devices tbody tr")).to_have_count(3)
    expect(page.locator("#devices tr", has_text="dead")).to_contain_text("recyclablenever")
    page.locator("tr", has_text="Hazard").get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#alerts")).not_to_contain_text("Hazard")


def test_setting_up(page, city):
    page.goto("/setup")
    chooser = page.get_by_label("Import a CSV file")
    for content, outcome in (
        ("east;Mars/Base", "row 2: unknown time zone"),
        ("east;UTC", "Imported 1 sites"),
    ):
        chooser.set_input_files(
            {"name": "a.csv", "mimeType": "text/csv", "buffer": f"site;tz\n{content}".encode()}
        )
        expect(page.locator("main")).to_contain_text(outcome)
    page.goto("/setup?site_id=east")
    for label, value in (("intended stream of east", "kitchen"), ("grams of battery", "50")):
        page.get_by_label(label).fill(value)
        page.keyboard.press("Tab")
    expect(page.get_by_text("Saved")).to_have_count(2)
    assert city.client.places("east")[0].intended_stream == "kitchen"
    assert city.client.unit_masses("east").masses[0].grams == 50


def test_from_reviewing_by_keyboard_to_a_promoted_model(page, city):
    truth = send_drawn_items(city.client, "depot", 40)
    first = next(city.client.reviews(site_id="depot"))
    page.goto("/review?site_id=depot")
    page.wait_for_function("() => document.querySelector('.frame img')?.naturalWidth")
    for key in (*"x" * len(first.labels), "a", "4", "ArrowRight", "Shift+ArrowDown"):
        page.keyboard.press(key)
    area = page.locator(".editable").bounding_box()
    page.mouse.move(area["x"] + 0.1 * area["width"], area["y"] + 0.1 * area["height"])
    page.mouse.down()
    page.mouse.move(area["x"] + 0.3 * area["width"], area["y"] + 0.2 * area["height"])
    page.mouse.up()
    page.get_by_label("Item 2").select_option("paper/cup")
    page.keyboard.press("5")
    with page.expect_response(lambda one: one.request.method == "POST") as saved:
        page.keyboard.press("Enter")
    by_keys, by_mouse = saved.value.json()["labels"]
    assert (by_keys["category"], by_mouse["category"]) == ("glass", "metal")
    edges = [*by_keys["box"].values(), *by_mouse["box"].values()]
    assert edges == pytest.approx([0.36, 0.35, 0.66, 0.66, 0.1, 0.1, 0.3, 0.2], abs=0.005)
    expect(page.locator("#progress")).to_contain_text("1 reviewed, 39 waiting")
    page.keyboard.press("b")
    expect(page.get_by_label("Item 2")).to_have_value("metal")

    review_all(city.client, "depot", truth)
    page.get_by_role("link", name="Make a better model").click()
    page.get_by_role("button", name="Improve the model").click()
    page.locator("#jobs").get_by_role("button", name="Promote depot-1").click(timeout=120_000)
    expect(page.locator("#models .serving")).to_be_visible(timeout=120_000)
    report = city.http.get(page.locator("#models").get_by_role("link").get_attribute("href"))
    assert "depot-1" in report.text
    assert "sandbox" in report.headers["content-security-policy"]
    page.goto("/?site_id=depot")
    expect(page.locator(".notice")).to_contain_text(re.compile("^Corrected.* 40 pictures"))


def test_the_demo_shows_a_city_and_a_belt_and_touches_no_real_data(browser, tmp_path):
    environment = os.environ | {"WASTELENS_DATABASE_URL": "postgresql://127.0.0.1:1/real"}
    with (
        subprocess.Popen(
            [WASTELENS, "demo"], stdout=subprocess.PIPE, text=True, env=environment
        ) as demo,
        browser.new_page() as page,
    ):
        try:
            page.goto(url := demo.stdout.readline().split()[1])
            expect(page.locator("#demo")).to_be_visible()
            expect(page.locator(".notice")).to_contain_text("Corrected")
            page.goto(f"{url}devices")
            expect(page.locator("#devices")).to_contain_text("demo-belt", timeout=60_000)
            expect(page.locator("#alerts")).to_contain_text("Silent device")
            page.goto(f"{url}belts")
            expect(page.get_by_alt_text("The belt's camera")).to_be_visible()
            expect(page.locator("#crossings tbody tr").first).to_be_visible()
        finally:
            demo.terminate()
    assert (demo.returncode, (tmp_path / "default-data").exists()) == (0, False)
