"""What a turn may hold, in each format."""

import json
import random
import re

import jsonschema
import numpy as np
import pytest

from tokendex import SchemaError, TokendexError, Vocabulary, compile_structure_index
from tokendex.structures import tool_calls

SPECIALS = ["</s>", "<|call|>", "<|return|>"]
EOS = 256
VOCABULARY = Vocabulary(
    [*(bytes([byte]) for byte in range(256)), *map(str.encode, SPECIALS)], [256, 257, 258]
)
ADD = {
    "type": "object",
    "properties": {"a": {"type": "integer"}, "b": {"type": "string", "maxLength": 3}},
    "required": ["a", "b"],
}
TOOLS = [{"name": "add", "parameters": ADD}, {"name": "add_none"}]
GOOD = ("add", {"a": 1, "b": "x"})
EMPTY = ("add_none", {})


def hermes(*calls):
    objects = [json.dumps({"name": name, "arguments": value}, ensure_ascii=False) for name, value in calls]
    return "\n".join(f"<tool_call>\n{each}\n</tool_call>" for each in objects)


def qwen_xml(*calls):
    return "\n".join(
        f"<tool_call>\n<function={name}>\n"
        + "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
        + "</function>\n</tool_call>"
        for name, arguments in calls
    )


def llama3(*calls):
    return "".join(
        json.dumps({"name": name, "parameters": value}, ensure_ascii=False) for name, value in calls
    )


def mistral(*calls):
    return "".join(f"[TOOL_CALLS]{name}[ARGS]{json.dumps(value)}" for name, value in calls)


def mistral_json(*calls):
    objects = [{"name": name, "arguments": value} for name, value in calls]
    return "[TOOL_CALLS]" + json.dumps(objects, ensure_ascii=False)


def harmony(*calls):
    return "<|start|>assistant".join(
        f" to=functions.{name}<|channel|>commentary json<|message|>{json.dumps(value)}<|call|>"
        for name, value in calls
    )


WRITERS = [hermes, qwen_xml, llama3, mistral, mistral_json, harmony]
each_format = pytest.mark.parametrize("write", WRITERS)


def answer(write, text):
    return f"<|channel|>final<|message|>{text}<|return|>" if write is harmony else text


def thought(write):
    """Its opening, and the rest."""
    if write is harmony:
        return "<|channel|>analysis<|message|>", "Hm.<|end|><|start|>assistant"
    return (
        ("[THINK]", "Hm.[/THINK]") if write in (mistral, mistral_json) else ("<think>", "\nHm.\n</think>\n\n")
    )


def checker(write, tools=TOOLS, **options):
    index = compile_structure_index(tool_calls(tools, write.__name__, **options), VOCABULARY)
    assert not index.notes

    def accepts(text):
        body, end = re.fullmatch(r"(?s)(.*?)(<\|call\|>|<\|return\|>)?", text).groups()
        tokens = [*body.encode(), EOS + SPECIALS.index(end or "</s>")]
        return index.matcher().validate(tokens) == len(tokens)

    return accepts


@each_format
def test_auto_allows_an_answer_or_a_valid_call(write):
    accepts = checker(write)
    assert accepts(answer(write, "Hello,\n{world} <b>"))
    assert accepts(write(GOOD)) and accepts(write(EMPTY))
    for call in ("sub", {}), ("add", {}), ("add", {"a": "x", "b": "x"}), ("add_none", {"a": 1}):
        assert not accepts(write(call))
    assert not accepts(write(GOOD)[:-1])
    assert not accepts(write(GOOD) + "Done.")


@each_format
def test_required_allows_only_calls(write):
    accepts = checker(write, tool_choice="required")
    assert accepts(write(GOOD)) and accepts(write(EMPTY))
    assert not any(map(accepts, ["", answer(write, "Hello"), "Hello" + write(GOOD)]))


@each_format
def test_none_allows_only_an_answer(write):
    accepts = checker(write, tool_choice="none")
    assert accepts(answer(write, "Hello")) and not accepts(write(GOOD))


@each_format
def test_a_name_allows_exactly_one_call_of_that_tool(write):
    accepts = checker(write, tool_choice="add")
    assert accepts(write(GOOD))
    assert not any(map(accepts, [write(EMPTY), write(GOOD, GOOD), answer(write, "Hello")]))


@each_format
@pytest.mark.parametrize("tool_choice", ["auto", "required"])
def test_calls_are_parallel_where_the_format_has_that(write, tool_choice):
    text = write(GOOD, EMPTY, GOOD)
    assert checker(write, tool_choice=tool_choice)(text) == (write not in (llama3, harmony))
    single = checker(write, tool_choice=tool_choice, parallel_tool_calls=False)
    assert single(write(GOOD)) and not single(text)


@each_format
def test_arguments_come_in_any_order_unless_that_is_turned_off(write):
    text = write(("add", {"b": "x", "a": 1}))
    assert checker(write)(text)
    ordered = checker(write, any_order=False)
    assert ordered(write(GOOD)) and not ordered(text)


@each_format
@pytest.mark.parametrize("tool_choice", ["auto", "required", "none"])
def test_a_thought_comes_first_and_is_closed(write, tool_choice):
    opening, rest = thought(write)
    body = answer(write, "Hello") if tool_choice == "none" else write(GOOD)
    texts = [body, opening + rest + body, rest + body, opening + "Hm." + body, "Hm." + body + rest + body]
    expected = {False: [0], True: [0, 1], "open": [2]}
    if write is llama3 or (tool_choice == "none" and write is not harmony):
        expected["open"].append(4)  # This body has no marker, so it can be part of a thought.
    for reasoning, accepted in expected.items():
        accepts = checker(write, tool_choice=tool_choice, reasoning=reasoning)
        assert [place for place, text in enumerate(texts) if accepts(text)] == accepted


@pytest.mark.parametrize(
    ("write", "text"),
    [
        (hermes, "Let me see.\n" + hermes(GOOD)),
        (qwen_xml, "Let me see.\n\n" + qwen_xml(GOOD)),
        (hermes, f"{hermes(GOOD)}{hermes(EMPTY)}\n\n"),
        (qwen_xml, f"{qwen_xml(GOOD)}{qwen_xml(EMPTY)}\n"),
        (llama3, '{"city": "Oslo", "name": "x"}'),
        (harmony, '<|channel|>final <|constrain|>json<|message|>{"a": 1}<|return|>'),
        (llama3, '<|python_tag|>{"type": "function", "name": "add_none", "parameters": {}}'),
        (mistral, "Let me see.[TOOL_CALLS]add_none[CALL_ID]a1B2c3D4e[ARGS]{}"),
        (mistral_json, '[TOOL_CALLS] [{"name": "add_none", "arguments": {}, "id": "a1B2c3D4e"}]'),
        (harmony, "<|channel|>commentary to=functions.add_none <|constrain|>json<|message|>{}<|call|>"),
        (harmony, " to=functions.add_none<|channel|>commentary<|message|>{}<|call|>"),
        (harmony, "<|channel|>commentary<|message|>Let me see.<|end|><|start|>assistant" + harmony(GOOD)),
    ],
)
def test_the_other_ways_in_which_models_write_a_turn_are_allowed(write, text):
    assert checker(write)(text)


@pytest.mark.parametrize(
    ("write", "text"),
    [
        (hermes, "<tool_call>add</tool_call>"),
        (qwen_xml, "<function=sub>\n</function>"),
        (llama3, '\n{\n  "name": "sub", "parameters": {}}'),
        (llama3, "<|python_tag|>print(1)"),
        (llama3, '{"id": 1, "name": "sub", "parameters": {}}'),
        (mistral, "So [TOOL_CALLS] it is"),
        (harmony, "<|channel|>final<|message|>a" + harmony(("sub", {})) + "<|return|>"),
    ],
)
def test_what_a_parser_would_take_for_a_call_is_never_free_text(write, text):
    assert not checker(write)(text)


@pytest.mark.parametrize("write", [hermes, qwen_xml])
def test_line_feeds_around_calls_force_no_call_and_cannot_loop(write):
    for parallel in True, False:
        accepts = checker(write, tool_choice="required", parallel_tool_calls=parallel)
        assert accepts(f"\n{write(GOOD)}\n")
        assert not any(map(accepts, ["\n", f"\n\n\n{write(GOOD)}", f"{write(GOOD)}\n\n\n"]))


@pytest.mark.parametrize("write", [each for each in WRITERS if each is not qwen_xml])
def test_a_calls_json_is_on_one_line_unless_whitespace_is_passed(write):
    structure = tool_calls(TOOLS, write.__name__, tool_choice="required")
    text = write(GOOD).removesuffix("<|call|>")
    indented = text.replace(json.dumps(GOOD[1]), json.dumps(GOOD[1], indent=2))
    for options, expected in [
        ({}, [True, False]),
        ({"whitespace": None}, [True, False]),
        ({"whitespace": "[ \n]{0,3}"}, [True, True]),
        ({"whitespace": ""}, [False, False]),
    ]:
        matcher = compile_structure_index(structure, VOCABULARY, **options).matcher()
        found = [matcher.validate(list(each.encode())) == len(each) for each in (text, indented)]
        assert found == expected, options


def test_llama_answers_with_any_object_where_it_cannot_call():
    assert checker(llama3, tool_choice="none")('{\n  "name": "Ada"\n}')


def test_harmony_calls_from_its_thought_only_where_it_may_think():
    text = "<|channel|>analysis to=functions.add_none <|constrain|>json<|message|>{}<|call|>"
    assert checker(harmony, reasoning=True)(text) and not checker(harmony)(text)


def test_a_harmony_turn_ends_with_the_token_and_not_its_spelling():
    assert not checker(harmony)(harmony(GOOD) + "<|call|>")


@pytest.mark.parametrize("write", [hermes, llama3, mistral_json])
def test_a_name_is_escaped_in_json(write):
    name = 'é "a"\\\n'
    assert checker(write, [{"name": name}], tool_choice="required")(write((name, {})))


@pytest.mark.parametrize(("write", "name"), [(qwen_xml, "a>b"), (mistral, "a[ARGS]"), (harmony, "a b")])
def test_a_name_that_the_format_cannot_write_is_refused(write, name):
    with pytest.raises(SchemaError, match=r"cannot write .* Rename the tool"):
        tool_calls([{"name": name}], write.__name__)
    assert checker(write, [{"name": "files.read-é"}], tool_choice="required")(write(("files.read-é", {})))


@pytest.mark.parametrize(
    "schema",
    [
        True,
        {"properties": {"a": {}}},
        {"type": ["object", "null", "integer"]},
        {"anyOf": [{"properties": {"a": {}}}, {"type": "integer"}]},
        {"$ref": "#/$defs/A", "$defs": {"A": {"properties": {"a": {}}}}},
        {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "$ref": "#/definitions/A",
            "definitions": {"A": {"properties": {"a": {}}}},
        },
        '{"properties": {"a": {}}}',
    ],
)
def test_arguments_are_always_an_object(schema):
    accepts = checker(hermes, [{"name": "f", "parameters": schema}])
    assert accepts(hermes(("f", {"a": 1})))
    assert not any(accepts(hermes(("f", value))) for value in (1, None, [], "a"))


def test_each_schema_is_a_document_of_its_own():
    def tool(kind):
        properties = {"item": {"$ref": "#/$defs/Item"}, "next": {"$ref": "#"}}
        return {"name": kind, "parameters": {"properties": properties, "$defs": {"Item": {"type": kind}}}}

    accepts = checker(hermes, [tool("integer"), tool("string")])
    assert accepts(hermes(("integer", {"next": {"item": 1}}), ("string", {"next": {"item": "a"}})))
    assert not accepts(hermes(("string", {"next": {"item": 1}})))


def parse(write, text):
    if write is hermes:
        calls = map(json.loads, re.findall(r"<tool_call>\n([^\n]*)\n</tool_call>", text))
        return [(call["name"], call["arguments"]) for call in calls]
    if write is qwen_xml:
        calls = []
        for name, body in re.findall(r"(?s)<function=(.*?)>(.*?)</function>", text):
            pairs = re.findall(r"(?s)<parameter=(.*?)>\n?(.*?)\n?</parameter>", body)
            calls.append((name, {key: int(value) if key == "a" else value for key, value in pairs}))
        return calls
    if write is llama3:
        call = json.loads(text.removeprefix("<|python_tag|>"))
        return [(call["name"], call["parameters"])]
    if write is mistral_json:
        return [(call["name"], call["arguments"]) for call in json.loads(text.removeprefix("[TOOL_CALLS]"))]
    if write is mistral:
        parts = [call.split("[ARGS]") for call in text.split("[TOOL_CALLS]")[1:]]
        return [(head.partition("[CALL_ID]")[0], json.loads(body)) for head, body in parts]
    name, body = re.search(
        r"to=functions\.([^ <]+).*<\|message\|>(.*)", text.removesuffix("<|call|>")
    ).groups()
    return [(name, json.loads(body))]


@each_format
def test_whatever_is_generated_parses_into_valid_calls(write):
    index = compile_structure_index(tool_calls(TOOLS, write.__name__, tool_choice="required"), VOCABULARY)
    schemas, rng, row = {"add": ADD, "add_none": {"const": {}}}, random.Random(0), np.zeros(9, np.int32)
    for _ in range(40):
        matcher, text = index.matcher(max_new_tokens=300), b""
        while not matcher.is_finished():
            matcher.fill_bitmask(row)
            token = rng.choice(np.unpackbits(row.view(np.uint8), bitorder="little").nonzero()[0].tolist())
            assert matcher.advance(token)
            text += bytes([token]) if token < EOS else b""
        calls = parse(write, text.decode())
        assert calls, text
        for name, arguments in calls:
            jsonschema.validate(arguments, schemas[name])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "qwen"}, "no format 'qwen'. Pass one of hermes, qwen_xml"),
        ({"format": ["hermes"]}, "no format"),
        ({"tool_choice": "all"}, "none of the tools: 'all'.* one of 'add', 'add_none'"),
        ({"tool_choice": {"type": "function", "function": {"name": "sub"}}}, "none of the tools"),
        ({"tool_choice": ["add"]}, "none of the tools"),
        ({"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": []}}, "at least one"),
        ({"reasoning": "high"}, 'True, False or "open"'),
        ({"parallel_tool_calls": "no"}, "parallel_tool_calls must be True or False"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(TokendexError, match=message):
        tool_calls(TOOLS, **options)
