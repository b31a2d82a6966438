"""The blocking client's calls to the storage service."""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from wastelens.client import paging, requests
from wastelens.client.errors import invalid, translated
from wastelens.client.limits import (
    DATASET_TIMEOUT_SECONDS,
    DEFAULT_SITE,
    LONG_TIMEOUT_SECONDS,
)
from wastelens.client.transfers import download_bundle, upload_bundle
from wastelens.v1 import devices_pb2, pictures_pb2, storage_pb2
from wastelens.v1.storage_pb2_grpc import StorageServiceStub

Answer = TypeVar("Answer")
Kind = Literal["taught", "detector", "classifier"]
_BUNDLES: tuple[Literal["detector", "classifier"], ...] = ("detector", "classifier")


class StorageCalls:
    _address: str
    _timeout: float
    _storage: StorageServiceStub

    def _call(self, method: Callable[[Any, float], Answer], request: object) -> Answer:
        with translated(self._address):
            return method(request, self._timeout)

    def _pages(
        self, method: Callable[[Any, float], paging.Page], request: Any
    ) -> list[paging.Page]:
        with translated(self._address):
            return list(paging.pages(method, request, self._timeout))

    def update_site(
        self, site_id: str, rule_set_toml: str | None = None, wrong_bin_rate: float | None = None
    ) -> storage_pb2.Site:
        """Change what is given, and make the site if it is new."""
        request = storage_pb2.UpdateSiteRequest(
            site_id=site_id, rule_set_toml=rule_set_toml, wrong_bin_rate=wrong_bin_rate
        )
        return self._call(self._storage.UpdateSite, request)

    def sites(self) -> list[storage_pb2.Site]:
        pages = self._pages(self._storage.ListSites, storage_pb2.ListSitesRequest(page_size=100))
        return [site for page in pages for site in page.sites]

    def everywhere(self) -> storage_pb2.Site:
        """The bundles promoted for all sites, as a site with no id."""
        page = self._call(self._storage.ListSites, storage_pb2.ListSitesRequest(page_size=1))
        return storage_pb2.Site(
            **{kind: getattr(page, kind) for kind in _BUNDLES if page.HasField(kind)}
        )

    def serving(self, site_id: str = "") -> storage_pb2.Site:
        """A site with the models in service there, be they its own or those for all sites."""
        own = (site for site in self.sites() if site.site_id == (site_id or DEFAULT_SITE))
        site, everywhere = next(own, storage_pb2.Site(site_id=site_id)), self.everywhere()
        for kind in _BUNDLES:
            if everywhere.HasField(kind) and not site.HasField(kind):
                getattr(site, kind).CopyFrom(getattr(everywhere, kind))
        return site

    def models(self, site_id: str = "", with_bundles: bool = False) -> list[storage_pb2.Model]:
        """A site's taught versions, and on request the bundles that it may use. Oldest first."""
        request = storage_pb2.ListModelsRequest(site_id=site_id, with_bundles=with_bundles)
        return [m for page in self._pages(self._storage.ListModels, request) for m in page.models]

    def model(self, version: str) -> storage_pb2.Model:
        return self._call(self._storage.GetModel, storage_pb2.GetModelRequest(version=version))

    def add_model(
        self,
        folder: str | os.PathLike[str],
        site_id: str = "",
        parent_version: str = "",
        dataset_version: str = "",
    ) -> storage_pb2.Model:
        """Put a bundle's folder into the registry. It serves nowhere until it is promoted."""
        if not Path(folder, "record.json").is_file():
            raise invalid(f"{folder} is not a bundle: it has no record.json")
        model = storage_pb2.Model(
            site_id=site_id, parent_version=parent_version, dataset_version=dataset_version
        )
        with translated(self._address):
            return upload_bundle(self._storage, Path(folder), model)

    def save_model(self, version: str, folder: str | os.PathLike[str]) -> None:
        """Write a registered bundle's files into a folder."""
        if self.model(version).kind == storage_pb2.MODEL_KIND_TAUGHT:
            raise invalid(f"{version} is a taught model, and no bundle")
        with translated(self._address):
            download_bundle(self._storage, version, Path(folder))

    def promote(
        self, version: str, site_id: str = "", force: bool = False, dataset_version: str = ""
    ) -> storage_pb2.Site:
        """Without `site_id`: at the model's own site, or at all sites if it has none.

        Unless forced, the model is first judged on the sites' valid sets, or on the one named.
        """
        request = storage_pb2.PromoteModelRequest(
            version=version, site_id=site_id, force=force, dataset_version=dataset_version
        )
        with translated(self._address):
            return self._storage.PromoteModel(request, DATASET_TIMEOUT_SECONDS)

    def roll_back(self, site_id: str = "", kind: Kind | None = None) -> storage_pb2.Site:
        request = storage_pb2.RollBackModelRequest(
            site_id=site_id,
            kind=storage_pb2.ModelKind.Value(f"MODEL_KIND_{kind or 'unspecified'}".upper()),
        )
        return self._call(self._storage.RollBackModel, request)

    def add_device(
        self,
        device_id: str,
        role: Literal["device", "viewer", "admin"] = "device",
        site_ids: Iterable[str] = (),
        calls_per_minute: int = 0,
    ) -> str:
        """The new key, which cannot be read again."""
        device = devices_pb2.Device(
            device_id=device_id,
            role=devices_pb2.Role.Value(f"ROLE_{role.upper()}"),
            site_ids=[site_ids] if isinstance(site_ids, str) else site_ids,
            calls_per_minute=calls_per_minute,
        )
        request = devices_pb2.CreateDeviceRequest(device=device)
        return self._call(self._storage.CreateDevice, request).key

    def devices(self) -> list[devices_pb2.Device]:
        request = devices_pb2.ListDevicesRequest(page_size=1000)
        return [d for page in self._pages(self._storage.ListDevices, request) for d in page.devices]

    def revoke_device(self, device_id: str) -> devices_pb2.Device:
        request = devices_pb2.RevokeDeviceRequest(device_id=device_id)
        return self._call(self._storage.RevokeDevice, request)

    def pictures(
        self,
        start: datetime | None = None,
        end: datetime | None = None,
        site_id: str = "",
        device_id: str = "",
    ) -> Iterator[pictures_pb2.Picture]:
        """The pictures that are kept for review."""
        request = pictures_pb2.ListPicturesRequest(
            start_time=requests.with_zone("start", start),  # type: ignore[arg-type]
            end_time=requests.with_zone("end", end),  # type: ignore[arg-type]
            site_id=site_id,
            device_id=device_id,
            page_size=1000,
        )
        with translated(self._address):
            for page in paging.pages(self._storage.ListPictures, request, self._timeout):
                yield from page.pictures

    def read_picture(self, picture_id: str) -> bytes:
        request = pictures_pb2.ReadPictureRequest(picture_id=picture_id)
        with translated(self._address):
            return b"".join(p.chunk for p in self._storage.ReadPicture(request, self._timeout))

    def erase_picture(self, picture_id: str) -> pictures_pb2.ErasePictureResponse:
        """`picture_id` may also be the SHA-256 of a file that was sent, taught or imported."""
        request = pictures_pb2.ErasePictureRequest(picture_id=picture_id)
        with translated(self._address):
            return self._storage.ErasePicture(request, LONG_TIMEOUT_SECONDS)
