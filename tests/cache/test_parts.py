"""A tool is compiled once, whichever turn or process asks for it."""

import json
import shutil
from pathlib import Path

import pytest

from tests.cache.support import FIXTURES, TOY, finish, flip_a_bit, masks_on_walks, snapshot, start
from tests.structures.support import schema, structure, tag, triggered
from tokendex import IndexCache, LimitError, Limits, compile_structure_index
from tokendex.index import parts


def turn(*numbers, description=""):
    tools = [{"type": "integer", "maximum": number, "description": description} for number in numbers]
    return structure(
        triggered(["<"], *[tag(f"<f{place}>", schema(tool), ";") for place, tool in enumerate(tools)])
    )


def part_files(folder):
    return sorted(Path(folder).glob("*/*.part"))


@pytest.fixture
def compiled(monkeypatch):
    """The maximum of each tool that is compiled."""
    seen, real = [], parts.compile_part

    def compile_part(source, *arguments):
        seen.append(json.loads(source.text)["maximum"])
        return real(source, *arguments)

    monkeypatch.setattr(parts, "compile_part", compile_part)
    return seen


@pytest.mark.parametrize("read_only", [False, True])
def test_a_turn_with_one_new_tool_compiles_that_one(folder, compiled, read_only):
    cache = IndexCache(folder, read_only=read_only)
    cache.get_structure_index(turn(1, 2, 3), TOY)
    index = cache.get_structure_index(turn(3, 4, 1, description="new"), TOY)
    assert compiled == [1, 2, 3, 4] and len(part_files(folder)) == (0 if read_only else 4)
    assert index.to_bytes() == compile_structure_index(turn(3, 4, 1), TOY).to_bytes()


def test_another_process_links_what_this_one_compiled(folder, compiled):
    finish(start(f"IndexCache({str(folder)!r}).get_structure_index({turn(1, 2, 3)!r}, TOY); print(0)"))
    index = IndexCache(folder).get_structure_index(turn(2, 4, 3), TOY)
    assert compiled == [4]
    assert index.to_bytes() == compile_structure_index(turn(2, 4, 3), TOY).to_bytes()


def test_a_description_is_no_part_of_a_turns_key(folder):
    cache = IndexCache(folder)
    assert cache.get_structure_index(turn(1), TOY) is cache.get_structure_index(turn(1, description="a"), TOY)


def test_a_part_is_keyed_by_its_options(folder, compiled):
    cache = IndexCache(folder)
    for options in {}, {"max_digits": 2}, {}:
        cache.get_structure_index(turn(1, len(compiled) + 10), TOY, **options)
    assert compiled.count(1) == 2


@pytest.mark.parametrize("damage", ["flip", "cut", "swap", "empty"])
def test_a_damaged_part_costs_a_compile_and_a_warning(folder, caplog, damage):
    IndexCache(folder).get_structure_index(turn(1, 2), TOY)
    first, second = part_files(folder)
    if damage == "flip":
        flip_a_bit(first, 200)
    else:
        first.write_bytes({"cut": first.read_bytes()[:-9], "swap": second.read_bytes(), "empty": b""}[damage])
    index = IndexCache(folder).get_structure_index(turn(2, 1), TOY)
    assert index.to_bytes() == compile_structure_index(turn(2, 1), TOY).to_bytes()
    assert [first.name in message for message in caplog.messages] == [True]


def test_a_refusal_does_not_depend_on_the_parts_that_are_kept(folder):
    cache, numbers = IndexCache(folder), range(1000, 1030)
    for _ in range(2):
        with pytest.raises(LimitError):
            cache.get_structure_index(turn(*numbers), TOY, limits=Limits(max_work=1500))
        cache.get_structure_index(turn(*reversed(numbers)), TOY)


def test_a_disabled_cache_keeps_no_part(folder, compiled):
    folder.mkdir(exist_ok=True)
    cache, before = IndexCache(folder, disable=True), snapshot(folder)
    for _ in range(2):
        cache.get_structure_index(turn(1), TOY)
    assert compiled == [1, 1] and snapshot(folder) == before


def test_the_first_form_of_a_part_still_serves(folder, compiled, monkeypatch):
    monkeypatch.setattr("tokendex.index.source.COMPILER_REVISION", 3)
    shutil.copytree(FIXTURES / "part-1", folder / "tokendex-v1")
    index = IndexCache(folder).get_structure_index(turn(7), TOY)
    assert compiled == []
    assert masks_on_walks(index) == masks_on_walks(compile_structure_index(turn(7), TOY))
