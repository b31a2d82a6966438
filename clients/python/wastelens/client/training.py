"""The blocking client's calls to the services that have jobs."""

from collections.abc import Iterator
from typing import cast

import grpc

from wastelens.client.errors import WastelensError, translated
from wastelens.client.storage import StorageCalls
from wastelens.v1 import jobs_pb2
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.augmentation_pb2 import AugmentRequest, TrainGanRequest
from wastelens.v1.augmentation_pb2_grpc import AugmentationServiceStub
from wastelens.v1.jobs_pb2 import Job
from wastelens.v1.training_pb2 import OptimiseRequest, TrainRequest
from wastelens.v1.training_pb2_grpc import TrainingServiceStub

JOB_SERVICES = ("training", "augmentation", "analytics")


def service_of(job_id: str) -> str:
    name = job_id.partition("-")[0]
    return name if name in JOB_SERVICES else JOB_SERVICES[0]


class TrainingCalls(StorageCalls):
    _training: TrainingServiceStub
    _augmentation: AugmentationServiceStub
    _analytics: AnalyticsServiceStub

    def train(self, request: TrainRequest | str) -> Job:
        """Queue a training. A text is a data set's name, to be trained on with the defaults."""
        if isinstance(request, str):
            request = TrainRequest(dataset_version=request)
        return self._call(self._training.Train, request)

    def optimise(self, request: OptimiseRequest) -> Job:
        return self._call(self._training.Optimise, request)

    def augment(self, request: AugmentRequest) -> Job:
        return self._call(self._augmentation.Augment, request)

    def train_gan(self, request: TrainGanRequest) -> Job:
        return self._call(self._augmentation.TrainGan, request)

    def job(self, job_id: str) -> Job:
        return self._call(self._service_of(job_id).GetJob, jobs_pb2.GetJobRequest(job_id=job_id))

    def jobs(self) -> list[Job]:
        """Of all services with jobs, or of those that run."""
        found, failures = [], []
        for service in map(self._service_of, JOB_SERVICES):
            try:
                pages = self._pages(service.ListJobs, jobs_pb2.ListJobsRequest(page_size=100))
                found += [job for page in pages for job in page.jobs]
            except WastelensError as error:
                failures.append(error)
                if error.code != grpc.StatusCode.UNIMPLEMENTED or len(failures) == len(
                    JOB_SERVICES
                ):
                    raise
        return sorted(found, key=lambda job: job.create_time.ToNanoseconds())

    def watch_job(self, job_id: str) -> Iterator[Job]:
        """The job at each change, until it ends."""
        with translated(self._address):
            news = self._service_of(job_id).WatchJob(jobs_pb2.WatchJobRequest(job_id=job_id))
            try:
                yield from news
            finally:
                news.cancel()

    def cancel_job(self, job_id: str) -> Job:
        request = jobs_pb2.CancelJobRequest(job_id=job_id)
        return self._call(self._service_of(job_id).CancelJob, request)

    def _service_of(self, job_id: str) -> TrainingServiceStub:
        """All have the same calls for jobs."""
        return cast(TrainingServiceStub, getattr(self, f"_{service_of(job_id)}"))
