"""`@cache`: stable keys, no two functions in one entry, and no unpickling without a signature."""

import asyncio
import collections
import dataclasses
import datetime
import decimal
import enum
import functools
import pickle
import runpy
import stat
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
import pydantic
import pytest

from tests import families
from tests.cache.support import PHONE, TOY, Trap, environment, flip_a_bit
from tokendex import TokendexError, compile_index
from tokendex.cache import cache
from tokendex.cache.memoize import signing
from tokendex.cache.memoize.stable import Digester

CALLS = []


@pytest.fixture(autouse=True)
def fresh(folder, monkeypatch):
    monkeypatch.setenv("TOKENDEX_SECRET", "for the tests")
    CALLS.clear()


@cache()
def echo(value, scale=1, **more):
    CALLS.append(value)
    return value


@cache()
def count(value):
    CALLS.append(value)
    return len(CALLS)


def run_script(path, body, **variables):
    path.write_text("from tokendex.cache import cache\n" + textwrap.dedent(body))
    done = subprocess.run(
        [sys.executable, path], env=environment(**variables), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


SCRIPT = """
    WORD = {word!r}

    @cache()
    def greet(names):
        print("ran"){comment}
        return WORD + {mark!r} * (names <= {{"a", "b", "c", "d"}})

    print(greet({{"a", "b", "c"}}))
"""


def test_another_process_hits_until_the_body_is_edited(tmp_path):
    def result(name="one.py", word="hello", mark="!", comment="", seed=1):
        script = SCRIPT.format(word=word, mark=mark, comment=comment)
        return run_script(tmp_path / name, script, PYTHONHASHSEED=seed)

    assert result() == ["ran", "hello!"]
    assert result(seed=2, comment="  # a comment\n") == ["hello!"]
    assert result(mark="?") == ["ran", "hello?"]
    assert result("two.py", word="bye") == ["ran", "bye!"]


def test_modules_with_one_name_in_two_projects_share_nothing(tmp_path):
    results = []
    for project in "ab":
        path = tmp_path / f"{project}.py"
        path.write_text(f"NAME = {project!r}\ndef name(): return NAME")
        results.append(cache()(runpy.run_path(str(path), run_name="utils")["name"])())
    assert results == ["a", "b"]


def test_a_script_gets_back_instances_of_its_own_classes(tmp_path):
    script = """
        import dataclasses, enum

        Point, Colour = dataclasses.make_dataclass("Point", "x"), enum.Enum("Colour", "RED")
        Point.__module__ = __name__

        @cache()
        def make():
            print("ran")
            return Point(Colour.RED)

        print(make() == Point(Colour.RED))
    """
    assert [run_script(tmp_path / "one.py", script) for _ in range(2)] == [["ran", "True"], ["True"]]


def test_one_call_written_in_several_ways_is_one_entry():
    results = [
        echo(5),
        echo(value=5),
        echo(5, 1),
        echo(5, a=1, b=2),
        echo(a=1, value=5, b=2),
        echo(None),
        echo(None),
    ]
    assert (results, CALLS) == ([5] * 5 + [None] * 2, [5, 5, None])
    assert echo.__name__ == "echo"


def test_an_async_function_is_memoised():
    @cache(key_function=lambda text, session: text.lower())
    async def fetch(text, session):
        await asyncio.sleep(0)
        CALLS.append(text)
        return [text]

    assert [asyncio.run(fetch(text, object())) for text in ("a", "A", "b")] == [["a"], ["a"], ["b"]]
    assert CALLS == ["a", "b"]


def test_two_functions_never_share_an_entry():
    def adder(amount):
        return cache()(lambda x: x + amount)

    def passing_through(function):
        return functools.wraps(function)(lambda *args: function(*args))

    functions = [
        *(adder(1), adder(2)),
        *(cache()(lambda x: x * 4), cache()(lambda x: x * 5)),
        *(cache()(passing_through(lambda x: x * 6)), cache()(passing_through(lambda x: x * 7))),
        *(cache()(functools.partial(max, 8)), cache()(functools.partial(max, 9))),
        *(cache(key_function=lambda x: x)(lambda x, y=y: y) for y in (10, 11)),
    ]
    assert [function(1) for function in functions] == list(range(2, 12))


def test_a_closure_counts_by_its_variables_as_they_were_last_assigned():
    seen, total, factor = [], 0, 2

    @cache()
    def scale(x):
        nonlocal total
        total += 1
        seen.append(x)
        return x * factor

    assert (scale(5), scale(5), total) == (10, 10, 1)
    factor = 3
    assert scale(5) == 15


def test_closures_that_are_filled_after_decoration_share_nothing():
    def reader(content):
        box = []
        read = cache()(lambda: box[0])
        box.append(content)
        return read

    assert [reader(content)() for content in "ab"] == ["a", "b"]


def test_the_variables_of_a_function_under_another_decorator_count_too():
    def counting(function):
        calls = 0

        def wrapper(x):
            nonlocal calls
            calls += 1
            CALLS.append(calls)
            return function(x)

        return wrapper

    factor = 2
    scale = cache()(counting(lambda x: x * factor))
    assert (scale(5), scale(5), CALLS) == (10, 10, [1])
    factor = 3
    assert scale(5) == 15


def test_what_is_bound_to_a_function_counts_as_it_is_at_each_call():
    point = Point(1)
    functions = [cache()(each) for each in (point, point.__call__, functools.partial(Point.__call__, point))]
    assert [function() for function in functions * 2] == [1] * 6
    point.x = 2
    assert ([function() for function in functions], CALLS) == ([2] * 3, [1, 1, 2, 2])


def test_the_order_of_free_keywords_counts():
    names = cache()(lambda **fields: list(fields))
    assert (names(a=1, b=2), names(b=2, a=1)) == (["a", "b"], ["b", "a"])


def test_a_class_counts_by_its_fields_and_must_be_found_by_its_name(monkeypatch):
    before = count(Point)
    monkeypatch.setitem(Point.__annotations__, "x", str)
    assert count(Point) != before
    with pytest.raises(TokendexError, match=r"the class Made, .*key_function"):
        count(type("Made", (), {}))


def test_a_function_may_call_itself():
    @cache()
    def fibonacci(n):
        CALLS.append(n)
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    assert (fibonacci(20), len(CALLS)) == (6765, 21)


def test_closures_over_objects_with_no_stable_form_share_nothing(caplog):
    def reader(box):
        return cache()(lambda: box.content)

    boxes = [type("Box", (), {"content": content})() for content in "ab"]
    assert [reader(box)() for box in boxes] == ["a", "b"]
    assert ["no other process will hit" in message for message in caplog.messages] == [True]


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


@dataclasses.dataclass
class Point:
    x: int

    def __call__(self):
        CALLS.append(self.x)
        return self.x


@dataclasses.dataclass
class Items(list):
    pass


class Person(pydantic.BaseModel):
    name: str


def distinct_values():
    cycle = []
    cycle.append(cycle)
    return [
        *(None, 1, 1.0, True, "1", b"1", 0.0, -0.0, 10**5000, "\ud800", decimal.Decimal(1), Path("1")),
        *((1,), [1], {1}, frozenset({1}), {1: 1}, ("a", "bc"), ("ab", "c"), [[], []], [[[]]], cycle),
        *({"a": 1, "b": 2}, {"b": 2, "a": 1}, Colour.RED, Colour.BLUE, Point(1), Point(2), Point, Person),
        *(Person(name="a"), Person(name="b"), datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1)),
        *(datetime.time(tzinfo=datetime.timezone(datetime.timedelta(0), name)) for name in ("GMT", "WET")),
        *(np.zeros(4, "i4"), np.zeros(4, "f4"), np.zeros((2, 2), "i4"), np.int32(0), np.arange(5000)),
        *(np.arange(5000) * (np.arange(5000) != 2500), np.array(["a", None]), len, max, TOY),
        *(compile_index(PHONE, TOY), compile_index("yes", TOY), int, type(None)),
        *(
            enum.Enum("Made", "a b"),
            enum.Enum("Made", "a c"),
            collections.deque(),
            collections.deque(maxlen=1),
        ),
    ]


def test_different_values_have_different_digests_and_equal_ones_the_same():
    first, second = ([Digester().digest(value) for value in distinct_values()] for _ in range(2))
    assert first == second
    assert len(set(first)) == len(first)


def test_a_tokenizer_counts_by_its_fingerprint():
    tokenizer = families.fresh_tokenizer("gpt2")
    assert count([tokenizer]) == count([families.tokenizer("gpt2")]) == count([families.vocabulary("gpt2")])
    tokenizer.add_tokens(["a new one"])
    assert count([tokenizer]) == 2


def test_a_multimodal_processor_does_not_count_as_its_tokenizer():
    from transformers import ProcessorMixin

    processor = object.__new__(ProcessorMixin)
    processor.tokenizer = families.tokenizer("gpt2")
    with pytest.raises(TokendexError, match="key_function"):
        count(processor)


@pytest.mark.parametrize(
    "value", [object(), [threading.Lock()], iter([]), type("Text", (str,), {})("a"), Items()]
)
def test_an_argument_with_no_stable_form_is_an_error_that_points_to_key_function(value):
    with pytest.raises(TokendexError, match=r"the argument 'value' holds an object of type .*key_function"):
        echo(value)
    assert not CALLS


def test_misuse_is_refused_with_the_remedy():
    with pytest.raises(TypeError, match="with the brackets"):
        cache(len)
    with pytest.raises(TypeError, match="generator"):
        cache()(lambda: (yield))


def test_values_go_through_cloudpickle_and_one_that_cannot_is_still_returned(caplog):
    @cache()
    def make(kind):
        CALLS.append(kind)
        return (lambda: "made") if kind == "lambda" else threading.Lock()

    assert make("lambda")() == make("lambda")() == "made"
    assert make("lock") is not make("lock")
    assert (CALLS, len(caplog.messages)) == (["lambda", "lock", "lock"], 1)


def test_an_exception_is_not_kept():
    @cache()
    def flaky():
        CALLS.append(None)
        return 1 / (len(CALLS) - 1)

    with pytest.raises(ZeroDivisionError):
        flaky()
    assert flaky() == flaky() == 1


@pytest.mark.parametrize("forgery", ["bare", "another secret", "another key", "flipped"])
def test_a_value_that_fails_its_signature_is_never_unpickled(folder, tmp_path, forgery):
    count("a")
    (path,) = folder.glob("*/*.value")
    trap = pickle.dumps(Trap(tmp_path / "ran"))
    secret = b"a guess" if forgery == "another secret" else b"for the tests"
    signed = signing.pack_value(secret, "b.value" if forgery == "another key" else path.name, trap)
    path.write_bytes(trap if forgery == "bare" else signed)
    if forgery == "flipped":
        flip_a_bit(path, 50)
    assert count("a") == count("a") == 2
    assert not (tmp_path / "ran").exists()


def test_users_with_different_secrets_neither_share_nor_overwrite(monkeypatch):
    results = []
    for secret in "abab":
        monkeypatch.setenv("TOKENDEX_SECRET", secret)
        results.append(count("x"))
    assert results == [1, 2, 1, 2]


def test_the_secret_is_private_and_lies_outside_the_cache(tmp_path, monkeypatch, caplog):
    monkeypatch.delenv("TOKENDEX_SECRET")
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert count("a") == count("a") == 1
    (secret,) = (path for path in (tmp_path / "home").rglob("*") if path.is_file())
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    secret.chmod(0o644)
    assert (count("a"), count("a")) == (2, 3)
    assert ["other users have access" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("variable", ["TOKENDEX_DISABLE", "TOKENDEX_READ_ONLY", "TOKENDEX_MAX_SIZE"])
def test_the_settings_of_the_default_cache_apply(folder, monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    assert (count("a"), count("a")) == (1, 2)
    assert not folder.exists()
