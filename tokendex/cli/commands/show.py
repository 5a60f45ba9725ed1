"""`tokendex show`."""

from __future__ import annotations

import unicodedata
from typing import TYPE_CHECKING, Any

import click

from tokendex.cache import reason
from tokendex.cli import output
from tokendex.cli.inputs.files import InputError
from tokendex.cli.inputs.plan import Loader, Plan, TokenizerSpec
from tokendex.cli.inspection.chat_format import is_tokenizer_alone, show_chat_format
from tokendex.cli.inspection.symbols import Symbols, described
from tokendex.cli.options import (
    given_tokenizers,
    limit_options,
    make_plan,
    open_cache,
    plan_options,
    report_options,
)
from tokendex.cli.output import BAD_INPUT, FAILED, FINE
from tokendex.errors import TokendexError
from tokendex.index import Index, engine_of, state_count

if TYPE_CHECKING:
    from tokendex.cli.inspection.probes import Trace

_SAMPLES = 3
_CONTEXT = 50  # Characters shown before the mark.
_VERDICTS = {
    "match": "The text matches.",
    "unfinished": "The text is the start of a match, but ends too soon.",
    "mismatch": "The text stops matching at position {}.",
    "unspellable": "The pattern allows the text at position {}, but this tokenizer cannot spell it.",
}


@click.command(short_help="Look inside an index.")
@click.argument("manifest", required=False)
@click.argument("name", required=False)
@plan_options
@limit_options
@click.option("--text", help="Mark where this text stops matching, and say what could come next.")
@click.option(
    "--dot",
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Write the automaton as a Graphviz graph, to FILE or else as the only output.",
)
@click.option("--program", is_flag=True, help="Also print the program that the pattern compiles to.")
@report_options
def show(
    manifest: str | None,
    name: str | None,
    text: str | None,
    dot: str | None,
    program: bool,
    cache_dir: str | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Print the states, the size, the notes and sample outputs of one pattern for one tokenizer.

    The pattern comes from the options, or is the entry NAME of a MANIFEST. With no pattern, it prints
    the chat format that it learns from the tokenizer's template, and a sample turn.
    """
    if (manifest, text, dot, program) == (None, None, None, False) and is_tokenizer_alone(options):
        return show_chat_format(given_tokenizers(options)[0], as_json)
    from tokendex.cli.inspection import probes

    plan, cache = make_plan(options, manifest), open_cache(cache_dir)
    if manifest is not None:
        plan = _one_entry(plan, manifest, name, given_tokenizers(options))
    if len(plan.tokenizers) > 1 or len(plan.patterns) > 1:
        raise InputError("Give one --tokenizer, and one --regex, --schema, --grammar or --structure.")
    if dot == "-" and (as_json or program or text is not None):
        raise InputError("--dot takes a FILE when it goes with --text, --program or --json.")
    if not (jobs := Loader(cache.disk).load(plan)):
        return BAD_INPUT
    (job,) = jobs
    try:
        index = cache.look_up(job.source, job.vocabulary, plan.limits).index
    except TokendexError as error:
        raise InputError(job.pattern.explain(error)) from None
    trace = None
    if dot is not None or text is not None:
        symbols = Symbols(probes.whole_pattern(index, job.source, plan.limits), job.source)
        if dot is not None:
            _write_graph(symbols, dot)
        if text is not None:
            trace = probes.trace(symbols, index.vocabulary, text)
    if dot == "-":
        return FINE
    report = _figures(index) | {"samples": probes.samples(index, _SAMPLES)}
    if program:
        report["program"] = engine_of(index).dump()
    if as_json:
        output.say_json(report | ({} if trace is None else {"text": trace._asdict()}))
    else:
        _say_report(report)
        if program:
            click.echo(f"\n{report['program']}", nl=False)
        if trace is not None and text is not None:
            _say_trace(trace, text)
    return FINE if trace is None or trace.verdict == "match" else FAILED


def _one_entry(plan: Plan, manifest: str, name: str | None, given: list[TokenizerSpec]) -> Plan:
    """A --tokenizer that the manifest lists has its revision and its EOS from there by default."""
    from tokendex.cli.inputs.manifest import pattern_named

    if any(not pattern.folder for pattern in plan.patterns):
        raise InputError("Give either a manifest, or one --regex, --schema, --grammar or --structure.")
    pattern = pattern_named(name, plan.patterns, manifest)
    if not given and len(plan.tokenizers) > 1:
        output.say(f"This is for {plan.tokenizers[0].shown}. Choose another with --tokenizer.", err=True)
    listed = {each.shown: each for each in reversed(plan.tokenizers)}
    tokenizers = [
        listed[each.shown]._replace(
            revision=each.revision or listed[each.shown].revision,
            eos_token_ids=each.eos_token_ids or listed[each.shown].eos_token_ids,
        )
        for each in given
    ]
    return Plan(tokenizers or plan.tokenizers[:1], [pattern], plan.limits)


def _write_graph(symbols: Symbols, path: str) -> None:
    from tokendex.cli.inspection.graphviz import dot_lines

    try:
        file = click.open_file(path, "w", encoding="utf-8")
    except OSError as error:  # Status 1 would say that the text does not match.
        raise InputError(f"Cannot write the graph to {path!r}: {reason(error)}.") from None
    with file:
        file.writelines(line + "\n" for line in dot_lines(symbols))


def _figures(index: Index) -> dict[str, Any]:
    return {
        "states": state_count(index),
        "size": len(index.to_bytes()),
        "tokens": len(index.vocabulary),
        "first_tokens": len(index.allowed_tokens(index.initial_state)),
        "notes": index.notes,
    }


def _say_report(report: dict[str, Any]) -> None:
    output.say_table(
        [
            ("states", f"{report['states']:,}"),
            ("size", output.size(report["size"])),
            ("first token", f"{report['first_tokens']:,} of {report['tokens']:,} are allowed"),
            *[("note", note) for note in report["notes"]],
            *[("sample", sample or "(the empty text)") for sample in report["samples"]],
        ]
    )


def _say_trace(trace: Trace, text: str) -> None:
    output.say("")
    output.say(_VERDICTS[trace.verdict].format(trace.position))
    if trace.verdict != "match":
        start = max(trace.position - _CONTEXT, 0)
        before = output.printable("..." * bool(start) + text[start : trace.position])
        output.say(f"  {before}{output.shortened(text[trace.position :], 25)}")
        output.say(" " * (2 + sum(map(_columns, before))) + "^")
    if trace.verdict == "unspellable":
        return
    choices = described(trace.next_characters, trace.next_special_tokens)
    output.say("What could come next: " + ", or ".join(choices + ["the end"] * trace.can_end))


def _columns(char: str) -> int:
    return 0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
