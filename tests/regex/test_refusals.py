import pickle
import re
import subprocess
import sys

import pytest

from tests.oracles import BYTES, accepts, toy
from tokendex import LimitError, Limits, PatternError, compile_index
from tokendex.frontends.expression import Builder


@pytest.mark.parametrize(
    ("pattern", "position", "words"),
    [
        ("x(ab", 1, "never closed"),
        ("ab)", 2, "closes no group"),
        ("a[bc", 1, "never closed"),
        ("a[z-a]", 2, "range"),
        ("a|*", 2, "nothing to repeat"),
        ("a**", 2, "follows another"),
        ("a{3,2}", 1, "least count"),
        ("a{" + "9" * 5000 + "}", 1, "too large"),
        (r"ab\q", 2, "escape"),
        (r"a\p{Klingon}", 1, "property is unknown"),
        (r"[a\p{Alnum}]", 2, "Engines differ"),
        (r"\p{L", 0, "escape"),
        ("a(?i)b", 1, "Global flags"),
        (r"(a)\1", 3, "back reference"),
        ("(?P<x>a)(?P=x)", 8, "back reference"),
        ("a*+b", 1, "possessive"),
        ("(?>a|ab)c", 0, "atomic"),
        ("(a)?(?(1)b|c)", 4, "conditional"),
        (".*(?<!ab)", 2, "lookbehind"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_pattern_is_refused_by_name_with_its_position(pattern, position, words):
    with pytest.raises(PatternError, match=f"{words}.* at position {position} ") as caught:
        compile_index(pattern, BYTES)
    assert caught.value.position == position
    assert pickle.loads(pickle.dumps(caught.value)).position == position


@pytest.mark.parametrize("pattern", [r"a[^\s\S]", "(?!)", "(?=b)a", "a^b", "\ud800"])
def test_a_pattern_that_matches_nothing_is_refused(pattern):
    with pytest.raises(PatternError, match="matches no text"):
        compile_index(pattern, BYTES)


def test_a_pattern_that_the_vocabulary_cannot_spell_is_refused():
    with pytest.raises(PatternError, match="cannot spell"):
        compile_index("abc", toy("ab", "bc"))


@pytest.mark.parametrize("pattern", [b"a", re.compile(b"a"), None, {"type": "string"}])
def test_what_is_no_pattern_is_refused(pattern):
    with pytest.raises(PatternError, match="Pass a str"):
        compile_index(pattern, BYTES)


@pytest.mark.parametrize(("name", "flag"), [("max_states", "--max-states"), ("max_work", "--max-work")])
def test_a_limit_names_itself_and_how_to_raise_it(name, flag):
    with pytest.raises(LimitError, match=rf"{name}=1000 .*Limits\({name}=4000\).*{flag} 4000"):
        compile_index("x" * 2000, BYTES, limits=Limits(**{name: 1000}))
    assert accepts(compile_index("x" * 2000, BYTES, limits=Limits(**{name: 100_000})), "x" * 2000)


@pytest.mark.parametrize("value", [0, -1, 1.5, "9", True])
def test_a_limit_is_a_positive_integer(value):
    with pytest.raises(ValueError, match="max_work must be a positive integer"):
        Limits(max_work=value)


@pytest.mark.parametrize(
    "pattern",
    [
        "[01]*1[01]{2800}",
        ".*(?:" + "|".join(f"[a-{chr(103 + n % 20)}].[{chr(97 + n // 20)}-z]..{n}" for n in range(100)) + ")",
        "(?:(?:(?:(?:a+b?){20,}c?){20,}d?){20,}e?){20,}",
        "(?=[01]*1[01]{28}$).*",
        "".join(f"(?=.*{chr(0x100 + n)})" for n in range(30)) + ".*",
        "|".join(f".*{n}x.*{n}y" for n in range(1000)),
        "(?i)" + "".join(f"[\\0-{chr(0xFF00 - n)}]" for n in range(30)),
        "|".join(rf"\p{{H{'_' * n}an}}" for n in range(30)),
        "[" + "ab" * 50_000 + "]",
    ],
    ids=lambda pattern: pattern[:12],
)
def test_an_explosive_pattern_meets_a_limit(pattern):
    with pytest.raises(LimitError):
        compile_index(pattern, BYTES, limits=Limits(max_work=200_000))


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        ("[01]*1[01]{28}", "11" + "0" * 28, "11" + "0" * 29),
        (r"\w{1,100000}", "é" * 100_000, "é" * 100_001),
        (".{1,300} - .{1,300}", "a - " * 150, "a" * 301 + " - b"),
        (".* .{200,500}", "a b" + "c" * 499, "a b" + "c" * 500),
        ("(?:(?:x{1000}){1000}){1000}|y", "y", "x" * 1000),
    ],
    ids=range(5),
)
def test_a_count_is_not_unrolled(pattern, good, bad):
    index = compile_index(pattern, BYTES, limits=Limits(max_states=100))
    assert accepts(index, good) and not accepts(index, bad)


@pytest.mark.parametrize("part", ["a?", ".?", "(?:a|bb)?"])
def test_a_long_chain_of_optional_parts_is_determinised(part):
    index = compile_index(part * 1500 + "!", BYTES)
    assert accepts(index, "a" * 1500 + "!") and not accepts(index, "a" * 1501 + "!")


def test_a_long_text_is_paid_for_before_it_is_built():
    with pytest.raises(LimitError):
        Builder(Limits(max_work=1000)).literal("a" * 500_000)


def test_a_version_1_pickle_of_limits_loads():
    data = b"ctokendex.automaton.limits\nLimits\n)\x81(I7\nI9\nlb."
    assert pickle.loads(data) == Limits(max_states=7, max_work=9)


def test_limits_must_be_limits():
    with pytest.raises(TypeError, match="must be a Limits"):
        compile_index("a", BYTES, limits={"max_work": 5})


def test_work_is_the_same_in_a_fresh_process_and_in_a_used_one():
    script = r"""
from tests.oracles import BYTES
from tokendex import LimitError, Limits, compile_index

def fits(work):
    try:
        return bool(compile_index(r"(?i)\w{2,9}k(?!x).", BYTES, limits=Limits(max_work=work)))
    except LimitError:
        return False
"""
    scope = {}
    exec(script, scope)
    low, high = 1, 1_000_000
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if scope["fits"](middle) else (middle, high)
    for work, expected in (low, "False"), (high, "True"):
        fresh = subprocess.run(
            [sys.executable, "-c", f"{script}\nprint(fits({work}))"], capture_output=True, text=True
        )
        assert fresh.stdout.strip() == expected, fresh.stderr


@pytest.mark.parametrize(
    ("pattern", "match", "other"),
    [
        ("(?:" * 5000 + "a" + ")" * 5000, "a", "aa"),
        ("(?:a" * 1500 + ")?" * 1500, "a" * 1500, "a" * 1501),
        ("(?:" * 1200 + "a" + "|b)c?" * 1200, "acc", "ab"),
        ("(?=" * 1500 + "a" + ")" * 1500 + ".", "a", "b"),
    ],
    ids=range(4),
)
def test_deep_nesting_compiles_or_meets_a_limit(pattern, match, other):
    try:
        index = compile_index(pattern, BYTES, limits=Limits(max_work=300_000))
    except LimitError:
        assert "|" in pattern  # Only that one has a quadratic number of terms.
    else:
        assert accepts(index, match)
        assert not accepts(index, other)
