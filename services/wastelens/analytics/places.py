"""What reports know of sites and devices."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from wastelens.analytics import periods
from wastelens.analytics.tables import places
from wastelens.client.errors import invalid
from wastelens.runtime.callers import checked_id
from wastelens.runtime.database import Database, among
from wastelens.v1 import places_pb2 as messages
from wastelens.vision.rules import RuleSet

# A change this soon after the last mends a slip. A later one gives the bin a new purpose.
_SLIP = periods.DAY


class Place(NamedTuple):
    """Its fields are in the order of the table's columns."""

    site_id: str
    device_id: str = ""
    name: str = ""
    district: str = ""
    time_zone: str = ""
    intended_stream: str = ""
    latitude: float | None = None
    longitude: float | None = None
    retired: bool = False
    intended_at: int = 0
    earlier_streams: Any = ()

    @property
    def zone(self) -> str:
        return self.time_zone or "UTC"

    def intended(self, instant: int) -> str:
        earlier = (stream for until, stream in self.earlier_streams if instant < until)
        return next(earlier, self.intended_stream)

    def changed(self, change: messages.Place, site: "Place") -> "Place":
        new = self._replace(**{field.name: value for field, value in change.ListFields()})
        if new.intended_stream == self.intended_stream:
            return new
        now, earlier = periods.now(), list(self.earlier_streams)
        set_at = self.intended_at or site.intended_at
        if set_at and now - set_at > _SLIP:
            earlier.append([now, self.intended_stream])
        return new._replace(intended_at=now, earlier_streams=earlier)

    def counts_like(self, other: "Place") -> bool:
        return (self.district, self.zone, self.intended_stream) == (
            other.district,
            other.zone,
            other.intended_stream,
        )

    def as_message(self) -> messages.Place:
        fields = self._asdict()
        return messages.Place(**{n: fields[n] for n in messages.Place.DESCRIPTOR.fields_by_name})


class Places:
    """Those that were never set are there too, with their defaults."""

    def __init__(self, connection: Connection, *conditions: ColumnElement[bool]) -> None:
        rows = connection.execute(select(*places.c).where(*conditions))
        self._known = {place[:2]: place for place in map(Place._make, rows)}

    @classmethod
    def of(cls, connection: Connection, devices: Collection[tuple[str, str]]) -> "Places":
        sites, names = {site for site, _ in devices}, {"", *(name for _, name in devices)}
        return cls(
            connection,
            among(connection, places.c.site_id, sites),
            among(connection, places.c.device_id, names),
        )

    def get(self, site_id: str, device_id: str = "") -> Place:
        return self._known.get((site_id, device_id)) or Place(site_id, device_id)

    def intended(self, site_id: str, device_id: str, instant: int) -> str:
        return self.get(site_id, device_id).intended(instant) or self.get(site_id).intended(instant)


def in_district(site_id: ColumnElement[str], district: str) -> ColumnElement[bool]:
    return site_id.in_(select(places.c.site_id).filter_by(district=district, device_id=""))


def check(change: messages.Place, rules: RuleSet) -> None:
    """Also puts names into their usual spelling."""
    for name in ("device_id", "name", "district"):
        checked_id(name, getattr(change, name))
    if change.device_id and (change.HasField("district") or change.HasField("time_zone")):
        raise invalid("a district and a time zone belong to a site, and not to a device")
    if change.retired and not change.device_id:
        raise invalid("only a device can be retired")
    if change.time_zone:
        change.time_zone = periods.checked_zone(change.time_zone)
    if change.HasField("latitude") != change.HasField("longitude"):
        raise invalid("a location needs both a latitude and a longitude")
    for name, limit in (("latitude", 90), ("longitude", 180)):
        if not abs(degrees := getattr(change, name)) <= limit:
            raise invalid(f"{name}: expected -{limit} to {limit} degrees, got {degrees:g}")
    if stream := change.intended_stream:
        change.intended_stream = _stream_called(stream, rules)


def _stream_called(text: str, rules: RuleSet) -> str:
    def loosely(name: str) -> str:
        return name.casefold().replace(" ", "_").replace("-", "_")

    if alike := [
        name
        for name in (text, *rules.streams)
        if name in rules.streams and loosely(name) == loosely(text)
    ]:
        return alike[0]
    raise invalid(
        f"the rules {rules.name} have no stream {text[:80]!r}: expected one of"
        f" {', '.join(rules.streams)}"
    )


def save(
    database: Database, connection: Connection, changes: Iterable[messages.Place]
) -> tuple[list[Place], set[str]]:
    """The places as they are now, and the sites whose items count differently for it."""
    changes = list(changes)
    one_site = [places.c.site_id == changes[0].site_id] if len(changes) == 1 else []
    known, saved, stale = Places(connection, *one_site), [], set()
    for change in changes:
        old = known.get(change.site_id, change.device_id)
        saved.append(new := old.changed(change, known.get(change.site_id)))
        if not new.counts_like(old):
            stale.add(new.site_id)
    add = database.insert(places)
    renew = add.on_conflict_do_update(
        index_elements=["site_id", "device_id"], set_=dict(add.excluded)
    )
    connection.execute(renew, [place._asdict() for place in saved])
    return saved, stale
