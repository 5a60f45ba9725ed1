"""Write first inputs for tests/fuzz/load.cpp into a folder."""

import random
import sys
from pathlib import Path

import numpy as np

from tokendex import Vocabulary, compile_index, compile_json_index, compile_structure_index
from tokendex.frontends.expression import Builder
from tokendex.index import engine_of
from tokendex.tokenizers import token_table

SINGLES = [bytes([byte]) for byte in 'abcdefghijklmnopqrstuvwxyz01"\\{}[],: é'.encode()]
LONGER = [
    text.encode() for text in ("ab", "abc", "é", "aé", '",', '":', '"}', "]]", 'a"', "null", "01", "aaaa")
]
PATTERNS = "a[bc]*é", "[a-z]{2,40}0", "(?:ab|a,){3,30}", "(?=.*1).{4,9}", ".*a.{5}", "(?:ab)*(?<=b)$|[^a]+"
TEXT = {"type": "string", "maxLength": 5}
SCHEMAS = (
    {},
    {"type": "array", "items": TEXT, "maxItems": 30},
    {"type": "object", "properties": {"a": {"$ref": "#"}, "ab": TEXT}, "additionalProperties": TEXT},
    {"type": "array", "items": {"type": ["string", "array"]}, "uniqueItems": True, "minItems": 2},
    {"type": "object", "minProperties": 2},
)
UNORDERED = (
    SCHEMAS[2] | {"required": ["a", "ab"], "properties": {"a": TEXT, "ab": TEXT}},
    SCHEMAS[2] | {"dependentRequired": {"a": ["ab"]}, "maxProperties": 3},
)
ELEMENTS = [
    {"type": "any_tokens", "max_tokens": 3, "exclude_tokens": [1]},
    {"type": "any_text", "excludes": ["ab"]},
    {"type": "json_schema", "json_schema": {"type": "array", "uniqueItems": True}},
]
STRUCTURE = {"type": "structural_tag", "format": {"type": "sequence", "elements": ELEMENTS}}


def array(values):
    return np.array([len(values), *values], "<u4").tobytes()


def words(data):
    return array(np.frombuffer(data, "<u4"))


def grammar(vocabulary):
    builder = Builder()
    total, special = builder.declare(False), len(vocabulary) - 2
    atom = builder.choice([builder.literal("a"), builder.special(special)])
    builder.define(total, builder.choice([builder.sequence([total, builder.literal(","), total]), atom]))
    root = builder.concat(total, builder.optional(builder.special(special + 1)))
    return builder.finish(root, token_table(vocabulary).mask_cache, vocabulary.eos_token_ids)


def version1():
    """a+b: the classes, their count, slots, shapes, first edges, targets and mask ids."""
    classes = [{97: 1, 98: 2}.get(byte, 0) for byte in range(256)]
    tables = [0, 0, 0, 0, 1, 0, 0, 1, 2], [0, 0, 1, 2, 0], [0, 0, 0, 1, 3], [3, 3, 4], [0, 1, 2, 4, 1]
    return b"\1\0\0\0" + array(classes) + b"\3\0\0\0" + b"".join(map(array, tables))


def seeds():
    rng = random.Random(0)
    for tokens in SINGLES + LONGER, SINGLES[:-2] + LONGER:
        vocabulary = Vocabulary([*tokens, b"<call>", b"<eos>"], len(tokens) + 1, [len(tokens)])
        text = token_table(vocabulary)
        indexes = [compile_index(pattern, vocabulary) for pattern in PATTERNS]
        indexes += [compile_json_index(schema, vocabulary, key_order="schema") for schema in SCHEMAS]
        indexes += [compile_json_index(schema, vocabulary) for schema in UNORDERED]
        indexes.append(compile_structure_index(STRUCTURE, vocabulary))
        programs = [
            (b"\2\0\0\0" + index._core.store(), engine_of(index).work_ahead(3000)) for index in indexes
        ]
        programs += [(b"\2\0\0\0" + grammar(vocabulary).store(), b""), (version1(), b"")]
        for program, stored_masks in programs:
            start = array(list(text.shared.data)) + array(text.shared.offsets) + array(text.special)
            start += rng.randbytes(4) + words(rng.randbytes(64))
            yield start + words(b"") + words(b"") + program
            yield start + words(text.mask_cache.store()) + words(stored_masks) + program


if __name__ == "__main__":
    for number, seed in enumerate(seeds()):
        Path(sys.argv[1], f"{number}.bin").write_bytes(seed)
