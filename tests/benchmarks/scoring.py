"""Scoring 5,000 photos' results, from the file's bytes, beside pycocotools."""

import time

from tests.support.predictions import RULES, made_up, our_ledger, reference_evaluation
from wastelens.cli.tables import print_table
from wastelens.evaluation.bootstrap import compare
from wastelens.evaluation.measures import measure


def timed(work, *arguments):
    started, cpu = time.perf_counter(), time.process_time()
    return work(*arguments), time.perf_counter() - started, time.process_time() - cpu


def main():
    rows = []
    for guess_count in (10, 100):
        made = made_up(5000, guess_count, 11)
        scores, ours, our_cpu = timed(lambda made: measure(our_ledger(*made), RULES), made)
        reference, theirs, their_cpu = timed(reference_evaluation, *made)
        ledger = our_ledger(*made)
        figures = (
            ours,
            theirs,
            theirs / ours,
            their_cpu / our_cpu,
            timed(compare, ledger, ledger)[1],
        )
        gap = abs(scores.map.ap50_95 - reference.stats[0])
        rows.append([str(len(ledger.found)), *(f"{one:.1f}" for one in figures), f"{gap:.0e}"])
    titles = ["results", "all scores, s", "pycocotools, s", "times as fast (target 5)"]
    print_table([*titles, "by CPU time", "a comparison, s", "mAP50-95 differs by"], rows)


if __name__ == "__main__":
    main()
