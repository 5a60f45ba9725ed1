"""Answers under a schema, free-form tools and namespaces; showing tools to a template, and running a call."""

import asyncio
import datetime
import functools
import json
import random
import re

import lark
import pytest
from pydantic import BaseModel, Field

from tests.structures.support import compiled, schema
from tests.structures.templates import DONE, each, learnt, template
from tests.structures.test_parser import NAMES, form_of, pieces_of
from tests.structures.test_tool_calls import hermes, qwen_xml
from tests.structures.turns import INTEGER, STRING, allows, called, index_of, random_turn, tool
from tokendex.errors import SchemaError, UsageError
from tokendex.structures import ChatFormat, tool_calls, tool_schemas

HERMES = ChatFormat.named("hermes")
STYLES = [
    *(
        "hermes",
        "qwen_xml",
        "harmony",
        "keys and values, and no end token",
        "nested tags that repeat their keys",
    ),
    *("nested tags with types", "gemma's quotes", "python in single quotes"),
]


class Report(BaseModel):
    """What was found."""

    name: str = Field(description="Of the town.")
    day: datetime.date


@pytest.mark.parametrize("name", [*NAMES, "recipients", "bare python", "sections within a message"])
def test_with_an_answers_schema_a_turn_is_calls_or_that_json(name):
    form, rng, tools = form_of(name), random.Random(name), [tool("wait")]
    index, pieces, kinds = index_of(tools, form, answer=Report), pieces_of(form), set()
    for _ in range(16):
        turn = form.parse(random_turn(index, rng, [*pieces, '{"name": "a', '{"day'], 300), tools)
        assert not turn.content if turn.tool_calls else Report.model_validate_json(turn.content)
        kinds.add(bool(turn.tool_calls))
    assert kinds == {True, False}


def test_tool_choice_still_decides_between_calls_and_an_answer():
    texts = [
        hermes(("wait", {})),
        '{"name": "Oslo", "day": "2024-02-29"}',
        "Hello",
        "So " + hermes(("wait", {})),
    ]
    for choice, expected in ("auto", texts[:2]), ("required", texts[:1]), ("none", texts[1:2]):
        index = index_of([tool("wait")], "hermes", answer=Report, tool_choice=choice)
        assert [text for text in texts if allows(index, text)] == expected


def test_an_answer_that_would_be_read_as_a_call_is_refused():
    with pytest.raises(SchemaError, match="could be read as a call"):
        tool_calls([tool("wait")], "llama3", answer={"properties": {"name": STRING, "parameters": {}}})


@pytest.mark.parametrize(
    ("call", "before"),
    [
        ('{"name": "NAME", "with": JSON}', ""),
        ('{"NAME": JSON}', ""),
        ('{"do": {"name": "NAME", "with": JSON}}', "["),
    ],
)
def test_an_answer_with_open_keys_never_spells_a_call(call, before):
    after = "]" * len(before)
    form = ChatFormat.from_template(template("TEXT" + each(call, ", ", before, after) + DONE))
    text = before + call.replace("JSON", '{"a": 1}') + after
    for answer in True, {"type": "array" if before else "object"}, list[dict] if before else dict:
        index = index_of([tool("wait")], form, answer=answer)
        assert not allows(index, text.replace("NAME", "wait"))  # As a call, it has an unknown argument.
        assert allows(index, other := text.replace("NAME", "Oslo")) and allows(index, f" {other}")
        assert form.parse(other, [tool("wait")]).content == other


def test_llama_3s_answer_keeps_all_that_is_no_call():
    index = index_of([tool("wait")], "llama3", answer={"type": "object"})
    assert allows(index, '{"a": 1, "name": "wait"}') and allows(index, '{"name": "a", "parameters": 1}')
    assert not allows(index, '{"name": "wait", "parameters": {"a": 1}}')
    index = index_of([tool("wait")], "llama3", answer={"properties": {"a": STRING}, "type": "object"})
    assert allows(index, '{"a": "b"}') and not allows(index, '{"a": "b", "name": "c"}')


def lark_tools(definition):
    format = {"type": "grammar", "syntax": "lark", "definition": definition}
    return [{"type": "custom", "name": "add", "format": format}]


@pytest.mark.parametrize(
    "definition",
    ["start: (LETTER | SIGN)*\nLETTER: /[a-z]/\nSIGN: /[^a-z]/", 'start: /[^>]*/ (">" /[^>]*/)*'],
)
def test_terminals_cannot_spell_the_end_of_a_free_form_input_together(definition):
    index = index_of(lark_tools(definition), "qwen_xml", tool_choice="add")
    assert allows(index, qwen_xml(("add", {"input": "a </parameter b>"})))
    assert not allows(index, qwen_xml(("add", {"input": "a\n</parameter>\n</function>\n</tool_call>b"})))


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ('start: "<" /[a-z]+/ ">" start? "</" /[a-z]+/ ">"', "recursive grammar can spell '</parameter>'"),
        ('start: %json {"type": "string"}', "could hold '</parameter>'"),
    ],
)
def test_a_grammar_that_cannot_leave_out_the_end_of_its_input_is_refused(definition, message):
    with pytest.raises(SchemaError, match=message):
        index_of(lark_tools(definition), "qwen_xml")


SUMS = r"""
start: term (("+" | "\n") term)*
term: /[0-9]+/ | "(" start ")" | "\"" /[^"]+/ "\""
"""


@pytest.mark.parametrize("name", STYLES)
def test_a_free_form_tools_input_is_text_under_its_grammar(name):
    tools = [
        {
            "type": "custom",
            "name": "add",
            "format": {"type": "grammar", "syntax": "lark", "definition": SUMS},
        },
        {
            "type": "custom",
            "custom": {
                "name": "dial",
                "format": {"type": "grammar", "grammar": {"syntax": "regex", "definition": '[0-9]{3}|"'}},
            },
        },
        {"type": "custom", "name": "note"},
    ]
    checks = {
        "add": lark.Lark(SUMS).parse,
        "dial": re.compile('[0-9]{3}|"').fullmatch,
        "note": lambda _: True,
    }
    form, rng = form_of(name), random.Random(name)
    for choice, check in checks.items():
        index = index_of(tools, form, tool_choice=choice)
        for _ in range(6):
            text = random_turn(index, rng, [*pieces_of(form), "(", "+", '"é', "\\n"], 250)
            (call,) = form.parse(text, tools).tool_calls
            assert call.name == choice and list(call.arguments) == ["input"], text
            assert check(call.arguments["input"]), text


def test_a_free_form_input_is_written_as_any_string_of_the_format():
    tools = lark_tools(SUMS)
    index = index_of(tools, "hermes", tool_choice={"type": "custom", "custom": {"name": "add"}})
    assert allows(index, hermes(("add", {"input": '(1+"é\\")\n2'})))
    assert not allows(index, hermes(("add", {"input": "(1"})))
    assert SUMS in tool_schemas(tools)[0]["function"]["parameters"]["properties"]["input"]["description"]
    tools[0]["format"]["definition"] = 'start: %json {"type": "string"}'
    with pytest.raises(SchemaError, match="cannot hold a JSON Schema"):
        index_of(tools, "hermes")


def test_a_namespace_qualifies_the_names_of_its_tools():
    tools = [{"type": "namespace", "name": space, "tools": [tool("find")]} for space in ("crm", "web")]
    assert [each["function"]["name"] for each in tool_schemas(tools)] == ["crm.find", "web.find"]
    index = index_of(tools, "hermes", tool_choice={"type": "function", "namespace": "web", "name": "find"})
    assert [allows(index, hermes((name, {}))) for name in ("web.find", "crm.find", "find")] == [
        True,
        False,
        False,
    ]
    assert called(HERMES.parse(hermes(("crm.find", {})), tools)) == [("crm.find", {})]


def book(report: Report, until: datetime.date, rooms: tuple[int, ...] = ()):
    """Book a stay.

    Args:
        until: The day of
            departure.
        rooms (tuple): By number.
    """
    return report, until, rooms


class Desk:
    async def ring(self, times: int):
        return self, times


@functools.cache
def cached(day: datetime.date):
    return [day]


def run(tool, name, arguments):
    (call,) = HERMES.parse(hermes((name, arguments)), [tool]).tool_calls
    assert call.arguments == arguments
    return call.run()


def test_a_call_runs_with_its_arguments_as_their_annotated_types():
    given, day, desk = {"name": "Oslo", "day": "2024-02-29"}, datetime.date(2024, 2, 29), Desk()
    report = Report(name="Oslo", day=day)
    assert run(book, "book", {"report": given, "until": "2024-02-29", "rooms": [1]}) == (report, day, (1,))
    assert run(Report, "Report", given) == report
    assert asyncio.run(run(desk.ring, "ring", {"times": 2})) == (desk, 2)
    assert run(cached, "cached", {"day": "2024-02-29"}) is cached(day=day)


def test_a_call_that_cannot_run_says_why():
    with pytest.raises(UsageError, match="The arguments at #/day do not fit 'cached'"):
        run(cached, "cached", {"day": "today"})
    with pytest.raises(UsageError, match="no function to run"):
        run(tool("wait"), "wait", {})


def test_tool_schemas_keep_the_descriptions():
    described = {
        "type": "object",
        "properties": {"n": {"type": ["integer", "null"], "description": "A count."}},
    }
    tools = [
        book,
        Report,
        {"name": "count", "description": "Counts.", "input_schema": json.dumps(described)},
        {"name": "wait"},
    ]
    shown = tool_schemas(tools)
    assert {each["type"] for each in shown} == {"function"}
    functions = [each["function"] for each in shown]
    assert [each["description"] for each in functions] == ["Book a stay.", "What was found.", "Counts.", ""]
    words = [
        {key: value.get("description") for key, value in each["parameters"]["properties"].items()}
        for each in functions
    ]
    assert words == [
        {"report": None, "until": "The day of departure.", "rooms": "By number."},
        {"name": "Of the town.", "day": None},
        {"n": "A count."},
        {},
    ]
    assert functions[2]["parameters"]["properties"]["n"]["anyOf"] == [INTEGER, {"type": "null"}]
    assert tool_schemas(shown) == shown


def test_python_keywords_take_what_python_writes():
    form = learnt("python in single quotes")
    code = STRING | {"maxLength": 4}
    tools = [
        tool(
            "f", text=STRING, code=code, flags={"type": "array"}, more={"type": "object"}, on={"const": True}
        )
    ]
    index = index_of(tools, form, tool_choice="required")
    values = {"text": 'it\'s "a"\n\\', "code": "a'b", "flags": [True, None, "é", 1.5], "on": True}
    for spell, more in (repr, {}), (json.dumps, {"a": [None]}):
        arguments = values | {"more": more}
        keywords = ", ".join(f"{key}={spell(value)}" for key, value in arguments.items())
        text = f"<|calls|>[f({keywords})]<|called|>"
        assert allows(index, text) and called(form.parse(text, tools)) == [("f", arguments)]
    for arguments in "code='abcde'", "text='a'b'", "on=False", "text=1", "'a'", "text='a', text='a'":
        assert not allows(index, f"<|calls|>[f({arguments})]<|called|>")


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ({"quote": "''"}, "style/quote must be a short delimiter that does not end as it begins"),
        ({"quote": "«", "closing": "»"}, "has the field 'closing'"),
        ({"before_key": "<", "openings": {"string": ">"}, "closing": "</>"}, "openings has no 'array'"),
    ],
)
def test_delimiters_that_make_no_style_are_refused(style, message):
    with pytest.raises(SchemaError, match=message):
        compiled(schema({"type": "object"}, style=style))
