"""Calls of rules, left recursion and special tokens, through the builder that front ends use."""

import itertools
import random

import pytest

from tests.engine.support import allowed, built
from tests.oracles import BYTES, text_tokens, toy
from tokendex import LimitError, Vocabulary
from tokendex.frontends.expression import EMPTY, Builder

LONGEST = 6
WORDS = toy("a", "b", "aa", "ab", "ba", "bb", "aab", "bab")
# 3 and 4 are special, and 5 is the EOS.
SPECIAL = Vocabulary([b"a", b"b", b"ab", b"<x>", b"<y>", b"<end>"], 5, [3, 4])


def random_grammar(rng):
    """For each rule its options. A part is a letter or a rule's number, with its least and most counts."""

    def part():
        counts = rng.choice([(1, 1)] * 6 + [(0, 1), (0, None), (1, None), (2, 3), (0, 2)])
        return rng.choice(["a", "b", 0, 1, 2]), *counts

    return [[[part() for _ in range(rng.randint(0, 3))] for _ in range(rng.randint(1, 3))] for _ in range(3)]


def short_texts(grammar):
    """The first rule's texts, each cut one letter past LONGEST, by a fixed point."""

    def joined(heads, tails):
        return {(head + tail)[: LONGEST + 1] for head in heads for tail in tails}

    def of_part(atom, least, most):
        once, texts, found = {atom} if isinstance(atom, str) else rules[atom], {""}, set()
        for count in range((most or LONGEST + 1) + 1):
            found |= texts if count >= least else set()
            texts = joined(texts, once)
        return found

    rules, before = [set() for _ in grammar], None
    while before != (before := list(map(len, rules))):
        for number, options in enumerate(grammar):
            for option in options:
                texts = {""}
                for part in option:
                    texts = joined(texts, of_part(*part))
                rules[number] |= texts
    return rules[0]


def index_of(grammar, vocabulary):
    builder = Builder()
    calls = [builder.declare(False) for _ in grammar]

    def of_part(atom, least, most):
        return builder.repeat(builder.literal(atom) if isinstance(atom, str) else calls[atom], least, most)

    for call, options in zip(calls, grammar, strict=True):
        builder.define(call, builder.choice(builder.sequence(of_part(*p) for p in each) for each in options))
    return built(builder, calls[0], vocabulary)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_random_grammars_allow_exactly_their_texts(seed):
    rng, tokens, tried = random.Random(seed), text_tokens(WORDS), 0
    for _ in range(50):
        grammar = random_grammar(rng)
        texts, index = short_texts(grammar), index_of(grammar, WORDS)
        assert (index is None) == (not texts), grammar
        starts = {text[:length] for text in texts for length in range(LONGEST + 2)}
        for prefix in sorted(start for start in starts if len(start) <= LONGEST - 2):
            matcher = index.matcher()
            assert all(matcher.advance("ab".index(letter)) for letter in prefix), grammar
            expected = [t for t, data in tokens.items() if prefix + data.decode() in starts]
            assert allowed(matcher, WORDS) == expected + [len(tokens)] * (prefix in texts), (grammar, prefix)
            tried += 1
    assert tried > 300


def once(*atoms):
    return [(atom, 1, 1) for atom in atoms]


@pytest.mark.parametrize(
    "grammar",
    [
        [[once(0, "a"), once("b")]],
        [[once(1, "a"), once("b")], [once(2)], [once(0), once(1)]],
        [[once("b", 1)], [once("a", 1), []]],
    ],
    ids=["left", "left through a cycle", "right"],
)
def test_a_long_recursion_costs_no_more_at_each_step(grammar):
    matcher = index_of(grammar, WORDS).matcher()
    assert all(map(matcher.advance, [1, *[0] * 100_000]))
    assert allowed(matcher, WORDS) == [0, 2, 8]


def test_an_ambiguous_grammar_shares_its_stacks():
    matcher = index_of([[once(0, 0), once("a")]], WORDS).matcher()
    assert all(map(matcher.advance, [0] * 150))
    assert allowed(matcher, WORDS) == [0, 2, 8]


def test_too_many_threads_are_an_error_that_leaves_the_matcher_as_it_was():
    builder, count = Builder(), 3000
    calls = [builder.declare(False) for _ in range(count)]
    for call, following in itertools.pairwise([*calls, builder.literal("b")]):
        tail = builder.choice([builder.literal("a"), builder.literal("b")])
        builder.define(call, builder.concat(following, tail))
    # Each option enters the chain at another level, so each level is entered many times.
    options = [builder.concat(call, builder.literal("a")) for call in calls[::10]]
    matcher = built(builder, builder.concat(builder.literal("a"), builder.choice(options)), BYTES).matcher()
    assert matcher.advance(ord("a"))
    with pytest.raises(LimitError, match="more than 65536 ways"):
        matcher.advance(ord("b"))
    assert repr(matcher) == "<Matcher after 1 tokens>"
    matcher.rollback(1)
    assert allowed(matcher, BYTES) == [ord("a")]


def test_a_special_token_is_allowed_only_where_it_is_named():
    builder = Builder()
    word = builder.rule(builder.repeat(builder.any_character(), 1, None))
    matcher = built(
        builder, builder.sequence([word, builder.special(3), builder.literal("b")]), SPECIAL
    ).matcher()
    assert allowed(matcher, SPECIAL) == [0, 1, 2]
    assert not matcher.advance(3) and matcher.advance(0)
    assert allowed(matcher, SPECIAL) == [0, 1, 2, 3]
    assert not matcher.advance(4) and matcher.advance(3)
    assert (allowed(matcher, SPECIAL), matcher.forced_bytes()) == ([1], b"b")


def test_a_special_token_counts_against_a_budget():
    builder = Builder()
    root = builder.sequence([builder.any_text(), builder.special(3), builder.special(4)])
    index = built(builder, root, SPECIAL)
    assert allowed(index.matcher(3), SPECIAL) == [3]
    assert index.matcher(4).validate([2, 2]) == 1
    with pytest.raises(ValueError, match="take 3 tokens"):
        index.matcher(2)


@pytest.mark.parametrize(("tail", "ends"), [("", True), ("a", False)])
def test_an_eos_in_a_literal_is_allowed_only_where_it_ends_the_match(tail, ends):
    builder = Builder()
    marker = builder.choice([builder.literal("b"), builder.special(5)])
    matcher = built(builder, builder.concat(marker, builder.literal(tail)), SPECIAL).matcher()
    assert allowed(matcher, SPECIAL) == [1] + [5] * ends
    assert matcher.advance(5) == matcher.is_finished() == ends


def test_an_eos_that_is_named_alone_ends_the_match():
    builder = Builder()
    call = builder.rule(builder.concat(builder.literal("a"), builder.special(5)))
    options = [
        builder.literal("bbbb"),
        call,
        builder.sequence([builder.literal("ba"), builder.special(5), call]),
    ]
    index = built(builder, builder.choice(options[:2]), SPECIAL)
    assert allowed(index.matcher(), SPECIAL) == [0, 1]
    matcher = index.matcher(2)
    assert allowed(matcher, SPECIAL) == [0] and matcher.advance(0)
    assert allowed(matcher, SPECIAL) == [5] and not matcher.is_accepting()
    assert matcher.advance(5) and matcher.is_finished()
    assert built(builder, options[2], SPECIAL) is None


def test_an_eos_in_a_rule_that_may_or_may_not_end_the_match():
    builder = Builder()
    spelt = builder.rule(builder.choice([builder.literal("b"), builder.special(5)]))
    matcher = built(builder, builder.repeat(spelt, 2, 30), SPECIAL).matcher()
    assert allowed(matcher, SPECIAL) == [1] and matcher.advance(1)
    assert allowed(matcher, SPECIAL) == [1, 5]
    alone = builder.rule(builder.concat(builder.literal("a"), builder.special(5)))
    with pytest.raises(ValueError, match="Token 5 is an EOS") as caught:
        built(builder, builder.choice([alone, builder.concat(alone, builder.literal("b"))]), SPECIAL)
    assert caught.value.remedy == "Write the use that ends the match by itself"


@pytest.mark.parametrize("token", [0, 6, 2**31])
def test_only_a_special_token_can_be_named_as_one(token):
    builder = Builder()
    with pytest.raises(ValueError, match="no special token"):
        built(builder, builder.special(token), SPECIAL)


def test_the_builder_refuses_what_is_no_expression():
    builder = Builder()
    for wrong in (
        lambda: builder.concat(EMPTY, 99),
        lambda: builder.choice([99]),
        lambda: builder.chars([5, 3]),
        lambda: builder.repeat(EMPTY, -1, None),
        lambda: builder.define(EMPTY, EMPTY),
        lambda: builder.machine([[([1, 2], 7)]], [0]),
        lambda: builder.complement(builder.declare(False)),
    ):
        with pytest.raises(ValueError):
            wrong()
