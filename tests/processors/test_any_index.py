"""The plug-ins for an index of any kind, with special tokens, keys in any order and steps that fail."""

import json
import pickle
import random
import re

import numpy as np
import pytest
import torch

from tests import families
from tests.processors.models import PERSON, SMOLLM2, assert_valid, load
from tests.processors.toys import EOS, MARK, ONE, OPEN, TOY, A, B, allowed, too_ambiguous
from tokendex import (
    LimitError,
    Vocabulary,
    compile_grammar_index,
    get_grammar_index,
    get_index,
    get_json_index,
    get_structure_index,
)
from tokendex.processors import (
    Cut,
    IndexLogitsProcessor,
    IndexPrefixAllowedTokens,
    JSONLogitsProcessor,
    JSONPrefixAllowedTokens,
    RegexLogitsProcessor,
    Sampler,
)

# It begins with a special token that has no spelling, and its last literal holds the EOS.
CALL = r"""
start: <|im_start|> nest "<|im_end|>"
nest: /[0-9]/ | "(" nest ")"
"""
BUDGET = 9
MODES = {
    "greedy": {},
    "sampling": {"do_sample": True, "temperature": 1.5, "num_return_sequences": 2},
    "beams": {"num_beams": 3, "num_return_sequences": 2},
    "prompt lookup": {"prompt_lookup_num_tokens": 3},
}
BYTES = Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>", b'>["', b'>{"b', b'","'], 256)


def assert_calls(rows):
    tokenizer = families.tokenizer("smollm2")
    for row in rows:
        text = tokenizer.decode(row[: row.index(tokenizer.eos_token_id) + 1])
        found = re.fullmatch(r"<\|im_start\|>(\(*)[0-9](\)*)<\|im_end\|>", text)
        assert found and len(found[1]) == len(found[2]), text


@pytest.fixture(scope="module")
def call():
    return get_grammar_index(CALL, families.tokenizer("smollm2"), "lark")


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_a_grammar_with_special_tokens_holds_in_each_mode(call, mode):
    model, tokenizer = load(SMOLLM2)
    prompts = ["<|im_start|>((1)) x<|im_start|>((", "Nest"][: 1 if mode == "prompt lookup" else 2]
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)

    def run(**plugin):
        torch.manual_seed(0)
        output = model.generate(**inputs, max_new_tokens=BUDGET, **plugin, **MODES[mode])
        return output[:, inputs["input_ids"].shape[1] :].tolist()

    rows = run(logits_processor=[IndexLogitsProcessor(call, max_new_tokens=BUDGET)])
    assert_calls(rows)
    if mode == "greedy":
        assert run(prefix_allowed_tokens_fn=IndexPrefixAllowedTokens(call, max_new_tokens=BUDGET)) == rows


def test_a_loop_of_ones_own_follows_a_structure():
    tokenizer = families.tokenizer("smollm2")
    content = {"type": "json_schema", "json_schema": PERSON}
    tag = {"type": "tag", "begin": "<|im_start|>", "content": content, "end": "<|im_end|>"}
    index = get_structure_index({"type": "structural_tag", "format": tag}, tokenizer, key_order="any")
    sampler, outputs = Sampler([IndexLogitsProcessor(index, max_new_tokens=24)], seed=0), []
    for _ in range(5):
        context = [7]
        while context[-1] != tokenizer.eos_token_id:
            context.append(sampler.sample(np.zeros(len(tokenizer), np.float32), context))
        assert len(context) <= 25
        outputs.append(re.match(r"(?s)<\|im_start\|>(.*?)<\|im_end\|>", tokenizer.decode(context[1:]))[1])
    assert_valid(PERSON, outputs, 5)


def test_an_eos_in_a_literal_ends_the_generation():
    processor = IndexLogitsProcessor(get_grammar_index('root ::= "<t>" "a" "<eos>"', TOY))
    steps = [allowed(processor, [B, MARK, A, EOS, A][:length]) for length in range(1, 6)]
    assert steps[1:] == [{A}, {EOS}, {EOS}, {EOS}]
    assert steps[0] == {MARK, OPEN}
    assert processor.cuts([[B, MARK, A, EOS]], 1) == processor.cuts([B, MARK, A], 1) == [Cut(False, False)]


def test_a_prompt_that_extends_an_answer_whose_literal_lacks_only_its_eos_is_new():
    processor = IndexLogitsProcessor(get_grammar_index('root ::= "a" "<eos>"', TOY))
    assert [allowed(processor, [B, A, B][:length]) for length in (1, 2, 3)] == [{A}, {EOS}, {A}]


def test_a_special_token_may_follow_the_marker_and_its_blank_lines():
    vocabulary = Vocabulary([b"<eos>", b"</think>", b"[CALL]", b"\n", b"1"], [0], [1, 2])
    index = get_grammar_index('root ::= "[CALL]1"', vocabulary)
    function = IndexPrefixAllowedTokens(
        index, start_after="</think>", blank_lines=True, max_new_tokens=5, max_thinking_tokens=5
    )
    steps = [function(0, [4, 1, 3, 2, 4][:length]) for length in range(1, 6)]
    assert steps == [[1, 2, 3, 4], [2, 3], [2], [4], [0]]


@pytest.mark.parametrize(
    "schema",
    [
        {
            "type": "array",
            "items": {"type": "string", "pattern": "^[ab]$"},
            "uniqueItems": True,
            "minItems": 2,
        },
        {"type": "object", "properties": {"a": {"const": 1}, "b": {"const": 2}}, "required": ["a", "b"]},
    ],
)
@pytest.mark.parametrize("budget", [None, 16])
def test_a_match_that_begins_in_the_markers_token_keeps_its_sets_in_a_copy(schema, budget):
    index = get_json_index(schema, BYTES, key_order="any", whitespace="")
    rng, outputs = random.Random(0), []
    for _ in range(8):
        function = IndexPrefixAllowedTokens(
            index, start_after=">", max_thinking_tokens=0, max_new_tokens=budget
        )
        ids = [0]
        while ids[-1] != 256:
            ids.append(rng.choice(function(0, ids)))
            function = pickle.loads(pickle.dumps(function))
        assert len(ids) - 1 <= (budget or 200)
        outputs.append(BYTES.decode(ids[1:])[1:])
    assert_valid(schema, outputs, 8)
    assert len({json.dumps(json.loads(text)) for text in outputs}) == 2


@pytest.mark.slow
def test_a_step_that_is_too_ambiguous_raises_and_never_begins_a_second_match():
    vocabulary = Vocabulary([b"<eos>", b"a", b"b", b"1", b"a" * 20], [0])
    function = IndexPrefixAllowedTokens(compile_grammar_index(too_ambiguous("b"), vocabulary))
    assert function(0, [1]) == [2, 3]
    # llama.cpp prints an error and goes on. The first is the mask's, and the second the token's.
    for ids in [1, 2], [1, 2, 4]:
        with pytest.raises(LimitError, match="less ambiguous"):
            function(0, ids)
    assert function(0, [1, 2, 4, 3]) == [0]
    assert function(0, [3]) == [2, 3]


def test_each_prompt_has_its_own_index():
    processor = IndexLogitsProcessor([get_grammar_index('root ::= "1"', TOY), None, get_index("a", TOY)])
    first, free, last = allowed(processor, [[B]] * 3)
    assert (first, len(free), last) == ({ONE}, len(TOY), {A})


def test_every_plugin_has_the_notes_of_its_indexes():
    schema = {"type": "string", "maxLength": 99}
    index = get_json_index(schema, BYTES, max_length=5)
    assert len(index.notes) == 1
    for plugin in (
        IndexLogitsProcessor([index, None, get_index("a", BYTES), index]),
        IndexPrefixAllowedTokens(index),
        JSONLogitsProcessor(schema, BYTES, max_length=5),
        JSONPrefixAllowedTokens(schema, BYTES, max_length=5),
    ):
        assert plugin.notes == index.notes
    assert RegexLogitsProcessor("a", BYTES).notes == []


def test_what_is_no_index_is_refused():
    with pytest.raises(ValueError, match="Expected an Index; got 'a'"):
        IndexLogitsProcessor("a")
    with pytest.raises(ValueError, match="takes no list"):
        IndexPrefixAllowedTokens([get_index("a", TOY)])
    with pytest.raises(ValueError, match="different vocabularies"):
        IndexLogitsProcessor([get_index("a", TOY), get_index("a", BYTES)])
