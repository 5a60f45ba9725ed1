"""Drafts on real tokenizers: they are in the tokenizer's own tokens, and so they save passes."""

import json

import pytest

from tests import families
from tokendex import (
    Drafter,
    compile_grammar_index,
    compile_index,
    compile_json_index,
    compile_structure_index,
)
from tokendex.generation import Constraint, Generation
from tokendex.index import draft_batch
from tokendex.structures import tool_calls

TEXT = {"type": "string"}
STOP = {"type": "object", "properties": {"station_name": TEXT, "platformNumber": {"type": "integer"}}}
TRIP = {
    "type": "object",
    "properties": {
        "traveller": TEXT,
        "stops": {"type": "array", "items": STOP},
        "has_bicycle": {"type": "boolean"},
    },
}
STOPS = [
    {"station_name": name, "platformNumber": 3 + len(name)} for name in ("Leipzig Hbf", "Erfurt", "Fulda")
]
ANSWER = {"traveller": "Noor Haddad", "stops": STOPS, "has_bicycle": False}
REQUEST = "Noor Haddad goes from Leipzig Hbf by Erfurt to Fulda.\n"


def encoder(name):
    tokenizer = families.tokenizer(name)
    if name == "tekken":
        return lambda text: tokenizer.encode(text, bos=False, eos=False)
    if name == "sentencepiece":  # After a line end, which keeps it from adding a space.
        return lambda text: tokenizer.encode("\n" + text)[2:]
    return lambda text: tokenizer.encode(text, add_special_tokens=False)


def tokens_a_pass(constraint, prompt, answer):
    answer = [*answer, constraint.eos_token_ids[0]]
    generation, done, passes = Generation(constraint), 0, 0
    while done < len(answer):
        [(draft, _)] = draft_batch(
            constraint.index.vocabulary, [(generation.matcher, prompt + answer[:done], 8)]
        )
        assert generation.validate(draft) == len(draft)
        kept = next((i for i, token in enumerate(draft) if token != answer[done + i]), len(draft))
        assert generation.advance_all(answer[done : done + kept + 1])
        done, passes = done + kept + 1, passes + 1
    return len(answer) / passes


@pytest.mark.parametrize("name", ["gpt2", "smollm2", "sentencepiece", "tekken"])
@pytest.mark.parametrize("indent", [None, 2, 4])
def test_forced_text_is_drafted_in_the_tokenizers_own_tokens(name, indent):
    text = json.dumps(ANSWER | {"url": "https://example.org/a_b?n=20481", "né": "Zoë's café"}, indent=indent)
    index = compile_grammar_index(f"root ::= {json.dumps(text)}", families.vocabulary(name))
    draft = Drafter(index, families.tokenizer(name)).propose(index.matcher(), [], 250)
    assert draft == [*encoder(name)(text), *index.vocabulary.eos_token_ids][:250]


def test_a_unigram_tokenizers_words_are_split_as_it_splits_them():
    name, text = "t5", " the service_dimension of applicationService is between one and ten"
    index = compile_index(text, families.vocabulary(name))
    assert Drafter(index, families.tokenizer(name)).propose(index.matcher(), [], 50)[:-1] == encoder(name)(
        text
    )


@pytest.mark.parametrize("name", ["gpt2", "smollm2", "sentencepiece", "tekken"])
@pytest.mark.parametrize("indent", [None, 2])
def test_most_of_a_json_answer_is_drafted(name, indent):
    encode, index = encoder(name), compile_json_index(TRIP, families.vocabulary(name))
    answer = encode(json.dumps(ANSWER, indent=indent))
    assert tokens_a_pass(Constraint(index), encode(json.dumps(TRIP) + REQUEST), answer) > 3


def test_a_thought_is_drafted_from_the_context_and_the_answer_after_it():
    encode, index = encoder("smollm2"), compile_json_index(TRIP, families.vocabulary("smollm2"))
    constraint = Constraint(index, 200, "</think>", blank_lines=True, leading_space=True)
    turn = f"They say: {REQUEST}</think>\n\n {json.dumps(ANSWER)}"
    assert tokens_a_pass(constraint, encode(json.dumps(TRIP) + REQUEST), encode(turn)) > 2.5


def test_a_tool_call_is_drafted():
    encode, tools = encoder("smollm2"), [{"name": "plan_trip", "parameters": TRIP}, {"name": "cancel"}]
    index = compile_structure_index(tool_calls(tools), families.vocabulary("smollm2"))
    call = json.dumps({"name": "plan_trip", "arguments": ANSWER})
    turn = encode(f"<tool_call>\n{call}\n</tool_call>")
    assert tokens_a_pass(Constraint(index), encode(json.dumps(tools) + REQUEST), turn) > 3
