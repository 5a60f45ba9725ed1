"""`tokendex generate`: a JSON line for each prompt's answer."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from xxhash import xxh3_64_hexdigest

from tokendex.cli import output
from tokendex.cli.answers import resume
from tokendex.cli.inputs.files import InputError, load_schema, schema_documents
from tokendex.cli.inputs.prompts import PromptRow, read_prompts
from tokendex.cli.options import given, schema_options
from tokendex.cli.output import BAD_INPUT, FINE
from tokendex.errors import TokendexError
from tokendex.index import Source, regex_source, schema_source

if TYPE_CHECKING:
    from tokendex.generation.generator import Answer


def _named_values(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> Any:
    values: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not name or not equals:
            raise InputError(f"{option.opts[0]} takes NAME=VALUE; got {pair!r}.")
        values[name] = text
        with contextlib.suppress(ValueError):  # As a string, "False" would be true.
            values[name] = json.loads(text.lower() if text in ("True", "False") else text)
    return values or None


_NAMED: dict[str, Any] = {"multiple": True, "metavar": "NAME=VALUE", "callback": _named_values}


@click.command(short_help="Answer prompts with a model.")
@click.option("--model", required=True, metavar="NAME", help="A hub name, a folder or a GGUF file.")
@click.option("--load", **_NAMED, help="An option for loading it, such as dtype=float32. Repeatable.")
@click.option("--prompt", metavar="TEXT", help="One prompt.")
@click.option("--input", "input_file", metavar="FILE", help='JSON lines, each as {"prompt": "..."}.')
@click.option("--output", "output_file", metavar="FILE", help="Add the answers here, and skip those it has.")
@click.option("--regex", help="A pattern for the answer.")
@click.option("--schema", metavar="FILE", help="A file or module:Model, for an answer in JSON.")
@click.option(
    "--batch-size", type=click.IntRange(1), default=1, metavar="N", help="Prompts that run together."
)
@click.option("--max-new-tokens", type=int, help="By default, what the context has left.")
@click.option("--max-thinking-tokens", type=int, help="The most tokens of a thought.")
@click.option("--temperature", type=float, help="0 is greedy. Sampling defaults to the model's own.")
@click.option("--top-k", type=int, help="Draw from so many of the likeliest tokens.")
@click.option("--top-p", type=float, help="Draw from the likeliest tokens that add up to this.")
@click.option("--min-p", type=float, help="Draw from the tokens with this share of the best one's chance.")
@click.option("--repetition-penalty", type=float, help="Above 1, it makes a repeated token less likely.")
@click.option("--seed", type=int, help="The first row's. Each later row's is one more.")
@click.option("--no-drafts", "drafts", flag_value=False, default=True, help="Take one token a pass.")
@click.option("--raw", is_flag=True, help="Continue a prompt's text, with no chat template.")
@click.option("--variable", "template_variables", **_NAMED, help="For the chat template. Repeatable.")
@schema_options
def generate(
    model: str,
    load: dict[str, Any] | None,
    prompt: str | None,
    input_file: str | None,
    output_file: str | None,
    regex: str | None,
    schema: str | None,
    batch_size: int,
    **options: Any,
) -> int:
    """Write a JSON line for each prompt's answer. Run it again to go on where it stopped."""
    from tokendex.generation.generator import Generator, checked_settings

    if (prompt is None) == (input_file is None):
        raise InputError("Give either a --prompt or an --input file of them.")
    settings = given(options)
    wanted, source = _output(regex, schema, checked_settings(settings).schema_options, settings)
    rows = [PromptRow(1, prompt, {})] if input_file is None else read_prompts(input_file)
    decisive = {name: value for name, value in settings.items() if name not in ("drafts", "documents")}
    run = json.dumps([model, load, source, decisive], sort_keys=True)
    keys = {row.number: xxh3_64_hexdigest(json.dumps([run, row.prompt, row.fields]).encode()) for row in rows}
    done = resume(Path(output_file), keys) if output_file else {}
    failed = sum("error" in record for record in done.values())
    cut = sum(record.get("finish_reason") == "length" for record in done.values())
    if left := [row for row in rows if row.number not in done]:
        if not sys.stderr.isatty():
            os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        generator = Generator(model, **load or {})
        generator.batch([], wanted, **settings)  # An output that cannot be enforced is no fault of a row.

        def answer(group: list[PromptRow]) -> list[Answer]:
            seed = {"seed": settings["seed"] + group[0].number - 1} if "seed" in settings else {}
            if len(group) == 1:
                return [generator(group[0].prompt, wanted, **settings | seed)]
            prompts = [row.prompt for row in group]
            return generator.batch(prompts, wanted, batch_size=batch_size, **settings | seed)

        with open(output_file, "a", encoding="utf-8") if output_file else contextlib.nullcontext() as file:
            for row, fields in output.progress(_results(left, batch_size, answer), len(left), unit="row"):
                line = json.dumps({"row": row.number, **row.fields, **fields, "key": keys[row.number]})
                print(line, file=file, flush=True) if file else output.say(line)
                cut += fields.get("finish_reason") == "length"
                if "error" in fields:
                    failed += 1
                    output.complain(f"Row {row.number}: {fields['error']}")
    if output_file:
        before = f", {len(done):,} of them from before" * bool(done)
        output.say(f"{output.counted(len(rows), 'row')}{before}: {failed:,} failed, {cut:,} cut.", err=True)
    return BAD_INPUT if failed else FINE


def _output(
    regex: str | None, schema: str | None, options: dict[str, Any], settings: dict[str, Any]
) -> tuple[Any, Source | None]:
    """What the generator takes, and its description. A schema's documents join the settings."""
    if schema is None:
        if options:
            raise InputError(f"--{next(iter(options)).replace('_', '-')} applies only to --schema.")
        return (None, None) if regex is None else (_compiled(regex), regex_source(regex))
    if regex is not None:
        raise InputError("Give a --regex or a --schema, not both.")
    loaded = load_schema(schema, "")
    settings["documents"] = schema_documents(loaded, schema, "", options) or None
    source = schema_source(loaded, **options | {"documents": settings["documents"]})
    # A float would lose the last digits of a long bound.
    return json.loads(loaded, parse_float=_exact) if isinstance(loaded, str) else loaded, source


def _exact(text: str) -> Any:
    from decimal import Decimal

    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


def _compiled(regex: str) -> re.Pattern[str]:
    try:
        return re.compile(regex)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"--regex is not a pattern that Python reads: {error}.") from None


def _results(
    rows: list[PromptRow], size: int, answer: Callable[[list[PromptRow]], list[Answer]]
) -> Iterator[tuple[PromptRow, dict[str, Any]]]:
    for start in range(0, len(rows), size):
        group = rows[start : start + size]
        try:
            if error := next((row.error for row in group if row.error), None):
                raise InputError(error)
            answers = answer(group)
        except TokendexError as error_of_one:
            yield from (
                _results(group, 1, answer) if len(group) > 1 else [(group[0], {"error": str(error_of_one)})]
            )
        else:
            yield from zip(group, map(_fields, answers), strict=True)


def _fields(answer: Answer) -> dict[str, Any]:
    fields: dict[str, Any] = {"text": answer.text, "finish_reason": answer.finish_reason}
    if answer.finish_reason != "length":
        try:
            value, plain = answer.value, answer.partial
            if isinstance(value, Enum):  # Its bare label is no JSON.
                from pydantic_core import to_jsonable_python

                value = to_jsonable_python(value)
            elif plain is not None or not isinstance(value, str):
                value = plain
            json.dumps(value, allow_nan=False)
        except Exception as error:  # A user's own validator can raise anything.
            fields["error"] = output.one_line(f"{type(error).__name__}: {error}")
        else:
            fields["value"] = value
    if answer.reasoning:
        fields["reasoning"] = answer.reasoning
    return fields | {"tokens": len(answer.token_ids), "forward_passes": answer.forward_passes}
