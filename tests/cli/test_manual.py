"""Each flag and each field is a promise, so none may slip in without a word in the manual."""

import re

from tests.cache.support import ROOT, entry_files, flip_a_bit
from tests.cli.support import tokendex
from tokendex.cli import main


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def fields_of(report):
    if isinstance(report, dict):
        return set(report) | fields_of(list(report.values()))
    return set().union(*map(fields_of, report)) if isinstance(report, list) else set()


def test_the_manual_names_every_flag_and_no_other():
    commands = [main, *main.commands.values()]
    options = [option for command in commands for option in command.params]
    flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    assert {flag for flag in flags if flag.startswith("--")} == set(re.findall(r"--\w[\w-]*", page("cli.md")))


def test_the_manual_names_every_field_of_every_report(warmed):
    flip_a_bit(entry_files(warmed)[0])
    commands = [
        ["check", "tokendex.toml"],
        ["show", "--tokenizer", "one/tokenizer.json", "--regex", "a", "--text", "b"],
        *(["stats"], ["list"], ["verify"], ["export", "bundle"], ["import", "bundle"]),
        *(["warm", "tokendex.toml"], ["prune"], ["clear"]),
    ]
    assert {command[0] for command in commands} == main.commands.keys() - {"generate"}
    *rows, common = page("cli.md").partition("## JSON output")[2].strip().splitlines()
    for command in commands:
        (row,) = (row for row in rows if re.match(rf"\|[^|]*`{command[0]}`", row))
        named = set(re.findall(r"`(\w+)`", row + common))
        assert fields_of(tokendex(*command, "--json").json) - named == set(), command
