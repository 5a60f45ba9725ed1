"""The reports that two commands share: of files removed, and of files copied."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tokendex.cache import INDEX, Stored
from tokendex.cli import output
from tokendex.cli.output import FAILED, FINE

if TYPE_CHECKING:
    from tokendex.cache import Transfer


def say_removed(files: list[Stored], as_json: bool) -> None:
    entries = sum(file.name.endswith(INDEX) for file in files)
    freed = sum(file.size for file in files)
    if as_json:
        output.say_json({"entries": entries, "files": len(files), "size": freed})
    else:
        output.say(f"Removed {output.entries(entries)}, and freed {output.size(freed)}.")


def say_transfer(transfer: Transfer, summary: str, as_json: bool) -> int:
    for name, problem in transfer.refused.items():
        output.complain(f"{name} is left out. {problem}")
    if as_json:
        failed = output.problem_fields(transfer.refused)
        output.say_json({"entries": transfer.entries, "files": len(transfer.names), "failed": failed})
    else:
        output.say(summary)
    return FAILED if transfer.refused else FINE
