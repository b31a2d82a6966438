import pytest
from playwright.sync_api import expect

from tests.support.pictures import bare_floor, battery_on_floor, encoded
from tests.support.servers import Server


@pytest.fixture
def page(browser, server):
    before, problems = server.client.composition(), []
    page = browser.new_page()
    page.on("pageerror", problems.append)
    page.goto(f"{server.url}try")
    yield page
    page.close()
    assert problems == []
    assert server.client.composition() == before, "a trial was counted"


def choose(page, content, name="photo.jpg"):
    page.set_input_files("#file", {"name": name, "mimeType": "image/jpeg", "buffer": content})


def test_a_dropped_photo_shows_its_box_and_bin(page, battery):
    files = page.evaluate_handle(
        """bytes => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "a.jpg"));
            return transfer;
        }""",
        list(battery),
    )
    page.dispatch_event("#stage", "drop", {"dataTransfer": files})
    expect(page.locator("#verdict")).to_have_text("Bin: hazardous")
    expect(page.locator("#hazard")).to_be_visible()
    expect(page.locator("#items tbody tr")).to_contain_text("battery")
    photo, box = page.locator("#photo").bounding_box(), page.locator(".box").bounding_box()
    assert (box["x"] - photo["x"]) / photo["width"] == pytest.approx(70 / 640, abs=0.03)
    assert (box["y"] - photo["y"]) / photo["height"] == pytest.approx(90 / 480, abs=0.03)


def test_the_webcam(page):
    page.get_by_role("button", name="Use the webcam").click()
    expect(page.locator(".box")).to_contain_text("battery")
    page.get_by_role("button", name="Stop the webcam").click()
    expect(page.locator(".box")).to_have_count(0)


def test_empty_bad_and_unviewable_pictures(page):
    choose(page, encoded(bare_floor()))
    expect(page.locator("#verdict")).to_have_text("Nothing here")
    choose(page, b"junk")
    expect(page.locator("#error")).to_contain_text("not an image")
    choose(page, encoded(battery_on_floor(), "HEIF"), "photo.heic")
    expect(page.locator(".box")).to_be_visible()
    expect(page.locator("#error")).to_be_hidden()


def test_users_text_stays_text(page, battery):
    page.fill("#site", "<b>x</b>")
    choose(page, battery)
    expect(page.locator("#error")).to_contain_text("<b>x</b>")


def test_signing_in_and_out(browser, tmp_path, battery):
    with Server(tmp_path) as keyed, browser.new_page() as page:
        key = keyed.client.add_device("<i>officer</i>", "viewer")
        page.goto(keyed.url)
        page.get_by_label("Key").fill(key[:-1])
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not known")
        page.get_by_label("Key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator("#sign-out")).to_have_text("Sign out <i>officer</i>")
        expect(page.get_by_role("navigation")).not_to_contain_text("Review")
        choose(page, battery)
        expect(page.locator("#verdict")).to_have_text("Bin: hazardous")
        assert key not in page.evaluate("document.cookie + location.href")
        page.click("#sign-out")
        expect(page.get_by_role("button", name="Sign in")).to_be_visible()
