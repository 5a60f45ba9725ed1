"""A draft is always allowed, changes nothing, and repeats exactly. Its masks are those of single steps."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.engine.support import (
    allowed,
    bits,
    random_json_vocabulary,
    random_regex,
    random_vocabulary,
    row_for,
)
from tests.oracles import BYTE_EOS, BYTES, toy
from tokendex import (
    Drafter,
    LimitError,
    Limits,
    TokendexError,
    TokenizerError,
    Vocabulary,
    compile_grammar_index,
    compile_index,
    compile_json_index,
    compile_structure_index,
)
from tokendex.index import draft_batch

ITEM = {"type": "object", "properties": {"a": {"type": "string"}, "ab": {"enum": [1, 10, "c"]}}}
SCHEMAS = [
    {},
    {"type": "array", "items": ITEM},
    {"type": "array", "items": {"enum": ["a", "ab", 1, []]}, "uniqueItems": True, "minItems": 2},
    {"type": "object", "properties": {"b": {"$ref": "#"}, "c": {"type": "number"}}, "required": ["c"]},
]
GRAMMAR = 'root ::= "[" root ("," root)* "]" | "{" [a-c]+ "}" | "\\"a\\":" root'
TAG = {"begin": "[a", "content": {"type": "json_schema", "json_schema": ITEM}, "end": "]"}
STRUCTURE = {"format": {"type": "triggered_tags", "triggers": ["[a"], "tags": [TAG]}}
KINDS = {
    "regex": lambda rng, _: compile_index(random_regex(rng), random_vocabulary(rng)),
    "schema": lambda rng, vocabulary: compile_json_index(rng.choice(SCHEMAS), vocabulary),
    "grammar": lambda _, vocabulary: compile_grammar_index(GRAMMAR, vocabulary),
    "structure": lambda _, vocabulary: compile_structure_index(STRUCTURE, vocabulary),
}


def steps(kind, count):
    """Each step of random generations, some under a budget. A prompt holds the one before, and any ids."""
    for seed in range(count):
        rng = random.Random(seed)
        try:
            index = KINDS[kind](rng, random_json_vocabulary(rng, is_whole=seed % 4 > 0))
            first = index.matcher(rng.choice([None, 6, 15]))
        except TokendexError:
            continue
        context = [rng.randrange(-2, len(index.vocabulary) + 2) for _ in range(rng.choice([0, 40]))]
        for _ in range(2):
            matcher = first.copy()
            for _ in range(15):
                yield index, matcher, context, rng
                if matcher.is_finished():
                    break
                draft = Drafter(index, index.vocabulary).propose(matcher, context, 1)
                choices = draft if draft and rng.random() < 0.5 else allowed(matcher, index.vocabulary)
                context = [*context, rng.choice(choices)]
                assert matcher.advance(context[-1])


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_draft_is_allowed_changes_nothing_and_repeats(kind):
    drafted = 0
    for index, matcher, context, rng in steps(kind, 16):
        drafter, most = Drafter(index, index.vocabulary), rng.choice([0, 1, 3, 8, 10**30])
        before = allowed(matcher, index.vocabulary), repr(matcher), [*context]
        draft = drafter.propose(matcher, context, most)
        assert matcher.validate(draft) == len(draft) <= most
        assert not set(draft[:-1]) & set(index.vocabulary.eos_token_ids)
        assert (allowed(matcher, index.vocabulary), repr(matcher), context) == before
        [bold, free] = draft_batch(index.vocabulary, [(matcher, context, 20), (None, context, 20)], 0)
        assert matcher.validate(bold.tokens) == len(bold.tokens)
        for tokens, chances in bold, free:
            assert len(tokens) == len(chances)
            assert [1, *chances, 0] == sorted([1, *chances, 0], reverse=True)
        assert drafter.propose(matcher.copy(), np.array(context, int), most) == draft
        drafted += len(draft)
    assert drafted > 100


@pytest.mark.parametrize("kind", KINDS)
def test_the_masks_of_a_draft_are_those_of_its_steps(kind):
    forbidden = 0
    for index, matcher, context, rng in steps(kind, 6):
        vocabulary, stepped = index.vocabulary, matcher.copy()
        draft = Drafter(index, vocabulary).propose(matcher, context, 4)
        draft += [rng.randrange(-1, len(vocabulary)) for _ in range(rng.choice([0, 2]))]
        out = np.full((len(draft) + 2, len(row_for(vocabulary)) + 1), 5, np.int32)
        taken = matcher.fill_bitmasks(draft, out)
        assert taken == matcher.validate(draft)
        for row, token in zip(out, [*draft[:taken], None], strict=False):
            assert bits(row) == allowed(stepped, vocabulary)
            stepped.advance(token)
        assert (out[taken + 1 : -1] == -1).all()
        assert (out[-1] == 5).all()
        forbidden += taken < len(draft)
    assert forbidden


@pytest.mark.slow
def test_any_scraps_of_json_in_the_prompt_and_the_answer_give_a_draft():
    scraps = [
        *'{}[]",: \n\\1aA',
        '"a": ',
        '"a"',
        '{"',
        '": {"',
        "\n  ",
        "e.g. ",
        '"default": ',
        '"type": "',
        "é",
    ]
    rng, index = random.Random(0), compile_index("(?s).*", BYTES)
    narrow, drafted = compile_index('[]a-e{}[",: 1]*', BYTES), 0
    for _ in range(1000):
        prompt, answer = ("".join(rng.choices(scraps, k=rng.randrange(most))).encode() for most in (60, 8))
        answer, matcher = rng.choice([b'{"a": ', b'[{"a": ["', b'{"a": 1, "', b""]) + answer, index.matcher()
        if narrow.matcher().validate(answer) == len(answer):
            matcher = narrow.matcher()
        assert all(map(matcher.advance, answer))
        [(draft, _)] = draft_batch(BYTES, [(matcher, list(prompt + answer), 12)], 0)
        assert matcher.validate(draft) == len(draft)
        drafted += len(draft)
    assert drafted > 3000


def test_masks_need_a_row_more_than_the_draft_has_tokens():
    with pytest.raises(ValueError, match="Pass 3 rows of 9 int32"):
        compile_index("abc", BYTES).matcher().fill_bitmasks(b"ab", np.zeros((2, 9), np.int32))


def guess(index, prompt, answer, most=60, budget=None):
    matcher = index.matcher(budget)
    assert all(map(matcher.advance, answer.encode()))
    draft = Drafter(index, BYTES).propose(matcher, list((prompt + answer).encode()), most)
    return BYTES.decode(draft) + "<eos>" * (BYTE_EOS in draft)


def test_forced_text_is_drafted_up_to_the_eos():
    assert guess(compile_index("(?:yes|no), that is all", BYTES), "", "y") == "es, that is all<eos>"


def test_a_draft_stops_where_the_budget_forbids_the_likely_text():
    index, prompt = compile_index("[a-z ]*!", BYTES), "the quick brown fox!"
    assert guess(index, prompt, "the quick b").startswith("rown fox")
    assert guess(index, prompt, "the quick b", budget=16) == "row"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ('{"a":true', ',"list":[{"b":null'),
        ('{"a": true', ', "list": [{"b": null'),
        ('{\n\t"a": true', ',\n\t"list": [\n\t\t{\n\t\t\t"b": null\n\t\t}\n\t]\n}<eos>'),
        ('{\n    "a": true,\n    "list": [{"b": null}', "]\n}<eos>"),
    ],
)
def test_a_draft_keeps_the_layout_of_the_answer(answer, expected):
    item = {"type": "object", "properties": {"b": {"type": "null"}}, "required": ["b"]}
    items = {"type": "array", "items": item, "minItems": 1, "maxItems": 1}
    schema = {
        "type": "object",
        "properties": {"a": {"type": "boolean"}, "list": items},
        "required": ["a", "list"],
    }
    assert guess(compile_json_index(schema, BYTES), "", answer).startswith(expected)


@pytest.mark.parametrize("key", ["north", "south", "west"])
@pytest.mark.parametrize("shown", ['{"east": 5, "%s": 7}', '{"east": {"type": "integer"}, "%s": {}}'])
def test_the_next_key_is_that_of_an_example_or_of_the_schema_in_the_prompt(shown, key):
    sides = {side: {"type": "integer"} for side in ("north", "east", "south", "west")}
    index = compile_json_index({"type": "object", "properties": sides}, BYTES)
    assert guess(index, shown % key, '{"east": 12,').startswith(f' "{key}": ')


@pytest.mark.parametrize("word", ["Standard", "express", "freight"])
def test_a_choice_is_the_one_that_the_prompt_mentions(word):
    index = compile_json_index({"properties": {"by": {"enum": ["express", "freight", "standard"]}}}, BYTES)
    assert guess(index, f"{word} is fine.", '{"by": "').startswith(word.lower())


def test_a_value_is_taken_from_where_the_example_took_its_own():
    index = compile_json_index({"properties": {"who": {"type": "string"}, "city": {"type": "string"}}}, BYTES)
    prompt = 'Ask Mara in Bergen.\n{"who": "Mara", "city": "Bergen"}\nIn May, ask Ivo in Sofia.\n'
    assert guess(index, prompt, '{"who": "Ivo", "city": "').startswith("Sofia")


def test_a_special_token_is_drafted_and_so_is_the_eos_that_the_context_uses():
    vocabulary = Vocabulary([b"a", b"b", b"<go>", b"<end>", b"<stop>"], [3, 4], [2])
    index = compile_structure_index({"format": {"type": "const_string", "value": "a<go>b"}}, vocabulary)
    for eos in 3, 4:
        assert Drafter(index, vocabulary).propose(index.matcher(), [1, eos], 8) == [0, 2, 1, eos]


@pytest.mark.parametrize("between", [0, 4090, 100_000])
def test_free_text_is_drafted_from_anywhere_in_the_context(between):
    words = [f" word{letter}" for letter in "abcdefghij"]
    vocabulary = toy(*words, ".")
    context = [*range(10), *[10] * between, *range(4)]
    draft = Drafter(compile_index(".*", vocabulary), vocabulary).propose(None, context, 3)
    assert draft == [4, 5, 6]


def test_a_step_that_costs_too_much_ends_the_draft():
    grammar = 'root ::= s\ns ::= [^\\n] s [^\\n] | s s | [^\\n] | ""'
    prompt = b"the quick brown fox jumps over the lazy dog. the quick brown"
    drafts = []
    for work in 30, 10**6:
        index = compile_grammar_index(grammar, BYTES, limits=Limits(max_step_work=work))
        drafts.append(Drafter(index, BYTES).propose(index.matcher(), list(prompt), 40))
    assert len(drafts[0]) < len(drafts[1])
    with pytest.raises(LimitError):
        compile_grammar_index(grammar, BYTES, limits=Limits(max_step_work=30)).matcher().validate(drafts[1])


def test_threads_and_batches_give_the_drafts_of_single_calls():
    index = compile_json_index(SCHEMAS[1], BYTES)
    answer, drafter = b'[{"a": "one", "ab": 10}, {"a": "two", "ab": 10}]', Drafter(index, BYTES)
    rows = [(None, list(answer), 8)]
    for size in range(len(answer)):
        rows.append((index.matcher(), list(answer[:size]), 8))
        assert all(map(rows[-1][0].advance, answer[:size]))
    expected = [pickle.loads(pickle.dumps(drafter)).propose(*row) for row in rows]
    with ThreadPoolExecutor(4) as pool:
        for drafts in pool.map(draft_batch, [BYTES] * 8, [rows] * 8):
            assert [draft.tokens for draft in drafts] == expected


@pytest.mark.parametrize(
    "convert",
    [tuple, np.array, lambda ids: np.array(ids, np.uint16), lambda ids: np.repeat(np.int32(ids), 2)[::2]],
)
def test_a_context_may_be_any_sequence_of_ids(convert):
    drafter, context = Drafter(compile_index(".*", BYTES), BYTES), list(b"one two three, one two")
    assert drafter.propose(None, convert(context), 4) == list(b" thr")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((2, [], 8), TypeError, "A int is no matcher"),
        ((compile_index("a", toy("a")).matcher(), [], 8), ValueError, "for another tokenizer"),
        ((None, "text", 8), TypeError, "The context is a str. Pass the ids"),
        ((None, None, 8), TypeError, "The context is a NoneType"),
        ((None, [1.5], 8), TypeError, "The context holds a float"),
        ((None, np.zeros((1, 4), int), 8), TypeError, "holds a list. Pass the ids of one prompt"),
        *[
            ((None, [], most), ValueError, "max_tokens must be a whole")
            for most in (-1, -(2**70), 1.0, None, True)
        ],
    ],
)
def test_a_bad_argument_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        Drafter(compile_index("a", BYTES), BYTES).propose(*arguments)


def test_a_drafter_needs_an_index_and_its_tokenizer():
    with pytest.raises(TokendexError, match="A str is no index"):
        Drafter("a+", BYTES)
    with pytest.raises(TokenizerError, match="compiled for other tokens"):
        Drafter(compile_index("a", toy("a", "b")), toy("a", "c"))
