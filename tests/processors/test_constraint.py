"""Budgets and markers, against an exhaustive search."""

import functools
import math
import pickle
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
from tokendex import IndexCache, TokendexError, Vocabulary, compile_index
from tokendex.generation import Constraint, Generation
from tokendex.processors import (
    JSONLogitsProcessor,
    JSONPrefixAllowedTokens,
    RegexLogitsProcessor,
    RegexPrefixAllowedTokens,
)

# From each state of these, a shortest completion takes the fewest tokens.
PATTERNS = ["a+b", "(ab)*1?", "abb1|a", "a{4}", " ?x?a", ""]


@pytest.mark.slow
@pytest.mark.parametrize("marker", [None, "<t>", ">", "aab", "1<t>1"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_token_is_forbidden_only_when_it_makes_finishing_impossible(pattern, marker):
    rng = random.Random(0)
    for budget in range(1, 6):
        expected = oracle(pattern, budget, marker)
        options = {"max_new_tokens": budget, "start_after": marker, "max_thinking_tokens": marker and budget}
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


@pytest.mark.slow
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
    constraint = Constraint(compile_index("a*1", TOY), 3)
    one, other = Generation(constraint), Generation(constraint)
    assert one.advance(A) and one.mask() != other.mask()
    assert other.advance(A) and one.mask() is other.mask()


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


# ` ["a"]` is the only match of one token, so the space can be the shorter way.
BARE = [b"[", b'"', b"a", b"]", b'["', b'"]', b">", b"> [", b">\n", b'>\n\n ["']
WHITE = [
    b" ",
    b"  ",
    b" [",
    b' ["',
    b' ["a"]',
    b"  [",
    b" a",
    b' ["x',
    b"\n",
    b"\n\n",
    b"\n ",
    b"\n [",
    b" \n",
]
PIECES = [b"", *BARE, *WHITE]
SPACED = Vocabulary(PIECES, [0])


@pytest.mark.slow
@pytest.mark.parametrize("marker", [None, ">"])
@pytest.mark.parametrize("budget", [None, 1, 2, 3, 4, 6])
@pytest.mark.parametrize(("space", "lines"), [(True, True), (True, False), (False, True)])
def test_white_space_before_json_is_allowed_exactly_when_it_can_be_finished(marker, budget, space, lines):
    gaps = [
        b"\n" * count + b" " * more for count in range(5 if lines and marker else 1) for more in (0, space)
    ]
    matches = {gap + b'["a"]' for gap in gaps}

    def after(text, piece):
        """None stands for a thought."""
        return (piece.partition(b">")[2] if b">" in piece else None) if text is None else text + piece

    @functools.cache
    def fewest(text):
        if text is not None and not any(match.startswith(text) for match in matches):
            return math.inf
        ways = {after(text, piece) for piece in PIECES[1:]} - {None}
        return 1 if text in matches else 1 + min(map(fewest, ways))

    options = {"start_after": marker, "max_new_tokens": budget, "max_thinking_tokens": marker and 99}
    options |= {"whitespace": "", "leading_space": space, "blank_lines": lines}
    if budget and budget < (least := max(fewest(b""), fewest(None) if marker else 0)):
        with pytest.raises(TokendexError, match=f"Pass max_new_tokens={least} or more"):
            JSONPrefixAllowedTokens({"const": ["a"]}, SPACED, **options)
        return
    function, rng = JSONPrefixAllowedTokens({"const": ["a"]}, SPACED, **options), random.Random(0)
    for prompt in [b"a", b">"] * 20:
        ids, function = [PIECES.index(prompt)], pickle.loads(pickle.dumps(function))
        text = None if marker and prompt == b"a" else b""
        while text not in matches:
            left = (budget or 99) - len(ids)
            expected = [
                token for token in range(1, len(PIECES)) if fewest(after(text, PIECES[token])) <= left
            ]
            assert function(0, ids) == expected, ids
            ids.append(rng.choice(expected))
            text = after(text, PIECES[ids[-1]])
        assert function(0, ids) == [0]


@pytest.mark.parametrize("family", ["gpt2", "smollm2"])
@pytest.mark.parametrize(
    ("schema", "pattern"),
    [({"const": {"a": 1}}, r'\{"a":1\}'), ({"type": ["boolean", "null"]}, "true|false|null")],
)
def test_by_default_json_may_begin_with_a_space_in_a_real_vocabulary(family, schema, pattern):
    vocabulary = families.vocabulary(family)
    index = compile_index(f" ?(?:{pattern})", vocabulary)
    function = JSONPrefixAllowedTokens(schema, vocabulary, whitespace="")
    first = function(0, [7])
    assert first == index.allowed_tokens(index.initial_state).tolist()
    for token in first:
        state = index.next_state(index.initial_state, token)
        assert function(0, [7, token]) == index.allowed_tokens(state).tolist()


def test_one_entry_serves_a_schema_with_the_space_and_without(tmp_path):
    IndexCache(tmp_path).get_json_index({"const": ["a"]}, SPACED)
    cache = IndexCache(tmp_path)
    for space in True, False:
        JSONLogitsProcessor({"const": ["a"]}, SPACED, leading_space=space, cache=cache)
    assert (cache.stats.hits, cache.stats.misses) == (2, 0)
