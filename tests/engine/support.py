"""Random vocabularies and patterns, and ways to read a mask."""

import numpy as np

from tests.oracles import random_pattern, toy
from tokendex import Index, _core
from tokendex.index import engine_of, load_index
from tokendex.tokenizers import token_table

ATOMS = ["a", ",", '"', "é", '[^"]', "[ab]{0,9}", '"[^"]*"', ".", ".{2,30}", "(?:a|b,){2,25}", "[^,]{3}"]
ATOMS += ['(?:[^",]|,a){1,24}"', "[^,]{2,30},", "(?:[^a]b)+a"]
_FRAGMENTS = [b"a", b",", b"b", b'"', b"\xc3", b"\xa9", b"\xe2", "é".encode()]
_JSON = [*'{}[]",:0123456789.-abc\\ ', "é", "true", "false", "null"]
_JOINS = ['":', '",', '"}', '{"', '["', '"]', "},", "]]", '":"', '","', "a", "b", "ab", "10", '\\"', "é", " "]


def random_vocabulary(rng):
    """Some have gaps, twins, empty tokens and parts of a character."""
    tokens = [b"".join(rng.choices(_FRAGMENTS, k=rng.randint(0, 4))) for _ in range(rng.choice([6, 30, 300]))]
    return toy(*tokens, *_FRAGMENTS * (rng.random() < 0.5))


def random_json_vocabulary(rng, *, is_whole):
    """Unless it is whole, a few bytes occur only within longer tokens."""
    singles = [bytes([byte]) for byte in sorted(set("".join(_JSON).encode() + b"defghijkmopqvwxyz"))]
    lacking = set() if is_whole else set(rng.sample(singles, 6)) | {b"\xc3"}
    longer = ["".join(rng.choices(_JOINS + _JSON, k=rng.randint(1, 3))) for _ in range(120)]
    return toy(*[token for token in singles if token not in lacking], *longer, *_JOINS[:10])


def random_regex(rng):
    return random_pattern(rng, ATOMS, 2)


def row_for(vocabulary):
    return np.full(token_table(vocabulary).mask_words, -1, np.int32)


def bits(words):
    return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little")).tolist()


def allowed(matcher, vocabulary):
    row = row_for(vocabulary)
    matcher.fill_bitmask(row)
    return bits(row)


def built(builder, root, vocabulary):
    """The index of an expression, or None if it has no match."""
    core = builder.finish(root, token_table(vocabulary).mask_cache, vocabulary.eos_token_ids)
    return core and Index(core, vocabulary)


def warmed(index, vocabulary):
    return load_index(
        memoryview(index.to_bytes()), vocabulary, memoryview(engine_of(index).work_ahead(10**7))
    )


def with_memo(index, memo_bytes):
    vocabulary = index.vocabulary
    mask_cache = token_table(vocabulary).mask_cache
    core = _core.Index.load(mask_cache, vocabulary.eos_token_ids, index._core.store(), b"", memo_bytes)
    return Index(core, vocabulary)
