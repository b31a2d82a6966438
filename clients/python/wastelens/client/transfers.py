"""Models to and from the registry."""

import hashlib
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from wastelens.client.limits import (
    CHUNK_BYTES,
    LONG_TIMEOUT_SECONDS,
)
from wastelens.v1 import storage_pb2
from wastelens.v1.storage_pb2_grpc import StorageServiceStub

_BUNDLE_SUFFIXES = (".json", ".onnx", ".binpb", ".npz", ".png")


def model_upload(
    model: storage_pb2.Model,
    content: IO[bytes],
    picture_ids: Iterable[str] = (),
    keep_out_of_service: bool = False,
) -> Iterator[storage_pb2.UploadModelRequest]:
    content.seek(0)
    model.content_sha256 = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
    yield storage_pb2.UploadModelRequest(
        model=model, picture_ids=picture_ids, keep_out_of_service=keep_out_of_service
    )
    content.seek(0)
    while chunk := content.read(CHUNK_BYTES):
        yield storage_pb2.UploadModelRequest(chunk=chunk)


def upload_bundle(
    storage: StorageServiceStub, folder: Path, model: storage_pb2.Model
) -> storage_pb2.Model:
    with tempfile.TemporaryFile() as content:
        with zipfile.ZipFile(content, "w") as archive:
            for file in sorted(folder.iterdir()):
                if file.suffix in _BUNDLE_SUFFIXES and not file.name.startswith("."):
                    archive.writestr(zipfile.ZipInfo(file.name), file.read_bytes())
        return storage.UploadModel(model_upload(model, content), LONG_TIMEOUT_SECONDS)


def download_bundle(storage: StorageServiceStub, version: str, folder: Path) -> Path:
    with tempfile.TemporaryFile() as content:
        parts = storage.ReadModel(
            storage_pb2.ReadModelRequest(version=version), LONG_TIMEOUT_SECONDS
        )
        content.writelines(part.chunk for part in parts)
        zipfile.ZipFile(content).extractall(folder)
    return folder
