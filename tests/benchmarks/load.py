"""Bounded load on a server on this machine."""

import http.client
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
from PIL import Image

from tests.support.data import DATA
from tests.support.pictures import encoded
from wastelens.vision.files import image_files

MAX_REQUESTS = 5000


def camera_pictures(count=None):
    """Real photos as 640x480 JPEGs, all different, with the categories mixed."""
    paths = sorted(image_files(DATA / "materials/train/images"), key=lambda path: path.stem[::-1])
    return [encoded(Image.open(path).resize((640, 480)), quality=85) for path in paths[:count]]


def http_caller(port, path, form_field=None, headers=None):
    """The standard library's client, which takes the least CPU from the server."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def call(image):
        sent = dict(headers or {})
        if form_field:
            part = f'Content-Disposition: form-data; name="{form_field}"; filename="a"'
            image = f"--part\r\n{part}\r\n\r\n".encode() + image + b"\r\n--part--\r\n"
            sent["Content-Type"] = "multipart/form-data; boundary=part"
        connection.request("POST", path, image, sent)
        reply = connection.getresponse()
        body = reply.read()
        assert reply.status == 200, body

    return call


def requests_per_second(make_caller, images, seconds, callers=4):
    numbers, started = itertools.count(), time.perf_counter()

    def keep_calling(_):
        call, done = make_caller(), 0
        while time.perf_counter() < started + seconds and (number := next(numbers)) < MAX_REQUESTS:
            call(images[number % len(images)])
            done += 1
        return done

    with ThreadPoolExecutor(callers) as pool:
        return sum(pool.map(keep_calling, range(callers))) / (time.perf_counter() - started)


def seconds_taken(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def family(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def cpu_seconds(pid):
    return sum(sum(process.cpu_times()[:2]) for process in family(pid))


def resident_mb(pid):
    return sum(process.memory_info().rss for process in family(pid)) / 1e6
