"""From a set as it was read to one that is fit to train and judge on."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from wastelens.learning.datasets.classes import renamed
from wastelens.learning.datasets.labels import has_area
from wastelens.learning.datasets.splits import DEFAULT_SHARES, Shares, stratified
from wastelens.learning.datasets.survey import Facts, Progress, Survey, survey
from wastelens.learning.formats import Dataset, DatasetError, LabelledPhoto

_ERRORS_SHOWN, _REMARKS_SHOWN = 10, 5
_VALID_FROM_TRAIN = {"train": 0.8, "valid": 0.2}


@dataclass(frozen=True)
class Changes:
    renames: Mapping[str, str] = field(default_factory=dict)
    dropped: Collection[str] = ()
    shares: Shares | None = None  # to split anew
    keep_splits: bool = False  # even where copies of a photo lie on both sides
    skip_bad: bool = False
    seed: int = 0
    # By SHA-256 in hex. When a set grows, what was held out must stay so.
    earlier_splits: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    facts: Mapping[str, Facts]
    notes: list[str]  # what was changed unasked


def prepare(
    dataset: Dataset, changes: Changes, cores: int = 2, progress: Progress = lambda *_: None
) -> Prepared:
    if not changes.skip_bad:
        refuse_errors(dataset)  # before the slow part
    surveyed = survey(renamed(dataset, changes.renames, changes.dropped), cores, progress)
    dataset = surveyed.dataset
    if not changes.skip_bad:
        refuse_errors(dataset)
    spoilt = {problem.photo for problem in dataset.errors}
    photos = [_mended(photo) for photo in dataset.photos if photo.name not in spoilt]
    if not photos:
        raise DatasetError("no usable photo is left")
    # Remarks on whole folders come last, and matter most.
    remarks = [problem for problem in dataset.problems if not problem.is_error]
    notes = [str(remark) for remark in remarks[-_REMARKS_SHOWN:]]
    if len(remarks) > _REMARKS_SHOWN:
        notes.append(f"`wastelens dataset check` lists all {len(remarks)} remarks.")
    if dataset.errors:
        notes.append(f"Left out {len(dataset.photos) - len(photos)} photos that have errors.")
    if lost := sum(len(p.annotations) for p in dataset.photos if p.name not in spoilt) - sum(
        len(photo.annotations) for photo in photos
    ):
        notes.append(f"Left out {lost} boxes that repeat another or have no area.")
    made = [photo for photo in photos if surveyed.facts[photo.name].origin]
    real = [photo for photo in photos if not surveyed.facts[photo.name].origin]
    dealt = _split(real, _among_real_photos(surveyed), changes, notes)
    safe = _safe_to_train_on(made, real, dealt, surveyed.facts)
    if len(safe) < len(made):
        notes.append(f"Left out {len(made) - len(safe)} made pictures of photos now held out.")
    return Prepared(replace(dataset, photos=dealt + safe), surveyed.facts, notes)


def _among_real_photos(surveyed: Survey) -> Survey:
    copies = ([n for n in group if not surveyed.facts[n].origin] for group in surveyed.copies)
    return replace(surveyed, copies=[group for group in copies if group])


def _safe_to_train_on(
    made: list[LabelledPhoto],
    before: list[LabelledPhoto],
    dealt: list[LabelledPhoto],
    facts: Mapping[str, Facts],
) -> list[LabelledPhoto]:
    """A made picture is never judged on, and never shows a photo that is."""
    held_out = {facts[photo.name].sha256.hex() for photo in dealt if photo.split != "train"}
    # A GAN's picture may show any photo that was in train when the GAN learnt.
    moved_out = any(
        new.split != "train" and old.split in ("", "train")
        for old, new in zip(before, dealt, strict=True)
    )
    return [
        replace(photo, split="train")
        for photo in made
        if (origin := facts[photo.name].origin)
        and not (held_out.intersection(origin.sources) or (origin.gan and moved_out))
    ]


def refuse_errors(dataset: Dataset) -> None:
    if errors := dataset.errors:
        shown = "".join(f"\n  {problem}" for problem in errors[:_ERRORS_SHOWN])
        raise DatasetError(
            f"the data set has {len(errors)} errors:{shown}\n`wastelens dataset check` lists them."
            " Mend them, or import with --skip-bad to leave those photos out."
        )


def _mended(photo: LabelledPhoto) -> LabelledPhoto:
    distinct = {
        (label.name, label.xyxy is None or label.xyxy.tobytes()): label
        for label in photo.annotations
        if has_area(label)
    }
    if len(distinct) == len(photo.annotations):
        return photo
    return replace(photo, annotations=tuple(distinct.values()))


def _split(
    photos: list[LabelledPhoto], surveyed: Survey, changes: Changes, notes: list[str]
) -> list[LabelledPhoto]:
    given = {photo.split for photo in photos}
    shares = changes.shares or DEFAULT_SHARES
    if changes.shares:
        photos = [replace(photo, split="") for photo in photos]
    elif changes.keep_splits:
        return [replace(photo, split=photo.split or "train") for photo in photos]
    elif "train" in given and "valid" not in given:
        shares = _VALID_FROM_TRAIN
        photos = [replace(p, split="") if p.split == "train" else p for p in photos]
        notes.append("There was no valid split, so a fifth of train became one.")
    elif "valid" in given:
        shares = {"train": 1}
    if changes.earlier_splits and not changes.shares:
        earlier = (changes.earlier_splits.get(surveyed.facts[p.name].sha256.hex()) for p in photos)
        photos = [
            replace(p, split=p.split or s or "") for p, s in zip(photos, earlier, strict=True)
        ]
    dealt = stratified(photos, surveyed.copies, shares, changes.seed)
    moves = Counter(
        (old.split, new.split)
        for old, new in zip(photos, dealt, strict=True)
        if old.split not in ("", new.split)
    )
    notes += [
        f"Moved {count} photos from {old} to {new}, where their copies are."
        for (old, new), count in moves.items()
    ]
    if empty := sorted(set(shares) - {photo.split for photo in dealt} - {"train"}):
        notes.append(f"Too few distinct photos to fill {' and '.join(empty)}.")
    return dealt
