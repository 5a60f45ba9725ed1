"""`tokendex verify`."""

from __future__ import annotations

import contextlib

import click

from tokendex.cache import read_entry, reason
from tokendex.cli import output
from tokendex.cli.entries import describe
from tokendex.cli.options import open_store, report_options
from tokendex.cli.output import FAILED, FINE
from tokendex.errors import FormatError


@click.command(short_help="Check every file.")
@click.option("--rebuild", is_flag=True, help="Also compile each entry again, and compare.")
@click.option("--fix", is_flag=True, help="Remove what fails.")
@report_options
def verify(rebuild: bool, fix: bool, cache_dir: str | None, as_json: bool) -> int:
    """Check every file against its checksums and its key."""
    from tokendex.cache.admin import Auditor

    store = open_store(cache_dir, writable=fix)
    names, problems = sorted(file.name for file in store.scan()), {}
    auditor = Auditor(lambda name: store.get(name, touch=False), names)
    for name in output.progress(names):
        data = None
        try:
            if (data := store.get(name, touch=False)) is not None:
                auditor.check(name, data, rebuild=rebuild)
        except (FormatError, OSError) as error:
            problems[name] = f"{output.one_line(reason(error))}."
            with contextlib.suppress(FormatError):
                entry = read_entry(name, data or b"")
                problems[name] += f" It is {describe(entry)} for {entry.parts.tokenizer}."
    if fix:
        store.remove(problems)
        store.tidy()
    if as_json:
        failed = output.problem_fields(problems)
        output.say_json({"checked": len(names), "failed": failed, "removed": len(problems) if fix else 0})
    else:
        for name, problem in problems.items():
            output.say(f"{'removed' if fix else 'failed'}  {name}: {problem}")
        remedy = " and removed" if fix else ". `tokendex verify --fix` removes what fails"
        verdict = f"{len(problems):,} failed{remedy}" if problems else "all are sound"
        output.say(f"Checked {output.counted(len(names), 'file')}: {verdict}.")
    return FAILED if problems and not fix else FINE
