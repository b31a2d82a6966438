"""The RPCs for data sets."""

import hashlib
import io
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress

import grpc
from sqlalchemy import select

from wastelens.client import WastelensError
from wastelens.client.errors import invalid, not_found
from wastelens.client.limits import CHUNK_BYTES, MAX_IMAGE_BYTES
from wastelens.runtime.callers import ADMINS, READERS, caller, checked_name
from wastelens.runtime.cores import Admission, map_ahead
from wastelens.runtime.pages import next_token, numbered_page, page_size
from wastelens.runtime.rpc import rpc
from wastelens.storage import registry, sweeping, versions
from wastelens.storage.calls import Calls, checked_sha256
from wastelens.storage.contents import BATCH_SIZE, TRANSFERS_AT_ONCE
from wastelens.storage.picture_calls import erased_at, visible_pictures
from wastelens.storage.tables import dataset_images, datasets, made_pictures
from wastelens.v1 import datasets_pb2 as messages
from wastelens.v1.datasets_pb2 import Dataset, DatasetImage
from wastelens.vision.origins import origin_of

_SPLITS = ("train", "valid", "test")
_MAX_IMAGES, _MAX_CLASSES = 5_000_000, 10_000


class DatasetCalls(Calls):
    _uploads: Admission

    @rpc(ADMINS)
    def CreateDataset(
        self, parts: Iterator[messages.CreateDatasetRequest], context: grpc.ServicerContext
    ) -> Dataset:
        with self._uploads.place():
            return self._create(parts)

    def _create(self, parts: Iterator[messages.CreateDatasetRequest]) -> Dataset:
        first = next(parts, messages.CreateDatasetRequest())
        dataset = _checked(first.dataset)
        with self.database.writing() as connection:
            registry.check_site_exists(connection, dataset.site_id)
            versions.check_name_is_free(connection, dataset)
            if dataset.parent_version:
                dataset.parent_version = versions.find(connection, dataset.parent_version)[
                    1
                ].version
            dataset_id = versions.begin(connection, dataset)
        try:
            self._receive(dataset_id, dataset, itertools.chain([first], parts))
            with self.database.writing("data sets") as connection:
                return versions.finish(connection, dataset_id)
        except Exception:
            with suppress(WastelensError, OSError):  # then a later sweep does it
                sweeping.remove_dataset(self.database, self.contents, dataset_id)
            raise

    def _receive(
        self, dataset_id: int, dataset: Dataset, parts: Iterator[messages.CreateDatasetRequest]
    ) -> None:
        count = 0
        for part in parts:
            if count + len(part.images) > _MAX_IMAGES:
                raise invalid(f"the limit for a data set is {_MAX_IMAGES:,} pictures")
            for start in range(0, len(part.images), BATCH_SIZE):
                batch = part.images[start : start + BATCH_SIZE]
                self._add(dataset_id, count + start, batch, dataset)
            count += len(part.images)
            if part.last:
                if not count:
                    raise invalid("a data set needs at least one picture")
                return
        raise invalid("the upload broke off before its last message")

    def _add(
        self, dataset_id: int, start: int, images: Sequence[DatasetImage], dataset: Dataset
    ) -> None:
        new, made = {}, set[tuple[str, str]]()
        for image in images:
            _check_image(image, len(dataset.classes))
            if content := image.content:
                image.picture_id = hashlib.sha256(content).hexdigest()
                new[image.picture_id] = io.BytesIO(content)
                if origin := origin_of(content):
                    sources = [checked_sha256("a made picture's source", s) for s in origin.sources]
                    made |= {(image.picture_id, source) for source in sources or [""]}
                image.ClearField("content")
        reused = {checked_sha256("picture_id", image.picture_id) for image in images} - new.keys()
        with self.contents.adding(new, reused) as connection:
            if missing := reused and reused - visible_pictures(connection, reused):
                raise not_found(f"no picture {min(missing)}")
            if made:
                rows = [{"picture_id": one, "source_id": source} for one, source in sorted(made)]
                connection.execute(
                    self.database.insert(made_pictures).on_conflict_do_nothing(), rows
                )
            erased = erased_at(connection, dataset.site_id, {*new, *reused, *(s for _, s in made)})
            erased |= {one for one, source in made if source in erased}
            kept = [image for image in images if image.picture_id not in erased]
            versions.add_images(connection, dataset_id, start, kept)
            if erased:
                versions.note_erased(connection, dataset_id, len(images) - len(kept))
        self.contents.release(erased)

    @rpc(READERS)
    def GetDataset(
        self, request: messages.GetDatasetRequest, context: grpc.ServicerContext
    ) -> Dataset:
        with self.database.reading() as connection:
            return versions.find(connection, request.version)[1]

    @rpc(READERS)
    def ListDatasets(
        self, request: messages.ListDatasetsRequest, context: grpc.ServicerContext
    ) -> messages.ListDatasetsResponse:
        size = page_size(request.page_size)
        page = select(datasets.c.id, datasets.c.record).filter_by(state=versions.READY)
        page = page.where(datasets.c.id > numbered_page(request.page_token))
        if caller().sites:
            page = page.where(datasets.c.site_id.in_(caller().sites))
        with self.database.reading() as connection:
            rows = connection.execute(page.order_by(datasets.c.id).limit(size + 1)).all()
        return messages.ListDatasetsResponse(
            datasets=[Dataset.FromString(row.record) for row in rows[:size]],
            next_page_token=next_token(rows, size, lambda row: row.id),
        )

    @rpc(ADMINS)
    def ReadDataset(
        self, request: messages.ReadDatasetRequest, context: grpc.ServicerContext
    ) -> Iterator[messages.ReadDatasetResponse]:
        if request.split not in ("", *_SPLITS):
            raise invalid(
                f"split: expected one of {', '.join(_SPLITS)}, got {request.split[:80]!r}"
            )
        images = self._images(self.GetDataset(request, context).version, request.split)  # type: ignore[arg-type]
        if request.with_content:
            images = map_ahead(self.contents.transfers, self._filled, images, TRANSFERS_AT_ONCE)
        part, size = messages.ReadDatasetResponse(), 0
        for image in images:
            if size and size + image.ByteSize() > CHUNK_BYTES:
                yield part
                part, size = messages.ReadDatasetResponse(), 0
            part.images.append(image)
            size += image.ByteSize()
        yield part

    def _images(self, version: str, split: str) -> Iterator[DatasetImage]:
        """In short transactions: a slow reader must not hold one open."""
        page = select(dataset_images.c.position, dataset_images.c.record).order_by("position")
        page, last = page.filter_by(split=split) if split else page, -1
        while True:
            with self.database.reading() as connection:
                later = page.filter_by(dataset_id=versions.find(connection, version)[0])
                later = later.where(dataset_images.c.position > last).limit(BATCH_SIZE)
                rows = connection.execute(later).all()
            if not rows:
                return
            yield from (DatasetImage.FromString(row.record) for row in rows)
            last = rows[-1].position

    def _filled(self, image: DatasetImage) -> DatasetImage:
        image.content = self.contents.whole(image.picture_id)
        return image

    @rpc(ADMINS)
    def DeleteDataset(
        self, request: messages.DeleteDatasetRequest, context: grpc.ServicerContext
    ) -> Dataset:
        with self.database.reading() as connection:
            dataset_id, dataset = versions.find(connection, request.version)
        if dataset.version != request.version:
            raise invalid(f"name the version to delete, such as {dataset.version}")
        sweeping.remove_dataset(self.database, self.contents, dataset_id)
        return dataset


def _checked(given: Dataset) -> Dataset:
    if len(set(given.classes)) < len(given.classes) or len(given.classes) > _MAX_CLASSES:
        raise invalid(f"classes: expected up to {_MAX_CLASSES:,} different names")
    return Dataset(
        name=checked_name("data set name", given.name),
        site_id=caller().site_or_all(given.site_id),
        parent_version=given.parent_version,
        classes=given.classes,
        category_ids=given.category_ids,
    )


def _check_image(image: DatasetImage, class_count: int) -> None:
    name = image.file_name[-200:] or "a picture"
    if image.split not in _SPLITS:
        raise invalid(f"{name}: expected one of the splits {', '.join(_SPLITS)}")
    if len(image.content) > MAX_IMAGE_BYTES:
        raise invalid(f"{name}: the limit is {MAX_IMAGE_BYTES // 2**20} MB")
    for label in (*image.labels, *image.crowds):
        box = label.box
        if not 0 <= label.class_index < class_count:
            raise invalid(f"{name}: no class has the index {label.class_index}")
        if not (0 <= box.left <= box.right <= 1 and 0 <= box.top <= box.bottom <= 1):
            raise invalid(f"{name}: expected a box in shares of the picture, from 0 to 1")
        if len(label.outline_xy) % 2 or not all(0 <= share <= 1 for share in label.outline_xy):
            raise invalid(f"{name}: expected an outline of x and y in shares, from 0 to 1")
