"""The peer as it comes: YOLO26n in PyTorch at 640 px, behind LitServe. Runs in its own venv.

Its weights are untrained, so it finds nothing and has no boxes to process: that favours it.
"""

import io
import sys

import litserve
from fastapi import UploadFile
from PIL import Image


class Peer(litserve.LitAPI):
    def setup(self, device):
        from ultralytics import YOLO, settings

        settings.update(sync=False)
        self.model = YOLO("yolo26n.yaml")

    def decode_request(self, request: UploadFile):
        return Image.open(io.BytesIO(request.file.read()))

    def predict(self, image):
        return self.model(image, verbose=False)[0].summary()


if __name__ == "__main__":
    server = litserve.LitServer(Peer(), accelerator="cpu")
    server.run("127.0.0.1", int(sys.argv[1]), log_level="warning", generate_client_file=False)
