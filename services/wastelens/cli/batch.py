"""One call for each of many files, with a progress bar and a line or rows for each answer."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import click
import loky
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from wastelens.cli.tables import Table
from wastelens.client import Answer, Classification, WastelensError
from wastelens.client.limits import NOT_AN_IMAGE, TOO_LARGE
from wastelens.client.requests import printable
from wastelens.runtime.cores import map_ahead
from wastelens.vision.files import image_files

Result = TypeVar("Result", bound=Answer | Classification)
_MAX_CALLS_AT_ONCE = 16


def expand(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the pictures below it; an empty one for itself, to be reported."""
    files = (f for path in paths for f in (path.is_dir() and image_files(path)) or [path])
    # A file that is named twice must not be counted twice.
    return list({file.absolute(): file for file in files}.values())


def answer_all(
    files: Sequence[Path],
    call: Callable[[Path], Result],
    table: Table | None,
    rows: Callable[[Result], list[list[str]]],
) -> None:
    """Print JSON if there is no table. Exits with 1 if any file failed."""

    def attempt(file: Path) -> Result | str:
        try:
            return call(file)
        except IsADirectoryError:
            return "no pictures in this folder"
        except OSError as error:
            return f"{error.strerror}: {printable(error.filename or file)}"
        except WastelensError as error:
            if error.message.startswith((NOT_AN_IMAGE, TOO_LARGE)):
                return error.message
            raise

    failures, at_once = 0, min(loky.cpu_count() + 1, _MAX_CALLS_AT_ONCE)
    with ThreadPoolExecutor(at_once) as pool:
        results = _with_progress(map_ahead(pool, attempt, files, 2 * at_once), len(files))
        for result, file in zip(results, files, strict=True):
            failures += isinstance(result, str)
            if table is None:
                fields = {"error": result} if isinstance(result, str) else asdict(result)
                print(json.dumps({"file": str(file)} | fields), flush=True)
            elif isinstance(result, str):
                table.print([printable(file), f"error: {result}"])
            else:
                for number, row in enumerate(rows(result)):
                    table.print(["" if number else printable(file), *row])
    if failures:
        raise click.ClickException(f"{failures} of {len(files)} files failed")


def _with_progress(results: Iterator[Any], total: int) -> Iterator[Any]:
    console = Console(stderr=True, soft_wrap=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=total < 2 or not console.is_terminal,
        # On a terminal, results scroll above the bar; a pipe keeps its own stream.
        redirect_stdout=sys.stdout.isatty(),
    ) as progress:
        yield from progress.track(results, total, description="")
