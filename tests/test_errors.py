"""An error's cause, place and remedy are fields, and no word of the user's is taken for one of ours."""

import copy
import json
import pickle
import re

import pytest
from click.testing import CliRunner

import tokendex
from tests.oracles import BYTES
from tokendex import Limits, TokendexError
from tokendex.processors import IndexLogitsProcessor
from tokendex.servers.remedies import for_client
from tokendex.structures import tool_calls

AMBIGUOUS = 'root ::= s\ns ::= s s | [a-z] | ""'
NAMES = [
    "The pattern",
    "look at #/here",
    "${root} and $$",
    "pass additional_properties=True",
    ", or set max_depth",
    "tools[0]",
]


def caught(function, *arguments, **options):
    with pytest.raises(TokendexError) as raised:
        function(*arguments, **options)
    return raised.value


def holding(name, schema):
    return {"type": "object", "properties": {name: schema}, "required": [name]}


def in_structure(schema):
    return {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": schema}}


def pointer(name):
    return "/properties/" + name.replace("/", "~1")


def take_costly_steps():
    matcher = tokendex.compile_grammar_index(AMBIGUOUS, BYTES, limits=Limits(max_step_work=1)).matcher()
    for _ in range(200):
        matcher.advance(ord("a"))


KINDS = [
    (lambda: tokendex.compile_index(r"(a)\1", BYTES), "PatternError", "cannot be enforced", "position 3", ""),
    (
        lambda: tokendex.compile_json_index(holding("to", {"$ref": "place.json"}), BYTES),
        *("SchemaError", "'$ref' points to another document", "#/properties/to", "Pass it as documents="),
    ),
    (
        lambda: tokendex.compile_json_index(holding("n", False), BYTES),
        *("SchemaError", "Nothing satisfies", "#/properties/n", "Loosen it"),
    ),
    (
        lambda: tokendex.compile_grammar_index("root ::= b", BYTES),
        *("GrammarError", "'b' is not defined", "line 1, column 10", "Define it"),
    ),
    (
        lambda: tokendex.compile_grammar_index('start: %json {"type": 1}', BYTES, syntax="lark"),
        *("GrammarError", "'type' at # must be", "line 1, column 8", "Correct the schema"),
    ),
    (
        lambda: tokendex.compile_structure_index(in_structure({"type": 1}), BYTES),
        *("SchemaError", "'type' must be", "#/format/json_schema", "Correct the schema"),
    ),
    (lambda: tool_calls([{}], "hermes"), "SchemaError", "is no tool", "tools[0]", "Pass a function"),
    (
        lambda: tokendex.compile_index("(ab|cd){99}", BYTES, limits=Limits(max_work=1)),
        *("LimitError", "The pattern needs more work", None, "Simplify it, or raise the limit"),
    ),
    (take_costly_steps, "LimitError", "This step needs more work", None, "Make the pattern less ambiguous"),
    (
        lambda: tokendex.Vocabulary.from_tokenizer("./none.json"),
        *("TokenizerError", "There is no tokenizer", "./none.json", "Pass a file or folder"),
    ),
    (lambda: tokendex.Index.from_bytes(b"", BYTES), "FormatError", "not a whole stored", None, "Pass what"),
    (lambda: IndexLogitsProcessor([]), "UsageError", "The list is empty", None, "Give each prompt"),
]


@pytest.mark.parametrize(("fail", "kind", "cause", "place", "remedy"), KINDS)
def test_every_kind_has_its_fields_and_keeps_them_when_pickled(fail, kind, cause, place, remedy):
    error = caught(fail)
    assert type(error).__name__ == kind
    assert cause in error.cause and error.remedy not in error.cause
    assert error.place is None if place is None else error.place.startswith(place)
    assert error.remedy.startswith(remedy) and str(error).endswith(f". {error.remedy}.")
    assert error.args == (str(error),)
    for twin in pickle.loads(pickle.dumps(error)), copy.copy(error):
        assert (type(twin), str(twin), vars(twin)) == (type(error), str(error), vars(error))
        assert (twin.cause, twin.place, twin.remedy) == (error.cause, error.place, error.remedy)


def test_an_error_that_a_program_makes_keeps_its_message():
    error = tokendex.PatternError("Mine!", 3)
    assert (str(error), error.cause, error.place, error.remedy) == ("Mine!", "Mine!", None, None)
    assert pickle.loads(pickle.dumps(error)).position == 3


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("schema", "limits"),
    [({"pattern": r"(a)\1"}, None), ({"type": "string", "pattern": "a" * 20_000}, Limits(max_work=2000))],
    ids=["refused", "costly"],
)
def test_a_property_is_named_rightly_whatever_its_name(name, schema, limits):
    schema = holding(name, schema)
    turn = tool_calls([{"name": "f", "parameters": schema}], "hermes")
    for compile_index, source, root in [
        (tokendex.compile_json_index, schema, "#"),
        (tokendex.compile_structure_index, in_structure(schema), "#/format/json_schema"),
        (tokendex.compile_structure_index, turn, "#/format/[^ ]*/json_schema"),
    ]:
        error = caught(compile_index, source, BYTES, limits=limits)
        assert re.fullmatch(root + re.escape(pointer(name)), error.place)
        assert f" at {error.place} " in str(error) and f" at {error.place} " in for_client(error)
        assert "ignore=" not in for_client(error) and "Limits(" not in for_client(error)


@pytest.mark.parametrize("name", NAMES)
def test_a_note_in_a_structure_names_a_property_rightly(name):
    schema = holding(name, {"type": "string", "maxLength": 900})
    (alone,) = tokendex.compile_json_index(schema, BYTES, max_length=5).notes
    (held,) = tokendex.compile_structure_index(in_structure(schema), BYTES, max_length=5).notes
    rest = f"{pointer(name)}: narrowed to 5; set max_length to change that."
    assert (alone, held) == (f"'maxLength' at #{rest}", f"'maxLength' at #/format/json_schema{rest}")


def test_a_note_of_a_type_goes_on_from_its_place_in_a_structure():
    schema = holding("at #", {"type": "null", "x-tokendex-note": "see at #"})
    (note,) = tokendex.compile_structure_index(in_structure(schema), BYTES).notes
    assert note == "At #/format/json_schema/properties/at #, see at #."


@pytest.mark.parametrize("name", NAMES)
def test_the_command_line_names_a_property_rightly(name, tmp_path):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    from tokendex.cli import main

    tokenizer = Tokenizer(models.BPE({c: n for n, c in enumerate(pre_tokenizers.ByteLevel.alphabet())}, []))
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    schema = holding(name, {"type": "string", "pattern": "a" * 20_000})
    (tmp_path / "s.json").write_text(json.dumps(in_structure(schema)))
    files = ["--tokenizer", str(tmp_path / "tokenizer.json"), "--structure", str(tmp_path / "s.json")]
    result = CliRunner().invoke(main, ["warm", *files, "--eos", "0", "--max-work", "2000"])
    assert f"The schema at #/format/json_schema{pointer(name)} needs more work" in result.output
