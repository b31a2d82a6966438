"""A bin on a Raspberry Pi. While offline it keeps its captures on disk, and uploads them later.

    WASTELENS_KEY=... python raspberry_pi.py 192.168.1.20:50051 --tls-ca server.pem

Each line on standard input is an item: press Enter, or pipe in a lid switch's events.
"""

import argparse
import os
import shlex
import subprocess
import sys
import threading
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

import grpc

from wastelens.client import Client, Tls, WastelensError

MAX_KEPT = 10_000
RETRY_SECONDS = 5


class Bin:
    def __init__(self, client: Client, spool: Path) -> None:
        self._client, self._spool = client, spool
        spool.mkdir(0o700, parents=True, exist_ok=True)

    def sort(self, image: bytes) -> str:
        # The name holds the capture time and the request id. The server may have counted a request
        # that timed out, and the same id keeps the upload from counting again.
        file = self._spool / f"{time.time_ns():020}-{uuid.uuid4().hex}.jpg"
        try:
            return self._send(file, image) or "empty"
        except WastelensError as error:
            if error.code == grpc.StatusCode.INVALID_ARGUMENT:
                return f"refused: {error}"
            self._keep(file, image)
            return f"offline: {error}"

    def upload(self) -> None:
        """Oldest first, until one fails."""
        for file in sorted(self._spool.glob("*.jpg")):
            try:
                self._send(file, file.read_bytes())
            except FileNotFoundError:  # dropped for room a moment ago
                continue
            except WastelensError as error:
                if error.code != grpc.StatusCode.INVALID_ARGUMENT:
                    return
            file.unlink(missing_ok=True)

    def keep_uploading(self) -> None:
        while True:
            time.sleep(RETRY_SECONDS)
            self.upload()

    def _send(self, file: Path, image: bytes) -> str | None:
        nanoseconds, request_id = file.stem.split("-")
        captured_at = datetime.fromtimestamp(int(nanoseconds) / 1e9, UTC)
        answer = self._client.detect(image, request_id=request_id, captured_at=captured_at)
        return answer.decision.stream

    def _keep(self, file: Path, image: bytes) -> None:
        for oldest in sorted(self._spool.glob("*.jpg"))[: 1 - MAX_KEPT]:
            oldest.unlink(missing_ok=True)
        with file.with_suffix(".partial").open("wb") as partial:
            partial.write(image)
            partial.flush()
            os.fsync(partial.fileno())  # a bin loses its power without warning
        file.with_suffix(".partial").rename(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server")
    parser.add_argument("--tls-ca")
    parser.add_argument("--spool", type=Path, default=Path.home() / "wastelens-spool")
    camera = "rpicam-still --nopreview --timeout 300 --width 1280 --height 960 --output -"
    parser.add_argument("--camera", default=camera, help="a command that prints a JPEG")
    options = parser.parse_args()

    tls = Tls(options.tls_ca) if options.tls_ca else None
    with Client(options.server, timeout=3, key=os.environ.get("WASTELENS_KEY"), tls=tls) as client:
        smart_bin = Bin(client, options.spool)
        threading.Thread(target=smart_bin.keep_uploading, daemon=True).start()
        for _ in sys.stdin:
            print(smart_bin.sort(subprocess.check_output(shlex.split(options.camera))), flush=True)


if __name__ == "__main__":
    main()
