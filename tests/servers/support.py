"""What the tests of both back ends share."""

import functools
import json
import re

import jsonschema
import numpy as np

from tests import families

EOS, THINK_END, FULL_STOP, WIDTH = 2, 3, 30, 49_152
SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "tags": {"type": "array", "minItems": 1, "uniqueItems": True}},
    "required": ["name"],
}
OLDER_TAG = {"structures": [{"begin": "<f>", "schema": {"enum": [1]}, "end": "</f>"}], "triggers": ["<f>"]}
TAG = {
    "type": "structural_tag",
    "format": {
        "type": "tag",
        "begin": "<f>",
        "content": {"type": "regex", "pattern": "[0-9]+"},
        "end": "</f>",
    },
}


@functools.cache
def tokenizer():
    return families.tokenizer("smollm2")


def allowed(row):
    return np.unpackbits(np.asarray(row).view(np.uint8), bitorder="little").nonzero()[0].tolist()


def check(output, expected):
    """`expected` is a regex or a schema."""
    assert output[-1] == EOS
    text = tokenizer().decode(output[:-1])
    if isinstance(expected, str):
        assert re.fullmatch(expected, text), text
    else:
        jsonschema.validate(json.loads(text), expected)
