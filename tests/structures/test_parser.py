"""A format's parser agrees with its structure, and the edges of a stream's chunks change nothing."""

import json
import random
import re

import jsonschema
import pytest

from tests.schema.test_styles import LIMITS, random_tool, validator_of
from tests.structures.templates import TEMPLATES, learnt
from tests.structures.test_tool_calls import WRITERS, answer, hermes, qwen_xml, thought
from tests.structures.turns import (
    BYTES,
    INTEGER,
    STRING,
    allows,
    called,
    index_of,
    random_turn,
    streamed,
    tool,
)
from tokendex import TokendexError, compile_structure_index
from tokendex.errors import UsageError
from tokendex.structures import ChatFormat, Turn, tool_calls
from tokendex.structures.chat.parse.stream import Stream

POINT = {"type": "object", "properties": {"x": {"type": "number"}, "label": STRING}, "required": ["label"]}
TOOLS = [
    tool("say", ["text"], text=STRING, times={"type": ["integer", "null"]}, loud={"type": "boolean"}),
    tool(
        "say_more",
        ["texts", "code"],
        texts={"type": "array", "items": STRING},
        code=STRING | {"pattern": "^[0-9']{2}$"},
    ),
    tool("plot", ["point", "size"], point={"$ref": "#/$defs/Point"}, size={"enum": [1, "big", "2"]}),
    tool("wait"),
]
TOOLS[2]["parameters"]["$defs"] = {"Point": POINT}
VALIDATORS = {each["name"]: jsonschema.Draft202012Validator(each["parameters"]) for each in TOOLS}
NAMES = [write.__name__ for write in WRITERS]
SAY = ("say", {"text": "a"})
each_writer = pytest.mark.parametrize("write", WRITERS)


def form_of(name):
    return ChatFormat.named(name) if name in NAMES else learnt(name)


def pieces_of(form):
    """The format's own markers and frames, whole and in parts, and what else may trip a parser."""
    summary = form.summary()
    frames = [summary[part] or "" for part in ("thought", "answer", "calls", "call")]
    style = json.dumps(summary["style"], ensure_ascii=False)
    markers = re.findall(r"<[^<>]+>|\[/?[A-Z_]+\]", " ".join([*frames, summary["sample"], style]))
    parts = [part for frame in frames for part in re.split("TEXT|CALL|NAME|ARGUMENTS", frame) if part]
    signs = [
        '"',
        "'",
        "\\",
        '\\"',
        "\n",
        "\n\n",
        " ",
        "}",
        "]",
        ")",
        ",",
        "{",
        "é",
        "1999",
        "null",
        "True",
        "say",
    ]
    return [*markers, *markers, *parts, *form.end_of_turn, *signs, "\n</parameter>", *VALIDATORS]


def chunks_of(text, rng):
    edges = sorted(rng.choices(range(len(text) + 1), k=len(text) // 6))
    return [text[start:stop] for start, stop in zip([0, *edges], [*edges, len(text)], strict=True)]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*NAMES, *TEMPLATES])
def test_every_turn_of_a_structure_parses_into_valid_calls_however_it_is_split(name):
    form, rng = form_of(name), random.Random(name)
    pieces, reasoning = pieces_of(form), True if name in NAMES else None
    for choice in "required", "auto":
        index = index_of(TOOLS, form, tool_choice=choice, reasoning=reasoning)
        for _ in range(3):
            text = random_turn(index, rng, pieces)
            turn = form.parse(text, TOOLS)
            assert turn.tool_calls or choice == "auto", text
            assert choice == "auto" or not turn.content, text
            assert not any(marker in turn.content for marker in form._description.excludes()), text
            for call in turn.tool_calls:
                assert VALIDATORS[call.name].is_valid(call.arguments), text
            assert streamed(form, TOOLS, text) == streamed(form, TOOLS, chunks_of(text, rng)) == turn, text


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["qwen_xml", "nested tags that repeat their keys", "gemma's quotes", "python in single quotes"]
)
def test_the_arguments_of_any_schema_are_read_as_valid_ones(name):
    form, rng, count = form_of(name), random.Random(name), 0
    pieces = [*pieces_of(form), "a", "b", "1", "1.5", "[]", "{}", "="]
    for _ in range(25):
        tools = [{"name": "f", "parameters": random_tool(rng)}]
        try:
            structure = tool_calls(tools, form, tool_choice="f", reasoning=False)
            index = compile_structure_index(structure, BYTES, limits=LIMITS)
        except TokendexError:
            continue
        for _ in range(2):
            text = random_turn(index, rng, pieces, 500)
            (call,) = form.parse(text, tools).tool_calls
            assert validator_of(tools[0]["parameters"]).is_valid(call.arguments), (tools, text)
            count += 1
    assert count > 30


@pytest.mark.parametrize("name", [*NAMES, *TEMPLATES])
def test_any_text_parses_alike_however_it_is_split(name):
    form, rng = form_of(name), random.Random(name)
    pieces = pieces_of(form)
    for _ in range(10):
        text = "".join(rng.choices(pieces, k=12))
        assert streamed(form, TOOLS, text) == form.parse(text, TOOLS), text


@pytest.mark.slow
@pytest.mark.parametrize("name", TEMPLATES)
def test_a_cut_call_is_never_a_call(name):
    form = learnt(name)
    tools = [tool("get_forecast", place=STRING, hours={"type": "array", "items": INTEGER}), tool("get_time")]
    text, counts = form.summary()["sample"], []
    whole = form.parse(text, tools).tool_calls
    for size in range(0, len(text), 3):
        calls = form.parse(text[:size], tools).tool_calls
        assert calls == whole[: len(calls)], text[:size]
        counts.append(len(calls))
    assert whole and counts == sorted(counts)


@each_writer
def test_a_named_format_reads_what_its_models_write(write):
    form, (opening, rest) = ChatFormat.named(write.__name__), thought(write)
    call = ("say", {"text": '1999 "é"\n<tool_call>[TOOL_CALLS]</think>}', "times": 2, "loud": False})
    turn = form.parse(opening + rest + write(call) + form.end_of_turn[0] + write(SAY), TOOLS)
    assert (turn.reasoning, turn.content, called(turn)) == ("Hm.", "", [call])
    assert form.parse(rest + answer(write, "  a < b\n"), TOOLS, reasoning="open") == Turn("Hm.", "  a < b\n")


def test_a_stream_shows_text_at_once_and_no_half_of_a_marker():
    parser = ChatFormat.named("hermes").parser(TOOLS)
    chunks = ["<thi", "nk>Hm", ".</th", "ink>a <", "b\n<tool_", hermes(SAY)[6:-1], ">", "\n<|im_", "end|>no"]
    turns = [*map(parser.feed, chunks), parser.finish()]
    assert [turn.reasoning for turn in turns] == ["", "Hm", ".", *[""] * 7]
    assert [turn.content for turn in turns] == ["", "", "", "a ", "<b", *[""] * 5]
    assert [called(turn) for turn in turns] == [*[[]] * 6, [SAY], [], [], []]
    with pytest.raises(UsageError, match="has finished"):
        parser.feed("")


@pytest.mark.parametrize(
    "text",
    [
        hermes(("sing", {})),
        hermes(SAY)[:-1],
        hermes(SAY).replace('"a"', "a"),
        hermes(SAY).replace('"a"', "NaN"),
        hermes(SAY).replace('"a"', "[" * 5000 + "]" * 5000),
        hermes(("say", [])),
        "Use <tool_call> for that <",
    ],
    ids=range(7),
)
def test_what_is_no_call_is_content_as_it_was_written(text):
    form = ChatFormat.named("hermes")
    assert (
        form.parse(f"So: {text}<|im_end|>", TOOLS)
        == form.parse(f"So: {text}", TOOLS)
        == Turn("", f"So: {text}")
    )


def test_a_call_that_is_only_thought_of_is_no_call():
    turn = ChatFormat.named("hermes").parse(f"<think>{hermes(SAY)}?</think>No.", TOOLS)
    assert turn == Turn(f"{hermes(SAY)}?", "No.")


def test_a_call_keeps_its_written_id_and_else_gets_one_of_its_own():
    text = "[TOOL_CALLS]wait[CALL_ID]a1B2c3D4e[ARGS]{}" + "[TOOL_CALLS]wait[ARGS]{}" * 2
    first, *others = (call.id for call in ChatFormat.named("mistral").parse(text, TOOLS).tool_calls)
    assert first == "a1B2c3D4e" and len(set(others)) == 2
    assert all(re.fullmatch("[a-z0-9]{9}", each) for each in others)


@pytest.mark.parametrize(
    ("schema", "values"),
    [
        ({"properties": {"a": STRING}}, ["1999", "null", "True", '"a"', "[1]", "\n"]),
        ({"properties": {"a": {"type": ["string", "integer"]}}}, [1999, "1.5", "true"]),
        ({"properties": {"a": {"type": "string", "nullable": True}}}, [None, "1"]),
        ({"properties": {"a": {"enum": ["1", None]}}}, ["1", None]),
        ({"properties": {"a": {}}}, [1, "a", [1], None, True]),
        ({"properties": {"a": {"not": {"type": "number"}}}}, ["a", None]),
        ({"properties": {"a": {"oneOf": [{"minLength": 2}, {"maxLength": 1}]}}}, ["7", "null"]),
        ({"properties": {"a": {"$ref": "#text"}}, "$defs": {"T": {"$anchor": "text", **STRING}}}, ["1"]),
        ({"$ref": "#/$defs/A", "$defs": {"A": {"properties": {"a": {"allOf": [STRING]}}}}}, ["1"]),
        ({"anyOf": [{"properties": {"a": STRING}}, {"properties": {"b": INTEGER}}]}, ["1"]),
        ({"anyOf": [{"properties": {"a": STRING}}, {"properties": {"a": INTEGER}}]}, [1, "null"]),
        ({"patternProperties": {"^a": STRING}, "additionalProperties": INTEGER}, ["1"]),
        ({"additionalProperties": STRING}, ["1"]),
        ({"const": {"a": "1"}}, ["1"]),
    ],
)
def test_a_value_has_the_type_that_its_schema_gives_it(schema, values):
    tools, form = [{"name": "f", "parameters": schema}], ChatFormat.named("qwen_xml")
    index = index_of(tools, form)
    for value in values:
        text = qwen_xml(("f", {"a": value}))
        assert allows(index, text) and json.dumps(called(form.parse(text, tools))) == json.dumps(
            [("f", {"a": value})]
        )


@pytest.mark.parametrize("name", ["hermes", "qwen_xml", "gemma's quotes", "python in single quotes"])
def test_a_stream_is_never_read_twice(name, monkeypatch):
    """What a chunk finds left over is bounded, so the time is linear."""
    form, add, left = form_of(name), Stream.add, []

    def counting(stream, text):
        add(stream, text)
        left.append(len(stream._text))

    monkeypatch.setattr(Stream, "add", counting)
    value = "a <\n" * 500
    call = hermes if name == "hermes" else qwen_xml
    text = (
        call(("get_time", {"place": value}))
        if name in NAMES
        else form.summary()["sample"].replace("Lima", value)
    )
    opening = form.summary()["thought"].partition("TEXT")[0]
    text = text.replace(opening, opening + value) if opening in text else value + text
    assert called(streamed(form, [tool("get_time"), tool("get_forecast")], text))[-1][1] == {"place": value}
    assert len(left) > 4000 and max(left) < 80
