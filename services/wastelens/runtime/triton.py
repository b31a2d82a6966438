"""Running networks on a Triton server, and loading there those that it lacks."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import tritonclient.grpc as triton
from google.protobuf.json_format import MessageToJson
from tritonclient.utils import InferenceServerException

from wastelens.client.channels import BASE_OPTIONS
from wastelens.client.errors import unavailable
from wastelens.runtime.logs import Outage
from wastelens.runtime.settings import Settings
from wastelens.vision.arrays import Floats, Pixels
from wastelens.vision.triton_models import MODEL_FILE, model_config, model_name

_CHECK_SECONDS, _RUN_SECONDS = 3, 10
# TensorRT takes minutes to build an engine.
_LOAD_SECONDS = 900
# No round robin: a load must reach the server that lacked the model.
_OPTIONS = [
    *BASE_OPTIONS,
    # Triton hangs up on pings less than five minutes apart, unless it is told otherwise.
    ("grpc.keepalive_time_ms", 600_000),
]


class Triton:
    def __init__(self, settings: Settings) -> None:
        credentials = settings.own_tls.credentials() if settings.triton_tls else None
        self.client = triton.InferenceServerClient(
            settings.triton_address, creds=credentials, channel_args=_OPTIONS
        )
        self.gpu, self._outage = settings.triton_gpu, Outage("triton")

    def network(self, file: Path) -> "TritonNetwork":
        return TritonNetwork(model_name(file), file, self)

    @contextmanager
    def calling(self) -> Iterator[None]:
        try:
            yield
        except InferenceServerException as error:
            self._outage.failed(error)
            raise unavailable(f"Triton cannot run the model: {error.message()}") from None
        self._outage.worked()

    def close(self) -> None:
        self.client.close()


@dataclass
class TritonNetwork:
    name: str
    _file: Path = field(compare=False)
    _triton: Triton = field(compare=False)
    _loading: threading.Lock = field(default_factory=threading.Lock, compare=False)

    @cached_property
    def _config(self) -> triton.model_config_pb2.ModelConfig:
        return model_config(self._file, self._triton.gpu)

    def run(self, pixels: Pixels) -> list[Floats]:
        given = triton.InferInput("pixels", [1, *pixels.shape], "UINT8")
        given.set_data_from_numpy(pixels[None])
        client = self._triton.client
        with self._triton.calling():
            try:
                result = client.infer(self.name, [given], client_timeout=_RUN_SECONDS)
            except InferenceServerException as error:
                # A Triton that has restarted has forgotten the model.
                if error.status() != "StatusCode.NOT_FOUND":
                    raise
                self.check()
                result = client.infer(self.name, [given], client_timeout=_RUN_SECONDS)
        return [result.as_numpy(output.name)[0] for output in self._config.output]

    def check(self) -> None:
        config, client = self._config, self._triton.client
        # One thread waits for a load. Were all to, the replica would pass for stuck.
        if not self._loading.acquire(timeout=_RUN_SECONDS):
            raise unavailable("Triton is still loading the model: try again shortly")
        try:
            with self._triton.calling():
                if not self._is_ready():
                    client.load_model(
                        self.name,
                        config=MessageToJson(config, preserving_proto_field_name=True),
                        files={f"file:{MODEL_FILE}": self._file.read_bytes()},
                        client_timeout=_LOAD_SECONDS,
                    )
        finally:
            self._loading.release()

    def _is_ready(self) -> bool:
        return bool(self._triton.client.is_model_ready(self.name, client_timeout=_CHECK_SECONDS))

    def retire(self) -> None:
        """A replica that still needs it loads it again."""
        with suppress(InferenceServerException):
            self._triton.client.unload_model(self.name, client_timeout=_CHECK_SECONDS)
