"""One generation that advances, copies and rolls back, against an exhaustive search."""

import random

import numpy as np
import pytest

from tests.processors.toys import EOS, MARK, ONE, TOKENS, TOY, A, B, oracle
from tokendex import Limits, Vocabulary, compile_grammar_index, compile_index, compile_json_index
from tokendex.errors import LimitError
from tokendex.generation import Constraint, Generation, to_flags


def filled(generation):
    row = np.full(3, -1, np.int32)
    generation.fill(row)
    return set(np.flatnonzero(to_flags(row.tobytes(), 96)).tolist())


@pytest.mark.slow
@pytest.mark.parametrize("marker", [None, "<t>", ">", "aab"])
@pytest.mark.parametrize("pattern", ["a+b", "(ab)*1?", " ?x?a"])
def test_a_generation_and_its_copies_follow_their_own_tokens_through_any_rollback(pattern, marker):
    rng, expected = random.Random(0), oracle(pattern, 5, marker)
    walks = [(Generation(Constraint(compile_index(pattern, TOY), 5, marker, marker and 5)), [])]
    for _ in range(150):
        generation, tokens = rng.choice(walks)
        if EOS in tokens or rng.random() < 0.2:
            generation.rollback(count := rng.randint(0, 4))
            del tokens[max(len(tokens) - count, 0) :]
        else:
            choices = expected(tokens)
            assert filled(generation) == choices
            assert {token for token in range(len(TOKENS)) if generation.validate([token])} == choices
            tokens.append(rng.choice(sorted(choices)))
            assert generation.advance(tokens[-1])
        assert (generation.taken, generation.terminated) == (len(tokens), EOS in tokens)
        if rng.random() < 0.1:
            walks.append((generation.copy(), [*tokens]))


def test_a_forbidden_token_that_is_followed_leaves_only_eos_and_a_cut_answer_until_it_is_taken_back():
    generation = Generation(Constraint(compile_index("a1?", TOY), start_after="<t>"), prompt=[MARK])
    assert [generation.follow(token) for token in (A, B, EOS)] == [True, False, True]
    assert filled(generation) == {EOS} and generation.is_cut()
    generation.rollback(2)
    assert filled(generation) == {ONE, EOS} and not generation.is_cut()


@pytest.mark.parametrize(("budget", "is_cut"), [(2, True), (9, False)])
def test_an_answer_is_cut_if_the_budget_chose_its_first_token_with_the_space(budget, is_cut):
    digits = Vocabulary([b"", b" 4", b"4", b"8"], 0)
    index = compile_json_index({"enum": [4, 84]}, digits)
    generation = Generation(Constraint(index, budget, leading_space=True))
    assert generation.advance_all([1, 0]) and generation.is_cut() == is_cut


def test_a_mask_that_is_too_costly_fails_its_generation_even_after_a_match():
    vocabulary = Vocabulary([b"a", b"<eos>", b"ab" * 20], 1)
    grammar = 'root ::= "a" s?\ns ::= [ab] s [ab] | s s | [ab]'
    costly = Generation(
        Constraint(compile_grammar_index(grammar, vocabulary, limits=Limits(max_step_work=200)))
    )
    assert costly.advance(0) and costly.may_end()
    with pytest.raises(LimitError):
        costly.mask()
    assert filled(costly) == {1} and not costly.advance(1)
    assert "less ambiguous" in str(costly.failure)
