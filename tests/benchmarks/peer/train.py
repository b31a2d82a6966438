"""Trains YOLO26n from nothing, on one thread. Runs in the peer's own venv.

python train.py DATA MINUTES PHOTO...

Leaves peer.pt, its exports, and peer.json with its CPU time and its boxes on the photos.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import torch
from ultralytics import YOLO
from ultralytics.utils import USER_CONFIG_DIR

data, minutes, *photos = sys.argv[1:]
(USER_CONFIG_DIR / "Arial.ttf").touch()  # or it would download one, for plots that are off
model, clock = YOLO("yolo26n.yaml"), []
model.add_callback("on_train_start", lambda _: torch.set_num_threads(1))
for event in ("on_train_start", "on_train_batch_end"):
    model.add_callback(event, lambda _: clock.append(time.process_time()))
model.train(
    data=data,
    time=float(minutes) / 60,
    imgsz=320,
    device="cpu",
    # By default a short run would be all warm-up, with one update for every four batches.
    warmup_epochs=0.2,
    nbs=16,
    close_mosaic=0,
    val=False,
    plots=False,
    project=Path.cwd(),
    exist_ok=True,
)
for name, nms in (("peer", None), ("nms-free", False)):
    shutil.copy(model.trainer.last, f"{name}.pt")
    YOLO(f"{name}.pt").export(format="openvino", imgsz=(256, 320), nms=nms)
model = YOLO("peer.pt")
YOLO("peer.pt").export(format="onnx", imgsz=(256, 320))
found = [model(photo, imgsz=320, conf=0.001, verbose=False)[0].summary() for photo in photos]
summary = {"cpu_minutes": (clock[-1] - clock[0]) / 60, "steps": len(clock) - 1, "found": found}
Path("peer.json").write_text(json.dumps(summary))
