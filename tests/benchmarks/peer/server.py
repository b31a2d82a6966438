"""YOLO26n behind LitServe. Runs in the peer's own venv.

python server.py PORT WEIGHTS HEIGHTxWIDTH WORKERS QUEUE
"""

import os
import sys

import cv2
import litserve
import numpy as np
from fastapi import UploadFile


class Peer(litserve.LitAPI):
    def __init__(self, weights, size, workers):
        super().__init__()
        self.weights, self.size, self.workers = weights, size, workers

    def setup(self, device):
        if self.workers > 1:  # or each would spread its threads over all cores
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(0, [cores[int(os.environ["LITSERVE_WORKER_ID"]) % len(cores)]])
        from ultralytics import YOLO

        self.model = YOLO(self.weights, task="detect")

    def decode_request(self, request: UploadFile):
        return cv2.imdecode(np.frombuffer(request.file.read(), np.uint8), cv2.IMREAD_COLOR)

    def predict(self, image):
        return self.model(image, imgsz=self.size, verbose=False)[0].summary()


if __name__ == "__main__":
    port, weights, size, workers, queue = sys.argv[1:]
    server = litserve.LitServer(
        Peer(weights, [*map(int, size.split("x"))], int(workers)),
        accelerator="cpu",
        workers_per_device=int(workers),
        fast_queue=queue == "zmq",
    )
    server.run("127.0.0.1", int(port), 1, "warning", generate_client_file=False)
