"""Bounded load on a server on this machine."""

import http.client
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

MAX_REQUESTS = 5000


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


def p95_ms(call, images):
    return 1000 * np.percentile([seconds_taken(call, image) for image in images], 95)


def family(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def resident_mb(pid):
    return sum(process.memory_info().rss for process in family(pid)) / 1e6
