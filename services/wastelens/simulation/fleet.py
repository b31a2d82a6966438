"""A few made-up bins and a belt, which use a server as real ones would."""

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from PIL import Image

from wastelens.client import Client, Frame
from wastelens.simulation.belt import Conditions, Piece, SimulatedBelt
from wastelens.simulation.city import ZONE
from wastelens.simulation.drawn import drawn_pieces, on_a_tray
from wastelens.vision.decoding import decode, to_jpeg

SITE = "demo"
_BINS = 6
_PAUSE_SECONDS = 0.7
_BELT = Conditions(width=640, height=360, frame_rate=15, speeds=(0.1, 0.2), most_in_view=6)
_PIECES = 36


class DemoFleet:
    def __init__(self, client: Client, photos: Sequence[Path], stopping: threading.Event) -> None:
        """With no `photos`, it draws its own."""
        self._client, self._photos, self._stopping = client, photos, stopping
        client.update_place(
            SITE, name="Sorting plant", time_zone=ZONE, intended_stream="recyclable"
        )
        if not photos:
            # The shipped model knows drawings only as batteries, which it learnt from renders.
            rng = np.random.default_rng(0)
            lesson = drawn_pieces(_PIECES, rng)
            client.teach(
                [(p.category, to_jpeg(np.asarray(on_a_tray(p, rng)))) for p in lesson], SITE
            )

    def run_bins(self) -> None:
        rng = np.random.default_rng()
        pieces, loads = drawn_pieces(_PIECES, rng), rng.uniform(0, 70, _BINS)
        while not self._stopping.wait(_PAUSE_SECONDS):
            if self._photos:
                image = self._photos[int(rng.integers(len(self._photos)))].read_bytes()
            else:
                image = to_jpeg(np.asarray(on_a_tray(pieces[rng.integers(_PIECES)], rng)))
            number = rng.integers(_BINS)
            loads[number] = (loads[number] + rng.uniform(0.5, 2)) % 100
            self._client.detect(
                image,
                site_id=SITE,
                device_id=f"demo-bin-{number + 1}",
                fill_percent=round(loads[number]),
                weight_grams=round(loads[number] * 180),
            )

    def run_belt(self) -> None:
        for _ in self._client.watch(self._frames(), True, site_id=SITE, device_id="demo-belt"):
            pass

    def _frames(self) -> Iterator[Frame]:
        rng = np.random.default_rng()
        for seed in itertools.count():
            belt = SimulatedBelt(self._cut_out(rng) or drawn_pieces(_PIECES, rng), _BELT, seed)
            started = time.time()
            for number in belt.frame_numbers:
                due = started + number / _BELT.frame_rate
                if self._stopping.wait(due - time.time()):
                    return
                yield Frame(
                    to_jpeg(np.asarray(belt.render(number))), datetime.fromtimestamp(due, UTC)
                )

    def _cut_out(self, rng: np.random.Generator) -> list[Piece]:
        """The box of each photo's main item."""
        pieces = []
        for index in rng.permutation(len(self._photos))[:_PIECES]:
            pixels = decode(self._photos[index].read_bytes(), _BELT.width).pixels
            for item in self._client.detect(to_jpeg(pixels), profile="fast", record=False).items[
                :1
            ]:
                box = item.box.left, item.box.top, item.box.right, item.box.bottom
                pieces.append(
                    Piece(Image.fromarray(pixels).crop(box).convert("RGBA"), item.category)
                )
        return pieces
