"""A step ends within `max_step_work`, and any long work of the core serves signals."""

import pickle
import signal
from importlib.resources import files

import numpy as np
import pytest

import tokendex
from tests import families
from tests.engine.support import allowed, row_for
from tests.oracles import BYTES, toy
from tokendex import Index, IndexCache, LimitError, Limits, compile_grammar_index, compile_index

AMBIGUOUS = 'root ::= s\ns ::= [^\\n] s [^\\n] | s s | [^\\n] | ""'
SHORT, LONG = 0, 2
TIGHT, AMPLE = Limits(max_step_work=1000), Limits(max_step_work=10**30)
# Limits(max_states=7, max_work=9), as it was pickled when it had just those two.
RELEASED_LIMITS = b"\x80\x02ctokendex.frontends.expression.limits\nLimits\nq\x00)\x81q\x01]q\x02(K\x07K\teb."


def vocabulary():
    """A new one has learnt nothing."""
    return toy("a", "b", "ab" * 20)


def is_refused(index):
    try:
        index.matcher().advance(LONG)
    except LimitError:
        return True
    return False


STEPS = {
    "a mask": lambda index, matcher: allowed(matcher, index.vocabulary),
    "masks": lambda index, matcher: tokendex.fill_bitmasks([None, matcher], np.zeros((2, 1), np.int32)),
    "a token": lambda index, matcher: matcher.advance(LONG),
    "a draft": lambda index, matcher: matcher.validate([SHORT, LONG]),
    "a state's mask": lambda index, matcher: index.allowed_tokens(index.initial_state),
    "a state's token": lambda index, matcher: index.next_state(index.initial_state, LONG),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_step_past_the_limit_names_the_remedy_and_leaves_the_matcher_as_it_was(name):
    index = compile_grammar_index(AMBIGUOUS, vocabulary(), limits=TIGHT)
    matcher = index.matcher()
    assert matcher.advance(SHORT)
    with pytest.raises(
        LimitError, match=r"max_step_work=1000 .* less ambiguous.*Limits\(max_step_work=4000\)"
    ):
        STEPS[name](index, matcher)
    assert matcher.advance(SHORT) and matcher.is_accepting()
    matcher.rollback(2)
    assert repr(matcher) == repr(index.matcher())


def test_the_limit_is_for_each_step_and_not_for_their_sum():
    matcher = compile_index("(a|b|ab)*", vocabulary(), limits=TIGHT).matcher(10**4)
    assert matcher.validate([LONG] * 3000) == 3000
    assert all(map(matcher.advance, [LONG] * 3000)) and not matcher.was_cut()


def test_the_default_stops_a_grammar_whose_steps_grow_without_end():
    with pytest.raises(LimitError, match="max_step_work=500000"):
        compile_grammar_index(AMBIGUOUS, toy("a", "ab" * 125)).matcher().validate([1] * 5)


SEARCHES = {
    "a forced text": lambda index: index.matcher().forced_bytes(),
    "a budget": lambda index: index.matcher(10),
    "a state's number": lambda index: Index.from_bytes(index.to_bytes(), BYTES, TIGHT).is_accepting(
        tokendex.index.engine_of(index).after_bytes(b"a" * 90_000)
    ),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_is_bounded_too(name):
    with pytest.raises(LimitError, match="max_step_work=1000 "):
        SEARCHES[name](compile_index("a{1000000}", BYTES, limits=TIGHT))


@pytest.mark.parametrize("first", [None, TIGHT])
def test_each_caller_of_a_cache_has_its_own_limit_on_one_entry(tmp_path, first):
    cache, tokens = IndexCache(tmp_path), vocabulary()
    assert is_refused(cache.get_grammar_index(AMBIGUOUS, tokens, limits=first)) == (first is TIGHT)
    for hit in cache, IndexCache(tmp_path):
        assert is_refused(hit.get_grammar_index(AMBIGUOUS, tokens, limits=TIGHT))
        assert not is_refused(hit.get_grammar_index(AMBIGUOUS, tokens))
        assert hit.stats.misses == (hit is cache)


def test_a_refused_step_teaches_nothing_wrong_and_a_learnt_one_passes(tmp_path):
    cache, tokens = IndexCache(tmp_path), vocabulary()
    tight, ample = (
        cache.get_grammar_index(AMBIGUOUS, tokens, limits=each).matcher() for each in (TIGHT, AMPLE)
    )
    assert tight.advance(SHORT) and ample.advance(SHORT)
    with pytest.raises(LimitError):
        allowed(tight, tokens)
    assert allowed(ample, tokens) == [*range(len(tokens))]
    assert allowed(tight, tokens) == [*range(len(tokens))]


def test_a_pickle_keeps_the_limit_and_the_stored_bytes_do_not():
    index, usual = (compile_grammar_index(AMBIGUOUS, vocabulary(), limits=each) for each in (TIGHT, None))
    assert is_refused(pickle.loads(pickle.dumps(index)))
    with pytest.raises(LimitError):
        pickle.loads(pickle.dumps(index.matcher())).advance(LONG)
    assert index.to_bytes() == usual.to_bytes()
    assert pickle.loads(pickle.dumps(TIGHT)) == TIGHT
    assert pickle.loads(RELEASED_LIMITS) == Limits(max_states=7, max_work=9)


@pytest.mark.parametrize("value", [0, -1, 1.5, True, None])
def test_a_bad_limit_is_named(value):
    with pytest.raises(ValueError, match="max_step_work must be a positive integer"):
        Limits(max_step_work=value)


PYTHON = """\
def area(shape, scale=1.0):
    <in>if not shape.sides or scale <= 0:
        <in>raise ValueError(f"bad {shape!r}")  # A comment may end anywhere, since there is no lexer.
    <out>return sum(a * b for a, b in zip(shape.sides, [2, 0x1F]))
<out>"""


def test_the_default_lets_larks_grammar_of_python_through():
    grammar = (files("lark") / "grammars" / "python.lark").read_text()
    grammar = grammar.replace(
        "%declare _INDENT _DEDENT", '_INDENT: "<in>"\n_DEDENT: "<out>"\nstart: file_input'
    )
    tokens = families.vocabulary("gpt2")
    matcher, row = compile_grammar_index(grammar, tokens, "lark").matcher(), row_for(tokens)
    for token in families.tokenizer("gpt2").encode(PYTHON):
        matcher.fill_bitmask(row)
        assert row[token >> 5] >> (token & 31) & 1 and matcher.advance(token)
    assert matcher.is_accepting()


ENDLESS_SETS = {"type": "array", "items": {"type": "array"}, "uniqueItems": True, "minItems": 10**9}
# Each ends by its limit after many seconds, unless the signal ends it first.
LONG_WORK = {
    "a compile": lambda: tokendex.compile_json_index(ENDLESS_SETS, BYTES, limits=Limits(max_work=10**7)),
    "a step": lambda: (
        compile_grammar_index(AMBIGUOUS, toy("a" * 250), limits=Limits(max_step_work=10**7))
        .matcher()
        .validate([0] * 20)
    ),
}


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="Windows has no such timer.")
@pytest.mark.parametrize("name", LONG_WORK)
def test_long_work_is_interrupted_by_a_signal_whose_handler_may_use_the_core(name):
    def interrupt(number, frame):
        assert compile_index("a+", BYTES).matcher().advance(ord("a"))
        raise InterruptedError

    former = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.15)
    try:
        with pytest.raises(InterruptedError) as caught:
            LONG_WORK[name]()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, former)
    assert not isinstance(caught.value.__context__, LimitError)
