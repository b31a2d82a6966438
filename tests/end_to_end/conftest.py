import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import chromium

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory, battery):
    webcam = tmp_path_factory.mktemp("webcam") / "frames.mjpeg"
    webcam.write_bytes(battery * 3)
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags.append(f"--use-file-for-fake-video-capture={webcam}")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=flags)
