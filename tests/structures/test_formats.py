"""What each type of format allows, special tokens, and what is said of a faulty structure."""

import json
import random

import pytest

from tests.engine.test_budgets import generate
from tests.schema.test_input import damaged
from tests.structures.support import (
    CALLS,
    EOS,
    GO,
    PAIR,
    STOP,
    TEXT,
    THINK,
    VOCABULARY,
    accepts,
    check,
    compiled,
    const,
    schema,
    sequence,
    structure,
    tag,
    token,
    triggered,
)
from tokendex import LimitError, Limits, SchemaError, TokendexError, compile_structure_index
from tokendex.index import engine_of

INTEGER = {"type": "integer"}
PAIRS = {"type": "object", "properties": {"a": INTEGER, "b": INTEGER}, "required": ["a", "b"]}
SET = {"type": "array", "uniqueItems": True}


def test_a_literal_allows_a_special_token_and_its_spelling():
    accept = [["a", GO, "b", STOP], ["a<|go|>b", STOP], "a<|go|>b<|stop|>"]
    check(const("a<|go|>b<|stop|>"), accept, [["a", STOP, "b", STOP]])
    check(const("<|go"), ["<|go"], [[GO]])


def test_a_special_token_is_never_free_text():
    for format in TEXT, {"type": "any_tokens"}, schema({}), {"type": "regex", "pattern": ".*"}:
        check(format, ['"<|go|>"'], [['"', GO, '"']])


def test_a_trigger_starts_a_tag_however_it_is_written():
    calls = triggered(["[CAL"], tag("[CALLS]f", const("1"), ";"), tag("[CALLS]g", const("2"), ";"))
    check(calls, [["x", CALLS, "f1;", CALLS, "g2;y"], "[CALLS]g2;", "[CA"], [[CALLS, "x"], "[CALx", [GO]])


def test_a_token_is_only_itself():
    check(
        sequence(token("<|go|>"), token("ab"), token(97)),
        [[GO, PAIR, "a"]],
        [[GO, "aba"], ["<|go|>", PAIR, "a"]],
    )


def test_a_trigger_token_that_is_spelt_out_is_no_free_text():
    for trigger, text in (GO, "<|go|>"), (THINK, "</think>"):
        tags = [tag(token(trigger), const("1"), token(STOP))]
        calls = {"type": "token_triggered_tags", "trigger_tokens": [text], "tags": tags}
        rules = {"type": "token_dispatch", "rules": [[trigger, sequence(const("1"), token(STOP))]]}
        for format in calls, rules:
            check(format, ["a", ["a", trigger, "1", STOP, "b"]], [text, [text, "1", STOP], [trigger, "2"]])


def test_tokens_are_counted_whatever_their_length():
    thought = tag("<", {"type": "any_tokens", "max_tokens": 2, "exclude_tokens": ["b"]}, token("</think>"))
    check(
        thought,
        [["<", PAIR, PAIR, THINK], ["<", THINK]],
        [["<aaa", THINK], ["<b", THINK], ["<", THINK, THINK]],
    )
    check({"type": "exclude_token", "exclude_tokens": [97]}, [[PAIR], "b"], ["a", "bb", "", [GO]])


def test_an_eos_in_a_literal_ends_the_text():
    calls = {"type": "plus", "content": tag("f", const("1"), "<eos>")}
    check(calls, ["f1", ["f1<eos>f1", EOS]], ["f"])
    matcher = compiled(calls).matcher()
    assert all(map(matcher.advance, [*b"f1", EOS])) and matcher.is_finished()


def test_an_eos_that_the_text_must_go_on_after_is_refused():
    call = sequence(const("a"), token(EOS))
    for format in sequence(call, const("b")), {"type": "repeat", "min": 2, "max": 5, "content": call}:
        with pytest.raises(SchemaError, match="EOS"):
            compiled(format)


def test_a_tag_may_begin_with_any_number_of_special_tokens():
    assert compiled(tag("<|go|>" * 2000, TEXT, ";")).matcher().validate([GO] * 2001) == 2000


def test_free_text_may_have_a_length():
    check(
        tag("<", TEXT | {"max_chars": 3, "excludes": ["bb"]}, "END"),
        ["<é😀EEND"],
        ["<abcdEND", "<bbEND", "<ENDEND"],
    )


def test_a_schema_takes_its_own_fields_and_the_options():
    turned = '{"b":1,"a":2}'
    check(schema(PAIRS), ['{"a": 1,"b":2}'], [turned, '{"a":  1,"b":2}'])
    check(schema(PAIRS, any_order=True), [turned], ['{"b":1,"b":2}'])
    check(schema(PAIRS, max_whitespace_cnt=2), ['{"a":\n 1,"b":2}'], ['{"a":   1,"b":2}'])
    check(schema(PAIRS), [turned], ['{"b": 1,"a":2}'], key_order="any", whitespace="")
    check(schema({"$ref": "n.json"}), ["1"], ["a"], documents={"n.json": INTEGER})


def test_an_empty_properties_is_a_tool_with_no_arguments_only_inside_a_tag():
    empty = {"type": "object", "properties": {}}
    for each in empty, {"required": [], **empty}:
        check(tag("<f>", schema(each), "</f>"), ["<f>{}</f>"], ['<f>{"a": 1}</f>'])
    check(tag("<f>", schema(empty | {"additionalProperties": True}), "</f>"), ['<f>{"a": 1}</f>'])
    check(schema(empty), ["{}", '{"a": 1}'])


def test_a_number_at_the_end_of_a_schema_goes_on_into_what_follows():
    tokens = [b"1", b"1;", b"1,", b";", b",", b"<eos>"]
    format = sequence(schema(INTEGER), const(","), schema(INTEGER), const(";"))
    index = compile_structure_index(structure(format), type(VOCABULARY)(tokens, 5))
    assert index.allowed_tokens(index.initial_state).tolist() == [0, 2]
    assert index.allowed_tokens(index.next_state(index.initial_state, 2)).tolist() == [0, 1]


def test_a_bracket_in_free_text_does_not_hide_a_repeated_item():
    accept = ['["[1,2]', "[1,1] [1]", "[[1,1,[2]"]
    check(
        sequence(TEXT, schema(SET), const(";")),
        [f"{each};" for each in accept],
        ['["[1,1];', "[[1,1];", "[1,1];"],
    )
    check({"type": "or", "elements": [schema(SET), TEXT]}, ['[{"a":1,"a":1}]', "[1,1]"])


def test_free_text_before_distinct_items_agrees_with_a_parser():
    def is_set(text):
        try:
            items = json.loads(text)
        except ValueError:
            return False
        return type(items) is list and len(set(map(json.dumps, items))) == len(items)

    rng, index = random.Random(0), compiled(sequence(TEXT, schema(SET)))
    for _ in range(1500):
        text = (
            "".join(rng.choices(["[", "[", '"', "1,", "2,", "[1],", "1]", "],"], k=rng.randint(1, 7))) + "1]"
        )
        assert accepts(index, text) == any(is_set(text[start:]) for start in range(len(text))), text


@pytest.mark.parametrize(
    "format",
    [
        triggered(["[CALLS]"], tag("[CALLS]f", schema(PAIRS, any_order=True), "<|stop|>"), at_least_one=True),
        sequence(TEXT, schema(SET | {"minItems": 2})),
        tag(token(GO), {"type": "any_tokens", "max_tokens": 9}, ["ab", "</think>"]),
        sequence({"type": "exclude_token"}, {"type": "or", "elements": [token(PAIR), const("abab")]}),
    ],
    ids=range(4),
)
def test_a_structure_closes_within_every_budget(format):
    index, rng = compiled(format), random.Random(0)
    least = engine_of(index).least_tokens(index.initial_state, search=True)
    for budget in [*range(least, least + 6), 40]:
        assert accepts(index, generate(index, budget, rng)[:-1])


def test_a_note_points_into_the_tools_schema():
    tools = [
        tag("<a", schema({"type": "object", "properties": {}}), ">"),
        tag("<b", schema({"maxLength": 9}), ">"),
    ]
    (note,) = compiled(triggered(["<"], *tools), max_length=3).notes
    assert note.startswith("'maxLength' at #/format/tags/1/content/json_schema: narrowed to 3")


@pytest.mark.parametrize(
    ("format", "pointer", "word"),
    [
        (sequence(TEXT, {"type": "txt"}), "/elements/1/type", "txt"),
        (sequence(), "/elements", "not empty"),
        ({"type": "const_string"}, "", "'value'"),
        (const(1), "/value", "a string"),
        (const("\ud800"), "/value", "surrogate"),
        (TEXT | {"exclude": ["a"]}, "", "'exclude'"),
        (TEXT | {"max_tokens": 5}, "", "'max_tokens'"),
        (
            tag("a", schema({"properties": {"a/b": {"type": "str"}}}), "b"),
            "/content/json_schema/properties/a~1b",
            "str",
        ),
        (schema({"const": {1, 2}}), "/json_schema/const", "JSON"),
        (schema(False), "/json_schema", "Nothing satisfies"),
        (schema({}, style="yaml"), "/style", "qwen_xml"),
        ({"type": "regex", "pattern": "(a"}, "/pattern", "regex"),
        ({"type": "grammar", "grammar": 'root ::= "a"\nb ::= ('}, "/grammar", "line 2"),
        (token("<|none|>"), "/token", "<|none|>"),
        (token(999), "/token", "999"),
        ({"type": "repeat", "min": 2, "max": 1, "content": TEXT}, "", "'max'"),
        (triggered(["<a"], tag("<b", TEXT, ">")), "/tags/0/begin", "none of the triggers"),
        (triggered(["<", "<b"], tag("<b", TEXT, ">")), "/tags/0/begin", "2 of the triggers"),
        ({"type": "dispatch", "rules": [["a"]]}, "/rules/0", "a trigger and a format"),
    ],
    ids=range(19),
)
def test_a_fault_is_named_with_its_pointer(format, pointer, word):
    with pytest.raises(SchemaError) as caught:
        compiled(format)
    assert f"at #/format{pointer}" in str(caught.value) and word in str(caught.value)


@pytest.mark.parametrize("value", [TEXT, [], None, "turn.json", {"type": "structural_tag"}])
def test_what_is_no_structure_is_named(value):
    with pytest.raises(SchemaError, match="structur"):
        compile_structure_index(value, VOCABULARY)


def test_a_costly_tool_is_named():
    tools = sequence(schema(PAIRS), schema({"type": "string", "pattern": "1[01]{2800}$"}))
    with pytest.raises(LimitError, match="at #/format/elements/1/json_schema needs"):
        compiled(tools, limits=Limits(max_work=100_000))


def test_deep_nesting_is_refused():
    format = TEXT
    for _ in range(5000):
        format = {"type": "optional", "content": format}
    with pytest.raises(SchemaError, match="Flatten"):
        compiled(format)


def test_json_text_in_any_encoding_is_the_same_structure():
    value = structure(tag("é", schema({"const": 0.1, "title": "x"}), "\n"))
    text = json.dumps(value, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    forms = [value, text, f"\ufeff{text}", text.encode("utf-8-sig"), text.encode("utf-16")]
    assert len({compile_structure_index(form, VOCABULARY).to_bytes() for form in forms}) == 1


@pytest.mark.filterwarnings("ignore:Likely mistake")
def test_a_damaged_structure_compiles_or_is_refused():
    older = {"structures": [{"begin": "<f>", "schema": PAIRS, "end": "</f>"}], "triggers": ["<f"]}
    rules = [[GO, {"type": "repeat", "min": 1, "max": 2, "content": {"type": "any_tokens", "max_tokens": 2}}]]
    calls = {
        "type": "token_triggered_tags",
        "trigger_tokens": [GO],
        "tags": [tag(token(GO), TEXT, ["a", "b"])],
    }
    newer = structure(
        sequence({"type": "token_dispatch", "rules": rules}, calls, triggered(["a"], tag("a", TEXT, "b")))
    )
    rng, refused = random.Random(0), 0
    for _ in range(600):
        try:
            compile_structure_index(damaged(rng, rng.choice([older, newer, newer])), VOCABULARY)
        except TokendexError as error:
            refused += 1
            assert "#" in str(error) or "structure is" in str(error)
    assert 300 < refused < 600
