"""Carrying out a plan, with news of its progress."""

import random
import statistics
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from wastelens.evaluation.askers import Asker, ClassifierAsker, DetectorAsker
from wastelens.evaluation.bootstrap import compare
from wastelens.evaluation.cases import Case, Reply
from wastelens.evaluation.damage import DAMAGES, damaged
from wastelens.evaluation.ledger import Ledger
from wastelens.evaluation.measures import main_score, measure
from wastelens.evaluation.photos import fetch_exam
from wastelens.evaluation.plans import Entrant, Plan
from wastelens.evaluation.report import html_report
from wastelens.evaluation.results_files import read_results
from wastelens.evaluation.service import Stand, StandOpener
from wastelens.evaluation.wording import some_of, verdict
from wastelens.learning.datasets.numbering import category_ids
from wastelens.learning.formats import DatasetError
from wastelens.runtime.cores import map_ahead
from wastelens.v1.evaluation_pb2 import EvaluateResponse, Evaluation, Scores
from wastelens.v1.storage_pb2 import Site
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.types_pb2 import PROFILE_ACCURATE, PROFILE_FAST

T = TypeVar("T")
Reporting = Generator[EvaluateResponse, None, T]

_ROBUSTNESS_PHOTOS, _TIMED_PHOTOS, _FEW_PHOTOS = 100, 20, 30
_MIN_CONFIDENCE = 0.25


class Run:
    def __init__(self, plan: Plan, storage: StorageServiceStub, open_stand: StandOpener) -> None:
        self._plan, self._storage, self._open_stand = plan, storage, open_stand
        self._done = self._total = 0

    def news(self) -> Iterator[EvaluateResponse]:
        plan = self._plan
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wastelens-")))
            self._exam = exam = fetch_exam(plan, self._storage, folder)
            # Before any model runs, since a file may be refused.
            filed = {
                n: self._read(one) for n, one in enumerate(plan.entrants) if one.kind == "results"
            }
            askers = self._askers(stack)
            self._total = len(exam.cases) * sum(map(len, askers.values()))
            self._total += len(self._to_damage()) * len(DAMAGES) * len(askers.get(0, []))
            result = Evaluation(
                dataset_version=plan.dataset.version,
                split=plan.split,
                site_id=plan.site_id,
                rule_set_version=plan.rules.version,
                photo_count=len({case.photo for case in exam.cases}),
                notes=exam.notes,
            )
            runs: list[tuple[int, Scores, Ledger]] = []
            for number, entrant in enumerate(plan.entrants):
                if ledger := filed.get(number):
                    runs.append((number, measure(ledger, plan.rules), ledger))
                for asker in askers.get(number, []):
                    runs.append((number, *(yield from self._score(asker, is_first=not number))))
                for _, scores, _ in runs:
                    scores.model = scores.model or entrant.title
                result.notes.extend(_unknown_classes(entrant, askers.get(number, []), runs[-1][2]))
            result.scores.extend(scores for _, scores, _ in runs)
            _add_comparisons(result, runs)
            if result.photo_count < _FEW_PHOTOS:
                result.notes.append(f"Scores on {result.photo_count} photos are rough.")
            if not plan.request.scores_only:
                result.html = html_report(result, [ledger for _, _, ledger in runs])
        yield EvaluateResponse(done_count=self._done, total_count=self._total, evaluation=result)

    def _read(self, entrant: Entrant) -> Ledger:
        request, dataset, cases = self._plan.request, self._exam.dataset, self._exam.cases
        least = request.min_confidence if request.HasField("min_confidence") else _MIN_CONFIDENCE
        try:
            replies = read_results(
                entrant.results, dataset.photos, category_ids(dataset), self._plan.rules, least
            )
        except DatasetError as error:
            raise DatasetError(f"{entrant.title}: {error}") from None
        return Ledger(cases, [replies[case.photo] for case in cases], has_boxes=True)

    def _askers(self, stack: ExitStack) -> dict[int, list[Asker]]:
        """By the entrant's place. Each model gets a site of its own on the stand."""
        plan, sites = self._plan, {}
        for number, entrant in enumerate(plan.entrants):
            if entrant.kind != "results":
                sites[number] = Site.FromString(entrant.site.SerializeToString())
                sites[number].site_id = f"trial-{number}"
        if not sites:
            return {}
        stand: Stand = stack.enter_context(self._open_stand(list(sites.values())))
        self._pool, self._ahead = (
            stack.enter_context(ThreadPoolExecutor(stand.cores)),
            2 * stand.cores,
        )
        profiles = (
            [plan.request.profile] if plan.request.profile else [PROFILE_ACCURATE, PROFILE_FAST]
        )
        return {
            number: [ClassifierAsker(stand, site.site_id, plan.rules)]
            if plan.entrants[number].kind == "classifier"
            else [
                DetectorAsker(stand, site.site_id, plan.rules, profile, self._exam.has_boxes)
                for profile in profiles
            ]
            for number, site in sites.items()
        }

    def _sample(self, count: int) -> list[int]:
        """Places of cases with labels: the same in every run."""
        places = [place for place, case in enumerate(self._exam.cases) if case.truth.categories]
        return sorted(random.Random(0).sample(places, min(count, len(places))))

    def _to_damage(self) -> list[int]:
        request = self._plan.request
        if request.HasField("robustness_photo_count"):
            return self._sample(request.robustness_photo_count * (not request.scores_only))
        return self._sample(_ROBUSTNESS_PHOTOS * (not request.scores_only))

    def _score(self, asker: Asker, is_first: bool) -> Reporting[tuple[Scores, Ledger]]:
        exam, rules = self._exam, self._plan.rules
        replies = yield from self._ask_all(asker, exam.cases)
        ledger = Ledger(exam.cases, replies, exam.has_boxes)
        scores = measure(ledger, rules)
        scores.profile = asker.profile
        if is_first and (places := self._to_damage()):
            cases, some = [exam.cases[p] for p in places], [replies[p] for p in places]
            for damage in ("none", *DAMAGES):
                if damage != "none":
                    some = yield from self._ask_all(asker, cases, damage)
                score = main_score(measure(Ledger(cases, some, exam.has_boxes), rules))
                scores.robustness.add(damage=damage, score=score, photo_count=len(cases))
        if not self._plan.request.scores_only:
            timed = exam.cases[:: 1 + len(exam.cases) // _TIMED_PHOTOS]
            scores.median_milliseconds = statistics.median(_milliseconds(asker, c) for c in timed)
            scores.networks.extend(asker.networks())
        return scores, ledger

    def _ask_all(
        self, asker: Asker, cases: Sequence[Case], damage: str = ""
    ) -> Reporting[list[Reply]]:
        def ask(case: Case) -> Reply:
            return asker.ask(case, damaged(case, damage) if damage else case.content())

        replies = []
        for reply in map_ahead(self._pool, ask, cases, self._ahead):
            replies.append(reply)
            self._done += 1
            yield EvaluateResponse(done_count=self._done, total_count=self._total)
        return replies


def _milliseconds(asker: Asker, case: Case) -> float:
    content, started = case.content(), time.perf_counter()
    asker.ask(case, content)
    return 1000 * (time.perf_counter() - started)


def _unknown_classes(entrant: Entrant, askers: list[Asker], ledger: Ledger) -> list[str]:
    known = {name for asker in askers for name in asker.categories()}
    unknown = [name for name in ledger.classes[: ledger.labelled_count] if name not in known]
    if not (askers and unknown):
        return []
    return [
        f"{entrant.title} does not know {some_of(unknown)}, and scores 0 there."
        f" If it has another name: `--rename {unknown[0]}=NAME`, to `evaluate` or `dataset revise`."
    ]


def _add_comparisons(result: Evaluation, runs: list[tuple[int, Scores, Ledger]]) -> None:
    """The first entrant with each other one, profile by profile."""
    for number, scores, ledger in runs:
        for other_number, other, other_ledger in runs:
            if not number and other_number and len({scores.profile, other.profile} - {0}) < 2:
                for comparison in compare(ledger, other_ledger):
                    comparison.model, comparison.other_model = scores.model, other.model
                    comparison.profile = scores.profile or other.profile
                    comparison.verdict = verdict(comparison)
                    result.comparisons.append(comparison)
