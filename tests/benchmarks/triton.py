"""`make bench-triton`: milliseconds a frame on a Triton of yours, or else on a local one's CPU.

WASTELENS_TRITON_ADDRESS=HOST:8001 WASTELENS_TRITON_GPU=true make bench-triton
"""

import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from infra.local import servers
from tests.benchmarks import load
from tests.support.servers import Server
from wastelens.runtime.settings import Settings
from wastelens.runtime.triton import Triton
from wastelens.vision.bundles import SHIPPED_DETECTOR, DetectorRecord, load_bundle
from wastelens.vision.decoding import decode
from wastelens.vision.detector import NETWORK_FILE
from wastelens.vision.resizing import fitted

SECONDS, BATCH = 3, 8


def main():
    images, record = load.camera_pictures(200), load_bundle(SHIPPED_DETECTOR, DetectorRecord).record
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = Settings().triton_address or stack.enter_context(servers.Triton(folder)).address
        triton = stack.enter_context(closing(Triton(Settings(triton_address=address))))
        network = triton.network(SHIPPED_DETECTOR / NETWORK_FILE)
        network.check()
        for side in (record.fast_side, record.closer_long_side):
            frames = [fitted(decode(one).pixels, side, record.side_multiple) for one in images]
            alone = np.median([load.seconds_taken(network.run, frame) for frame in frames])
            rate = load.requests_per_second(lambda: network.run, frames, SECONDS, BATCH)
            print(f"{side} px: {1000 * alone:.1f} ms a frame, {1000 / rate:.1f} in a crowd")
        server = stack.enter_context(Server(folder / "data", triton_address=address))
        for profile in ("fast", "accurate"):
            detect = partial(server.client.detect, profile=profile)
            rate = load.requests_per_second(lambda detect=detect: detect, images, SECONDS, BATCH)
            print(f"{profile}: {rate:.0f} requests a second")


if __name__ == "__main__":
    main()
