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
    "recursion": {
        "type": "object",
        "properties": {"name": TEXT, "kids": {"type": "array", "items": {"$ref": "#"}, "maxItems": 500}},
        "required": ["name"],
        "additionalProperties": {"type": "boolean"},
    },
}
DIGESTS = {
    2: {
        "literal": "cbfa9ba0887c7fe8",
        "counts": "57c4303344781881",
        "assertions": "dc0f9fa1409a5e52",
        "any value": "087eb45f254e919e",
        "numbers": "677983f18758495b",
        "strings": "20ff250477382c84",
        "recursion": "88059195dd99fd4f",
    }
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_revision_always_compiles_the_same_bytes(name):
    source = SOURCES[name]
    index = (compile_index if isinstance(source, str) else compile_json_index)(source, BYTES)
    assert hashlib.sha256(index.to_bytes()).hexdigest()[:16] == DIGESTS[COMPILER_REVISION][name]
