"""The Evaluate RPC, where the contenders are GANs."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from wastelens.client.channels import DEFAULT_TIMEOUT_SECONDS
from wastelens.client.errors import invalid
from wastelens.client.transfers import download_bundle
from wastelens.evaluation.plans import chosen_split
from wastelens.evaluation.realism import measure_realism
from wastelens.learning.datasets.fetching import fetch_photos, read_fetched
from wastelens.v1.datasets_pb2 import GetDatasetRequest
from wastelens.v1.evaluation_pb2 import EvaluateRequest, Evaluation
from wastelens.v1.storage_pb2 import MODEL_KIND_GAN, Model
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.origins import origin_of


def evaluate_gans(
    request: EvaluateRequest, models: Sequence[Model], storage: StorageServiceStub, cores: int
) -> Evaluation:
    if sum(model.kind == MODEL_KIND_GAN for model in models) < len(request.contenders):
        raise invalid("a GAN can be compared only with another GAN")
    if not (version := request.dataset_version or models[0].dataset_version):
        raise invalid(f"name the data set whose photos {models[0].version} should resemble")
    stored = storage.GetDataset(GetDatasetRequest(version=version), DEFAULT_TIMEOUT_SECONDS)
    split = chosen_split(stored, request.split or "train")
    with tempfile.TemporaryDirectory(prefix="wastelens-") as scratch:
        fetch_photos(storage, stored, Path(scratch, "photos"), lambda _: None, [split])
        photos = read_fetched(Path(scratch, "photos")).photos
        real = [photo for photo in photos if not origin_of(photo.path.read_bytes())]
        gans = {
            model.version: download_bundle(storage, model.version, Path(scratch, str(number)))
            for number, model in enumerate(models)
        }
        rows = measure_realism(gans, real, cores)
    return Evaluation(
        dataset_version=stored.version, split=split, photo_count=len(real), realism=rows
    )
