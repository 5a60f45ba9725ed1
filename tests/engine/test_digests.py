"""An entry's key holds COMPILER_REVISION, so what a revision compiles must never change.

If a digest differs, raise the revision, and pin the new digests under it. Those of a released revision stay.
"""

import hashlib

import pytest

from tests.oracles import BYTES
from tokendex import compile_grammar_index, compile_index, compile_json_index, compile_structure_index
from tokendex.index import COMPILER_REVISION

TEXT = {"type": "string", "maxLength": 5000}
SOURCES = {
    "literal": "yes|no|né",
    "counts": "[^ ]{1,300} - (?:[a-z]+,){2,40}[0-9]{3}",
    "assertions": "(?=.*[0-9])(?!admin)[a-z0-9]{8,64}$",
    "any value": {},
    "numbers": {"type": "number", "minimum": -1.5, "exclusiveMaximum": 1000, "multipleOf": 0.25},
    "strings": {
        "anyOf": [TEXT | {"pattern": "^[A-Z]"}, {"type": "string", "format": "date"}, {"enum": ["a"]}]
    },
    "distinct items": {"type": "array", "items": TEXT, "uniqueItems": True, "minItems": 3},
    "recursion": {
        "type": "object",
        "properties": {"name": TEXT, "kids": {"type": "array", "items": {"$ref": "#"}, "maxItems": 500}},
        "required": ["name"],
        "additionalProperties": {"type": "boolean"},
    },
}
CALL = {
    "begin": "<f>",
    "content": {"type": "json_schema", "json_schema": SOURCES["recursion"], "any_order": True},
    "end": "</f>",
}
OTHERS = {
    "grammar": (compile_grammar_index, 'root ::= root "+" name | name\nname ::= [a-z]+ | "(" root ")"'),
    "structure": (
        compile_structure_index,
        {"format": {"type": "triggered_tags", "triggers": ["<f"], "tags": [CALL]}},
    ),
}
DIGESTS = {
    3: {
        "literal": "e80750f08829af03",
        "counts": "f64906ffbc7dccd2",
        "assertions": "6c51c11858330a70",
        "any value": "8540e010db82b59a",
        "numbers": "b0fa84c46b37a45c",
        "strings": "3af32c8050a420e7",
        "distinct items": "88fa6d393370d4da",
        "recursion": "749a85eff91a4ffd",
        "grammar": "a1d668fb45e88124",
        "structure": "f8f8a701520b51b9",
    },
    4: {
        "literal": "d156408e479a8d94",
        "counts": "5db93ad2df42fb05",
        "assertions": "a4daa9cb4ff1d925",
        "any value": "45aafb62696fbdbb",
        "numbers": "97440f1de8b545e2",
        "strings": "afeadfea7dce8adb",
        "distinct items": "424613a4a0258d5d",
        "recursion": "a40b039296f06c2e",
        "grammar": "7a3a5ab9ff403ec6",
        "structure": "9527513a1a2a9525",
    },
}


def digest(name):
    compile, source = OTHERS.get(name) or (
        compile_index if isinstance(SOURCES[name], str) else compile_json_index,
        SOURCES[name],
    )
    return hashlib.sha256(compile(source, BYTES).to_bytes()).hexdigest()[:16]


@pytest.mark.parametrize("name", SOURCES | OTHERS)
def test_a_revision_always_compiles_the_same_bytes(name):
    assert digest(name) == DIGESTS[COMPILER_REVISION][name]
