"""What teaching changed, for the person who taught."""

import numpy as np

from wastelens.runtime.sites import Site
from wastelens.v1.classification_pb2 import TeachResponse
from wastelens.vision.calibration import Calibration
from wastelens.vision.categories import NOT_WASTE


def teach_report(site: Site, before: Calibration, after: Calibration) -> TeachResponse:
    right_before, right_after = (c.probabilities.argmax(1) == c.truth for c in (before, after))
    report = TeachResponse(
        photo_count=len(after.truth),
        accuracy_before=right_before.mean(),
        accuracy_after=right_after.mean(),
        wrong_bin_rate=site.wrong_bin_rate,
        calibrated=after.can_bound(site.wrong_bin_rate),
    )
    if report.calibrated:
        sure_above = after.threshold(site.rules, site.wrong_bin_rate)
        report.unsure_share = (after.certainty(site.rules) <= sure_above).mean()
    for index in np.unique(after.truth):
        category, rows = after.labels[index], after.truth == index
        report.categories.add(
            category=category,
            photo_count=rows.sum(),
            accuracy_before=right_before[rows].mean(),
            accuracy_after=right_after[rows].mean(),
            stream=site.rules.stream_of(category) if category != NOT_WASTE else "",
            unruled=category != NOT_WASTE and not site.rules.names(category),
        )
    return report
