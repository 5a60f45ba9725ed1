"""An entry's key holds COMPILER_REVISION, so what a revision compiles must never change.

If a digest differs, raise the revision, and pin the new digests under it. Those of a released revision stay.
"""

import hashlib

import pytest

from tests.oracles import BYTES
from tokendex import compile_index, compile_json_index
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
DIGESTS = {
    3: {
        "literal": "00d21a8cbbaae4f9",
        "counts": "2ec27e6ce2d5858b",
        "assertions": "625697e44c7dcff8",
        "any value": "9b4f027b8895fb55",
        "numbers": "430f559fe81a525c",
        "strings": "91409543fa136336",
        "distinct items": "97c559331ad67723",
        "recursion": "93c80c573df8e285",
    }
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_revision_always_compiles_the_same_bytes(name):
    source = SOURCES[name]
    index = (compile_index if isinstance(source, str) else compile_json_index)(source, BYTES)
    assert hashlib.sha256(index.to_bytes()).hexdigest()[:16] == DIGESTS[COMPILER_REVISION][name]
