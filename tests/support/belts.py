"""Simulated belts as video files and cameras, and scoring a count against their truth."""

import itertools
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from PIL import Image

from infra.local.programs import Program, free_port, tool
from tests.support.data import DATA
from tests.support.pictures import encoded
from tests.support.servers import eventually
from wastelens.learning import public_sets
from wastelens.learning.stock import stock_of
from wastelens.simulation.belt import Piece
from wastelens.vision import boxes
from wastelens.vision.categories import DEFAULT_CATEGORIES


def real_pieces(split, count, seed):
    """Cut-outs from a split of `materials` that no model was trained on. Some may repeat."""
    source = public_sets.MATERIALS
    pieces = [
        Piece(Image.fromarray(cutout.rgba), DEFAULT_CATEGORIES[cutout.categories.argmax()])
        for cutout in stock_of(source, source.read(DATA, split)).cutouts
    ]
    order = np.resize(np.random.default_rng(seed).permutation(len(pieces)), count)
    return [pieces[index] for index in order]


def _encode(video, belt, frames):
    rate, stream = belt.conditions.frame_rate, None
    for number, image in frames:
        if stream is None:
            options = {"preset": "veryfast", "tune": "zerolatency", "g": str(rate)}
            stream = video.add_stream(
                "libx264", rate, options, width=image.width, height=image.height
            )
        frame = av.VideoFrame.from_image(image)
        frame.pts, frame.time_base = number, Fraction(1, rate)
        video.mux(stream.encode(frame))
    video.mux(stream.encode())


def write_video(path, belt, turn=lambda frame: frame):
    with av.open(f"file:{path}", "w") as video:
        _encode(video, belt, ((n, turn(belt.render(n))) for n in belt.frame_numbers))
    return path


@dataclass
class Score:
    # For each event, the index of its item, or -1 for a second count or a count of nothing.
    items: list
    missed: list

    @property
    def extra_count(self):
        return self.items.count(-1)


def score(belt, events):
    """`events` are pairs of a frame's number and a box in that frame."""
    fits = np.zeros((len(events), len(belt.pieces)))
    for row, (frame_number, xyxy) in enumerate(events):
        fits[row] = boxes.iou(np.array([xyxy], np.float32), belt.boxes_at(frame_number))[0]
    items = [-1] * len(events)
    while fits.size and fits.max() > 0.2:
        row, item = divmod(int(fits.argmax()), fits.shape[1])
        items[row] = item
        fits[row], fits[:, item] = 0, 0
    return Score(items, sorted(set(range(len(belt.pieces))) - set(items)))


_MEDIAMTX = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers:
  - {{user: admin, pass: hunter2, permissions: [{{action: publish}}, {{action: read}}]}}
paths:
  belt:
"""


class Rtsp(Program):
    """A real RTSP server, and a camera that sends it the belt. That stands until told to run."""

    def __init__(self, folder, belt):
        port, self._belt, self._number, self._until = free_port(), belt, 0, 0
        (folder / "mediamtx.yml").write_text(_MEDIAMTX.format(port=port))
        super().__init__(
            [tool("programs/bin/mediamtx"), folder / "mediamtx.yml"], port, folder / "rtsp.log"
        )
        self.url = f"rtsp://admin:hunter2@{self.address}/belt"

    def start(self):
        self.log.write_text("")
        super().start()
        threading.Thread(target=self._publish, daemon=True).start()
        eventually(lambda: "is publishing" in self.log.read_text())

    def play_once_read(self, until):
        eventually(lambda: "is reading" in self.log.read_text())
        time.sleep(2)  # for the reader to meet a key frame
        self._until = until
        eventually(lambda: self._number == until, seconds=60)

    def _publish(self):
        def frames():
            for number in _in_real_time(self._belt):
                self._number = min(self._number + 1, self._until)
                yield number, self._belt.render(self._number)

        with (
            suppress(av.FFmpegError),
            av.open(self.url, "w", "rtsp", {"rtsp_transport": "tcp"}) as video,
        ):
            _encode(video, self._belt, frames())


def _in_real_time(belt):
    started = time.monotonic()
    for number in itertools.count():
        time.sleep(max(0, started + number / belt.conditions.frame_rate - time.monotonic()))
        yield number


@contextmanager
def mjpeg_camera(belt):
    """Shows the belt once."""

    def serve():
        with listener.accept()[0] as viewer, listener:
            viewer.recv(65536)
            viewer.sendall(
                b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=b\r\n\r\n"
            )
            for number in itertools.islice(_in_real_time(belt), len(belt.travel) + 15):
                image = encoded(belt.render(max(0, number - 15)))
                head = f"--b\r\nContent-Type: image/jpeg\r\nContent-Length: {len(image)}\r\n\r\n"
                viewer.sendall(head.encode() + image + b"\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/video"
