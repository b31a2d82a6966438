"""CSV files, as spreadsheets save and open them."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import charset_normalizer

from wastelens.client import WastelensError
from wastelens.client.errors import invalid

_MAX_BYTES, _MAX_ROWS, _TITLE_LINES = 16 * 2**20, 200_000, 20
# What Excel writes as "CSV UTF-8", as "Unicode text", and in Western Europe and America as "CSV".
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAVE_AGAIN = 'save it as "CSV UTF-8"'


@dataclass(frozen=True)
class Row:
    line: int
    # Only those that are filled in.
    cells: Mapping[str, str]

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except WastelensError as error:
            raise WastelensError(error.code, f"row {self.line}: {error.message}") from None

    def text(self, column: str) -> str:
        if column not in self.cells:
            raise invalid(f"{column} is empty")
        return self.cells[column]

    def number(self, column: str, may_be_thousands: bool = True) -> float:
        text = self.text(column).replace("\N{MINUS SIGN}", "-")
        # Only where the marks between thousands cannot be decimal ones.
        grouped = re.fullmatch(r"\d{1,3}([ '.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", text)
        if grouped and (grouped[1] in " '" or grouped[2] or grouped[3]):
            text, may_be_thousands = text.replace(grouped[1], ""), False
        if not re.fullmatch(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?", text):
            raise invalid(f"{column}: expected a plain number, got {text[:40]!r}")
        if may_be_thousands and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            plain, fraction = re.sub("[.,]", "", text), f"{text}0"
            raise invalid(f"{column}: {text} can be read two ways: write {plain} or {fraction}")
        return float(text.replace(",", "."))


def _plain(title: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", title.lower()))


def read_rows(
    content: bytes, titles: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[Row]:
    """`titles` has each column's other names. Further columns are passed over."""
    if len(content) > _MAX_BYTES:
        raise invalid(f"the limit for a CSV file is {_MAX_BYTES // 2**20} MB")
    decoded = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    if decoded is None or content.startswith((b"PK\3\4", b"\xd0\xcf")) or "\0" in str(decoded):
        raise invalid(f"the file is not a CSV file that can be read: {_SAVE_AGAIN}")
    known = {_plain(t): column for column, others in titles.items() for t in (column, *others)}
    try:
        for delimiter in ",;\t|":
            text = io.StringIO(str(decoded), newline="")
            lines = enumerate(csv.reader(text, delimiter=delimiter, skipinitialspace=True), 1)
            for _, cells in itertools.islice(lines, _TITLE_LINES):
                columns = [known.get(_plain(cell), "") for cell in cells]
                if set(required) <= set(columns) and sum(map(bool, columns)) > 1:
                    return _below(columns, lines)
    except csv.Error as error:
        raise invalid(f"the file is not valid CSV ({error}): {_SAVE_AGAIN}") from None
    raise invalid(
        f"expected a row of titles with {' and '.join(required)}, and one or more of"
        f" {', '.join(name for name in titles if name not in required)}"
    )


def _below(columns: list[str], lines: Iterator[tuple[int, list[str]]]) -> list[Row]:
    if twice := sorted({name for name in columns if name and columns.count(name) > 1}):
        raise invalid(f"two columns stand for {twice[0]}")
    rows = []
    for line, cells in lines:
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise invalid(f"row {line} has more cells than there are titles: is a comma unquoted?")
        pairs = zip(columns, (" ".join(cell.split()) for cell in cells), strict=False)
        if filled := {column: cell for column, cell in pairs if column and cell}:
            rows.append(Row(line, filled))
        if len(rows) > _MAX_ROWS:
            raise invalid(f"the limit for a CSV file is {_MAX_ROWS:,} rows")
    if not rows:
        raise invalid("the file has titles, but no row below them")
    return rows


def _inert(cell: object) -> object:
    """A spreadsheet would run such a text as a formula, also after a ; that it splits at."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+@-])", r"\1'", cell) if isinstance(cell, str) else cell


def write_rows(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([titles, *(map(_inert, row) for row in rows)])
    # Without the mark, Excel takes the file for its own code page.
    return text.getvalue().encode("utf-8-sig")
