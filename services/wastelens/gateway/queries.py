"""What all routes' options share."""

import re
from datetime import UTC, date, datetime
from typing import Annotated, Self

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)


def _rfc_3339(text: str) -> str:
    # Pydantic would take a bare year for seconds since 1970.
    if not re.match(r"\d{4}-\d\d-\d\d[Tt ]", text):
        raise ValueError(f"expected a time like 2027-01-31T08:00:00Z, got {text[:40]!r}")
    # The "+" of a time zone arrives as a space unless the caller escaped it.
    return re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text)


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError("expected a time in the years 1 to 9999") from None


Time = Annotated[AwareDatetime, BeforeValidator(_rfc_3339), AfterValidator(_in_utc)]


def _day_or_time(text: str) -> date | datetime:
    if not re.match(r"\d{4}-\d\d-\d\d", text):
        raise ValueError(f"expected 2027-01-31 or 2027-01-31T08:00:00Z, got {text[:40]!r}")
    return _TIMES.validate_python(text) if text[10:] else date.fromisoformat(text)


_TIMES: TypeAdapter[datetime] = TypeAdapter(Time)
DayOrTime = Annotated[date | datetime, PlainValidator(_day_or_time, json_schema_input_type=str)]


class Options(BaseModel):
    # A mistyped option that is ignored gives another site's bins, or counts a retry twice.
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, object]) -> dict[str, object]:
        """A form, or firmware that fills in a template, sends `from=` for an option left out."""
        return {name: value for name, value in given.items() if value != ""}

    @classmethod
    def of(cls, request: Request) -> Self:
        """For a busy route: FastAPI's own reading takes as long as all the rest of the gateway."""
        try:
            return cls.model_validate(dict(request.query_params))
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None

    @classmethod
    def described(cls) -> dict[str, object]:
        """For the OpenAPI document of a route that uses `of`."""
        fields = cls.model_json_schema()["properties"].items()
        return {
            "parameters": [{"name": name, "in": "query", "schema": one} for name, one in fields]
        }


class Page(Options):
    page_size: int = Field(0, ge=0, le=10_000)
    page_token: str = ""
