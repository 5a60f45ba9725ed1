"""A client's mistakes never remove the constraint. The servers' own models are in the back ends' tests."""

import json

import pytest
from pydantic import BaseModel, Field

from tests.servers.support import PLACE
from tests.servers.test_compiler import accepts, generation
from tokendex.errors import UsageError
from tokendex.servers.requests import keep_constraint, tools_to_enforce


class Envelope(BaseModel):
    name: str = ""
    schema_: dict | None = Field(None, alias="schema")


class Format(BaseModel):
    type: str
    json_schema: Envelope | None = None


class Function(BaseModel):
    name: str = "find"
    parameters: object = None
    strict: bool = False


class Tool(BaseModel):
    type: str = "function"
    function: Function


class Request(BaseModel):
    response_format: Format | None = None
    regex: str | None = None


def kept(**body):
    keep_constraint(request := Request(**body), body)
    return request


@pytest.mark.parametrize(
    "beside", [{"schema": PLACE}, {"json_schema": {"name": "a", "schema": PLACE}}, {"json_schema": PLACE}]
)
def test_a_schema_beside_json_object_is_enforced(beside):
    form = kept(response_format={"type": "json_object", **beside}).response_format
    assert (form.type, form.json_schema.schema_) == ("json_schema", PLACE)


@pytest.mark.parametrize(
    ("body", "remedy"),
    [
        ({"guided_json": PLACE}, "'guided_json'.* as regex or response_format"),
        ({"guided_json": PLACE, "response_format": {"type": "json_object"}}, "'guided_json'"),
        ({"structured_outputs": {"choice": ["a"]}}, "'structured_outputs'"),
        ({"response_format": {"type": "text", "schema": PLACE}}, "Make the type 'json_schema'"),
        ({"response_format": {"type": "json_object", "schema": "{}"}}, "must be an object"),
    ],
)
def test_a_constraint_that_the_server_would_ignore_is_refused(body, remedy):
    with pytest.raises(UsageError, match=remedy):
        kept(**body)


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"guided_json": None},
        {"guided_regex": "a", "regex": "a"},
        {"response_format": {"type": "json_object", "schema": None}},
        {"guided_json": PLACE, "response_format": {"type": "json_schema", "json_schema": {"schema": PLACE}}},
    ],
)
def test_a_request_that_loses_nothing_is_left_alone(body):
    assert kept(**body) == Request(**body)


@pytest.mark.parametrize(
    ("parameters", "right"),
    [
        (PLACE, b'{"city": "Oslo"}'),
        ({"name": "find", "parameters": PLACE}, b'{"city": "Oslo"}'),
        (None, b"{}"),
        ({"type": "object", "properties": {}}, b"{}"),
    ],
)
def test_a_tool_takes_its_own_arguments_and_no_others(parameters, right):
    tool = Tool(function=Function(parameters=parameters))
    (mended,) = tools_to_enforce([tool], "required")
    call = generation("json", json.dumps({"type": "array", "items": mended.function.parameters}))
    assert accepts(call, b"[%s]" % right) and not accepts(call, b'[{"town": 1}]')
    assert tool.function.parameters == parameters


def test_bad_parameters_are_refused_only_where_the_server_would_enforce_them():
    loose, strict = (
        Tool(function=Function(parameters={"type": "string"}, strict=on)) for on in (False, True)
    )
    assert tools_to_enforce([loose], "auto") == [loose]
    for tool, choice in (loose, "required"), (strict, "auto"):
        with pytest.raises(UsageError, match="In the tool 'find'"):
            tools_to_enforce([tool], choice)
