"""Sites and devices from a spreadsheet."""

from collections.abc import Callable

from wastelens.analytics import places
from wastelens.analytics.spreadsheets import Row, read_rows
from wastelens.client.errors import invalid
from wastelens.runtime.callers import caller
from wastelens.v1.places_pb2 import Place
from wastelens.vision.rules import RuleSet

_TITLES = {
    "site": ("site_id",),
    "device": ("device_id", "bin", "bin_id"),
    "name": (),
    "district": (),
    "time_zone": ("timezone", "tz"),
    "latitude": ("lat",),
    "longitude": ("lon", "lng", "long"),
    "stream": ("intended_stream",),
}


def read_places(content: bytes, rules_of: Callable[[str], RuleSet]) -> list[Place]:
    """A row is about its device if it names one, but for the district and the time zone."""
    found: dict[tuple[str, str], Place] = {}
    for row in read_rows(content, _TITLES, ["site"]):
        with row.named_in_errors():
            for place in _places_in(row):
                places.check(place, rules_of(place.site_id))
                _merge(found.setdefault((place.site_id, place.device_id), Place()), place)
    return list(found.values())


def site_in(row: Row) -> str:
    return caller().site("-".join(row.text("site").lower().split()))


def _places_in(row: Row) -> list[Place]:
    cells, site_id = row.cells, site_in(row)
    site = Place(site_id=site_id, district=cells.get("district"), time_zone=cells.get("time_zone"))
    own = Place(site_id=site_id, device_id=cells["device"]) if "device" in cells else site
    own.MergeFrom(Place(name=cells.get("name"), intended_stream=cells.get("stream")))
    for name in ("latitude", "longitude"):
        if name in cells:
            setattr(own, name, row.number(name, may_be_thousands=False))
    return [site] if own is site else [site, own]


def _merge(earlier: Place, place: Place) -> None:
    given = {field.name: value for field, value in place.ListFields()}
    for field, value in earlier.ListFields():
        if given.get(field.name, value) != value:
            raise invalid(
                f"{place.device_id or place.site_id} has the {field.name} {value} in an earlier"
                f" row, and {given[field.name]} here"
            )
    earlier.MergeFrom(place)
