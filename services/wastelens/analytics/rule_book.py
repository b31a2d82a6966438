"""Every rule set that has been in use, so that an old answer is judged by the rules of its day."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from sqlalchemy import Connection, select

from wastelens.analytics.tables import rule_sets
from wastelens.runtime.database import Database
from wastelens.vision.rules import RuleSet, load_rule_set, shipped_rule_sets

_parsed = lru_cache(256)(RuleSet.model_validate_json)


class RuleBook:
    def __init__(self, database: Database) -> None:
        self._database, self._noted = database, set[str]()

    def note(self, in_use: Iterable[RuleSet]) -> None:
        shipped = () if self._noted else map(load_rule_set, shipped_rule_sets())
        new = {r.version: r for r in (*shipped, *in_use) if r.version not in self._noted}
        rows = [
            {"version": v, "rules": rules.model_dump_json()} for v, rules in sorted(new.items())
        ]
        if rows:
            with self._database.writing() as connection:
                connection.execute(self._database.insert(rule_sets).on_conflict_do_nothing(), rows)
            self._noted.update(new)


def rules_by_version(connection: Connection, versions: Collection[str]) -> dict[str, RuleSet]:
    rows = connection.execute(select(rule_sets).where(rule_sets.c.version.in_(versions)))
    return {version: _parsed(text) for version, text in rows}
