"""Rule sets: data that says which stream each category goes to."""

import hashlib
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
    model_validator,
)

from wastelens.vision.categories import DEFAULT_CATEGORIES, GRADES, category_name

DEFAULT_RULE_SET = "four-stream"
_SHIPPED = Path(__file__).parent / "rule_sets"
_MAX_NAME_LENGTH = 64
_MAX_BYTES = 64 * 1024


class RuleSetError(ValueError):
    """A rule set cannot be found or used."""


def kind_name(text: str) -> str:
    category, _, grade = text.partition("/")
    category = category_name(category)
    if not grade:
        return category
    if category_name(grade) not in GRADES.get(category, ()):
        known = ", ".join(GRADES.get(category, ())) or "none"
        raise ValueError(f"{category} has no grade {grade!r}; it has {known}")
    return f"{category}/{category_name(grade)}"


def _name(text: str) -> str:
    if not (0 < len(text.strip()) <= _MAX_NAME_LENGTH and text.isprintable()):
        raise ValueError(f"expected a name of 1 to {_MAX_NAME_LENGTH} printable characters")
    return text.strip()


_Name = Annotated[str, AfterValidator(_name)]


class RuleSet(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: _Name
    description: str = ""
    simplifies: str = ""
    # For unsure items, mixed pictures, and categories that no stream takes.
    fallback: _Name
    hazardous: frozenset[Annotated[str, AfterValidator(category_name)]] = frozenset(
        {"battery", "e_waste", "medical"}
    )
    # Each stream's categories, as "plastic" or, for one grade, "plastic/clear_pet_bottle".
    streams: dict[_Name, list[Annotated[str, AfterValidator(kind_name)]]]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.fallback not in self.streams:
            raise ValueError(f"the fallback {self.fallback!r} is none of {', '.join(self.streams)}")
        for stream, kinds in self.streams.items():
            for kind in kinds:
                if self._stream_by_kind[kind] != stream:
                    raise ValueError(f"{kind} is in both {stream} and {self._stream_by_kind[kind]}")
        # A slip of the keyboard must not send a whole category to the fallback unnoticed.
        if missing := [name for name in DEFAULT_CATEGORIES if not self.names(name)]:
            raise ValueError(f"no stream takes {', '.join(missing)}")
        if unknown := sorted(name for name in self.hazardous if not self.names(name)):
            raise ValueError(f"hazardous names {', '.join(unknown)}, which no stream takes")
        return self

    @cached_property
    def _stream_by_kind(self) -> dict[str, str]:
        return {kind: stream for stream, kinds in self.streams.items() for kind in kinds}

    @cached_property
    def version(self) -> str:
        """Changes with what the rules do, and not with their wording."""
        effect = (self.fallback, sorted(self.hazardous), sorted(self._stream_by_kind.items()))
        return f"{self.name}-{hashlib.sha256(repr(effect).encode()).hexdigest()[:8]}"

    def names(self, category: str) -> bool:
        return category in self._stream_by_kind

    def stream_of(self, category: str, grade: str = "") -> str:
        by_category = self._stream_by_kind.get(category, self.fallback)
        return self._stream_by_kind.get(f"{category}/{grade}", by_category)


def shipped_rule_sets() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def rule_set_text(name_or_path: str) -> str:
    shipped = shipped_rule_sets()
    path = _SHIPPED / f"{name_or_path}.toml" if name_or_path in shipped else Path(name_or_path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(_MAX_BYTES + 1)
    except UnicodeDecodeError:
        raise RuleSetError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise RuleSetError(
            f"cannot read the rule set {name_or_path!r} ({error.strerror}):"
            f" expected a TOML file or one of {', '.join(shipped)}"
        ) from None


def parse_rule_set(text: str) -> RuleSet:
    if len(text.encode()) > _MAX_BYTES:
        raise RuleSetError(f"rule set too large: the limit is {_MAX_BYTES // 1024} KB")
    try:
        return RuleSet.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RuleSetError(f"the rule set is not valid TOML: {error}") from None
    except ValidationError as error:
        problems = (
            ": ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
            for problem in error.errors()[:5]
        )
        raise RuleSetError(f"bad rule set: {'; '.join(problems)}") from None


def load_rule_set(name_or_path: str) -> RuleSet:
    return parse_rule_set(rule_set_text(name_or_path))
