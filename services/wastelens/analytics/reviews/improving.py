"""The job that turns a site's reviews into a model, and judges that. Other services do the work."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wastelens.analytics.reviews.sets import images_of, make_dataset
from wastelens.client.channels import DEFAULT_TIMEOUT_SECONDS as _SECONDS
from wastelens.client.limits import DATASET_TIMEOUT_SECONDS, LONG_TIMEOUT_SECONDS
from wastelens.runtime.background import Repeating
from wastelens.runtime.database import Database
from wastelens.runtime.files import write_atomically
from wastelens.runtime.jobs.shift import JobError, Shift
from wastelens.runtime.sites import SiteMirror
from wastelens.v1.classification_pb2 import TeachRequest
from wastelens.v1.classification_pb2_grpc import ClassificationServiceStub
from wastelens.v1.datasets_pb2 import Dataset, GetDatasetRequest
from wastelens.v1.evaluation_pb2 import Contender, EvaluateRequest
from wastelens.v1.evaluation_pb2_grpc import EvaluationServiceStub
from wastelens.v1.jobs_pb2 import (
    JOB_STATE_CANCELLED,
    JOB_STATE_SUCCEEDED,
    CancelJobRequest,
    JobProgress,
    JobResult,
    WatchJobRequest,
)
from wastelens.v1.pictures_pb2 import ReadPictureRequest
from wastelens.v1.reviews_pb2 import ImproveRequest
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.training_pb2 import Schedule, TrainRequest
from wastelens.v1.training_pb2_grpc import TrainingServiceStub

_LEAST_OF_A_CATEGORY, _MOST_OF_A_CATEGORY = 3, 40
_LEAST_TO_FINE_TUNE = 20


@dataclass(frozen=True)
class Peers:
    storage: StorageServiceStub
    classification: ClassificationServiceStub
    training: TrainingServiceStub
    evaluation: EvaluationServiceStub


class Improvement:
    def __init__(self, database: Database, peers: Peers, sites: SiteMirror, shift: Shift) -> None:
        self._database, self._peers, self._sites, self._shift = database, peers, sites, shift
        self._request, self._site_id = (
            ImproveRequest.FromString(shift.entry.request),
            shift.entry.job.site_id,
        )

    def run(self, state_of: Callable[[str], int]) -> JobResult:
        """`state_of` tells a job's state as it is now."""
        self._shift.report(JobProgress(stage="gathering the reviews"))
        storage, method = self._peers.storage, self._request.method
        version = self._once(
            "dataset", lambda: make_dataset(self._database, storage, self._site_id).version
        )
        dataset = storage.GetDataset(GetDatasetRequest(version=version), _SECONDS)
        counts = {split: dataset.image_counts.get(split, 0) for split in ("train", "valid")}
        result = JobResult(version=version)
        result.notes.append(
            f"{version} has {counts['train']} pictures to learn from,"
            f" and {counts['valid']} to judge on."
        )
        if method == ImproveRequest.METHOD_DATASET:
            return result
        if not all(counts.values()):
            raise JobError(f"{result.notes[0]} Review more of them.")
        if method == ImproveRequest.METHOD_FINE_TUNE:
            trained = self._fine_tuned(dataset, state_of)
            result.version = trained.version
            result.notes.extend(trained.notes)
        else:
            result.version = self._once("model", lambda: self._taught(dataset))
        self._judge(dataset, result)
        return result

    def _once(self, name: str, make: Callable[[], str]) -> str:
        """A resumed job does not make it again."""
        if not (file := self._shift.folder / name).exists():
            write_atomically(file, make().encode())
        return file.read_text()

    def _taught(self, dataset: Dataset) -> str:
        self._shift.report(JobProgress(stage="teaching"))
        storage, by_category = self._peers.storage, defaultdict(list)
        for image in sorted(
            images_of(storage, dataset.version, "train"), key=lambda i: i.picture_id
        ):
            for label in image.labels:
                by_category[dataset.classes[label.class_index]].append(
                    (image.picture_id, label.box)
                )
        lesson = [
            TeachRequest(
                site_id=self._site_id,
                category=category,
                name=picture_id,
                box=box,
                keep_out_of_service=True,
            )
            for category, some in by_category.items()
            for picture_id, box in some[:_MOST_OF_A_CATEGORY]
            if len(some) >= _LEAST_OF_A_CATEGORY
        ]
        if not lesson:
            raise JobError(
                f"teaching takes {_LEAST_OF_A_CATEGORY} items of a category: review more"
            )

        def with_pictures() -> Iterator[TeachRequest]:
            for name, items in itertools.groupby(
                sorted(lesson, key=lambda one: one.name), lambda one: one.name
            ):
                parts = storage.ReadPicture(ReadPictureRequest(picture_id=name), _SECONDS)
                image = b"".join(part.chunk for part in parts)
                for item in items:
                    photo = TeachRequest(image=image)
                    photo.MergeFrom(item)
                    yield photo

        return self._peers.classification.Teach(with_pictures(), LONG_TIMEOUT_SECONDS).model_version

    def _fine_tuned(self, dataset: Dataset, state_of: Callable[[str], int]) -> JobResult:
        if (count := dataset.image_counts["train"]) < _LEAST_TO_FINE_TUNE:
            raise JobError(
                f"fine-tuning takes {_LEAST_TO_FINE_TUNE} pictures, and there are {count}"
            )
        training, serving = self._peers.training, self._sites.get_or_new(self._site_id).detector
        request = TrainRequest(
            dataset_version=dataset.version,
            parent_version=serving.version if serving else "",
            schedule=Schedule(steps=self._request.steps or None),
        )
        job_id = self._once("training", lambda: training.Train(request, _SECONDS).job_id)
        news = training.WatchJob(WatchJobRequest(job_id=job_id))
        try:
            with Repeating(
                "stopping a job", lambda: self._shift.stop.is_set() and news.cancel(), 0.2
            ):
                for job in news:
                    job.progress.stage = job.progress.stage or "waiting for a training worker"
                    self._shift.report(job.progress)
        finally:
            news.cancel()
            if state_of(self._shift.entry.job.job_id) == JOB_STATE_CANCELLED:
                training.CancelJob(CancelJobRequest(job_id=job_id), _SECONDS)
        if job.state != JOB_STATE_SUCCEEDED:
            raise JobError(job.error or f"{job_id} was cancelled")
        return job.result

    def _judge(self, dataset: Dataset, result: JobResult) -> None:
        request = EvaluateRequest(
            contenders=[Contender(model=result.version)],
            dataset_version=dataset.version,
            site_id=self._site_id,
            scores_only=True,
            against_serving=True,
        )
        for news in self._peers.evaluation.Evaluate(request, DATASET_TIMEOUT_SECONDS):
            done = news.done_count / max(1, news.total_count)
            self._shift.report(JobProgress(stage="judging the new model", share_done=done))
        comparisons = news.evaluation.comparisons
        main = [one for one in comparisons if one.measure in ("accuracy", "map50")]
        result.notes.extend([*(one.verdict for one in main), *news.evaluation.notes])
        for one in main[:1]:
            result.scores[one.measure] = 100 * one.score
            result.scores[f"{one.measure}_in_service"] = 100 * one.other_score
