"""Budgets and markers, against an exhaustive search."""

import random

import numpy as np
import pytest

from tests import families
from tests.processors.toys import (
    ABB,
    CLOSE,
    CLOSE_A,
    CLOSE_X,
    EOS,
    MARK,
    ONE,
    OPEN,
    SPACE,
    T_CLOSE,
    TOKENS,
    TOY,
    UNUSED,
    A,
    B,
    allowed,
    oracle,
)
from tokendex import TokendexError, Vocabulary, compile_index
from tokendex.processors import RegexLogitsProcessor, RegexPrefixAllowedTokens
from tokendex.processors.constraint import Constraint

# From each state of these, a shortest closing text takes the fewest tokens.
PATTERNS = ["a+b", "(ab)*1?", "abb1|a", "a{4}", " ?x?a", ""]


@pytest.mark.parametrize("marker", [None, "<t>", ">", "aab", "1<t>1"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_token_is_forbidden_only_when_it_makes_finishing_impossible(pattern, marker):
    rng = random.Random(0)
    for budget in range(1, 6):
        expected = oracle(pattern, budget, marker)
        options = {"max_new_tokens": budget, "start_after": marker}
        if not (expected([]) and oracle(pattern, budget)([])):
            with pytest.raises(TokendexError, match=f"max_new_tokens={budget} is too few"):
                RegexLogitsProcessor(pattern, TOY, **options)
            continue
        processor = RegexLogitsProcessor(pattern, TOY, **options)
        function = RegexPrefixAllowedTokens(pattern, TOY, **options)
        for _ in range(12):
            tokens = []
            while EOS not in tokens:
                choices = sorted(expected(tokens))
                assert sorted(allowed(processor, [B, *tokens])) == choices, (budget, tokens)
                assert function(0, [B, *tokens]) == choices
                tokens.append(rng.choice(choices))
            assert len(tokens) <= budget


@pytest.mark.parametrize("marker", [None, "<t>", ">", "aab"])
@pytest.mark.parametrize("pattern", ["[ab]{4}", "11|abb", "(?:1|ab){2,}b"])
def test_where_closing_begins_early_the_match_and_its_eos_still_fit(pattern, marker):
    rng, generations = random.Random(0), 0
    for budget in range(1, 6):
        expected = oracle(pattern, budget, marker)
        try:
            processor = RegexLogitsProcessor(pattern, TOY, max_new_tokens=budget, start_after=marker)
        except TokendexError:
            assert not expected([])
            continue
        for _ in range(12):
            tokens = []
            while EOS not in tokens:
                choices = allowed(processor, [B, *tokens])
                assert choices and choices <= expected(tokens), (budget, tokens)
                tokens.append(rng.choice(sorted(choices)))
            assert len(tokens) <= budget
            generations += 1
    assert generations


def test_a_budget_is_not_refused_if_a_match_fits_that_begins_in_the_marker_s_token():
    processor = RegexLogitsProcessor("[ab]{4}", TOY, max_new_tokens=3, start_after=">")
    steps = [allowed(processor, [B, CLOSE_A, ABB][:length]) for length in (1, 2, 3)]
    assert steps == [{CLOSE_A}, {ABB}, {EOS}]


@pytest.mark.parametrize("marker", [None, "<t>"])
def test_a_budget_that_is_never_near_forbids_nothing(marker):
    free, *bounded = (
        RegexLogitsProcessor("(?:a|b1)+ ", TOY, max_new_tokens=budget, start_after=marker)
        for budget in (None, 40, 10**30)
    )
    ids = [B, *[B, MARK] * bool(marker), A, B, ONE, A, SPACE]
    for length in range(1, len(ids) + 1):
        assert [allowed(each, ids[:length]) for each in bounded] == [allowed(free, ids[:length])] * 2


def test_a_budget_that_is_too_small_says_what_would_do():
    with pytest.raises(ValueError, match=r"take 3 tokens\. Pass max_new_tokens=3 or more"):
        RegexLogitsProcessor("abb1", TOY, max_new_tokens=2)
    with pytest.raises(ValueError, match="'<t>', the shortest match and its EOS take 4 tokens"):
        RegexLogitsProcessor("abb1", TOY, max_new_tokens=3, start_after="<t>")


def test_a_draft_that_overspends_leaves_only_eos():
    processor = RegexLogitsProcessor("a*1", TOY, max_new_tokens=3)
    steps = [allowed(processor, [[B] + [A] * count])[0] for count in range(6)]
    assert steps == [{A, ONE}, {ONE}, {EOS}, {EOS}, {EOS}, {EOS}]


def test_rows_near_the_deadline_share_one_mask():
    """Each new object would be hashed and compared whole, for each row of a batch."""
    index = compile_index("a*1", TOY)
    constraint, last_chance = Constraint(index, 3, None), (index.initial_state, 1)
    assert constraint.mask(last_chance) is constraint.mask(last_chance)
    assert constraint.mask(last_chance) != constraint.mask((index.initial_state, 0))


def test_with_no_budget_all_but_eos_is_free_until_the_marker():
    processor = RegexLogitsProcessor("a1", TOY, start_after="<t>")
    free = set(range(len(TOKENS))) - {EOS, UNUSED}
    for count in range(20):
        assert allowed(processor, [A] + [B] * count) == free


def test_the_constraint_starts_in_the_middle_of_a_token():
    processor = RegexLogitsProcessor("a1", TOY, start_after="<>")
    allowed(processor, [B])
    after_open = allowed(processor, [B, OPEN])
    assert {CLOSE, CLOSE_A} <= after_open
    assert CLOSE_X not in after_open
    assert allowed(processor, [B, OPEN, CLOSE_A]) == {ONE}
    assert allowed(processor, [B, OPEN, CLOSE]) == {A}


@pytest.mark.parametrize(
    ("marker", "prompt", "constrained"),
    [
        ("<t>", [A, MARK], True),
        ("<t>", [OPEN, T_CLOSE, SPACE], True),
        ("<t>", [MARK] + [SPACE] * 200, True),
        ("<t> ", [MARK], True),
        ("<t>", [-200, 99, MARK], True),
        ("<t>", [MARK, A], False),
        ("<t>", [OPEN, SPACE, T_CLOSE], False),
        ("<t>", [], False),
        ("  ", [A, SPACE, SPACE], True),
        ("  ", [SPACE, SPACE, A, SPACE], False),
    ],
)
def test_a_prompt_that_ends_with_the_marker_starts_constrained(marker, prompt, constrained):
    assert (allowed(RegexLogitsProcessor("1", TOY, start_after=marker), prompt) == {ONE}) == constrained


def test_a_marker_may_be_split_inside_a_character():
    vocabulary = Vocabulary([b"", b"\xc3", b"\xa9", b"\xa91", b"\xa92", b"1"], [0])
    function = RegexPrefixAllowedTokens("1", vocabulary, start_after="é", max_new_tokens=3)
    assert [function(0, ids) for ids in ([5], [5, 1], [5, 1, 3])] == [[1], [3], [0]]


def test_a_marker_that_cannot_be_spelt_is_refused():
    with pytest.raises(TokendexError, match="cannot spell start_after='zz'"):
        RegexLogitsProcessor("a", TOY, start_after="zz")


def test_on_a_real_vocabulary_only_tokens_that_overrun_the_marker_are_forbidden():
    vocabulary = families.vocabulary("gpt2")
    encode = families.tokenizer("gpt2").encode
    function = RegexPrefixAllowedTokens('"[a-z]"', vocabulary, start_after="</think>")
    ids = encode("Hm") + encode("</think")
    for length in range(len(encode("Hm")), len(ids) + 1):
        choices = function(0, np.array(ids[:length]))
    pieces = [vocabulary.decode([token]) for token in range(len(vocabulary) - 1)]
    assert choices == [token for token, text in enumerate(pieces) if text[0] != ">" or text in (">", '>"')]


def test_leading_space_allows_one_space():
    processor = RegexLogitsProcessor("1", TOY, leading_space=True)
    assert [allowed(processor, ids) for ids in ([A], [A, SPACE])] == [{SPACE, ONE}, {ONE}]
