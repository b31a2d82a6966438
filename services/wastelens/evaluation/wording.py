"""Scores in words, the same in the terminal, the report and the gate's refusal."""

from collections.abc import Sequence

from google.protobuf.message import Message

from wastelens.v1.evaluation_pb2 import Comparison, Scores
from wastelens.v1.types_pb2 import PROFILE_ACCURATE, PROFILE_FAST

MEASURE_NAMES = {
    "map50": "mAP50",
    "map50_95": "mAP50-95",
    "f1": "F1",
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
}
PROFILE_NAMES = {PROFILE_FAST: "fast", PROFILE_ACCURATE: "accurate"}
_UNSET = "-"


def percent(message: Message, field: str) -> str:
    has_presence = message.DESCRIPTOR.fields_by_name[field].has_presence
    if not (message.HasField(field) if has_presence else message.ByteSize()):
        return _UNSET
    return f"{100 * getattr(message, field):.1f}"


def some_of(names: Sequence[str], count: int = 8) -> str:
    return ", ".join(names[:count]) + f" and {len(names) - count} more" * (len(names) > count)


def title(scores: Scores | Comparison) -> str:
    return ", ".join(filter(None, (scores.model, PROFILE_NAMES.get(scores.profile))))


def verdict(comparison: Comparison) -> str:
    gap = 100 * (comparison.score - comparison.other_score)
    word = "better" if comparison.low > 0 else "worse" if comparison.high < 0 else "within chance"
    return (
        f"{title(comparison)}: {MEASURE_NAMES[comparison.measure]} {100 * comparison.score:.1f}"
        f" against {100 * comparison.other_score:.1f} for {comparison.other_model}, {gap:+.1f}"
        f" (95% interval {100 * comparison.low:+.1f} to {100 * comparison.high:+.1f}): {word}"
    )


def headline(all_scores: Sequence[Scores]) -> list[list[str]]:
    """A row for each measure that any has: its name, then a cell for each of `all_scores`."""
    columns = [_column(scores) for scores in all_scores]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(column.get(name, _UNSET) for column in columns)] for name in names]
    return [row for row in rows if set(row[1:]) != {_UNSET}]


def _column(scores: Scores) -> dict[str, str]:
    column = {
        "mAP50": percent(scores.map, "ap50"),
        "mAP50-95": percent(scores.map, "ap50_95"),
        "accuracy": percent(scores, "accuracy"),
    }
    if not scores.HasField("accuracy"):  # or all three would repeat it
        column |= {name: percent(scores, name.lower()) for name in ("precision", "recall", "F1")}
    column |= {
        "macro-F1": percent(scores, "macro_f1"),
        "spread of AP50 over classes": percent(scores.ap50_spread, "standard_deviation"),
        "calibration error": percent(scores.reliability, "expected_calibration_error"),
        "wrong bin": percent(scores.binning, "wrong_bin_rate"),
        "unsure": percent(scores.binning, "unsure_rate"),
        f"false alarms in {scores.empty_photo_count} empty scenes": percent(
            scores, "false_alarm_rate"
        ),
    }
    main = "accuracy" if scores.HasField("accuracy") else "mAP50"
    for one in scores.robustness:
        damage = "undamaged" if one.damage == "none" else f"with {one.damage}"
        column[f"{main} {damage}, {one.photo_count} photos"] = percent(one, "score")
    if scores.HasField("median_milliseconds"):
        column["milliseconds a picture"] = f"{scores.median_milliseconds:.0f}"
    if scores.networks:
        count = sum(network.parameter_count for network in scores.networks)
        column["million parameters"] = f"{count / 1e6:.2f}"
        flops = sum(network.flops for network in scores.networks)
        column["GFLOPs, each network once"] = f"{flops / 1e9:.2f}"
    return column
