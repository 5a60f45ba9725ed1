import json
import math
import random
from fractions import Fraction

import jsonschema
import pytest

from tests.oracles import accepts
from tests.schema.support import check, compiled, oracle, random_texts


def numeral(rng):
    whole = rng.choice(["0", str(rng.randint(1, 12)), str(rng.randint(1, 1200))])
    return rng.choice(["", "-"]) + whole + rng.choice(["", ".0", f".{rng.randint(0, 99):02}", ".5", ".001"])


def test_bounds_are_exact():
    rng = random.Random(0)
    tests = {
        "minimum": Fraction.__ge__,
        "exclusiveMinimum": Fraction.__gt__,
        "maximum": Fraction.__le__,
        "exclusiveMaximum": Fraction.__lt__,
    }
    for _ in range(100):
        keyword, bound = rng.choice(list(tests)), numeral(rng)
        index = compiled(f'{{"type": "number", "{keyword}": {bound}}}')
        near = bound if "." in bound else bound + ".0"
        for text in [bound, near + "0", near + "1", *[numeral(rng) for _ in range(50)]]:
            if Fraction(text) or text[0] != "-":
                assert accepts(index, text) == tests[keyword](Fraction(text), Fraction(bound)), (
                    keyword,
                    bound,
                )


@pytest.mark.parametrize("step", ["1", "2", "7", "10", "60", "1000", "0.01", "0.25", "1.5", "0.007", "12.5"])
def test_multiples_are_exact(step):
    rng, index = random.Random(step), compiled(f'{{"type": "number", "multipleOf": {step}}}')
    multiples = [f"{float(count * Fraction(step)):.4f}" for count in range(-30, 30)]
    for text in [*multiples, *[numeral(rng) for _ in range(400)]]:
        if Fraction(text) or text[0] != "-":
            assert accepts(index, text) == (Fraction(text) % Fraction(step) == 0), text


def test_a_step_with_many_digits_is_narrowed_with_a_note():
    index = check({"type": "integer", "multipleOf": 1234567}, [0, -2469134], [1234568])
    assert "'multipleOf' at #" in index.notes[0]
    check({"type": "integer", "multipleOf": 2**16, "minimum": 2**30}, [2**30, 2**30 + 2**16], [2**30 + 2, 0])


def test_a_page_size_has_all_its_multiples():
    assert not check({"type": "integer", "multipleOf": 4096}, [2**40, 4096 * 999_999], [2**40 + 2048]).notes


@pytest.mark.parametrize("bounds", [{}, {"minimum": 0}, {"minimum": 1e-40, "maximum": 1e80}])
def test_by_default_a_long_number_keeps_its_digits(bounds):
    check({"type": "integer", **bounds}, [602214076 * 10**15, 2**256], [b"9" * 4300])
    accept = [2**256, b"0." + b"0" * 30 + b"91093837", b"0.0000012345678901234567", b"3." + b"14159" * 10]
    check({"type": "number", **bounds}, accept, [b"9" * 309, b"0." + b"3" * 300])


def test_the_ends_of_the_doubles_are_allowed():
    ends = [5e-324, 1e308, 1.7976931348623157e308]
    check({"type": "number"}, ends, [b"1.8e308"])
    check({"type": "number", "exclusiveMinimum": 0}, ends, [b"2e-324", b"1.8e308"])


def test_where_only_the_sign_counts_any_mantissa_may_have_an_exponent():
    check({"type": "number", "exclusiveMinimum": 0}, [b"0.5e-3", b"15e3"], [b"0.0e3", b"-15e3"])


def test_minus_zero_is_zero():
    check({"type": "number", "minimum": -1, "maximum": 1}, [-0.0])
    check({"type": "number", "minimum": 0}, [-0.0], [-0.01])
    check({"type": "number", "exclusiveMaximum": 0}, [-0.01], [-0.0, b"-0", b"-0e1"])


def test_digits_are_bounded():
    check(
        {"type": "number"},
        [10**20 - 1, b"1.5E-99", b"-0", 1e100, -2.5e-300],
        [10**20, b"0." + b"1" * 21, b"1e309", b"1e-400", b"01", b"1."],
        max_digits=20,
    )
    check({"type": "number"}, [99.99], [100, 0.125], max_digits=2)


def test_bounds_win_over_max_digits():
    check({"type": "integer", "maximum": 10**30}, [10**30], [10**30 + 1], max_digits=20)
    check({"type": "integer", "exclusiveMinimum": 99}, [100], [99], max_digits=2)
    check(
        {"type": "number", "exclusiveMinimum": 0.01, "exclusiveMaximum": 0.02}, [0.015], [0.02], max_digits=1
    )
    check({"const": 123456.789}, [123456.789], max_digits=1)


def test_a_bound_keeps_digits_that_a_float_would_lose():
    schema = '{"type": "number", "minimum": 1.00000000000000000001}'
    check(schema, [b"1.00000000000000000001"], [1, b"1.0"])


def test_a_bounded_number_may_have_an_exponent():
    accept = [3e-05, -1.5e300, b"1E1", b"1.00e+001", b"9.99e-0", b"0e0"]
    check({"type": "number", "maximum": 10}, accept, [b"1.01e1", b"1e2", b"1e", b"1.e0", b"01e0"])


def test_an_integer_has_no_exponent():
    check({"type": "integer", "maximum": 100}, [10], [b"1e1", b"1e0", b"1e-1"])
    check({"type": "integer"}, [10], [b"1e1", b"1e100"])


def test_an_exponent_stays_valid_as_a_double():
    check({"type": "number", "exclusiveMinimum": 0}, [1e-323, 9.9e307], [b"1e-324", b"2e308", b"0e0"])
    check({"type": "number", "exclusiveMaximum": 1}, [b"9.999999999999999e-1"], [b"9.9999999999999999e-1"])
    check({"type": "number", "not": {"const": 0.5}}, [b"5.1e-1"], [b"5e-1", b"5.00000000000000001e-1"])
    check({"type": "number", "minimum": 10**23}, [1.1e23, 10**23], [b"1e23"])  # That double is smaller.


def scientific(rng):
    fraction = rng.choice(["", ".0", ".5", f".{rng.randint(0, 999):03}"])
    power = rng.choice([rng.randint(-3, 3), rng.randint(-12, 12), rng.randint(-300, 300)])
    exponent = format(power, rng.choice(["", "+03", "+04"]))
    return f"{rng.choice(['', '-'])}{rng.randint(1, 9)}{fraction}{rng.choice('eE')}{exponent}"


def test_random_bounds_agree_with_a_validator_on_exponents():
    rng, keywords = random.Random(0), ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "const"]
    for _ in range(60):
        edges = [scientific(rng) for _ in range(3)]
        a, b, c = [{rng.choice(keywords[: 4 + (n == 1)]): float(edge)} for n, edge in enumerate(edges)]
        logic = rng.choice([a, {**a, **c}, {**a, "not": b}, {"oneOf": [a, c]}, {"anyOf": [a, {"not": b}]}])
        schema = {"anyOf": [{"type": "null"}, {"type": "number", **logic}]}
        index, exactly, as_doubles = compiled(schema), oracle(schema), jsonschema.Draft7Validator(schema)
        for text in [scientific(rng) for _ in range(60)] + [
            edge for edge in edges if abs(float(edge)) < 1e15
        ]:
            assert accepts(index, text) == exactly(text), (schema, text)
        for text in random_texts(index, rng, 20):
            if "e" in text.lower():
                assert exactly(text) and as_doubles.is_valid(json.loads(text)), (schema, text)
                assert math.isfinite(float(text))


@pytest.mark.parametrize("step", ["0.01", "0.25", "0.007", "0.00002", "1e-8"])
def test_a_multiple_may_have_an_exponent(step):
    rng, index = random.Random(step), compiled(f'{{"type": "number", "multipleOf": {step}}}')
    for text in [f"{float(count * Fraction(step)):e}" for count in range(1, 30)] + [
        f"{rng.randint(1, 9)}.{rng.randint(0, 99)}e-{rng.randint(1, 9)}" for _ in range(300)
    ]:
        assert accepts(index, text) == (Fraction(text) % Fraction(step) == 0), text


def test_a_place_too_many_leads_to_no_exponent():
    index = check({"type": "number", "multipleOf": 0.01}, [1.5e300, 1e16])
    assert index.matcher().validate(list(b"1.875")) == 4


def test_negation_sees_every_spelling():
    check({"type": "number", "not": {"const": 1}}, [2, 1.5], [1, b"1.0", b"1e0", b"10e-1"])
    check({"type": "number", "not": {"type": "integer"}}, [1.5], [1, b"1.00", b"-0.0"])


def test_in_draft_4_an_integer_has_no_point():
    schema = {"type": "integer", "enum": [1.0]}
    check(schema, [1, 1.0])
    check({"$schema": "http://json-schema.org/draft-04/schema#", **schema}, [1], [1.0])


def test_there_is_room_for_the_first_multiple_beyond_a_bound():
    check({"type": "integer", "multipleOf": 1009, "minimum": 9999999}, [1009 * 9911], [1009 * 9910])


def test_in_draft_4_a_constant_overlaps_the_non_integers():
    branches = [{"enum": [1]}, {"type": "number", "not": {"type": "integer"}}]
    draft = {"$schema": "http://json-schema.org/draft-04/schema#"}
    check({**draft, "oneOf": branches}, [1, 1.5], [1.0])
    tagged = [{"type": "object", "properties": {"k": tag}, "required": ["k"]} for tag in branches]
    check({**draft, "oneOf": tagged}, [{"k": 1}, {"k": 1.5}], [{"k": 1.0}])
