"""Plain tables, printed a row at a time so that a long run shows its results as they come."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from google.protobuf.message import Message
    from google.protobuf.timestamp_pb2 import Timestamp


def print_line(line: str) -> None:
    # A file's name must not be able to send the terminal commands.
    print("".join(c if c.isprintable() else "?" for c in line).rstrip(), flush=True)


def print_json(message: "Message", without: str = "") -> None:
    """In the form that the HTTP routes give."""
    from wastelens.client.plain import to_plain

    fields = {name: value for name, value in to_plain(message).items() if name != without}
    print(json.dumps(fields), flush=True)


class Table:
    def __init__(self, widths: dict[str, int]) -> None:
        self._widths = [max(len(title), width) for title, width in widths.items()]
        self._titles = [title.upper() for title in widths]

    def print(self, cells: Sequence[str]) -> None:
        if self._titles:
            titles, self._titles = self._titles, []
            self.print(titles)
        line = "  ".join(
            cell.ljust(width) for cell, width in zip(cells, self._widths, strict=False)
        )
        print_line(line)


def timestamp(time: "Timestamp") -> str:
    return time.ToJsonString()[:19] + "Z"


def print_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table({t: max((len(row[i]) for row in rows), default=0) for i, t in enumerate(titles)})
    for row in rows:
        table.print(row)
