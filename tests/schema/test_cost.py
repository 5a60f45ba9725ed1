"""What a translation may cost, and what is said when it costs more."""

import gc
import json
import subprocess
import sys
import weakref

import pytest

from tests.schema.support import compiled
from tokendex import LimitError, Limits
from tokendex.frontends.expression import SCHEMA_WORK, Builder
from tokendex.frontends.schema import translate_schema

EXPLOSIVE = "1[01]{2800}$"
PLAIN = {f"k{n}": {"type": "string", "maxLength": n} for n in range(20)}


@pytest.mark.parametrize(
    ("costly", "pointer"),
    [
        ({"type": "string", "pattern": EXPLOSIVE}, ""),
        ({"allOf": [{"minLength": 1}, {"pattern": EXPLOSIVE}]}, "/allOf/1"),
        ({"items": {"patternProperties": {EXPLOSIVE: {"type": "null"}}}}, "/items"),
        ({"type": "array", "contains": {"type": "null"}, "minContains": 10**6}, ""),
        ({"enum": list(map(str, range(200_000)))}, ""),
    ],
    ids=range(5),
)
def test_a_limit_names_the_costly_part(costly, pointer):
    schema = {"properties": {**PLAIN, "a/b": costly, "z": {"type": "integer"}}}
    with pytest.raises(LimitError, match=f"^The schema at #/properties/a~1b{pointer} needs more .*Limits"):
        compiled(schema, limits=Limits(max_work=150_000))


def test_a_limit_names_a_costly_definition_inside_a_recursion():
    tree = {"properties": {"kid": {"allOf": [{"$ref": "#"}, {"$ref": "#/$defs/it"}]}}}
    definitions = {"it": {"properties": {"name": {"pattern": EXPLOSIVE}}}}
    with pytest.raises(LimitError, match=r"at #/\$defs/it/properties/name needs"):
        compiled({**tree, "$defs": definitions}, limits=Limits(max_work=150_000))


WORK = """
import sys
from tokendex.frontends.expression import Builder
from tokendex.frontends.schema import translate_schema
for _ in range(2):
    builder = Builder()
    print(translate_schema(builder, sys.argv[1], {}), builder.work_done)
"""


def test_formats_and_numbers_cost_the_same_work_on_their_first_use_and_later():
    schema = json.dumps({"format": "iri", "not": {"format": "date"}, "minimum": 1, "maximum": 99.5})
    first, second = subprocess.check_output([sys.executable, "-c", WORK, schema], text=True).splitlines()
    assert first == second


def test_a_translation_lets_go_of_its_builder_at_once():
    branches = [{"properties": {key: {"$ref": "#"}}, "required": [key]} for key in "ab"]
    schema = {"anyOf": [*branches, {"type": "string", "format": "date"}], "unevaluatedProperties": False}
    builder = Builder(None, SCHEMA_WORK)
    gc.disable()
    try:
        translate_schema(builder, json.dumps(schema), {})
        held = weakref.ref(builder)
        del builder
        assert held() is None
    finally:
        gc.enable()
