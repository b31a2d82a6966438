"""The storage service, put together from its groups of calls."""

from collections.abc import Callable
from pathlib import Path

from wastelens.runtime.cores import Admission
from wastelens.runtime.database import Database
from wastelens.runtime.settings import Settings
from wastelens.storage import sweeping
from wastelens.storage.contents import Contents
from wastelens.storage.dataset_calls import DatasetCalls
from wastelens.storage.device_calls import DeviceCalls
from wastelens.storage.model_calls import ModelCalls
from wastelens.storage.objects import open_store
from wastelens.storage.picture_calls import PictureCalls
from wastelens.storage.promotion_calls import PromotionCalls
from wastelens.storage.site_calls import SiteCalls
from wastelens.v1.evaluation_pb2_grpc import EvaluationServiceStub

_MAX_UPLOADS, _TIDYING_SECONDS = 16, 300


class StorageService(
    SiteCalls, ModelCalls, PromotionCalls, DeviceCalls, PictureCalls, DatasetCalls
):
    def __init__(
        self,
        settings: Settings,
        after_change: Callable[[], object] = lambda: None,
        evaluation: EvaluationServiceStub | None = None,
    ) -> None:
        database = Database(settings, Path(__file__).parent / "migrations")
        super().__init__(database, Contents(database, open_store(settings)), after_change)
        self._evaluation, self._uploads = evaluation, Admission(_MAX_UPLOADS)
        self._picture_days = settings.picture_days

    def sweep(self, stopping: Callable[[], bool] = lambda: False) -> None:
        self.contents.store.tidy()
        sweeping.remove_abandoned_datasets(self.database, self.contents)
        while sweeping.expire_pictures(self.database, self.contents, self._picture_days):
            if stopping():
                return
        while self.contents.release_forgotten() and not stopping():
            pass

    def close(self) -> None:
        self._uploads.drain(_TIDYING_SECONDS)  # one that was cut off is deleting its photos
        self.contents.transfers.shutdown()
        self.database.close()
