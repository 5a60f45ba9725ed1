"""`tokendex check`: is the cache warm? It compiles nothing and writes nothing."""

from __future__ import annotations

from typing import Any, NamedTuple

import click

from tokendex.cache import KeyParts, Tiers
from tokendex.cli import output
from tokendex.cli.entries import read_entries
from tokendex.cli.inputs.files import InputError
from tokendex.cli.inputs.logs import read_look_ups
from tokendex.cli.inputs.plan import Loader
from tokendex.cli.options import given, make_plan, open_cache, plan_options, report_options
from tokendex.cli.output import BAD_INPUT, FAILED, FINE


class _Findings(NamedTuple):
    hits: int
    misses: list[tuple[str, KeyParts]]  # each with the name that the user knows it by
    errors: list[str]
    status: int = FINE  # of the errors


@click.command(short_help="Fail unless the cache is warm.")
@click.argument("manifest", required=False)
@click.option("--log", metavar="FILE", help="Check the look-ups of a run that had TOKENDEX_LOG=FILE.")
@click.option("--min-hit-rate", type=float, default=1.0, metavar="R", help="From 0 to 1. By default 1.")
@plan_options
@report_options
def check(
    manifest: str | None,
    log: str | None,
    min_hit_rate: float,
    cache_dir: str | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Fail if too few of a MANIFEST's entries, or of a log's look-ups, are hits.

    It names each miss and, where a near entry exists, the part of the key that changed.
    """
    if not 0 <= min_hit_rate <= 1:
        raise InputError(f"--min-hit-rate must be from 0 to 1, such as 0.95; got {min_hit_rate:g}.")
    if (log is None) == (manifest is None and not given(options)):
        raise InputError("Give either a manifest or --log FILE.")
    cache = open_cache(cache_dir, read_only=True, log="")
    findings = _check_plan(cache, options, manifest) if log is None else _check_log(log)
    total = findings.hits + len(findings.misses)
    rate = findings.hits / total if total else 0.0
    status = max(findings.status, FINE if total and rate >= min_hit_rate else FAILED)
    misses = _explain(findings.misses, cache, from_log=log is not None)
    if as_json:
        figures = {"passed": status == FINE, "hits": findings.hits, "misses": len(misses), "hit_rate": rate}
        output.say_json(figures | {"missed": misses, "errors": findings.errors})
        return status
    for line in dict.fromkeys("miss  {name} for {tokenizer}: {reason}".format_map(miss) for miss in misses):
        output.say(line)
    if total:
        shown_rate = findings.hits * 1000 // total / 1000  # Rounded up, one miss in 3,000 would read as 100%.
        share = f"{findings.hits:,} of {total:,} hit ({shown_rate:.1%}), and {min_hit_rate:.1%} must"
        output.say(f"{'Failed' if status else 'Passed'}: {share}.")
    return status


def _check_plan(cache: Tiers, options: dict[str, Any], manifest: str | None) -> _Findings:
    loader = Loader(cache.disk)
    jobs, errors = loader.load(make_plan(options, manifest)), loader.errors
    if cache.settings.disable:
        output.complain("TOKENDEX_DISABLE is set, so every look-up is a miss.")
    misses = []
    for job in output.progress(jobs, unit="entry"):
        key = job.key
        if not (cache.read_disk(key, job.vocabulary) or cache.read_shared(key, job.vocabulary)):
            misses.append((job.pattern.shown, KeyParts.of(key, job.vocabulary, job.pattern.title)))
    return _Findings(len(jobs) - len(misses), misses, errors, BAD_INPUT if errors else FINE)


def _check_log(path: str) -> _Findings:
    look_ups, error = read_look_ups(path)
    if error:  # A line that is lost may be the miss.
        output.complain(error)
    misses = [
        (output.shortened(parts.source.text), parts) for outcome, parts in look_ups if outcome == "miss"
    ]
    return _Findings(len(look_ups) - len(misses), misses, [error] if error else [], FAILED if error else FINE)


def _explain(misses: list[tuple[str, KeyParts]], cache: Tiers, *, from_log: bool) -> list[dict[str, Any]]:
    from tokendex.cache.admin import Neighbours, changed_parts

    store = cache.disk.store if cache.disk and misses else None
    # A run stores what it misses. Such an entry was not there to be near.
    missed = {parts.name: parts for _, parts in misses}
    entries = read_entries(store) if store else []
    stored = Neighbours(entry.parts for file, entry in entries if entry and file.name not in missed)
    reports: dict[str, dict[str, Any]] = {}
    for parts in missed.values():
        near = stored.nearest(parts)
        changed = changed_parts(parts, near) if near else []
        if not from_log and store and store.size_of(parts.name) is not None:
            near, changed, why = None, [], "its file is damaged or cannot be read"
        elif near:
            other = output.shortened(near.source.text) if "pattern" in changed else near.tokenizer
            why = f"{' and '.join(changed)} changed (the near entry is for {other})"
        else:
            why = "no entry is near it"
        reports[parts.name] = {"changed": changed, "near": near and near.name, "reason": why}
    return [
        {"name": shown, "tokenizer": parts.tokenizer}
        | output.source_fields(parts.source)
        | {"key": parts.name}
        | reports[parts.name]
        for shown, parts in misses
    ]
