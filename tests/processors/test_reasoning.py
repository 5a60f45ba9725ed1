"""A thought's own budget, blank lines after its marker, and which rows were cut."""

import json
import pickle
import random
import re

import numpy as np
import pytest

from tests import families
from tests.processors.models import SMOLLM2, load
from tokendex import TokendexError, Vocabulary
from tokendex.processors import Cut, JSONLogitsProcessor, RegexLogitsProcessor, RegexPrefixAllowedTokens

TOKENS = [
    b"<eos>",
    b"a",
    b"1",
    b"<",
    b"t",
    b">",
    b"t>",
    b">a",
    b">\n",
    b"\n",
    b"\n\n",
    b"\na",
    b"\nx",
    b"<t>",
]
EOS, A, ONE, OPEN, T, CLOSE, T_CLOSE, CLOSE_A, CLOSE_LINE, LINE, LINES, LINE_A, LINE_X, MARK = range(14)
SPELT = Vocabulary(TOKENS[:MARK], [EOS])
WITH_SPECIAL = Vocabulary(TOKENS, [EOS], [MARK])
UNCUT, THOUGHT, ANSWER, BOTH = Cut(False, False), Cut(True, False), Cut(False, True), Cut(True, True)


def choices(processor, ids):
    return np.flatnonzero(np.isfinite(processor(ids, np.zeros(len(TOKENS), np.float32)))).tolist()


def follow(processor, tokens, prompt=(A,)):
    """What is allowed after the tokens, each of which must be allowed in turn."""
    processor.reset()
    for count, token in enumerate(tokens):
        assert token in choices(processor, [*prompt, *tokens[:count]])
    return choices(processor, [*prompt, *tokens])


def text_of(tokens):
    return b"".join(TOKENS[token] for token in tokens if token != EOS).decode()


@pytest.mark.slow
@pytest.mark.parametrize("vocabulary", [SPELT, WITH_SPECIAL], ids=["spelt", "special"])
@pytest.mark.parametrize("thinking", [0, 1, 4])
@pytest.mark.parametrize("budget", [None, 5, 7, 12])
def test_a_thought_is_free_within_its_budget_and_then_ends_at_once(vocabulary, thinking, budget):
    options = {"start_after": "<t>", "max_new_tokens": budget}
    processor = RegexLogitsProcessor("a{1,3}1", vocabulary, max_thinking_tokens=thinking, **options)
    unbounded, rng = (
        RegexLogitsProcessor("a{1,3}1", vocabulary, max_thinking_tokens=10**6, **options),
        random.Random(0),
    )
    for _ in range(40):
        tokens = []
        while EOS not in tokens:
            allowed, free = choices(processor, [A, *tokens]), choices(unbounded, [A, *tokens])
            is_overdue = len(tokens) >= thinking and "<t>" not in text_of(tokens)
            assert set(allowed) <= set(free) if is_overdue else allowed == free
            tokens.append(rng.choice(allowed))
        assert "<t>" in text_of(tokens[: thinking + 3])
        assert re.fullmatch("a{1,3}1", text_of(tokens).partition("<t>")[2])
        assert len(tokens) <= (budget or 99)


def test_a_marker_that_is_a_special_token_is_forced_as_that_token():
    processor = RegexLogitsProcessor("1", WITH_SPECIAL, start_after="<t>", max_thinking_tokens=2)
    assert follow(processor, [A, A]) == [MARK]


@pytest.mark.slow
def test_a_real_special_token_ends_the_thought():
    tokenizer = families.tokenizer("tekken")
    marker = tokenizer.get_special_token("[/INST]")
    function = RegexPrefixAllowedTokens("7", tokenizer, start_after="[/INST]", max_thinking_tokens=0)
    assert function(0, [1]) == [marker]
    assert function(0, [1, marker]) == tokenizer.encode("7", bos=False, eos=False)


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["a1?", "1", "(?:a1)?"])
@pytest.mark.parametrize("marker", ["<t>", ">"])
@pytest.mark.parametrize("budget", [None, 3, 5, 8])
def test_blank_lines_allow_what_a_pattern_that_begins_with_them_does(pattern, marker, budget):
    options, rng = {"start_after": marker, "max_new_tokens": budget}, random.Random(0)
    processor = RegexLogitsProcessor(pattern, WITH_SPECIAL, blank_lines=True, **options)
    expected = RegexLogitsProcessor(rf"\n{{0,4}}(?:{pattern})", WITH_SPECIAL, **options)
    for prompt in [[A], [MARK]] * 20:
        ids = list(prompt)
        processor = pickle.loads(pickle.dumps(processor))
        for each in processor, expected:
            each.reset()
        while EOS not in ids:
            allowed = choices(processor, ids)
            assert allowed == choices(expected, ids), ids
            ids.append(rng.choice(allowed))


def test_a_match_may_itself_begin_with_a_line_feed():
    processor = RegexLogitsProcessor(r"\nx", SPELT, start_after=">", blank_lines=True)
    assert follow(processor, [CLOSE, LINE_X]) == follow(processor, [CLOSE, LINES, LINES, LINE_X]) == [EOS]


@pytest.mark.parametrize(
    ("output", "cut"),
    [
        ([A, MARK, A, ONE, EOS], UNCUT),
        ([A, MARK, LINES, ONE, EOS, A, A], UNCUT),  # padded
        ([A, MARK, A, ONE], UNCUT),  # llama.cpp keeps no EOS
        ([A, A, A, MARK, ONE, EOS], THOUGHT),
        ([MARK, *[A] * 6, ONE, EOS], ANSWER),
        ([A, A, A, MARK, A, A, A, ONE, EOS], BOTH),
        ([A, MARK, A], ANSWER),  # stopped by something else
        ([A, MARK, A, EOS], ANSWER),  # and padded
        ([A], BOTH),
    ],
)
def test_each_part_that_was_cut_is_told(output, cut):
    options = {"start_after": "<t>", "max_new_tokens": 9, "max_thinking_tokens": 3, "blank_lines": True}
    processor = RegexLogitsProcessor("a*1", WITH_SPECIAL, **options)
    assert processor.cuts([MARK, A, *output], 2) == [cut]
    assert bool(cut) == (cut != UNCUT)


def test_cuts_follow_each_rows_own_pattern_and_prompt():
    processor = RegexLogitsProcessor(["1", None, "a1"], WITH_SPECIAL, start_after="<t>")
    rows = [[MARK, ONE, EOS], [A, ONE, A]] * 3
    assert processor.cuts(rows, 1) == [UNCUT, BOTH, UNCUT, UNCUT, ANSWER, BOTH]
    with pytest.raises(TokendexError, match="not a multiple"):
        processor.cuts(rows[:4], 1)
    with pytest.raises(TokendexError, match="a prompt of 4 tokens"):
        processor.cuts(rows, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_thinking_tokens": 3}, "max_thinking_tokens needs the marker"),
        ({"blank_lines": True}, "blank_lines needs the marker"),
        ({"start_after": ">", "max_thinking_tokens": -1}, "a whole number, 0 or more"),
        ({"start_after": ">", "blank_lines": "\n\n"}, "True or False"),
        ({"start_after": "<eos>"}, "cannot spell"),
    ],
)
def test_arguments_that_cannot_be_honoured_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        RegexLogitsProcessor("1", Vocabulary([b"<eos>", b"1", b">"], [0]), **options)


@pytest.mark.parametrize(("budget", "thought"), [(3, 0), (4, 0), (23, 10), (1503, 988), (4003, 3000)])
def test_under_max_new_tokens_alone_a_thought_leaves_the_answer_a_share(budget, thought, caplog):
    processor = RegexLogitsProcessor("a*1", WITH_SPECIAL, start_after="<t>", max_new_tokens=budget)
    scores, ids = np.eye(len(TOKENS))[A], np.full(budget + 1, A)
    for length in range(1, budget + 1):
        ids[length] = processor(ids[:length], scores).argmax()
    assert ids[1:].tolist() == [A] * thought + [MARK] + [A] * (budget - thought - 3) + [ONE, EOS]
    assert processor.cuts(ids, 1) == [BOTH]
    assert ["ended a thought" in message for message in caplog.messages] == [True, False]


def test_a_thought_that_ends_by_itself_at_its_budget_is_whole_and_a_forced_one_needs_no_warning(caplog):
    processor = RegexLogitsProcessor("1", WITH_SPECIAL, start_after="<t>", max_thinking_tokens=1)
    for wanted, cut in [([A, MARK, ONE, EOS], UNCUT), ([A, A, ONE, EOS], THOUGHT)]:
        ids = [A]
        for token in wanted:
            ids.append(processor(ids, np.eye(len(TOKENS))[token]).argmax())
        assert (ids[1:], processor.cuts(ids, 1)) == ([A, MARK, ONE, EOS], [cut])
    assert not caplog.messages


@pytest.mark.parametrize(
    ("prompt", "is_thinking"),
    [
        ("<|im_start|>assistant\n<think>\n\n</think>\n\n", False),
        ("<|im_start|>assistant\n<think>\n", True),
        (
            "<think>Hm.</think>\n\n7<|im_end|>\n<|im_start|>user\nAgain<|im_end|>\n<|im_start|>assistant\n",
            True,
        ),
        ("<|im_start|>user\nEnd with </think><|im_end|>\n<|im_start|>assistant\n", True),
    ],
)
def test_only_a_marker_that_ends_the_prompt_counts(prompt, is_thinking):
    tokenizer = families.tokenizer("smollm2")
    function = RegexPrefixAllowedTokens("7", tokenizer, start_after="</think>", blank_lines=True)
    allowed = function(0, tokenizer.encode(prompt))
    assert (tokenizer.encode("Hm")[0] in allowed) == is_thinking


@pytest.mark.slow
def test_a_real_model_that_never_stops_thinking_still_answers():
    model, tokenizer = load(SMOLLM2)
    schema = {"type": "object", "properties": {"capital": {"type": "string"}}, "required": ["capital"]}
    inputs = tokenizer("What is the capital of France? <think>", return_tensors="pt")
    length = inputs["input_ids"].shape[1]

    def run(**options):
        processor = JSONLogitsProcessor(
            schema, tokenizer, start_after="</think>", max_new_tokens=32, **options
        )
        output = model.generate(**inputs, logits_processor=[processor], max_new_tokens=32, do_sample=False)
        text = tokenizer.decode(output[0, length:], skip_special_tokens=True)
        return json.loads(text.partition("</think>")[2]), *processor.cuts(output, length)

    assert run() == run(max_thinking_tokens=8) == ({"capital": "Paris"}, THOUGHT)
