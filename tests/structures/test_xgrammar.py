"""XGrammar's matcher is the reference for tags, triggers and the framing of each style."""

import functools
import json
import random
import re

import pytest
import xgrammar
from xgrammar import builtin_structural_tag

from tests.engine.support import allowed
from tests.oracles import BYTES, toy
from tests.structures.support import const, sequence, structure, tag, triggered
from tests.structures.test_tool_calls import hermes, llama3, mistral, mistral_json, qwen_xml
from tokendex import compile_structure_index
from tokendex.structures import tool_calls

TOKENS = [*"abc<>", "ab", "ba", "a<", "<a", "<ab", "><", ">a", "c>", "aab", "<<"]


def word(rng, most=3):
    return "".join(rng.choices("ab<>", k=rng.randint(1, most)))


def random_format(rng, depth):
    def inner():
        return random_format(rng, depth - 1)

    def tags(triggers):
        ends = [word(rng) if rng.random() < 0.8 else [word(rng), word(rng)] for _ in triggers]
        return [
            tag(trigger + word(rng, 1), inner(), end) for trigger, end in zip(triggers, ends, strict=True)
        ]

    flags = {"at_least_one": rng.random() < 0.3, "stop_after_first": rng.random() < 0.3}
    excludes = {"excludes": ["c" + word(rng, 1)][: rng.randint(0, 1)]}
    triggers = rng.choice([["<a"], ["<a", "<b"], ["aa"], ["aba", "<<"], ["<a>"]])
    makers = [
        lambda: const(word(rng)),
        lambda: {"type": "any_text", **excludes},
        lambda: {"type": "regex", "pattern": rng.choice(["a+b?", "[<>]{1,2}"])},
        lambda: sequence(inner(), inner()),
        lambda: {"type": "or", "elements": [inner(), inner()]},
        lambda: {"type": rng.choice(["optional", "plus", "star"]), "content": inner()},
        lambda: {
            "type": "repeat",
            "min": rng.randint(0, 2),
            "max": rng.choice([-1, 2, 3]),
            "content": inner(),
        },
        lambda: tags([word(rng)])[0],
        lambda: triggered(triggers, *tags([*triggers, triggers[0]]), **flags, **excludes),
        lambda: {"type": "tags_with_separator", "tags": tags(triggers), "separator": word(rng, 1), **flags},
        lambda: (
            {"type": "dispatch", "rules": [[each, inner()] for each in triggers], **excludes}
            | {"loop": rng.random() < 0.6}
        ),
    ]
    return rng.choice(makers[:3] if depth == 0 else makers[3:])()


@functools.cache
def compiler(*tokens):
    info = xgrammar.TokenizerInfo([*tokens, "<eos>"], stop_token_ids=len(tokens))
    return xgrammar.GrammarCompiler(info, max_threads=1)


@pytest.mark.parametrize("seed", range(3))
def test_masks_on_random_structures_are_xgrammars(seed):
    rng, vocabulary, steps = random.Random(seed), toy(*TOKENS), 0
    for _ in range(60):
        value = structure(random_format(rng, rng.randint(1, 2)))
        index, grammar = (
            compile_structure_index(value, vocabulary),
            compiler(*TOKENS).compile_structural_tag(value),
        )
        for _ in range(4):
            ours, theirs, text = index.matcher(), xgrammar.GrammarMatcher(grammar), []
            while len(text) < 14 and not ours.is_finished():
                expected = [each for each in range(len(TOKENS)) if theirs.fork().accept_token(each)]
                expected += [len(TOKENS)] * theirs.is_completed()
                assert allowed(ours, vocabulary) == expected, (json.dumps(value), vocabulary.decode(text))
                text.append(rng.choice(expected))
                assert ours.advance(text[-1]) and theirs.accept_token(text[-1])
                steps += 1
    assert steps > 1500


ARGUMENTS = {
    "city": {"type": "string"},
    "unit": {"enum": ["C", "F"]},
    "on": {"type": "array", "items": {"type": "boolean"}},
}
TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "parameters": parameters | {"additionalProperties": False}},
    }
    for name, parameters in [
        ("weather", {"type": "object", "properties": ARGUMENTS, "required": ["city"]}),
        ("wait", {"type": "object", "properties": {"long": {"type": "boolean"}}}),
    ]
]
CHOICES = ["auto", "required", {"type": "function", "function": {"name": "wait"}}]


@pytest.mark.slow
@pytest.mark.parametrize("family", sorted(builtin_structural_tag._structural_tag_registry))
def test_xgrammar_accepts_what_we_generate_for_each_of_its_model_families(family):
    rng, count = random.Random(family), 0
    for choice in CHOICES:
        for reasoning in True, False:
            value = xgrammar.get_model_structural_tag(family, TOOLS, choice, reasoning)
            grammar = compiler(*TOKENS).compile_structural_tag(value)
            index = compile_structure_index(value, BYTES, key_order="schema")  # XGrammar's order.
            for budget in 400, 400, 600:
                text = generation(index, rng, budget)
                if "qwen" in family:  # XGrammar forbids this spelling, which Qwen's templates write.
                    text = re.sub(rb"(?<=<parameter=long>)(\n?)(True|False)", lambda m: m[0].lower(), text)
                theirs = xgrammar.GrammarMatcher(grammar, terminate_without_stop_token=True)
                assert theirs.accept_string(text) and theirs.is_terminated(), text
                count += b"wait" in text or b"weather" in text
    assert count >= 12


@pytest.mark.parametrize("write", [hermes, qwen_xml, llama3, mistral, mistral_json])
def test_xgrammar_reads_the_structure_of_a_turn(write):
    value = tool_calls(TOOLS, write.__name__, tool_choice="required")
    xgrammar.StructuralTag.model_validate(value)
    grammar = compiler(*TOKENS).compile_structural_tag(value)
    for arguments, is_valid in ({"city": "Oslo"}, True), ({"unit": "K"}, False):
        theirs = xgrammar.GrammarMatcher(grammar)
        assert (theirs.accept_string(write(("weather", arguments))) and theirs.is_completed()) == is_valid


def generation(index, rng, budget):
    """From a few printable bytes where there is a choice."""
    matcher, text = index.matcher(budget), bytearray()
    while not matcher.is_finished():
        choices = allowed(matcher, BYTES)
        token = rng.choice([each for each in choices if each in {*b' \n"<>/[]{},|abcCFeflnstw'}] or choices)
        matcher.advance(token)
        text += bytes([token] if token < 256 else [])
    return bytes(text)
