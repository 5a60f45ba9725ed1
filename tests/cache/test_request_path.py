"""A request reads straight down: it computes one key, and visits few files."""

import sys
from collections import Counter
from pathlib import Path

import pytest

import tokendex
from tests import families
from tests.cache.support import TOY, tiers

PACKAGE = Path(tokendex.__file__).parent


def record(name):
    properties = {name: {"type": "string"}, "age": {"type": "integer", "minimum": 3}}
    return {"properties": properties | {"tags": {"items": {"enum": [1.5, "a"]}}}, "required": [name]}


def visits(schema, tokenizer):
    """The files outside the schema's front end in order, and how many keys were computed."""
    calls = Counter()

    def note(frame, event, argument):
        path = Path(frame.f_code.co_filename)
        if event == "call" and PACKAGE in path.parents and PACKAGE / "frontends/schema" not in path.parents:
            calls[path.relative_to(PACKAGE).as_posix(), frame.f_code.co_name] += 1

    sys.setprofile(note)
    try:
        tokendex.get_json_index(schema, tokenizer)
    finally:
        sys.setprofile(None)
    return list(dict.fromkeys(file for file, _ in calls)), calls["index/source.py", "key"]


@pytest.mark.parametrize(
    "make", [lambda: TOY, lambda: families.fresh_tokenizer("gpt2")], ids=["vocabulary", "tokenizer"]
)
def test_a_miss_visits_at_most_15_files_and_a_hit_10_with_one_key_each(folder, make):
    tokenizer = make()
    tokendex.get_json_index(record("earlier"), tokenizer)
    tokendex.IndexCache().get_json_index(record("stored"), tokenizer)
    unseen = record("stored") | {"title": "As in a new process, its text has yet to be described."}
    for schema, most_files, keys in (record("new"), 15, 1), (unseen, 10, 1), (unseen, 10, 0):
        files, computed = visits(schema, tokenizer)
        assert len(files) <= most_files and computed == keys, files
    assert tiers(tokendex.default_cache().stats) == (1, 1, 0, 2)
