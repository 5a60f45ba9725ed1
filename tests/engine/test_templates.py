"""An expression that is copied from another builder, against the same one built in place."""

import random

import pytest

from tests.engine.support import ATOMS, built
from tests.oracles import BYTES, accepts, random_pattern
from tokendex.frontends.expression import Builder, Template
from tokendex.frontends.regex import parse_regex

ASSERTIONS = ["(?=a)", "(?!,b)", "(?<=[ab])", '(?<!")', "^", "$"]


@pytest.mark.parametrize("is_worked_out", [False, True])
def test_a_copy_allows_the_same_tokens_beside_whatever_the_builder_holds(is_worked_out):
    rng, compared = random.Random(is_worked_out), 0
    for _ in range(60):
        other, pattern = (random_pattern(rng, ATOMS[:7], 2, assertions=ASSERTIONS) for _ in range(2))

        def build(builder, pattern=pattern):
            root = builder.scope(parse_regex(builder, pattern))
            if is_worked_out:
                builder.is_empty(root)
            return root

        indexes = []
        for add in build, Template(build).copy_into:
            builder = Builder()
            parse_regex(builder, other)
            indexes.append(built(builder, add(builder), BYTES))
        assert (indexes[0] is None) == (indexes[1] is None), pattern
        states = [index.initial_state for index in indexes if index]
        for _ in range(12 if states else 0):
            first, second = (
                each.allowed_tokens(at).tolist() for each, at in zip(indexes, states, strict=True)
            )
            assert first == second, pattern
            if not (tokens := [token for token in first if chr(token) in 'ab,"x']):
                break
            token, compared = rng.choice(tokens), compared + 1
            states = [each.next_state(at, token) for each, at in zip(indexes, states, strict=True)]
    assert compared > 100


def test_a_machine_is_copied_with_its_sets():
    even = Template(lambda builder: builder.machine([[((97, 98), 1)], [((98, 100), 0)]], [0]))
    builder = Builder()
    builder.literal("xyz")
    index = built(builder, even.copy_into(builder), BYTES)
    assert [text for text in ["", "a", "ab", "abac", "ax", "xy"] if accepts(index, text)] == [
        "",
        "ab",
        "abac",
    ]


def test_a_rule_cannot_be_copied():
    with pytest.raises(ValueError, match="rules"):
        Template(lambda builder: builder.rule(builder.literal("a")))
