import re

from tests.oracles import toy
from tokendex import compile_index, compile_json_index
from tokendex.frontends.expression import Builder
from tokendex.index import engine_of
from tokendex.tokenizers import token_table

BYTES = toy(*(bytes([byte]) for byte in range(256)))


def dump(index):
    return engine_of(index).dump()


def test_a_character_of_several_bytes_is_spelt_out_and_marks_are_escaped():
    assert dump(compile_index(r"'[\]é\n]", BYTES)) == (
        "start 0\nrule 1\n  0: '\\'' -> 1\n  1: c0 -> 2\n  2: end\n\nc0 = [\\x0a\\]] | '\\xc3' '\\xa9'\n"
    )


def test_each_node_has_a_line_and_members_and_guards_are_named():
    properties = {"a": {"const": 1}, "b": {"type": "array", "uniqueItems": True}, "c": {"const": 2}}
    index = compile_json_index({"type": "object", "properties": properties, "required": ["a", "c"]}, BYTES)
    text = dump(index)
    nodes = sorted(map(int, re.findall(r"^  (\d+):", text, re.MULTILINE)))
    assert nodes == list(range(engine_of(index).node_count))
    for part in ", any order\n", ": take 0 -> ", ": without 1 -> ", ": whole\n", " after key ", "'[' guard 1":
        assert part in text


def test_tokens_that_are_taken_whole_stand_by_their_ids():
    builder, (eos,) = Builder(), BYTES.eos_token_ids
    root = builder.sequence([builder.tokens(3, 9), builder.special(eos)])
    core = builder.finish(root, token_table(BYTES).mask_cache, [eos])
    assert f"  0: tokens 3-9 -> 1\n  1: eos {eos} -> 2\n" in core.dump()
