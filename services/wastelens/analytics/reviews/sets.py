"""A site's reviews as a data set."""

from collections.abc import Iterator

from sqlalchemy import select

from wastelens.analytics.reviews.queue import stored_keys, stored_label
from wastelens.analytics.tables import reviews
from wastelens.client import paging
from wastelens.client.channels import DEFAULT_TIMEOUT_SECONDS
from wastelens.client.datasets import dataset_upload
from wastelens.client.limits import DATASET_TIMEOUT_SECONDS
from wastelens.runtime.database import Database
from wastelens.runtime.jobs.shift import JobError
from wastelens.v1.analytics_pb2 import KeptPicture
from wastelens.v1.datasets_pb2 import (
    Dataset,
    DatasetImage,
    Label,
    ListDatasetsRequest,
    ReadDatasetRequest,
)
from wastelens.v1.storage_pb2_grpc import StorageServiceStub

_VALID_EVERY = 4


def images_of(storage: StorageServiceStub, version: str, split: str = "") -> Iterator[DatasetImage]:
    request = ReadDatasetRequest(version=version, split=split)
    for part in storage.ReadDataset(request, DATASET_TIMEOUT_SECONDS):
        yield from part.images


def make_dataset(database: Database, storage: StorageServiceStub, site_id: str) -> Dataset:
    """Of every reviewed picture that is still kept, be it only by the last version."""
    name = f"reviewed-{site_id}"[:64]
    pages = paging.pages(storage.ListDatasets, ListDatasetsRequest(), DEFAULT_TIMEOUT_SECONDS)
    earlier = [one.version for page in pages for one in page.datasets if one.name == name]
    held = {image.picture_id for image in images_of(storage, earlier[-1])} if earlier else set()
    with database.reading() as connection:
        done = select(reviews.c.key, reviews.c.kept, reviews.c.labels).order_by("observation_id")
        rows = connection.execute(done.filter_by(site_id=site_id, state="reviewed")).all()
    stored = stored_keys(storage, [row.key for row in rows])
    pictures = {
        kept.picture_id: (kept, list(map(stored_label, row.labels)))
        for row in rows
        for kept in [KeptPicture.FromString(row.kept)]
        if row.key in stored or kept.picture_id in held
    }
    if not pictures:
        raise JobError(f"{site_id} has no reviewed picture that is still kept: review some first")
    classes = sorted({label.category for _, labels in pictures.values() for label in labels})
    images = (
        DatasetImage(
            picture_id=kept.picture_id,
            file_name=f"{kept.picture_id[:16]}.jpg",
            # By the hash, so that what one version holds out, every later one does.
            split="train" if int(kept.picture_id[:8], 16) % _VALID_EVERY else "valid",
            width=kept.width,
            height=kept.height,
            labels=[Label(class_index=classes.index(one.category), box=one.box) for one in labels],
        )
        for kept, labels in pictures.values()
    )
    parent = earlier[-1] if earlier else ""
    dataset = Dataset(name=name, site_id=site_id, classes=classes, parent_version=parent)
    return storage.CreateDataset(dataset_upload(dataset, images), DATASET_TIMEOUT_SECONDS)
