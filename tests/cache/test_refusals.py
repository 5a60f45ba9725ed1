"""A refusal costs one compile in a process, for each choice of limits."""

import contextlib
import inspect
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cache.support import PHONE, TOY, is_right
from tokendex import GrammarError, IndexCache, LimitError, Limits, PatternError, TokendexError

FEW = Limits(max_states=2)


def test_eight_threads_on_a_refused_pattern_compile_once(folder):
    cache, together = IndexCache(folder), threading.Barrier(8)

    def ask():
        together.wait()
        cache.get_index(PHONE, TOY, limits=Limits(max_states=2))

    with ThreadPoolExecutor(8) as threads:
        errors = [future.exception() for future in [threads.submit(ask) for _ in range(8)]]
    assert {(type(error), str(error)) for error in errors} == {(LimitError, str(errors[0]))}
    assert (len(set(map(id, errors))), cache.stats.failed_compiles) == (8, 1)


def test_a_refusal_holds_only_for_its_limits_and_until_an_entry_is_there(folder):
    cache = IndexCache(folder)
    for limits in FEW, Limits(max_states=3), FEW:
        with pytest.raises(LimitError):
            cache.get_index(PHONE, TOY, limits=limits)
    assert cache.stats.failed_compiles == 2
    IndexCache(folder).get_index(PHONE, TOY)
    assert is_right(cache.get_index(PHONE, TOY, limits=FEW), PHONE)


def test_a_repeated_refusal_keeps_its_place_and_clear_forgets_it(folder):
    cache, places = IndexCache(folder), set()
    for _ in range(2):
        with pytest.raises(PatternError) as pattern:
            cache.get_index("ab)", TOY)
        with pytest.raises(GrammarError) as grammar:
            cache.get_grammar_index("\nroot ::= nothing", TOY)
        places.add((pattern.value.position, grammar.value.line))
    assert (places, cache.stats.failed_compiles) == ({(2, 2)}, 2)
    cache.clear()
    with pytest.raises(PatternError):
        cache.get_index("ab)", TOY)
    assert cache.stats.failed_compiles == 3


def test_an_error_that_may_not_recur_is_not_remembered(folder, monkeypatch):
    cache = IndexCache(folder)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr("tokendex.cache.index_cache.compile_source", lambda *_: bytearray(1 << 62))
        cache.get_index(PHONE, TOY)
    assert is_right(cache.get_index(PHONE, TOY), PHONE)


NESTED = {"type": "null"}
for _ in range(12):
    NESTED = {"allOf": [{"anyOf": [NESTED]}]}


@pytest.mark.parametrize(
    "ask",
    [
        lambda cache: cache.get_json_index(NESTED, TOY),
        lambda cache: cache.get_grammar_index(f"start: %json {json.dumps(NESTED)}", TOY, "lark"),
        lambda cache: cache.get_structure_index(
            {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": NESTED}}, TOY
        ),
    ],
    ids=["schema", "grammar", "structure"],
)
def test_a_caller_s_deep_stack_is_not_held_against_the_source(folder, ask):
    def from_depth(frames):
        return from_depth(frames - 1) if frames else ask(cache)

    expected, cache = ask(IndexCache(disable=True)).to_bytes(), IndexCache(folder)
    for spare in range(20, 400, 5):
        with contextlib.suppress(TokendexError, RecursionError):
            from_depth(sys.getrecursionlimit() - len(inspect.stack(0)) - spare)
            break
    assert cache.stats.failed_compiles > 0
    assert ask(cache).to_bytes() == expected
