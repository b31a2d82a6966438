"""Putting things into storage, and looking at what its object store really holds."""

import hashlib
import uuid
from datetime import UTC, datetime, timedelta

from minio import Minio

from wastelens.v1.datasets_pb2 import CreateDatasetRequest, Dataset, DatasetImage, Label
from wastelens.v1.pictures_pb2 import Picture, StorePictureRequest
from wastelens.v1.types_pb2 import Box


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def unique():
    return uuid.uuid4().bytes


def bucket_client(settings):
    address = settings["s3_url"].removeprefix("http://")
    return Minio(address, settings["s3_access_key"], settings["s3_secret_key"], secure=False)


def stored_objects(data_dir, settings):
    """With the old versions and delete markers that a bucket may keep."""
    if "s3_url" not in settings:
        return {path.name for path in (data_dir / "objects").glob("[0-9a-f]*")}
    listing = bucket_client(settings).list_objects(settings["s3_bucket"], include_version=True)
    return {one.object_name for one in listing if "mark" not in one.object_name}


def store_picture(stub, content, days_old=0, source=b"", **fields):
    time = datetime.now(UTC) - timedelta(days=days_old)
    fields = {"observation_key": uuid.uuid4().hex, "site_id": "default"} | fields
    picture = Picture(captured_at=time, received_at=time, **fields)
    source_sha256 = sha256(source or b"original of " + content)
    stub.StorePicture(
        StorePictureRequest(picture=picture, content=content, source_sha256=source_sha256)
    )
    return sha256(content)


def image(content=b"", split="train", **fields):
    label = Label(class_index=0, box=Box(left=0.1, top=0.1, right=0.5, bottom=0.9))
    return DatasetImage(content=content, split=split, **{"labels": [label]} | fields)


def create_dataset(stub, name, images, last=True, **fields):
    parts = [
        CreateDatasetRequest(dataset=Dataset(name=name, classes=["can"], **fields)),
        *(CreateDatasetRequest(images=[one]) for one in images),
        CreateDatasetRequest(last=last),
    ]
    return stub.CreateDataset(iter(parts))
