"""The ways to describe tools, and to choose among them."""

import copy
import functools
import json
from decimal import Decimal
from types import MappingProxyType, SimpleNamespace
from typing import Annotated

import pytest
from mistral_common.protocol.instruct.tool_calls import Function, Tool
from pydantic import BaseModel, Field, RootModel

from tests.structures.test_tool_calls import ADD, TOOLS, WRITERS, checker, hermes
from tokendex import SchemaError
from tokendex.structures import tool_calls

ADD_FOR_GEMINI = {
    "type": "OBJECT",
    "properties": {"a": {"type": "INTEGER", "enum": None}, "b": {"type": "STRING", "max_length": "3"}},
    "required": ["a", "b"],
}
ADD_FOR_MCP = {"name": "add", "inputSchema": ADD, "outputSchema": {"properties": {"sum": {}}}}


@pytest.mark.parametrize(
    "tools",
    [
        [{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": ADD}}],
        [{"type": "function", "name": "add", "parameters": ADD, "strict": False}],
        [{"name": "add", "input_schema": ADD}],
        [{"name": "add", "parameters": MappingProxyType(ADD)}],
        [ADD_FOR_MCP],
        {"tools": [ADD_FOR_MCP], "nextCursor": None},
        SimpleNamespace(tools=[SimpleNamespace(**ADD_FOR_MCP)]),
        [Tool(function=Function(name="add", parameters=ADD))],
        {"add": ADD_FOR_MCP}.values(),
        [{"type": "custom", "name": "add", "input_schema": ADD, "cache_control": {"type": "ephemeral"}}],
        [{"toolSpec": {"name": "add", "inputSchema": {"json": ADD}}}, {"cachePoint": {"type": "default"}}],
        [{"toolSpec": {"name": "add", "inputSchema": {"json": json.dumps(ADD)}}}],
        [{"functionDeclarations": [{"name": "add", "parameters": ADD_FOR_GEMINI}], "googleSearch": None}],
        {"function_declarations": [{"name": "add", "parameters": None, "parameters_json_schema": ADD}]},
        [{"type": "function", "function": {"name": "add"}, "parameters": ADD}],
        [{"name": "add", "parameters": json.dumps(ADD)}],
        [{"name": "add", "parameters": {"schema": ADD}}],
        [{"name": "add", "parameters": {"type": "object", "schema": ADD}}],
        [{"name": "add", "parameters": {"type": "json_schema", "json_schema": {"name": "a", "schema": ADD}}}],
        [{"name": "add", "parameters": ADD | {"defs": None, "items": None}}],
    ],
)
def test_every_description_of_a_tool_gives_the_same_structure(tools):
    assert tool_calls(tools) == tool_calls([{"name": "add", "parameters": ADD}])


class Nothing(BaseModel):
    pass


@pytest.mark.parametrize(
    "fields",
    [
        {},
        *({"parameters": each} for each in (None, {}, [], "{}", {"properties": {}}, {"json": {}}, Nothing)),
        {"parameters": {"type": "object", "properties": {}, "required": [], "$schema": "", "title": "Now"}},
        {"parameters": {"type": "OBJECT", "properties": None, "required": None}},
        {"annotations": {"readOnlyHint": True}, "outputSchema": ADD, "strict": True, "extra": {}},
    ],
)
def test_a_tool_without_parameters_takes_an_empty_object(fields):
    accepts = checker(hermes, [{"name": "now", **fields}])
    assert accepts(hermes(("now", {}))) and not accepts(hermes(("now", {"a": 1})))


@pytest.mark.parametrize(
    "keywords", [{"additionalProperties": True}, {"patternProperties": {"^a": {}}}, {"required": ["a"]}]
)
def test_a_tool_that_lists_no_parameter_may_still_admit_some(keywords):
    tools = [{"name": "f", "parameters": {"type": "object", "properties": {}, **keywords}}]
    assert checker(hermes, tools)(hermes(("f", {"a": 1})))


def test_a_parameter_may_be_named_as_a_wrapper_or_a_keyword_is():
    names = {key: {"type": "INTEGER"} for key in ("schema", "json", "type", "ref", "any_of")}
    accepts = checker(hermes, [{"name": "f", "parameters": {"type": "OBJECT", "properties": names}}])
    assert accepts(hermes(("f", dict.fromkeys(names, 1)))) and not accepts(hermes(("f", {"ref": "1"})))


def test_geminis_schema_means_what_gemini_says():
    properties = {
        "floor": {"type": "INTEGER", "format": "enum", "enum": ["1", "2"]},
        "unit": {"type": "STRING", "enum": ["C"], "nullable": True},
        "pets": {"type": "ARRAY", "items": {"ref": "#/defs/Pet"}, "maxItems": "1"},
    }
    schema = {"type": "OBJECT", "properties": properties, "defs": {"Pet": {"any_of": [{"type": "BOOLEAN"}]}}}
    accepts = checker(hermes, [{"name": "f", "parameters": schema}])
    assert accepts(hermes(("f", {"floor": 2, "unit": None, "pets": [True]})))
    for wrong in {"floor": 3}, {"floor": "1"}, {"unit": "F"}, {"pets": [1]}, {"pets": [True, True]}:
        assert not accepts(hermes(("f", wrong)))


def search(query: str, *, limit: Annotated[int, Field(ge=1)] = 5): ...


class Library:
    async def search(self, query: "str", limit: int = Field(5, ge=1)): ...


@pytest.mark.parametrize("tool", [search, Library().search, functools.cache(search)])
def test_a_function_takes_the_arguments_of_its_signature(tool):
    accepts = checker(hermes, [tool])
    assert accepts(hermes(("search", {"query": "a"}), ("search", {"limit": 1, "query": "a"})))
    for arguments in {}, {"query": 1}, {"query": "a", "limit": 0}, {"query": "a", "page": 1}:
        assert not accepts(hermes(("search", arguments)))


class Tree(BaseModel):
    children: list["Tree"]


def test_a_model_is_a_tool_of_its_own_name_or_the_parameters_of_another():
    accepts = checker(hermes, [Tree, {"name": "plant", "parameters": Tree}])
    assert accepts(hermes(("Tree", {"children": [{"children": []}]}), ("plant", {"children": []})))
    assert not accepts(hermes(("Tree", {"children": [{}]})))


def test_a_bound_keeps_more_digits_than_a_float_has():
    def pay(amount: Annotated[Decimal, Field(le=Decimal("0.99999999999999999999"))]): ...

    accepts = checker(hermes, [pay])
    assert accepts(hermes(("pay", {"amount": 0.5}))) and not accepts(hermes(("pay", {"amount": 1})))


@pytest.mark.parametrize("write", WRITERS)
def test_the_structure_is_plain_json_and_the_tools_are_unchanged(write):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/$defs/A", "$defs": {"A": {}}}
    before = copy.deepcopy(schema)
    structure = tool_calls(
        [search, Tree, {"name": "f", "parameters": schema}], write.__name__, reasoning=True
    )
    assert json.loads(json.dumps(structure)) == structure
    assert schema == before


NAMED = {"type": "function", "function": {"name": "add"}}


@pytest.mark.parametrize(
    ("choice", "plain"),
    [
        *((each, "add") for each in (NAMED, {"type": "function", "name": "add"}, {"name": "add"})),
        *((each, "add") for each in ({"type": "tool", "name": "add"}, {"tool": {"name": "add"}})),
        *((each, "required") for each in ("any", "REQUIRED", {"type": "any"}, {"any": {}}, {"mode": "ANY"})),
        *(
            (each, "auto")
            for each in (None, {"type": "auto", "disable_parallel_tool_use": None}, {"auto": {}})
        ),
        *((each, "none") for each in ({"type": "none"}, {"functionCallingConfig": {"mode": "NONE"}})),
    ],
)
def test_every_clients_choice_is_one_of_ours(choice, plain):
    assert tool_calls(TOOLS, tool_choice=choice) == tool_calls(TOOLS, tool_choice=plain)


def test_a_choice_may_say_more_than_a_mode():
    single = tool_calls(TOOLS, tool_choice="required", parallel_tool_calls=False)
    assert tool_calls(TOOLS, tool_choice={"type": "any", "disable_parallel_tool_use": True}) == single
    assert tool_calls({"tools": TOOLS, "toolChoice": {"any": {}}}, parallel_tool_calls=False) == single
    some = {"function_calling_config": {"mode": "ANY", "allowed_function_names": ["add"]}}
    assert tool_calls(TOOLS, tool_choice=some) == tool_calls(TOOLS[:1], tool_choice="required")


def test_an_unset_field_has_its_default():
    assert tool_calls(TOOLS, tool_choice=None, parallel_tool_calls=None) == tool_calls(TOOLS)


def test_a_tool_named_any_is_chosen_by_that_name():
    tools = [*TOOLS, {"name": "any"}]
    assert tool_calls(tools, tool_choice="any") == tool_calls(tools, tool_choice={"name": "any"})


@pytest.mark.parametrize("mode", ["auto", "required"])
def test_allowed_tools_leave_out_the_others(mode):
    chat = {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": [NAMED]}}
    responses = {"type": "allowed_tools", "mode": mode, "tools": [{"type": "function", "name": "add"}]}
    for choice in chat, responses:
        assert tool_calls(TOOLS, tool_choice=choice) == tool_calls(TOOLS[:1], tool_choice=mode)


def by_position(a, /): ...


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([], "no tools. Pass at least one"),
        ({"tools": []}, "no tools"),
        *((one, "must be a list") for one in (None, search, TOOLS[0], json.dumps(TOOLS), Tree)),
        ([*TOOLS, TOOLS[0]], r"tools\[0\] and tools\[2\] are both named 'add'. Rename"),
        ([search, {"type": "web_search"}], r"tools\[1\]: Its 'type' is 'web_search'"),
        *(([each], "no tool that has a name") for each in ("add", None, {"name": ""}, {"parameters": ADD})),
        ([functools.partial(search, "a")], "no tool that has a name"),
        ([SimpleNamespace(name="add", args_schema=ADD)], "no tool that has a name"),
        ([{"name": "add", "schema": ADD}], "has 'schema' but no 'parameters'"),
        ([{"name": "add", "properties": {"a": {}}}], "has 'properties' but no 'parameters'"),
        ([{"name": "add", "parameters": {"type": "string"}}], "an object, but these are 'string'"),
        *(
            ([{"name": "add", "args": each}], "has 'args' but no 'parameters'")
            for each in ({"a": {"type": "integer"}}, {"json": ADD}, json.dumps(ADD), [{"name": "a"}], Tree)
        ),
        ([{"function": {"name": "add"}, "schema": ADD}], "has 'schema' but no 'parameters'"),
        ([SimpleNamespace(name="add", parameters=None, spec=ADD)], "has 'spec' but no 'parameters'"),
        *(
            ([{"name": "add", "parameters": each}], "outside 'properties', so they would allow any JSON")
            for each in (
                ADD["properties"],
                {"a": "integer"},
                {"title": {"type": "string"}},
                {"type": "object", "a": {"type": "integer"}, "required": ["a"]},
                {"type": "object", "properties": {}, "a": {"type": "integer"}},
                {"schema": ADD, "table": {"type": "string"}},
                {"arguments": ADD},
            )
        ),
        ([{"type": "custom", "name": "add", "format": {"type": "grammar"}}], "Its 'format' is"),
        ([{"type": "custom", "name": "add", "schema": ADD}], "has 'schema' but no 'parameters'"),
        ([{"type": "namespace", "name": "maths"}], "lacks a 'name' or a list of 'tools'"),
        ([{"functionDeclarations": TOOLS, "googleSearch": {}}], "has 'googleSearch', and only a function"),
        ([by_position], "takes a keyword"),
        ([RootModel[list[int]]], "an object, but these are 'array'"),
        ([Library], r"tools\[0\]: Pydantic gives no JSON Schema"),
    ],
)
def test_bad_tools_are_named(tools, message):
    with pytest.raises(SchemaError, match=message):
        tool_calls(tools)
