"""The options that several commands share, and what they stand for."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from tokendex.cache import DIRECTORY_VARIABLE, FileStore, Tiers, read_settings
from tokendex.cli.inputs.files import SYNTAXES, InputError
from tokendex.cli.inputs.plan import PatternSpec, Plan, TokenizerSpec
from tokendex.frontends.expression import Limits
from tokendex.frontends.schema import KEY_ORDERS

F = TypeVar("F", bound=Callable[..., Any])
# No request waits on a command, and a store that is slow for a moment should not fail it.
_SHARED_TIMEOUT = 5


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


cache_dir_option = click.option(
    "--cache-dir",
    metavar="DIR",
    help=f"The cache's directory. By default {DIRECTORY_VARIABLE}, or the user's.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
report_options = _together(cache_dir_option, json_option)


def _files_by_uri(
    context: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str] | None:
    files: dict[str, str] = {}
    for pair in pairs:
        uri, _, file = pair.rpartition("=")
        if not uri or not file or files.setdefault(uri, file) != file:
            raise InputError(f"--documents takes URI=FILE, once for each URI; got {pair!r}.")
    return files or None


_SCHEMA_OPTIONS: dict[str, dict[str, Any]] = {
    "whitespace": {"metavar": "REGEX", "help": "What may stand between JSON tokens."},
    "key_order": {"type": click.Choice(KEY_ORDERS), "help": "The order of an object's keys."},
    "additional_properties": {
        "is_flag": True,
        "default": None,
        "help": "Allow properties that a schema does not list.",
    },
    "max_depth": {"type": int, "help": "How deep recursive and free-form values may nest."},
    "max_length": {"type": int, "help": "What a larger maxLength narrows to."},
    "max_items": {"type": int, "help": "What a larger maxItems narrows to."},
    "max_digits": {"type": int, "help": "The digits on each side of a number's point."},
    "ignore": {"multiple": True, "metavar": "KEYWORD", "help": "Leave a keyword unenforced. Repeatable."},
    "nullable": {"default": None, "help": "Honour OpenAPI's nullable: true under any draft, or never."},
    "documents": {
        "multiple": True,
        "metavar": "URI=FILE",
        "callback": _files_by_uri,
        "help": "The file for a $ref that is no relative path. Repeatable.",
    },
}
_SWITCHES = {"nullable": "--nullable/--no-nullable"}
_OPTIONS_OF = {
    "regex": ["leading_space"],
    "schema": ["leading_space", *_SCHEMA_OPTIONS],
    "grammar": ["syntax"],
    "structure": [*_SCHEMA_OPTIONS],
}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


schema_options = _together(
    *(click.option(_SWITCHES.get(name, _flag(name)), **each) for name, each in _SCHEMA_OPTIONS.items())
)
# A command takes these as `**options`, and hands them to `make_plan`.
plan_options = _together(
    click.option("--tokenizer", multiple=True, metavar="NAME", help="A hub name or a path. Repeatable."),
    click.option("--revision", help="The tokenizer's revision on the hub."),
    click.option(
        "--eos", multiple=True, type=int, metavar="ID", help="An EOS id, in place of its own. Repeatable."
    ),
    click.option("--regex", multiple=True, help="A pattern. Repeatable."),
    click.option("--schema", multiple=True, metavar="FILE", help="A file or module:Model. Repeatable."),
    click.option("--grammar", multiple=True, metavar="FILE", help="In GBNF or Lark. Repeatable."),
    click.option("--syntax", type=click.Choice(SYNTAXES), help="A grammar's. By default its file's ending."),
    click.option("--structure", multiple=True, metavar="FILE", help="A structural tag. Repeatable."),
    click.option("--leading-space", is_flag=True, default=None, help="Allow one space before the match."),
    schema_options,
)
limit_options = _together(
    click.option("--max-states", type=int, help="The most states that a compile may make."),
    click.option("--max-work", type=int, help="The most work that a compile may do."),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user wrote."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def make_plan(options: dict[str, Any], manifest: str | None = None, *, has_log: bool = False) -> Plan:
    """What `plan_options` and `limit_options` ask for, added to a manifest if there is one.

    A log brings patterns and tokenizers of its own, so beside one the plan may be empty.
    """
    options = given(options)
    _require(options, ["revision", "eos"], "tokenizer")
    for name in options:
        if kinds := [kind for kind, names in _OPTIONS_OF.items() if name in names]:
            _require(options, [name], *kinds)
    plan = Plan([], [])
    if manifest is not None:
        from tokendex.cli.inputs.manifest import read_manifest

        plan = read_manifest(manifest)

    def pick(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if name in options}

    plan.tokenizers.extend(given_tokenizers(options))
    for kind, names in _OPTIONS_OF.items():
        plan.patterns.extend(PatternSpec(kind, text, pick(*names)) for text in options.get(kind, ()))
    if not plan.tokenizers and (plan.patterns or not has_log):
        raise InputError(f"{manifest} lists no `tokenizers`." if manifest else "Give a --tokenizer.")
    if not plan.patterns and not has_log:
        missing = f"{manifest} has nothing under [regex], [schema], [grammar] or [structure]."
        raise InputError(missing if manifest else "Give a --regex, a --schema, a --grammar or a --structure.")
    if limits := pick("max_states", "max_work"):
        try:
            return plan._replace(limits=Limits(**limits))
        except ValueError as error:
            raise InputError(str(error)) from None
    return plan


def given_tokenizers(options: dict[str, Any]) -> list[TokenizerSpec]:
    revision, eos = options.get("revision"), options.get("eos") or None
    return [TokenizerSpec(name, name, revision, eos) for name in options.get("tokenizer", ())]


def _require(options: dict[str, Any], names: list[str], *needed: str) -> None:
    for name in names:
        if name in options and options.keys().isdisjoint(needed):
            raise InputError(f"{_flag(name)} applies only to {' or '.join(map(_flag, needed))}.")


def open_cache(cache_dir: str | None, **arguments: Any) -> Tiers:
    """Unlike a request, a command refuses a bad `TOKENDEX_*` variable."""
    if cache_dir == "":
        raise InputError("--cache-dir is empty.")
    if not os.environ.get("TOKENDEX_SHARED_TIMEOUT"):
        arguments["shared_timeout"] = _SHARED_TIMEOUT
    try:
        return Tiers(read_settings(strict=True, directory=cache_dir, **arguments))
    except ValueError as error:
        raise InputError(str(error)) from None


def open_store(cache_dir: str | None, *, writable: bool = False) -> FileStore:
    """The directory's files, which can be looked after even while the cache is turned off."""
    disk = open_cache(cache_dir, disable=False).disk
    if disk is None:
        raise click.ClickException("There is no cache directory. Give a --cache-dir.")
    if os.path.isfile(disk.store.directory):
        raise click.ClickException(f"{disk.store.directory} is a file, and not a cache's directory.")
    if writable and disk.store.read_only:
        raise click.ClickException("TOKENDEX_READ_ONLY is set, so the cache cannot be changed.")
    return disk.store
