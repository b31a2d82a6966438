"""What to know about a new model before it serves."""

from wastelens.vision.bundles import ClassifierRecord, DetectorRecord
from wastelens.vision.categories import NOT_WASTE
from wastelens.vision.rules import RuleSet


def notes_on(record: DetectorRecord | ClassifierRecord, rules: RuleSet) -> list[str]:
    notes = []
    if unruled := [name for name in record.labels if name != NOT_WASTE and not rules.names(name)]:
        notes.append(
            f"No stream of the rule set {rules.name} takes {', '.join(unruled)}, so they go to"
            f" {rules.fallback}. Add them to the site's rules, and to `hazardous` those that are."
        )
    if isinstance(record, DetectorRecord) and record.site_labels:
        shown = {*record.site_labels, "battery"}  # every training draws some batteries
        if faded := [name for name in record.labels if name not in shown]:
            notes.append(
                f"The photos show no {', '.join(faded)}. It still has these categories, but finds"
                " them much less well than before: add photos of those that occur at the site."
            )
    if unknown := sorted(rules.hazardous - set(record.labels)):
        notes.append(f"It does not know these hazardous categories: {', '.join(unknown)}.")
    return notes
