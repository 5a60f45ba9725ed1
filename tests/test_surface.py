"""Each public name is a promise: a released one stays as it was, and a new one is in the manual."""

import json
import re
from pathlib import Path

import pytest

import tokendex
from tests import surface

ROOT = Path(__file__).parents[1]
RELEASES = sorted((ROOT / "tests" / "fixtures").glob("surface-*.json"))


@pytest.fixture(scope="module")
def present():
    return surface.describe()


# Each default that changed on purpose: how the names that have it begin, and its old and new values.
NEW_DEFAULTS = [
    ("tokendex.processors.JSON", "leading_space=False", "leading_space=True"),
    ("tokendex.processors.JSON", "blank_lines=False", "blank_lines=True"),
    ("tokendex.structures.tool_calls", "reasoning=False", "reasoning=None"),
    ("tokendex.", "whitespace=' ?'", "whitespace=None"),
    ("tokendex.", "key_order='schema'", "key_order='required'"),
    ("tokendex.", "nullable=False", "nullable=None"),
    ("tokendex.", "max_digits=20", "max_digits=None"),
]


def read_release(path):
    release = json.loads(path.read_text(encoding="utf-8"))
    for start, old, new in NEW_DEFAULTS:
        for name, words in release.items():
            words[:] = [new if word == old and name.startswith(start) else word for word in words]
    return release


def test_every_released_name_is_there_and_takes_every_released_call(present):
    assert RELEASES
    for release in RELEASES:
        assert surface.breaks(read_release(release), present) == [], release.name


@pytest.mark.parametrize(
    ("released", "present", "expected"),
    [
        ("a b", "a b c=1", []),
        ("a b", "a b=1", []),
        ("a * b=1 c=2", "a * d=3 c=2 b=1", []),
        ("a * b=1", "a b=1", []),
        ("a / b", "renamed b", []),
        ("a *more **named", "a *rest b=1 **options", []),
        ("a b", "a", ["no longer takes b"]),
        ("a b", "a b_renamed", ["no longer takes b", "now requires b_renamed"]),
        ("a b=1", "a **named", ["no longer takes b"]),
        ("a", "a /", ["no longer takes a", "now requires a"]),
        ("a b", "a * b", ["no longer takes b as argument 2"]),
        ("a b=1", "a c=2 b=1", ["no longer takes b as argument 2"]),
        ("a=1", "a=10", ["no longer has a=1"]),
        ("a=1", "a", ["no longer has a=1"]),
        ("a", "a * b", ["now requires b"]),
        ("*more", "a=1 *more", ["now gives a what went to its *args"]),
        ("*more **named", "", ["no longer takes *args", "no longer takes **args"]),
    ],
)
def test_a_signature_may_only_grow(released, present, expected):
    found = surface.breaks({"f": ["function", *released.split()]}, {"f": ["function", *present.split()]})
    assert found == [f"f {each}" for each in expected]


def test_changes_to_the_real_package_are_found(monkeypatch):
    from tokendex.cli import main

    async def decode(self, ids): ...

    monkeypatch.setattr(tokendex, "__all__", [name for name in tokendex.__all__ if name != "get_index"])
    monkeypatch.setattr(tokendex, "compile_json_index", tokendex.compile_structure_index)
    monkeypatch.setattr(tokendex, "LimitError", type("LimitError", (Exception,), {}))
    monkeypatch.setattr(tokendex.Vocabulary, "decode", decode)
    monkeypatch.delattr(tokendex.Index, "to_bytes")
    monkeypatch.delitem(main.commands, "clear")
    (fix,) = (option for option in main.commands["verify"].params if option.opts == ["--fix"])
    monkeypatch.setattr(fix, "opts", ["--fix-all"])
    assert surface.breaks(read_release(RELEASES[0]), surface.describe()) == [
        "tokendex.Index.to_bytes is gone",
        "tokendex.LimitError as TokendexError is gone",
        "tokendex.Vocabulary.decode is no longer of the kind 'method'",
        "tokendex.compile_json_index no longer takes schema",
        "tokendex.compile_json_index now requires structure",
        "tokendex.get_index is gone",
        "$ tokendex clear is gone",
        "$ tokendex verify no longer takes --fix",
    ]


def names_in(text):
    """The whole names that the text sets as code. A call's arguments name nothing."""
    spans = re.findall(r"`([^`\n]+)`", text)
    return {name for span in spans for name in re.findall(r"\w+", re.sub(r"\(.*\)", "", span))}


def passages(page):
    """Each section, row and paragraph: the names that it is about, and all the names that it has."""
    for section in re.split(r"^(?=## )", re.sub(r"(?ms)^```.*?^```$", "", page), flags=re.MULTILINE):
        yield names_in(section.partition("\n")[0]), names_in(section)
        for passage in re.split(r"\n\n|\n(?=\|)", section):
            subject = passage.split("|")[1] if passage.startswith("|") else passage
            yield names_in(subject), names_in(passage)


def undocumented(names, page):
    """A member counts only where the page speaks of its class."""
    parts, missing = list(passages(page)), []
    for path in names:
        owner, _, name = path.rpartition(".")
        classes = set() if owner in surface.MODULES else {owner.rpartition(".")[2]}
        if not any(classes <= subjects and name in named for subjects, named in parts):
            missing.append(path)
    return missing


def test_the_manual_names_every_public_name(present):
    # A command's flags are in tests/cli/test_manual.py. vLLM alone calls its processor's methods.
    unlisted = r"\$ |.* as |.*\.__|.*\.TokendexLogitsProcessor\."
    names = [name for name in present if name not in surface.MODULES and not re.match(unlisted, name)]
    assert undocumented(names, (ROOT / "docs" / "api.md").read_text(encoding="utf-8")) == []


PAGE = """
Call `aget_index(regex)` for a Limits.

```python
Sampler(`Cut`)
```

## `Index`

| `to_bytes()` | as a `Matcher` cannot |
| `notes` | |

## Others

| `IndexCache` | has `clear()` |
| `PatternError` | has `position` |
"""


def test_only_a_whole_name_in_its_own_place_counts_as_documented():
    named = ["aget_index", "Index", "Index.to_bytes", "IndexCache.clear", "PatternError.position"]
    unnamed = ["get_index", "regex", "Limits", "Cut", "Index.note", "Matcher.to_bytes", "IndexCache.position"]
    paths = [f"tokendex.{name}" for name in named + unnamed]
    assert undocumented(paths, PAGE) == paths[len(named) :]
