"""Messages as the JSON of the HTTP routes and the commands.

Unlike protobuf's own JSON: every field is there, numbers are numbers, and PERIOD_DAY is "day".
"""

import base64
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.message import Message

from wastelens.client.errors import invalid

M = TypeVar("M", bound=Message)
_Convert = Callable[[Any], Any]


@cache
def _short_names(enum: Any) -> dict[str, int]:
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {v.name.removeprefix(prefix).lower() if v.number else "": v.number for v in enum.values}


def _one_value(field: Any) -> _Convert:
    if field.message_type:
        is_time = field.message_type.name == "Timestamp"
        return (lambda time: time.ToJsonString()) if is_time else to_plain
    if field.enum_type:
        return {number: name for name, number in _short_names(field.enum_type).items()}.get
    if field.type == FieldDescriptor.TYPE_BYTES:
        return lambda content: base64.b64encode(content).decode()
    if field.type in (FieldDescriptor.TYPE_FLOAT, FieldDescriptor.TYPE_DOUBLE):
        return lambda number: round(number, 6)
    return lambda value: value


def _all_values(field: Any) -> _Convert:
    if field.message_type and field.message_type.GetOptions().map_entry:
        each = _one_value(field.message_type.fields_by_name["value"])
        return lambda entries: {key: each(entries[key]) for key in sorted(entries)}
    one = _one_value(field)
    return (lambda values: [one(value) for value in values]) if field.is_repeated else one


@cache
def _fields(descriptor: Any) -> list[tuple[str, bool, _Convert]]:
    return [(field.name, field.has_presence, _all_values(field)) for field in descriptor.fields]


def to_plain(message: Message) -> dict[str, Any]:
    """A field that is unset is None."""
    return {
        name: None if may_lack and not message.HasField(name) else convert(getattr(message, name))
        for name, may_lack, convert in _fields(message.DESCRIPTOR)
    }


def from_plain(kind: type[M], fields: Mapping[str, Any]) -> M:
    given = {name: value for name, value in fields.items() if value is not None}
    for field in kind.DESCRIPTOR.fields:
        if field.enum_type and field.name in given:
            names, value = _short_names(field.enum_type), str(given[field.name])
            if value not in names:
                expected = ", ".join(filter(None, names))
                raise invalid(f"{field.name}: expected one of {expected}, got {value[:80]!r}")
            given[field.name] = names[value]
    try:
        return ParseDict(given, kind())
    except ParseError as error:
        raise invalid(str(error).partition("\n")[0][:300]) from None
