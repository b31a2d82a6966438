"""The RPCs for pictures that are kept for review, and for erasing a picture everywhere."""

import hashlib
import io
from collections.abc import Collection, Iterator

import grpc
from sqlalchemy import Connection, delete, select, union

from wastelens.client.errors import invalid, not_found
from wastelens.runtime.callers import ADMINS, SERVICES, caller, checked_id
from wastelens.runtime.pages import next_token, numbered_page, page_size
from wastelens.runtime.rpc import rpc
from wastelens.runtime.times import checked_range, checked_time
from wastelens.storage import registry, versions
from wastelens.storage.calls import CONFIGURATION, Calls, checked_sha256
from wastelens.storage.tables import (
    dataset_images,
    datasets,
    erasures,
    made_pictures,
    model_pictures,
    models,
    picture_sources,
    pictures,
)
from wastelens.v1 import pictures_pb2 as messages
from wastelens.vision.taught_photos import without_photos

_MAX_KEYS = 1000


def visible_pictures(connection: Connection, picture_ids: Collection[str]) -> set[str]:
    """Those that the caller's sites hold, for review or in a data set."""
    in_review = select(pictures.c.picture_id).where(pictures.c.picture_id.in_(picture_ids))
    in_sets = select(dataset_images.c.picture_id).join(datasets)
    in_sets = in_sets.where(dataset_images.c.picture_id.in_(picture_ids))
    if sites := caller().sites:
        in_review = in_review.where(pictures.c.site_id.in_(sites))
        in_sets = in_sets.where(datasets.c.site_id.in_(sites))
    return set(connection.scalars(union(in_review, in_sets)))


def erased_at(connection: Connection, site_id: str, names: Collection[str]) -> set[str]:
    erased = select(erasures.c.sha256).where(erasures.c.site_id.in_([site_id, ""]))
    return set(connection.scalars(erased.where(erasures.c.sha256.in_(names))))


class PictureCalls(Calls):
    @rpc(SERVICES)
    def StorePicture(
        self, request: messages.StorePictureRequest, context: grpc.ServicerContext
    ) -> messages.StorePictureResponse:
        picture, source = request.picture, checked_sha256("source_sha256", request.source_sha256)
        name = picture.picture_id = hashlib.sha256(request.content).hexdigest()
        row = {
            "observation_key": picture.observation_key,
            "picture_id": name,
            "site_id": picture.site_id,
            "device_id": picture.device_id,
            "captured_at": checked_time("captured_at", picture.captured_at),
            "received_at": checked_time("received_at", picture.received_at),
            "record": picture.SerializeToString(),
        }
        insert = self.database.insert
        with self.contents.adding({name: io.BytesIO(request.content)}) as connection:
            erased = erased_at(connection, picture.site_id, [name, source])
            added = not erased and connection.scalar(
                insert(pictures).on_conflict_do_nothing().returning(pictures.c.id), row
            )
            if added:
                origin = {"source_sha256": source, "picture_id": name}
                connection.execute(insert(picture_sources).on_conflict_do_nothing(), origin)
        if not added:
            self.contents.release([name])
        return messages.StorePictureResponse()

    @rpc(ADMINS)
    def ListPictures(
        self, request: messages.ListPicturesRequest, context: grpc.ServicerContext
    ) -> messages.ListPicturesResponse:
        size, (start, end) = page_size(request.page_size), checked_range(request)
        page = select(pictures.c.id, pictures.c.record).order_by(pictures.c.id).limit(size + 1)
        page = page.where(pictures.c.id > numbered_page(request.page_token))
        if sites := caller().chosen_sites(request.site_id):
            page = page.where(pictures.c.site_id.in_(sites))
        if checked_id("device_id", request.device_id):
            page = page.where(pictures.c.device_id == request.device_id)
        if request.observation_keys:
            if len(request.observation_keys) > _MAX_KEYS:
                raise invalid(f"observation_keys: expected up to {_MAX_KEYS:,}")
            keys = [checked_id("observation_keys", key) for key in request.observation_keys]
            page = page.where(pictures.c.observation_key.in_(keys))
        if start:
            page = page.where(pictures.c.captured_at >= start)
        if end:
            page = page.where(pictures.c.captured_at < end)
        with self.database.reading() as connection:
            registry.check_site_exists(connection, request.site_id)
            rows = connection.execute(page).all()
        return messages.ListPicturesResponse(
            pictures=[messages.Picture.FromString(row.record) for row in rows[:size]],
            next_page_token=next_token(rows, size, lambda row: row.id),
        )

    @rpc(ADMINS)
    def ReadPicture(
        self, request: messages.ReadPictureRequest, context: grpc.ServicerContext
    ) -> Iterator[messages.ReadPictureResponse]:
        name = checked_sha256("picture_id", request.picture_id)
        with self.database.reading() as connection:
            if not visible_pictures(connection, [name]):
                raise not_found(f"no picture {name}")
        for chunk in self.contents.store.read(name):
            yield messages.ReadPictureResponse(chunk=chunk)

    @rpc(ADMINS)
    def ErasePicture(
        self, request: messages.ErasePictureRequest, context: grpc.ServicerContext
    ) -> messages.ErasePictureResponse:
        """A key that is limited to sites erases it there alone."""
        self.contents.check_store()
        sites = caller().sites
        with self.database.reading() as connection:
            names = _all_names(connection, checked_sha256("picture_id", request.picture_id))
            holders = (
                select(models.c.version).join(model_pictures).distinct().order_by(models.c.version)
            )
            holders = holders.where(models.c.site_id.in_(sites)) if sites else holders
            taught = connection.scalars(holders.where(model_pictures.c.picture_id.in_(names))).all()
        in_review = delete(pictures).where(pictures.c.picture_id.in_(names))
        with self.database.writing() as connection:
            self.contents.lock(connection, names)
            connection.execute(
                self.database.insert(erasures).on_conflict_do_nothing(),
                [{"sha256": name, "site_id": site} for name in names for site in sites or [""]],
            )
            review_count = connection.execute(
                in_review.where(pictures.c.site_id.in_(sites)) if sites else in_review
            ).rowcount
            changed = versions.erase_pictures(connection, names, sites)
        for version in taught:
            self._erase_from_model(version, names)
        self.contents.release(names)
        return messages.ErasePictureResponse(
            review_count=review_count,
            dataset_versions=[one.version for one in changed],
            model_versions=taught,
        )

    def _erase_from_model(self, version: str, names: Collection[str]) -> None:
        replaced = False
        while not replaced:  # another erase may rewrite the model in the meantime
            with self.database.reading() as connection:
                model = registry.get_model(connection, version)
            old = model.content_sha256
            content = without_photos(io.BytesIO(self.contents.whole(old)), names)
            new = hashlib.sha256(content).hexdigest()
            with self.contents.adding({new: io.BytesIO(content)}) as connection:
                self.database.wait_for_turn(connection, CONFIGURATION)
                if replaced := registry.get_model(connection, version).content_sha256 == old:
                    registry.replace_content(connection, model, new)
                    held = delete(model_pictures).filter_by(version=version)
                    connection.execute(held.where(model_pictures.c.picture_id.in_(names)))
            self.contents.release([old, new])
        self._after_change()


def _all_names(connection: Connection, name: str) -> set[str]:
    """A review picture and the file that it was made from are the same picture.

    Pictures that augmentation made from it show it too.
    """
    source, made = picture_sources.c.source_sha256, picture_sources.c.picture_id
    pairs = connection.execute(select(source, made).where((source == name) | (made == name)))
    same = {name, *(one for pair in pairs for one in pair)}
    showing = select(made_pictures.c.picture_id).where(made_pictures.c.source_id.in_(same))
    return same | set(connection.scalars(showing))
