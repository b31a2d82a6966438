"""The RPCs of the model registry."""

import hashlib
import io
import itertools
import tempfile
from collections.abc import Collection, Iterator
from typing import IO

import grpc
from sqlalchemy import Connection, insert, select

from wastelens.client import WastelensError
from wastelens.client.errors import invalid, not_found
from wastelens.runtime.callers import ADMINS, READERS, SERVICES, caller, checked_id, denied
from wastelens.runtime.pages import next_token, numbered_page, page_size
from wastelens.runtime.rpc import rpc
from wastelens.storage import registry
from wastelens.storage.calls import CONFIGURATION, Calls, checked_sha256, refusing_bad_values
from wastelens.storage.picture_calls import erased_at
from wastelens.storage.registry import ALL_SITES, KIND_NAMES
from wastelens.storage.tables import model_pictures, models
from wastelens.v1 import storage_pb2 as messages
from wastelens.v1.storage_pb2 import MODEL_KIND_TAUGHT, Model, Site
from wastelens.vision.bundle_archives import MAX_BUNDLE_BYTES, checked_record
from wastelens.vision.calibration import Calibration


def visible_model(connection: Connection, version: str) -> Model:
    model = registry.get_model(connection, version)
    if model.site_id and not caller().covers(model.site_id):
        raise not_found(f"no model version {version!r} at this key's sites")
    return model


class ModelCalls(Calls):
    @rpc(SERVICES)
    def CreateModel(
        self, request: messages.CreateModelRequest, context: grpc.ServicerContext
    ) -> Model:
        request.model.content_sha256 = hashlib.sha256(request.content).hexdigest()
        return self._add_taught(request.model, io.BytesIO(request.content), ())

    @rpc(ADMINS)
    def UploadModel(
        self, parts: Iterator[messages.UploadModelRequest], context: grpc.ServicerContext
    ) -> Model:
        first, digest = next(parts, messages.UploadModelRequest()), hashlib.sha256()
        is_taught = first.model.kind == MODEL_KIND_TAUGHT
        if is_taught and caller().role not in SERVICES:
            raise denied("taught models come from Teach")
        with tempfile.TemporaryFile() as content:
            for part in itertools.chain([first], parts):
                digest.update(part.chunk)
                if content.write(part.chunk) and content.tell() > MAX_BUNDLE_BYTES:
                    raise invalid(f"the limit for a model is {MAX_BUNDLE_BYTES // 2**20} MB")
            if digest.hexdigest() != first.model.content_sha256:
                raise invalid("the upload does not match its content_sha256: send it again")
            if is_taught:
                return self._add_taught(
                    first.model, content, set(first.picture_ids), not first.keep_out_of_service
                )
            return self._add_bundle(first.model, content)

    def _add_taught(
        self, model: Model, content: IO[bytes], picture_ids: Collection[str], serves: bool = True
    ) -> Model:
        model.site_id, model.kind = caller().site(model.site_id), MODEL_KIND_TAUGHT
        with refusing_bad_values():
            Calibration.from_message(model.calibration)
        with self.contents.adding({model.content_sha256: content}) as connection:
            self.database.wait_for_turn(connection, CONFIGURATION)
            if registry.get_site(connection, model.site_id).model.version != model.parent_version:
                message = f"the model of {model.site_id} changed in the meantime: teach again"
                raise WastelensError(grpc.StatusCode.ABORTED, message)
            if erased := erased_at(connection, model.site_id, picture_ids):
                raise invalid(f"the photo with the SHA-256 {min(erased)} was erased: leave it out")
            registry.add_model(connection, model)
            for picture_id in picture_ids:
                row = {"picture_id": checked_sha256("picture_ids", picture_id)}
                connection.execute(insert(model_pictures), row | {"version": model.version})
            if serves:
                registry.promote(connection, model, model.site_id)
        self._after_change()
        return model

    def _add_bundle(self, given: Model, content: IO[bytes]) -> Model:
        site_id = caller().site_or_all(given.site_id)
        with refusing_bad_values():
            record = checked_record(content)
        model = Model(
            kind=messages.ModelKind.Value(f"MODEL_KIND_{record.kind.upper()}"),
            site_id=site_id,
            parent_version=given.parent_version,
            dataset_version=checked_id("dataset_version", given.dataset_version),
            content_sha256=given.content_sha256,
            labels=record.labels,
            scores=record.scores,
        )
        same = select(models.c.record).filter_by(sha256=model.content_sha256, site_id=site_id)
        with self.contents.adding({model.content_sha256: content}) as connection:
            self.database.wait_for_turn(connection, CONFIGURATION)
            if earlier := connection.scalar(same):  # which makes a retry safe
                return Model.FromString(earlier)
            registry.check_site_exists(connection, site_id)
            if model.parent_version:
                visible_model(connection, model.parent_version)
            registry.add_model(connection, model)
        return model

    @rpc(READERS)
    def GetModel(self, request: messages.GetModelRequest, context: grpc.ServicerContext) -> Model:
        with self.database.reading() as connection:
            return visible_model(connection, request.version)

    @rpc(READERS)
    def ListModels(
        self, request: messages.ListModelsRequest, context: grpc.ServicerContext
    ) -> messages.ListModelsResponse:
        size = page_size(request.page_size, default=20, largest=100)
        page = select(models.c.position, models.c.record).where(
            models.c.site_id.in_([caller().site(request.site_id), ALL_SITES]),
            models.c.kind.in_(KIND_NAMES if request.with_bundles else [MODEL_KIND_TAUGHT]),
            models.c.position > numbered_page(request.page_token),
        )
        with self.database.reading() as connection:
            rows = connection.execute(page.order_by(models.c.position).limit(size + 1)).all()
        return messages.ListModelsResponse(
            models=[Model.FromString(row.record) for row in rows[:size]],
            next_page_token=next_token(rows, size, lambda row: row.position),
        )

    @rpc(ADMINS)
    def ReadModel(
        self, request: messages.ReadModelRequest, context: grpc.ServicerContext
    ) -> Iterator[messages.ReadModelResponse]:
        with self.database.reading() as connection:
            model = visible_model(connection, request.version)
        for chunk in self.contents.store.read(model.content_sha256):
            yield messages.ReadModelResponse(chunk=chunk)

    @rpc(ADMINS)
    def RollBackModel(
        self, request: messages.RollBackModelRequest, context: grpc.ServicerContext
    ) -> Site:
        site_id, scope = caller().site(request.site_id), caller().site_or_all(request.site_id)
        with self._changing() as connection:
            bundles = registry.get_site(connection, scope)
            serving = [
                (model, place)
                for model, place in (
                    (registry.get_site(connection, site_id).model, site_id),
                    (bundles.detector, scope),
                    (bundles.classifier, scope),
                )
                if model.version and request.kind in (model.kind, messages.MODEL_KIND_UNSPECIFIED)
            ]
            if len(serving) == 1:
                return registry.roll_back(connection, *serving[0])
        kinds = " or ".join(KIND_NAMES[model.kind] for model, _ in serving)
        message = f"say which kind to roll back: {kinds}"
        if not serving:
            where = f"of {scope}'s own" if scope else "for all sites, or taught at default"
            message = f"nothing to roll back: no such model is in service {where}; see --site"
        raise WastelensError(grpc.StatusCode.FAILED_PRECONDITION, message)
