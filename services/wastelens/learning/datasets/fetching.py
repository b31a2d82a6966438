"""What a job needs from storage, on the worker's own disk."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from wastelens.client.limits import DATASET_TIMEOUT_SECONDS
from wastelens.learning.datasets.stored import unpacked
from wastelens.learning.formats import Dataset
from wastelens.v1 import datasets_pb2
from wastelens.v1.storage_pb2_grpc import StorageServiceStub

_LISTING = "listing.binpb"


def fetch_photos(
    storage: StorageServiceStub,
    stored: datasets_pb2.Dataset,
    folder: Path,
    progress: Callable[[float], None],
    splits: Sequence[str] = ("train", "valid"),
) -> None:
    """The listing comes last, so that it marks a whole copy."""
    if (folder / _LISTING).exists():
        return
    listing = datasets_pb2.CreateDatasetRequest(dataset=stored)
    total = sum(stored.image_counts.get(split, 0) for split in splits)

    def images() -> Iterator[datasets_pb2.DatasetImage]:
        for split in splits:
            request = datasets_pb2.ReadDatasetRequest(
                version=stored.version, split=split, with_content=True
            )
            for part in storage.ReadDataset(request, DATASET_TIMEOUT_SECONDS):
                for image in part.images:
                    yield image
                    image.ClearField("content")
                    listing.images.append(image)
                progress(len(listing.images) / total)

    unpacked(stored, images(), folder)
    (folder / "partial").write_bytes(listing.SerializeToString())
    (folder / "partial").replace(folder / _LISTING)


def read_fetched(folder: Path) -> Dataset:
    listing = datasets_pb2.CreateDatasetRequest.FromString((folder / _LISTING).read_bytes())
    return unpacked(listing.dataset, listing.images, folder)
