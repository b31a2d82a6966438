"""The blocking client's calls for data sets."""

from collections.abc import Iterable, Iterator

from wastelens.client.errors import translated
from wastelens.client.limits import CHUNK_BYTES, DATASET_TIMEOUT_SECONDS
from wastelens.client.storage import StorageCalls
from wastelens.v1 import datasets_pb2 as messages
from wastelens.v1.datasets_pb2 import Dataset, DatasetImage


def dataset_upload(
    dataset: Dataset, images: Iterable[DatasetImage]
) -> Iterator[messages.CreateDatasetRequest]:
    yield messages.CreateDatasetRequest(dataset=dataset)
    part, size = messages.CreateDatasetRequest(), 0
    for image in images:
        if size and size + image.ByteSize() > 4 * CHUNK_BYTES:
            yield part
            part, size = messages.CreateDatasetRequest(), 0
        part.images.append(image)
        size += image.ByteSize()
    part.last = True
    yield part


class DatasetCalls(StorageCalls):
    def create_dataset(self, dataset: Dataset, images: Iterable[DatasetImage]) -> Dataset:
        """Store the next version of `dataset.name`. If `images` raises, nothing is kept."""
        failures: list[Exception] = []

        def parts() -> Iterator[messages.CreateDatasetRequest]:
            try:
                yield from dataset_upload(dataset, images)
            except Exception as error:  # gRPC would hide it, and not wait for the server to tidy
                failures.append(error)

        try:
            with translated(self._address):
                return self._storage.CreateDataset(parts(), DATASET_TIMEOUT_SECONDS)
        finally:
            if failures:
                raise failures[0]

    def datasets(self) -> list[Dataset]:
        pages = self._pages(self._storage.ListDatasets, messages.ListDatasetsRequest())
        return [dataset for page in pages for dataset in page.datasets]

    def dataset(self, version: str) -> Dataset:
        """A name alone stands for its newest version."""
        return self._call(self._storage.GetDataset, messages.GetDatasetRequest(version=version))

    def read_dataset(
        self, version: str, split: str = "", with_content: bool = True
    ) -> Iterator[DatasetImage]:
        request = messages.ReadDatasetRequest(
            version=version, split=split, with_content=with_content
        )
        with translated(self._address):
            for part in self._storage.ReadDataset(request, DATASET_TIMEOUT_SECONDS):
                yield from part.images

    def delete_dataset(self, version: str) -> Dataset:
        request = messages.DeleteDatasetRequest(version=version)
        with translated(self._address):
            return self._storage.DeleteDataset(request, DATASET_TIMEOUT_SECONDS)
