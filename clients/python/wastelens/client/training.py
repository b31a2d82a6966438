"""The blocking client's calls to the training service."""

from collections.abc import Iterator

from wastelens.client.errors import translated
from wastelens.client.storage import StorageCalls
from wastelens.v1 import jobs_pb2
from wastelens.v1.jobs_pb2 import Job
from wastelens.v1.training_pb2 import OptimiseRequest, TrainRequest
from wastelens.v1.training_pb2_grpc import TrainingServiceStub


class TrainingCalls(StorageCalls):
    _training: TrainingServiceStub

    def train(self, request: TrainRequest | str) -> Job:
        """Queue a training. A text is a data set's name, to be trained on with the defaults."""
        if isinstance(request, str):
            request = TrainRequest(dataset_version=request)
        return self._call(self._training.Train, request)

    def optimise(self, request: OptimiseRequest) -> Job:
        return self._call(self._training.Optimise, request)

    def job(self, job_id: str) -> Job:
        return self._call(self._training.GetJob, jobs_pb2.GetJobRequest(job_id=job_id))

    def jobs(self) -> list[Job]:
        pages = self._pages(self._training.ListJobs, jobs_pb2.ListJobsRequest(page_size=100))
        return [job for page in pages for job in page.jobs]

    def watch_job(self, job_id: str) -> Iterator[Job]:
        """The job at each change, until it ends."""
        with translated(self._address):
            news = self._training.WatchJob(jobs_pb2.WatchJobRequest(job_id=job_id))
            try:
                yield from news
            finally:
                news.cancel()

    def cancel_job(self, job_id: str) -> Job:
        return self._call(self._training.CancelJob, jobs_pb2.CancelJobRequest(job_id=job_id))
