"""A network in OpenVINO, which computes in bfloat16 where the CPU can."""

import threading
from collections import defaultdict, deque
from pathlib import Path
from typing import Any

from wastelens.vision.arrays import Floats, Pixels

# With more threads or streams, OpenVINO hands each picture to a thread of its own.
_ON_THE_CALLING_THREAD = {"NUM_STREAMS": 1, "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
# Its Python binding can deadlock when two threads make its very first calls.
_compiling = threading.Lock()


class OpenVinoNetwork:
    """Compiled for each shape of picture, and copied for each simultaneous caller.

    One network for all shapes would take a third longer on every picture.
    """

    def __init__(self, model: Path) -> None:
        # The file may have been replaced by the time that a new shape comes.
        self._model = model.read_bytes()
        self._first_copies: dict[tuple[int, ...], Any] = {}
        self._idle: defaultdict[tuple[int, ...], deque[tuple[Any, Pixels]]] = defaultdict(deque)

    def run(self, pixels: Pixels) -> list[Floats]:
        idle = self._idle[pixels.shape]
        try:
            request, batch = idle.pop()
        except IndexError:
            request, batch = self._compiled(pixels.shape)
        try:
            batch[0] = pixels
            return [output[0] for output in request.infer().to_tuple()]
        finally:
            idle.append((request, batch))

    def _compiled(self, shape: tuple[int, ...]) -> tuple[Any, Pixels]:
        with _compiling:
            import openvino

            core = openvino.Core()
            if first := self._first_copies.get(shape):
                compiled = core.import_model(first.export_model(), "CPU", _ON_THE_CALLING_THREAD)
            else:
                model = core.read_model(self._model)
                model.reshape([1, *shape])
                compiled = core.compile_model(model, "CPU", _ON_THE_CALLING_THREAD)
                self._first_copies[shape] = compiled
            request = compiled.create_infer_request()
            request.infer()
            return request, request.get_input_tensor().data

    def check(self) -> None:
        pass

    def retire(self) -> None:
        pass
