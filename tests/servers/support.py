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
PLACE = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
AMOUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
ORDER = {
    "type": "object",
    "properties": {"customer": {"type": "string"}, "city": {"type": "string"}, "gift": {"type": "boolean"}},
    "required": ["customer", "city", "gift"],
    "additionalProperties": False,
}
PEOPLE = [("Lena Fischer", "Graz"), ("Ivo Petrov", "Sofia"), ("Aiko Mori", "Kyoto")]
# A request's `max_tokens` and stop strings, what the model means to write, and what the client gets.
ENDINGS = [
    (40, [], '{"n": 48250}', '{"n": 48250}', "stop"),
    (40, ["\n"], '{\n  "n": 48250\n}', "{", "length"),
    (40, ["50"], '{"n": 48250}', '{"n": 482', "length"),
    (40, ["}"], '{"n": 48250}', '{"n": 48250', "stop"),
    (40, ["end"], '{"n": 48250}', '{"n": 48250}', "stop"),
]
# With the operator's budget, and without it.
SQUEEZED = [("1", '{"n": 48}'), ("", '{"n": 4825')]
WRAPPED_TOOL = {
    "type": "function",
    "function": {"name": "find", "parameters": {"name": "find", "parameters": PLACE}, "strict": True},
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


def next_token(row, meant, place):
    """What a model writes that means to write `meant`. Where it may not, it closes the object."""
    tokens, options = [*tokenizer().encode(meant), EOS], allowed(row)
    return next(
        token for token in (*tokens[place : place + 1], *tokenizer().encode("}"), EOS) if token in options
    )


def check(output, expected):
    """`expected` is a regex or a schema."""
    assert output[-1] == EOS
    text = tokenizer().decode(output[:-1])
    if isinstance(expected, str):
        assert re.fullmatch(expected, text), text
    else:
        jsonschema.validate(json.loads(text), expected)


def order(name, city):
    """A prompt with an example, and the answer that a model means to give."""
    example, answer = (
        {"customer": n, "city": c, "gift": False} for n, c in (("Bo Ek", "Lund"), (name, city))
    )
    prompt = f"Bo Ek lives in Lund.\n{json.dumps(example)}\n{name} lives in {city}.\n"
    return tokenizer().encode(prompt), [*tokenizer().encode(json.dumps(answer)), EOS]
