"""`make accuracy`: the models against their targets, through a real server.

Rows that need bundles from `make train`, or the dinov2-tuned recipe's, are left out without them.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from tests.support.data import DATA, ROOT
from tests.support.servers import Server
from wastelens.cli.tables import Table
from wastelens.learning import scores
from wastelens.learning.public_sets import (
    HOUSEHOLD,
    LITTER,
    LITTER_GRADES,
    MATERIALS,
    NO_WASTE,
    TRASHNET,
)
from wastelens.learning.scores import Boxes
from wastelens.learning.stock import labelled_boxes
from wastelens.vision.boxes import share_inside
from wastelens.vision.rules import load_rule_set, rule_set_text

RUNS = ROOT / "runs"
PROFILES = ("fast", "accurate")


def detect_all(client, source, photos, **options):
    with ThreadPoolExecutor(3) as pool:
        answers = list(
            pool.map(partial(client.detect, record=False, **options), [p.path for p in photos])
        )
    truth = [
        labelled_boxes(source, p, a.width, a.height) for p, a in zip(photos, answers, strict=True)
    ]
    return truth, [as_boxes(answer.items) for answer in answers], answers


def as_boxes(items):
    xyxy = np.array([[i.box.left, i.box.top, i.box.right, i.box.bottom] for i in items]).reshape(
        -1, 4
    )
    return Boxes(
        xyxy, [item.category for item in items], np.array([item.confidence for item in items])
    )


def wrong_bin_rows(name, rules, truth, found, answers):
    judged = [
        (item.unsure, item.stream != rules.stream_of(labels.categories[claim], item.grade or ""))
        for labels, boxes, answer in zip(truth, found, answers, strict=True)
        for item, claim in zip(answer.items, scores.match(labels, boxes, False), strict=True)
        if claim >= 0
    ]
    unsure, wrong = np.array(judged).T
    yield f"materials/test, {name}: wrong bin", 100 * (wrong & ~unsure).mean(), "at most 5"
    yield f"materials/test, {name}: unsure", 100 * unsure.mean(), "at most 25"


def grade_rows(truth, found, answers):
    """Over litter's labelled items that were found and listed."""
    pairs = [
        (LITTER_GRADES.get(photo.annotations[claim].name), item.grade)
        for photo, labels, boxes, answer in zip(
            LITTER.read(DATA, "valid"), truth, found, answers, strict=True
        )
        for item, claim in zip(answer.items, scores.match(labels, boxes, False), strict=True)
        if claim >= 0
    ]
    graded = [true == given for true, given in pairs if true and given]
    yield f"litter/valid: grade right, where given ({len(graded)} items)", 100 * np.mean(graded), ""
    is_pet, called_pet = (np.array(pairs) == "clear_pet_bottle").T
    yield (
        f"litter/valid: clear PET recall ({is_pet.sum()} items)",
        100 * called_pet[is_pet].mean(),
        "",
    )
    yield "litter/valid: clear PET precision", 100 * is_pet[called_pet].mean(), ""


def detection(server):
    client = server().client
    materials = partial(detect_all, client, MATERIALS, MATERIALS.read(DATA, "test"))
    for profile, target in zip(PROFILES, (75, 82), strict=True):
        truth, found, _ = materials(profile=profile, min_confidence=0.001)
        yield (
            f"materials/test, {profile}: mAP50",
            scores.mean_ap50(truth, found),
            f"at least {target}",
        )
        listed = materials(profile=profile)
        yield f"materials/test, {profile}: recall", scores.recall(*listed[:2]), "at least 65"
        *_, answers = detect_all(client, NO_WASTE, NO_WASTE.read(DATA, "test"), profile=profile)
        alarms = 100 * np.mean([bool(answer.items) for answer in answers])
        yield f"no-waste/test, {profile}: photos with an item", alarms, "at most 5"
        litter = detect_all(
            client, LITTER, LITTER.read(DATA, "valid"), profile=profile, min_confidence=0.001
        )
        as_one = ([picture.as_one_category() for picture in side] for side in litter[:2])
        yield (
            f"litter/valid, {profile}: AP50",
            scores.mean_ap50(*as_one),
            "at least 45" * (profile != "fast"),
        )
    yield from grade_rows(*detect_all(client, LITTER, LITTER.read(DATA, "valid")))
    yield from wrong_bin_rows("four-stream", load_rule_set("four-stream"), *listed)
    client.update_site("seoul", rule_set_text("south-korea"))
    yield from wrong_bin_rows(
        "south-korea", load_rule_set("south-korea"), *materials(site_id="seoul")
    )


def trashnet_accuracy(client, site_id="", without=()):
    photos = [p for p in TRASHNET.read(DATA, "test") if p.annotations[0].name not in without]
    results = client.classify_many([photo.path for photo in photos], site_id)
    names = [photo.annotations[0].name for photo in photos]
    right = [r.category in (n, TRASHNET.categories[n]) for r, n in zip(results, names, strict=True)]
    return 100 * np.mean(right)


def classification(server):
    yield "trashnet/test, shipped ensemble", trashnet_accuracy(server().client), ""
    for recipe, target in (("dinov2-tuned", "at least 97"), ("inception-efficientnet", "")):
        if (bundle := RUNS / recipe / "classifier").is_dir():
            yield (
                f"trashnet/test, {recipe}",
                trashnet_accuracy(server(classifier=bundle).client),
                target,
            )


def first_is_inside_its_like(truth, found):
    """household's boxes are loose, and one may cover a pile, which no single item then matches."""
    inside = share_inside(found.xyxy[:1], truth.xyxy) > 0.7
    return any(truth.categories[label] == found.categories[0] for label in inside.nonzero()[1])


def left_out(server):
    bundles = {
        kind: RUNS / f"default/{kind}-without-household" for kind in ("detector", "classifier")
    }
    if not all(bundle.is_dir() for bundle in bundles.values()):
        return
    client = server(**bundles).client
    # Only household teaches `medical`, and nothing else has cables.
    unshared = {"medical waste", "cable"}
    photos = [
        photo
        for photo in HOUSEHOLD.read(DATA, "train")
        if photo.annotations
        and not unshared & {annotation.name for annotation in photo.annotations}
    ]
    for profile in PROFILES:
        truth, found, _ = detect_all(client, HOUSEHOLD, photos, profile=profile)
        right = [
            (scores.match(*pair, True)[:1] >= 0).any() for pair in zip(truth, found, strict=True)
        ]
        name = f"household left out, {profile}: first item right ({len(photos)} photos)"
        yield name, 100 * np.mean(right), "at least 85" * (profile != "fast")
        inside = [first_is_inside_its_like(*pair) for pair in zip(truth, found, strict=True)]
        yield "  or inside a box of its category", 100 * np.mean(inside), ""


def teaching(server):
    if not (bundle := RUNS / "default/classifier-without-trashnet").is_dir():
        return
    client = server(classifier=bundle).client
    yield "trashnet/test, base without TrashNet", trashnet_accuracy(client), ""
    taught = []
    for seed in range(3):
        rng, lesson = np.random.default_rng(seed), []
        for name, category in TRASHNET.categories.items():
            paths = sorted((DATA / "trashnet/train" / name).iterdir())
            lesson += [(category, paths[row]) for row in rng.choice(len(paths), 10, replace=False)]
        client.teach(lesson, f"draw-{seed}")
        taught.append(trashnet_accuracy(client, f"draw-{seed}"))
    draws = ", ".join(f"{figure:.1f}" for figure in taught)
    yield f"trashnet/test, taught 6 x 10 photos ({draws})", np.mean(taught), "at least 85"
    two = ("plastic", "paper")
    client.teach([photo for photo in lesson if photo[0] in two], "two")
    for when, site_id in (("before", ""), ("after", "two")):
        name = f"trashnet/test, the other four {when} teaching plastic and paper"
        yield name, trashnet_accuracy(client, site_id, without=two), ""


def main(names):
    table = Table({"measure": 62, "percent": 0, "target": 0})
    for group in (detection, classification, left_out, teaching):
        if names and group.__name__ not in names:
            continue
        with ExitStack() as stack:

            def server(stack=stack, **settings):
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                return stack.enter_context(Server(folder, **settings))

            for name, figure, target in group(server):
                table.print([name, f"{figure:.1f}", target])


if __name__ == "__main__":
    main(sys.argv[1:])
