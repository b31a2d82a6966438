"""Handing out kept pictures, and taking what people say is in them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any

from sqlalchemy import Connection, func, select, update

from wastelens.analytics import periods
from wastelens.analytics.counting import COUNTING, recount
from wastelens.analytics.rule_book import rules_by_version
from wastelens.analytics.selection import Selection
from wastelens.analytics.tables import items, observations, reviews
from wastelens.client.channels import DEFAULT_TIMEOUT_SECONDS
from wastelens.client.errors import invalid, not_found
from wastelens.runtime.boxes import checked_shares
from wastelens.runtime.callers import caller, checked_id
from wastelens.runtime.database import Database
from wastelens.runtime.pages import next_token, page_size
from wastelens.runtime.times import timestamp
from wastelens.v1 import reviews_pb2 as messages
from wastelens.v1.analytics_pb2 import KeptPicture
from wastelens.v1.pictures_pb2 import ListPicturesRequest, Picture
from wastelens.v1.reviews_pb2 import Review, ReviewLabel
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.types_pb2 import Box
from wastelens.vision.categories import GRADES
from wastelens.vision.rules import RuleSet, kind_name

EDGES = ("left", "top", "right", "bottom")
_MAX_LABELS, _KEYS_AT_ONCE = 300, 1000
# A picture that storage still lacks by then was dropped or erased.
_ARRIVES_WITHIN = 3 * periods.DAY


def stored_keys(storage: StorageServiceStub, keys: Sequence[str]) -> set[str]:
    """Those whose pictures storage has."""
    found: set[str] = set()
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        some = keys[start : start + _KEYS_AT_ONCE]
        request = ListPicturesRequest(observation_keys=some, page_size=_KEYS_AT_ONCE)
        pictures = storage.ListPictures(request, DEFAULT_TIMEOUT_SECONDS).pictures
        found.update(picture.observation_key for picture in pictures)
    return found


class Queue:
    def __init__(
        self, database: Database, storage: StorageServiceStub, rules_of: Callable[[str], RuleSet]
    ) -> None:
        self._database, self._storage, self._rules_of = database, storage, rules_of

    def page(self, request: messages.ListReviewsRequest) -> messages.ListReviewsResponse:
        """In the order of the keys, which are hashes: the first few are a random sample too."""
        size, own = page_size(request.page_size, 20, 100), reviews.c
        chosen = Selection.of_places(request.site_id).among(own)
        waiting = select(reviews).where(*chosen, own.state == "waiting").order_by(own.key)
        waiting = waiting.where(own.reason == (request.reason or Picture.REASON_AUDIT))
        rows: list[Any] = []
        after, more = checked_id("page_token", request.page_token), True
        limit = 2 * size
        while more and len(rows) <= size:
            with self._database.reading() as connection:
                some = connection.execute(waiting.where(own.key > after).limit(limit)).all()
            stored = stored_keys(self._storage, [row.key for row in some])
            rows += [row for row in some if row.key in stored]
            self._give_up([row.key for row in some if row.key not in stored])
            after, more = some[-1].key if some else "", len(some) == limit
            limit = _KEYS_AT_ONCE
        with self._database.reading() as connection:
            page = messages.ListReviewsResponse(
                reviews=self._as_messages(connection, rows[:size]),
                next_page_token=next_token(rows, size, lambda row: row.key),
            )
            counts = select(own.reason, own.state, func.count()).where(own.state != "gone", *chosen)
            for reason, state, count in connection.execute(counts.group_by(own.reason, own.state)):
                name = Picture.Reason.Name(reason).removeprefix("REASON_").lower()
                getattr(page, f"{state}_counts")[name] = count
        return page

    def expire(self, days: float) -> None:
        self._give_up(None, round(days * periods.DAY))

    def _give_up(self, keys: Collection[str] | None, age: int = _ARRIVES_WITHIN) -> None:
        old = [reviews.c.state == "waiting", reviews.c.received_us < periods.now() - age]
        if keys is None or keys:
            with self._database.writing(COUNTING) as connection:
                named = [] if keys is None else [reviews.c.key.in_(keys)]
                connection.execute(update(reviews).where(*old, *named).values(state="gone"))

    def submit(self, request: messages.SubmitReviewRequest) -> Review:
        own = reviews.c.key == checked_id("observation_key", request.observation_key)
        with self._database.writing(COUNTING) as connection:
            row = connection.execute(select(reviews).where(own)).first()
            if row is None or not caller().covers(row.site_id):
                raise not_found(f"no picture to review has the key {request.observation_key!r}")
            if len(request.labels) > (limit := 1 if row.on_belt else _MAX_LABELS):
                raise invalid(f"labels: expected up to {limit}, got {len(request.labels)}")
            then = select(observations.c.rule_set_version).filter_by(id=row.observation_id)
            version = connection.execute(then).scalar_one()
            rules = self._rules_of(row.site_id)
            rules_then = rules_by_version(connection, [version]).get(version, rules)
            known = set(
                connection.scalars(
                    select(items.c.category).filter_by(observation_id=row.observation_id)
                )
            )
            labels = [_checked(label, rules, known) for label in request.labels]
            for label in labels:
                label["stream"] = rules_then.stream_of(label["category"], label["grade"])
            done = update(reviews).values(state="reviewed", labels=labels, reviewer=caller().name)
            row = connection.execute(done.where(own).returning(reviews)).one()
            recount(self._database, connection, [row.observation_id])
            return self._as_messages(connection, [row])[0]

    def _as_messages(self, connection: Connection, rows: Sequence[Any]) -> list[Review]:
        seen = defaultdict(list)
        listing = select(items).where(items.c.observation_id.in_([r.observation_id for r in rows]))
        for item in connection.execute(listing.order_by(*items.primary_key)):
            seen[item.observation_id].append(item)
        return [self._as_message(row, seen[row.observation_id]) for row in rows]

    def _as_message(self, row: Any, seen: Sequence[Any]) -> Review:
        kept, rules = KeptPicture.FromString(row.kept), self._rules_of(row.site_id)
        review = Review(
            observation_key=row.key,
            picture_id=kept.picture_id,
            reason=row.reason,
            site_id=row.site_id,
            device_id=row.device_id,
            captured_at=timestamp(periods.moment(row.captured_us)),
            labels=[_as_label(item, kept.region) for item in seen]
            if row.labels is None
            else map(stored_label, row.labels),
            one_item=row.on_belt,
            reviewed=row.labels is not None,
        )
        named = (kind.partition("/")[0] for kinds in rules.streams.values() for kind in kinds)
        for category in sorted({*named, *(item.category for item in seen)}):
            review.choices.extend(
                [category, *(f"{category}/{g}" for g in GRADES.get(category, ()))]
            )
        return review


def stored_label(label: dict[str, Any]) -> ReviewLabel:
    box = Box(**dict(zip(EDGES, label["box"], strict=True)))
    return ReviewLabel(category=label["category"], grade=label["grade"], box=box)


def _as_label(item: Any, region: Box) -> ReviewLabel:
    origins = (region.left, region.top) * 2
    sizes = (region.right - region.left, region.bottom - region.top) * 2
    shares = {
        edge: min(1, max(0, (item._mapping[f"box_{edge}"] - origin) / (size or 1)))
        for edge, origin, size in zip(EDGES, origins, sizes, strict=True)
    }
    return ReviewLabel(
        category=item.category, grade=item.grade, unsure=item.unsure, box=Box(**shares)
    )


def _checked(label: ReviewLabel, rules: RuleSet, also_known: Collection[str]) -> dict[str, Any]:
    try:
        kind = kind_name(f"{label.category}/{label.grade}")
    except ValueError as error:
        raise invalid(str(error)) from None
    category, _, grade = kind.partition("/")
    if not (rules.names(category) or category in also_known):
        raise invalid(f"the rules {rules.name} have no category {category}")
    return {"category": category, "grade": grade, "box": checked_shares(category, label.box)}
