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
    ],
)
def test_every_description_of_a_tool_gives_the_same_structure(tools):
    assert tool_calls(tools) == tool_calls([{"name": "add", "parameters": ADD}])


@pytest.mark.parametrize(
    "fields", [{}, {"parameters": None}, {"parameters": {}}, {"parameters": {"properties": {}}}]
)
def test_a_tool_without_parameters_takes_an_empty_object(fields):
    accepts = checker(hermes, [{"name": "now", **fields}])
    assert accepts(hermes(("now", {}))) and not accepts(hermes(("now", {"a": 1})))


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


@pytest.mark.parametrize("choice", [NAMED, {"type": "function", "name": "add"}, {"name": "add"}])
def test_a_choice_by_dict_is_the_choice_by_name(choice):
    assert tool_calls(TOOLS, tool_choice=choice) == tool_calls(TOOLS, tool_choice="add")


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
        ([by_position], "takes a keyword"),
        ([RootModel[list[int]]], "an object, but these are 'array'"),
        ([Library], r"tools\[0\]: Pydantic gives no JSON Schema"),
    ],
)
def test_bad_tools_are_named(tools, message):
    with pytest.raises(SchemaError, match=message):
        tool_calls(tools)
