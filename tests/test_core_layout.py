"""The core's folders are layers, and docs/architecture.md lists them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["base", "vocabulary", "program", "compile", "parse", "mask", "budget", "unique", "engine"]
LAYERS += ["draft", "migrations", "python"]


def test_each_folder_is_a_layer():
    assert sorted(path.name for path in (ROOT / "core").iterdir()) == sorted(LAYERS)


def test_a_folder_includes_only_from_itself_and_those_before_it():
    includes = [
        (path, folder)
        for path in (ROOT / "core").glob("*/*.?pp")
        for folder in re.findall(r'^#include "([^/"]*)', path.read_text(encoding="utf-8"), re.MULTILINE)
    ]
    assert {folder for _, folder in includes} == set(LAYERS)
    assert [each for each in includes if LAYERS.index(each[1]) > LAYERS.index(each[0].parent.name)] == []
