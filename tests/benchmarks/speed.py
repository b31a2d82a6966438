"""`make bench`: wastelens and its peer, in turns in one run. Run it on idle cores.

python -m tests.benchmarks.speed FOLDER     # as tests.benchmarks.equal_training left it
"""

import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.benchmarks import load, reporting
from tests.benchmarks.peer.running import Setup, serving
from tests.support.servers import Server, eventually
from wastelens.vision.bundles import SHIPPED_DETECTOR, DetectorRecord, load_bundle
from wastelens.vision.decoding import decode
from wastelens.vision.detector import NETWORK_FILE
from wastelens.vision.openvino_network import OpenVinoNetwork
from wastelens.vision.resizing import fitted

# Many short turns, since a shared machine's speed drifts within a minute.
ROUNDS, TUNING_ROUNDS, SECONDS, SINGLE_CALLS, STARTS = 9, 3, 1.2, 40, 3
AS_IT_COMES = Setup("peer.pt", "640x640")
ONE_WORKER = Setup("peer_openvino_model")
SETUPS = [
    *(Setup(w, workers=n) for w in ("peer.pt", "peer.onnx", "peer_openvino_model") for n in (1, 2)),
    *(Setup("peer_openvino_model", workers=n, queue="zmq") for n in (1, 2)),
    Setup("nms-free_openvino_model"),
]


class Contender(NamedTuple):
    pid: int
    make_caller: Callable


def answers(make_caller, image):
    try:
        make_caller()(image)
    except (OSError, AssertionError):
        return False
    return True


@contextmanager
def peer(folder, setup, image):
    with serving(folder, setup) as (pid, make_caller):
        eventually(lambda: answers(make_caller, image), 90)
        yield Contender(pid, make_caller)


@contextmanager
def own(image):
    """The ways to one new server, once it has given its first answer."""
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        pid, port, detect = server.process.pid, server.http.base_url.port, server.client.detect
        ways = {
            "fast, gRPC": lambda: partial(detect, profile="fast"),
            "fast, HTTP": partial(load.http_caller, port, "/v1/detect?profile=fast"),
            "accurate, gRPC": lambda: detect,
        }
        ways["fast, HTTP"]()(image)
        yield {name: Contender(pid, make_caller) for name, make_caller in ways.items()}


def turn(contender, images):
    clocks = time.perf_counter, time.process_time, partial(load.cpu_seconds, contender.pid)
    before = np.array([clock() for clock in clocks])
    rate = load.requests_per_second(contender.make_caller, images, SECONDS)
    seconds, callers, server = [clock() for clock in clocks] - before
    return {
        "a_second": rate,
        "callers_cores": callers / seconds,
        "server_cpu_ms": 1000 * server / (rate * seconds),
    }


def in_turns(contenders, images, rounds, after_turn=lambda name, images: None):
    """For each contender and figure, its value in each round. The first pictures warm up."""
    figures, share = defaultdict(lambda: defaultdict(list)), len(images) // (rounds + 1)
    for number in range(rounds + 1):
        for name, contender in contenders.items():
            some = images[number * share :][:share]
            measured = turn(contender, some)
            for figure, value in measured.items() if number else ():
                figures[name][figure].append(value)
            if number:
                after_turn(name, some)
    return {name: {k: np.array(v) for k, v in one.items()} for name, one in figures.items()}


def tuned(folder, images):
    with ExitStack() as stack:
        peers = {setup: stack.enter_context(peer(folder, setup, images[0])) for setup in SETUPS}
        rounds = in_turns(peers, images, TUNING_ROUNDS)
    return {setup: np.median(figures["a_second"]) for setup, figures in rounds.items()}


def forward_timer(image):
    record = load_bundle(SHIPPED_DETECTOR, DetectorRecord).record
    pixels = fitted(decode(image).pixels, record.fast_side, record.side_multiple)
    network = OpenVinoNetwork(SHIPPED_DETECTOR / NETWORK_FILE)
    return lambda: 1000 * np.median([load.seconds_taken(network.run, pixels) for _ in range(20)])


def side_by_side(folder, best, images):
    with ExitStack() as stack:
        contenders = {
            "peer, tuned": stack.enter_context(peer(folder, best, images[0])),
            "peer, one worker": stack.enter_context(peer(folder, ONE_WORKER, images[0])),
            **stack.enter_context(own(images[0])),
            # Apart, so that its memory is not counted for `fast`.
            "accurate, gRPC": stack.enter_context(own(images[0]))["accurate, gRPC"],
            "peer, as it comes": stack.enter_context(peer(folder, AS_IT_COMES, images[0])),
        }
        delays, forward, time_forward = defaultdict(list), [], forward_timer(images[0])

        def one_caller(name, some):
            call, is_slow = contenders[name].make_caller(), name.endswith(("comes", "ate, gRPC"))
            last = some[-SINGLE_CALLS // (4 if is_slow else 1) :]
            delays[name] += [1000 * load.seconds_taken(call, image) for image in last]
            if name == "fast, gRPC":
                forward.append(time_forward())

        rounds = in_turns(contenders, images, ROUNDS, one_caller)
        rows = {}
        for name, figures in rounds.items():
            ratios = figures["a_second"] / rounds["peer, tuned"]["a_second"]
            rows[name] = {figure: np.median(values) for figure, values in figures.items()} | {
                "times_tuned": np.median(ratios),
                "times_tuned_range": [ratios.min(), ratios.max()],
                "times_as_it_comes": np.median(
                    figures["a_second"] / rounds["peer, as it comes"]["a_second"]
                ),
                "one_caller_p95_ms": np.percentile(delays[name], 95),
                "resident_mb": load.resident_mb(contenders[name].pid),
            }
            if name.startswith("fast"):
                rest = np.median(figures["server_cpu_ms"] - forward)
                rows[name] |= {"forward_ms": np.median(forward), "other_cpu_ms": rest}
        return rows


def first_answers(folder, best, image):
    seconds = defaultdict(list)
    starts = {"peer, tuned": partial(peer, folder, best), "fast": own}
    for name, start in [*starts.items()] * STARTS:
        began = time.perf_counter()
        with start(image):
            seconds[name].append(time.perf_counter() - began)
    return {name: np.median(times) for name, times in seconds.items()}


def one_core_to_two(images):
    """The callers share the server's cores, and each rate is scaled up for what they take."""
    cores, net = sorted(os.sched_getaffinity(0)), defaultdict(list)
    with ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cores)
        servers = {}
        for count in (1, 2):
            os.sched_setaffinity(0, cores[:count])  # children and new threads inherit it
            servers[count] = stack.enter_context(own(images[0]))["fast, HTTP"]
        for count, server in [*servers.items()] * (ROUNDS + 1):
            os.sched_setaffinity(0, cores[:count])
            one = turn(server, images)
            net[count].append(one["a_second"] * count / (count - one["callers_cores"]))
    return np.median(np.divide(net[2], net[1])[1:])


def main(folder):
    images = load.camera_pictures()
    rates = tuned(folder, images)
    best = max(rates, key=rates.get)
    figures = {
        "peer_setups": {" ".join(map(str, setup)): rate for setup, rate in rates.items()},
        "serving": side_by_side(folder, best, images),
        "first_answer_seconds": first_answers(folder, best, images[0]),
        "one_core_to_two": one_core_to_two(images),
    }
    reporting.save("speed", "make bench", figures)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
