"""`tokendex warm`."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import click

from tokendex.cache import INDEX, MISS, Compiler, Disk, Tiers, compile_timed, read_entry, reason
from tokendex.cli import output
from tokendex.cli.inputs.logs import logged_jobs
from tokendex.cli.inputs.plan import Job, Loader
from tokendex.cli.options import (
    given_tokenizers,
    limit_options,
    make_plan,
    open_cache,
    plan_options,
    report_options,
)
from tokendex.cli.output import BAD_INPUT, FAILED, FINE
from tokendex.errors import FormatError, TokendexError
from tokendex.frontends.expression import Limits
from tokendex.index import Index, likely_mistakes


class _Result(NamedTuple):
    job: Job
    outcome: str  # "hit", "compiled" or "failed"
    seconds: float = 0.0
    size: int = 0
    error: str | None = None
    status: int = FINE
    name: str = ""  # of its entry, if that is stored
    mistakes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        names = {"name": self.job.pattern.shown, "tokenizer": self.job.tokenizer.shown}
        figures = {field: getattr(self, field) for field in ("outcome", "seconds", "size", "error")}
        return names | output.source_fields(self.job.source) | {"key": self.name or _name(self.job)} | figures


@click.command(short_help="Compile what the cache lacks.")
@click.argument("manifest", required=False)
@click.option(
    "--log",
    "logs",
    multiple=True,
    metavar="FILE",
    help="Warm what a run with TOKENDEX_LOG=FILE asked for. Repeatable.",
)
@plan_options
@limit_options
@click.option("--jobs", type=click.IntRange(min=1), help="How many compiles at once. By default, all cores.")
@report_options
def warm(
    manifest: str | None,
    logs: tuple[str, ...],
    jobs: int | None,
    cache_dir: str | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Compile every pattern for every tokenizer, unless the cache has it, and work out its masks ahead.

    They come from a TOML MANIFEST, from the options and from logs.
    """
    plan, cache = make_plan(options, manifest, has_log=bool(logs)), open_cache(cache_dir)
    if (disk := cache.disk) is None:
        cause = "TOKENDEX_DISABLE is set" if cache.settings.disable else "there is no cache directory"
        raise click.ClickException(f"Nothing can be stored, because {cause}.")
    loader = Loader(disk)
    work, errors = loader.load(plan), loader.errors
    if logs:
        planned = set(map(_name, work))
        logged = logged_jobs(logs, given_tokenizers(options), loader, disk)
        work += [job for job in logged if _name(job) not in planned]
    results = []
    for result in output.progress(_run(cache, disk, work, plan.limits, jobs), len(work), unit="entry"):
        results.append(result)
        for mistake in result.mistakes:
            output.say(f"Warning: {result.job}: {mistake}", err=True)
        if result.error is not None:
            output.complain(f"{result.job}: {result.error}")
        elif not as_json:
            figures = f"{output.duration(result.seconds):>10}{output.size(result.size):>11}"
            output.say(f"{result.outcome:8}{figures}  {result.job}")
    if cache.masks is not None:
        cache.masks.save()
    results = [_unless_evicted(result, disk) for result in results]
    outcomes = [result.outcome for result in results]
    totals = {outcome: outcomes.count(outcome) for outcome in ("hit", "compiled", "failed")}
    if as_json:
        output.say_json(totals | {"entries": [result.to_json() for result in results], "errors": errors})
    elif len(results) > 1:
        summary = ", ".join(f"{number:,} {word}" for word, number in totals.items() if number)
        output.say(f"{output.entries(len(results))}: {summary}.")
    return max([BAD_INPUT if errors else FINE, *(result.status for result in results)])


def _run(
    cache: Tiers, disk: Disk, work: list[Job], limits: Limits | None, jobs: int | None
) -> Iterator[_Result]:
    """Threads look up and store, as in any process that uses the cache. Only the compiles go elsewhere."""
    missing = {name for name in map(_name, work) if disk.store.size_of(name) is None}
    jobs = min(jobs or _cores(), len(work))
    if jobs <= 1:
        yield from (_warm(cache, disk, job, limits, compile_timed) for job in work)
        return
    from concurrent.futures import ThreadPoolExecutor

    from tokendex.cli.workers import Workers

    threads = ThreadPoolExecutor(jobs)
    with contextlib.closing(Workers()) as workers:
        compiler = workers.compile if len(missing) > 1 else compile_timed
        try:
            yield from threads.map(lambda job: _warm(cache, disk, job, limits, compiler), work)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def _warm(cache: Tiers, disk: Disk, job: Job, limits: Limits | None, compiler: Compiler) -> _Result:
    from tokendex.cache.admin import warmed_entry

    start, compile_ns = time.perf_counter(), 0

    def timed(*arguments: Any) -> tuple[Index, int]:
        """The compile's own time, without a worker's start or a wait for another process."""
        nonlocal compile_ns
        index, compile_ns = compiler(*arguments)
        return index, compile_ns

    try:
        title = job.pattern.title
        # The cache compiles a structure itself, so that it keeps each tool for the structures that share it.
        own = None if job.source.kind == "structure" else timed
        found = cache.look_up(job.source, job.vocabulary, limits, title, own)
        index, name, store_error = found.index, found.name, found.store_error
        data = None if store_error else disk.read(name)
        if data is None:
            return _not_stored(job, disk.store.directory, _why_absent(disk, store_error))
        warmed = None if disk.store.read_only else warmed_entry(name, data, index, title, limits, timed)
    except TokendexError as error:
        is_named = job.pattern.shown == job.pattern.text  # Else the job's own name is not that of its file.
        message = output.one_line(str(error)) if is_named else job.pattern.with_file(error)
        return _Result(job, "failed", error=message, status=BAD_INPUT)
    except Exception as error:
        return _Result(job, "failed", error=f"{type(error).__name__}: {reason(error)}.", status=FAILED)
    with contextlib.suppress(OSError):  # The entry serves as it is, but `export` needs its vocabulary.
        disk.write_vocabulary(job.vocabulary)
    best = warmed or data
    if warmed is not None:
        try:
            disk.write_entry(_name(job), warmed, job.vocabulary)
            name, data = _name(job), warmed
        except OSError as error:  # The entry that is there still serves.
            disk.report_write(error)
    shared = None if disk.store.read_only else cache.shared
    if shared and not _is_warmed_in_shared_store(cache, job) and not shared.put(_name(job), best):
        return _not_stored(job, shared.label, shared.fault)
    seconds = compile_ns / 1e9 or time.perf_counter() - start
    verdict = "compiled" if found.outcome == MISS else "hit"
    return _Result(job, verdict, seconds, len(data), name=name, mistakes=tuple(likely_mistakes(index)))


def _is_warmed_in_shared_store(cache: Tiers, job: Job) -> bool:
    found = cache.read_shared(job.key, job.vocabulary)
    try:
        return found is not None and read_entry(found.name, found.entry).is_warmed
    except FormatError:
        return False


def _unless_evicted(result: _Result, disk: Disk) -> _Result:
    if result.error is None and disk.store.size_of(result.name) is None:
        result = _not_stored(result.job, disk.store.directory, _why_absent(disk))
        output.complain(f"{result.job}: {result.error}")
    return result


def _not_stored(job: Job, place: str, cause: str) -> _Result:
    return _Result(job, "failed", error=f"Cannot store it in {place}: {cause}.", status=FAILED)


def _why_absent(disk: Disk, store_error: Exception | None = None) -> str:
    if store_error is not None:
        return reason(store_error)
    if disk.store.read_only:
        return "TOKENDEX_READ_ONLY is set"
    return f"it was removed again; raise TOKENDEX_MAX_SIZE, which is {output.size(disk.store.max_size)}"


def _name(job: Job) -> str:
    return job.key.digest + INDEX


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
