"""What the commands print. Every line passes through `printable`, so a pattern stays text."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import click

from tokendex.index import Source

T = TypeVar("T")
FINE, FAILED, BAD_INPUT = 0, 1, 2

_bars: list[Any] = []


def printable(text: str) -> str:
    """Escape what a terminal would act on or hide: control codes, line breaks, marks of direction."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(line: str, *, err: bool = False) -> None:
    with _bars[-1].external_write_mode() if _bars else contextlib.nullcontext():
        click.echo(printable(line), err=err)


def complain(message: str) -> None:
    say("Error: " + one_line(message), err=True)


def one_line(message: str) -> str:
    return " ".join(line.strip() for line in message.split("\n") if line.strip())


def say_json(report: object) -> None:
    click.echo(json.dumps(report, indent=2))


def say_table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def progress(items: Iterable[T], total: int | None = None, *, unit: str = "file") -> Iterator[T]:
    """The items, with a bar on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from tqdm import tqdm

    with tqdm(items, total=total, unit=unit, leave=False) as bar:
        _bars.append(bar)
        try:
            yield from bar
        finally:
            _bars.remove(bar)


def size(count: float) -> str:
    if count < 1024:
        return f"{count:.0f} B"
    for unit in "KiB", "MiB", "GiB", "TiB":  # noqa: B007
        count /= 1024
        if count < 1024:
            break
    return f"{count:.1f} {unit}"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:.1f} s"


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def entries(number: int) -> str:
    return counted(number, "entry", "entries")


def shortened(text: str, width: int = 70) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def source_fields(source: Source) -> dict[str, Any]:
    return {"kind": source.kind, "pattern": source.text, "options": json.loads(source.options)}


def problem_fields(problems: dict[str, str]) -> list[dict[str, str]]:
    return [{"file": name, "problem": problem} for name, problem in problems.items()]
