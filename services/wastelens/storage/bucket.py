"""Objects in MinIO or any other S3 store, by plain S3 calls alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import certifi
import urllib3
from minio import Minio
from minio.error import MinioException, S3Error

from wastelens.client.errors import not_found, unavailable
from wastelens.client.limits import CHUNK_BYTES
from wastelens.runtime.settings import Settings
from wastelens.storage.objects import size_of


class ObjectBucket:
    def __init__(self, settings: Settings) -> None:
        url, secret = settings.s3_url, settings.s3_secret_key
        assert url
        # The SDK's own pool waits five minutes, five times over.
        connections = urllib3.PoolManager(
            timeout=urllib3.Timeout(connect=3, read=30),
            maxsize=16,
            ca_certs=os.environ.get("SSL_CERT_FILE") or certifi.where(),
            retries=urllib3.Retry(2, backoff_factor=0.2, status_forcelist=[500, 502, 503, 504]),
        )
        self._s3 = Minio(
            f"{url.host}:{url.port}",
            settings.s3_access_key,
            secret.get_secret_value() if secret else None,
            secure=url.scheme == "https",
            region=settings.s3_region,
            http_client=connections,
        )
        self._bucket, self._exists = settings.s3_bucket, False

    def put(self, sha256: str, content: IO[bytes]) -> None:
        with self._calling():
            self._s3.put_object(self._bucket, sha256, content, size_of(content))  # type: ignore[arg-type]

    def read(self, sha256: str) -> Iterator[bytes]:
        with self._calling():
            response = self._s3.get_object(self._bucket, sha256)
            try:
                yield from response.stream(CHUNK_BYTES)
            finally:
                response.close()
                response.release_conn()

    def delete(self, sha256: str) -> None:
        """Each version by its id: a bucket with versioning would only hide the object."""
        with self._calling():
            for version in list(self._s3.list_objects(self._bucket, sha256, include_version=True)):
                self._s3.remove_object(self._bucket, sha256, version.version_id)

    def check(self) -> None:
        with self._calling():
            self._make_bucket()

    def tidy(self) -> None:
        """An S3 store shows no object until it is whole."""

    @contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            if not self._exists:
                self._make_bucket()
            yield
        except S3Error as error:
            if error.code == "NoSuchKey":
                raise not_found(f"the object {error.object_name} is not in the bucket") from None
            raise unavailable(f"the object store refuses: {error.code}: {error.message}") from None
        except (MinioException, urllib3.exceptions.HTTPError) as error:
            raise unavailable(f"the object store cannot be used: {error}") from None

    def _make_bucket(self) -> None:
        try:
            if not self._s3.bucket_exists(self._bucket):
                self._s3.make_bucket(self._bucket)
        except S3Error as error:
            if error.code != "BucketAlreadyOwnedByYou":  # by another replica, a moment ago
                raise
        self._exists = True
