"""What one item of each kind weighs. The defaults are rough, and meant to be calibrated."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection, delete, insert, select

from wastelens.analytics.tables import unit_masses
from wastelens.client.errors import invalid
from wastelens.runtime.database import among
from wastelens.v1.places_pb2 import UnitMass
from wastelens.vision.rules import kind_name

# By category, then by grade. The empty grade is for the rest.
_DEFAULT_GRAMS: dict[str, dict[str, float]] = {
    "plastic": {
        "": 15,
        "clear_pet_bottle": 18,
        "other_plastic_bottle": 35,
        "film": 4,
        "cup": 6,
        "food_container": 20,
        "foam": 6,
        "cap_or_lid": 2,
    },
    "paper": {"": 10, "cup": 10, "bag": 20, "sheet": 5},
    "cardboard": {"": 60, "food_carton": 30},
    "glass": {"": 280, "bottle": 350, "broken": 30},
    "metal": {"": 25, "drink_can": 14, "other_can": 50, "foil": 4, "cap_or_lid": 2},
    "organic": {"": 80},
    "textile": {"": 200},
    "e_waste": {"": 200},
    "battery": {"": 23},
    "medical": {"": 5},
    "cigarette_butt": {"": 0.2},
    "other": {"": 20},
}
_DEFAULTS = {
    ("default", category, grade): UnitMass(
        category=category, grade=grade, grams=grams, source="default"
    )
    for category, by_grade in _DEFAULT_GRAMS.items()
    for grade, grams in by_grade.items()
}
_MAX_GRAMS = 1_000_000


class Masses:
    def __init__(self, connection: Connection, site_ids: Collection[str]) -> None:
        rows = select(unit_masses).where(among(connection, unit_masses.c.site_id, ["", *site_ids]))
        self._set = {row[:3]: UnitMass(**row._asdict()) for row in connection.execute(rows)}
        self._milligrams: dict[tuple[str, str, str], int] = {}

    def of(self, site_id: str, category: str, grade: str) -> UnitMass:
        """The site's own, else the one for all sites, else the default; each by grade first."""
        for table, owner in ((self._set, site_id), (self._set, ""), (_DEFAULTS, "default")):
            if mass := table.get((owner, category, grade)) or table.get((owner, category, "")):
                return mass
        return self.of(site_id, "other", "")

    def milligrams(self, site_id: str, category: str, grade: str) -> int:
        if (key := (site_id, category, grade)) not in self._milligrams:
            self._milligrams[key] = round(1000 * self.of(*key).grams)
        return self._milligrams[key]

    def table(self, site_id: str) -> list[UnitMass]:
        kinds = sorted({key[1:] for key in (*_DEFAULTS, *self._set)})
        return [
            UnitMass(category=c, grade=g, grams=one.grams, source=one.source, site_id=one.site_id)
            for c, g in kinds
            for one in [self.of(site_id, c, g)]
        ]


def checked(category: str, grade: str, grams: float, source: str) -> UnitMass:
    try:
        category, _, grade = kind_name(f"{category}/{grade}" if grade else category).partition("/")
    except ValueError as error:
        raise invalid(str(error)) from None
    if not (grams == 0 or 0.001 <= grams <= _MAX_GRAMS):
        raise invalid(f"{category}: expected 0.001 to {_MAX_GRAMS:,} grams an item, got {grams:g}")
    return UnitMass(category=category, grade=grade, grams=grams, source=source)


def save(connection: Connection, site_id: str, masses: Iterable[UnitMass]) -> None:
    for mass in masses:
        key = {"site_id": site_id, "category": mass.category, "grade": mass.grade}
        connection.execute(delete(unit_masses).filter_by(**key))
        if mass.grams:
            row = key | {"grams": mass.grams, "source": mass.source}
            connection.execute(insert(unit_masses), row)
