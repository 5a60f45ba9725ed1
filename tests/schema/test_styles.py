"""A tool's arguments in each style, against templates and parsers of our own and the `jsonschema` package."""

import json
import random
import subprocess
import sys
from fractions import Fraction
from itertools import permutations

import jsonschema
import pytest

from tests.oracles import BYTE_EOS, BYTES, accepts, walk
from tests.schema.generators import random_schema, random_value, shuffled
from tests.schema.notations import FLAT, MARKER, QUOTE, compiled, readings, written
from tokendex import LimitError, Limits, SchemaError, Vocabulary, compile_structure_index
from tokendex.frontends.schema import STYLES

UNTYPED = ["qwen_xml", "minimax_xml", "glm_xml", "minimax_m3_xml"]
NESTED = ["minimax_m3_xml", "cohere_xml", "gemma"]
DELIMITERS = {style: form.partition("V")[2].strip() for style, (form, _) in FLAT.items()} | {
    "minimax_m3_xml": MARKER,
    "cohere_xml": "</cofl:value>",
    "gemma": QUOTE,
}
LIMITS = Limits(max_work=300_000)
STRING, INTEGER = {"type": "string"}, {"type": "integer"}

# Python's keywords are tested with their parser, in tests/structures.
each_style = pytest.mark.parametrize("style", [style for style in STYLES if style != "python"])


def tool(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def check(style, schema, accept=(), reject=(), **options):
    """A dict is written by the style's template, and a string is a text as it stands."""
    index = compiled(schema, style, **options)

    def allows(value):
        return accepts(index, value if isinstance(value, str) else written(style, value))

    assert [value for value in accept if not allows(value)] == [], "wrongly rejected"
    assert [value for value in reject if allows(value)] == [], "wrongly accepted"
    return index


def check_value(style, schema, accept=(), reject=(), **options):
    return check(style, tool(a=schema), [{"a": v} for v in accept], [{"a": v} for v in reject], **options)


def random_texts(style, index, rng, count):
    """Matches that are rich in delimiters, in line ends and in what looks like JSON."""
    delimiter = DELIMITERS.get(style, '"')
    ends = [delimiter, f"{MARKER}</", "\n" + delimiter, "}", "]", '"', ":", ">", "</arg_key>"]
    pieces = [*ends, delimiter[:-1], "\n", "a", "b", "1", "null", "[", "é"]
    for _ in range(count):
        matcher, text, hurry = index.matcher(), bytearray(), rng.choice([0.1, 0.5])
        state = index.initial_state
        while len(text) < 700:
            allowed = index.allowed_tokens(state).tolist()
            if allowed[-1] == BYTE_EOS and (len(allowed) == 1 or rng.random() < hurry):
                yield text.decode()
                break
            offered = [each.encode() for each in rng.sample(ends if rng.random() < hurry else pieces, 4)]
            fitting = [each for each in offered if matcher.validate(list(each)) == len(each)]
            plain = [byte for byte in allowed if byte < 127] or allowed[
                : len(allowed) - (BYTE_EOS in allowed)
            ]
            for byte in matcher.forced_bytes() or (fitting[0] if fitting else [rng.choice(plain)]):
                assert matcher.advance(byte)
                state = index.next_state(state, byte)
                text.append(byte)


def random_tool(rng):
    kinds = ["any", "number", "string", "array", "object"]
    if rng.random() < 0.5:
        return {"type": "object", "allOf": [random_schema(rng, "object")]}
    return {"type": "object", "properties": {key: random_schema(rng, rng.choice(kinds), 2) for key in "ab"}}


def validator_of(schema):
    def exact(numeral):
        return int(number) if (number := Fraction(numeral)).denominator == 1 else number

    return jsonschema.Draft202012Validator(json.loads(json.dumps(schema), parse_float=exact))


@pytest.mark.slow
@each_style
def test_every_accepted_text_reads_as_a_valid_value(style):
    rng, checked = random.Random(f"sound {style}"), 0
    for _ in range(40):
        schema = random_tool(rng)
        options = {
            "key_order": rng.choice(["required", "schema", "any"]),
            "additional_properties": rng.random() < 0.3,
        }
        try:
            index = compiled(schema, style, ["ba"] * (style == "json"), limits=LIMITS, **options)
        except (SchemaError, LimitError):
            continue
        others = [written(style, random_value(rng, 2, "object")) for _ in range(20)]
        validator = validator_of(schema)
        for text in [*random_texts(style, index, rng, 4), *[text for text in others if accepts(index, text)]]:
            assert any(map(validator.is_valid, readings(style, text))), (schema, options, text)
            checked += 1
    assert checked > 150


@pytest.mark.slow
@each_style
def test_a_valid_value_is_accepted_unless_a_note_says_why_not(style):
    rng, checked = random.Random(f"whole {style}"), 0
    for _ in range(50):
        schema = random_tool(rng)
        if style == "minimax_m3_xml":  # Its free-form values all have a note.
            schema = tool(a={"type": rng.choice(["number", "string"]), "allOf": [random_schema(rng, "any")]})
        if style == "cohere_xml" and any(word in json.dumps(schema) for word in ("enum", "const")):
            continue  # It has constant arrays and objects as JSON.
        is_open = style != "minimax_m3_xml"
        try:
            index = compiled(schema, style, limits=LIMITS, key_order="any", additional_properties=is_open)
        except (SchemaError, LimitError):
            continue
        if all(note.startswith("Likely mistake") for note in index.notes):
            values = [shuffled(rng, random_value(rng, 2, "object")) for _ in range(30)]
            values = values if is_open else [{"a": shuffled(rng, random_value(rng, 0))} for _ in values]
            validator = validator_of(schema)
            values = list(filter(validator.is_valid, values))
            assert [v for v in values if not accepts(index, written(style, v))] == [], schema
            checked += len(values)
    assert checked > 50


@each_style
def test_what_a_template_writes_is_accepted(style):
    stop = tool(city=STRING, nights={"type": "integer", "minimum": 1})
    schema = tool(title=STRING, stops={"type": "array", "items": stop}, price={"type": ["number", "null"]})
    trip = {"title": 'San "Jose"\n<b>\\ é\n', "stops": [{"city": "Oslo", "nights": 2}] * 2, "price": None}
    wrong = [{"stops": [{"city": "Oslo", "nights": 0}]}, {"stops": [{"city": "Oslo"}]}, {"price": "low"}]
    accept = [trip, trip | {"title": "", "stops": [], "price": 1.5}]
    index = check(
        style, schema, accept, [{"title": ""}, trip | {"more": 1}, *[trip | each for each in wrong]]
    )
    assert not index.notes
    assert trip in readings(style, written(style, trip))


@each_style
def test_lengths_patterns_formats_and_enums_apply_to_the_value(style):
    check_value(
        style, STRING | {"minLength": 2, "maxLength": 3}, ["ab", 'é"\\', "\na\n"], ["a", "abcd", "\n"]
    )
    check_value(style, STRING | {"pattern": "^a.$"}, ["ab", 'a"'], ["a", "a\n", "ab\n", "\nab"])
    check_value(style, STRING | {"format": "date"}, ["2024-02-29"], ["2023-02-29"])
    check_value(style, {"enum": ['a"b', "", "c\n"]}, ['a"b', "", "c\n"], ["a", "c"])


def test_qwen_takes_a_value_with_its_line_ends_or_without():
    def texts(*values):
        return [f"<parameter=a>{value}</parameter>" for value in values]

    check("qwen_xml", tool(a=STRING | {"minLength": 2}), texts("ab", "\nab\n"), texts("\na\n", "\na", "a\n"))
    check("qwen_xml", tool(a=INTEGER), texts("3", "\n3\n"), texts("\n\n3", " 3", "\nmany\n"))


def test_qwen_takes_a_whole_value_as_python_prints_it():
    check_value("qwen_xml", {"type": ["boolean", "null"]}, ["True", "False", "None", True, None], ["TRUE"])
    check_value("qwen_xml", {"enum": [True, 1]}, ["True"], ["False", "None"])
    check_value("qwen_xml", {"type": "array"}, [[True]], ["[True]"])
    check_value("qwen_xml", {"anyOf": [STRING, {"const": True}]}, ["True", "None", "Falsely"], ["False"])
    check_value("glm_xml", {"type": "boolean"}, [True], ["True"])


@pytest.mark.parametrize("style", [*FLAT, "cohere_xml", "gemma"])
def test_an_unlisted_key_is_any_text_that_a_parser_gives_back(style):
    keys = ["Content-Type", "città", "New York", "2031", "a.b", "x"]
    value = dict.fromkeys(keys, 1)
    check(style, {"type": "object"}, [value], [{key: 1} for key in ("", "\xa0a", "a\nb", "a<b")])
    check(style, {"additionalProperties": INTEGER}, [value], [{"New York": "x"}])


@pytest.mark.parametrize("style", DELIMITERS)
def test_no_string_holds_the_delimiter(style):
    delimiter = DELIMITERS[style]
    for keywords in {}, {"maxLength": 99}, {"pattern": "^a"}:
        accept, reject = f"a{delimiter[:-1]}", f"a{delimiter}b"
        check_value(style, STRING | keywords, [accept], [reject])
        check_value(style, {"type": "array", "items": STRING | keywords}, [[accept]], [[reject]])
    index = check_value(style, {"enum": ["a", delimiter]}, ["a"], [delimiter])
    assert "#/properties/a" in index.notes[0] and "delimiter" in index.notes[0]


@pytest.mark.parametrize("style", FLAT)
def test_a_model_cannot_loop_between_parameters(style):
    text = written(style, {"a": 1}).rstrip()
    check(style, tool(a=INTEGER), [text, f"\n{text}\n"], [f"\n\n{text}", f"{text}\n\n", f"{text} "])


@pytest.mark.parametrize("style", UNTYPED)
def test_a_string_never_reads_as_an_invalid_value_of_another_type(style):
    index = check_value(style, {"type": ["string", "integer"], "minimum": 5}, [5, "x3"], ["3", " 3", 3])
    assert "could be read as a value of another type" in index.notes[0]
    assert not check_value(style, {"type": ["string", "integer", "null"]}, ["1.5", "007", 3, None]).notes
    assert not check_value(style, STRING, ["3", "null", "[1"]).notes
    cases = [tool(a=STRING, b=INTEGER), tool(a=INTEGER, c=INTEGER)]
    check(style, {"oneOf": cases}, [{"a": "x", "b": 1}, {"a": 3, "c": 1}], [{"a": "3", "b": 1}])


def test_an_object_never_reads_as_an_array():
    schema = {"anyOf": [{"type": "array", "items": INTEGER}, tool(item=STRING), tool(b=STRING)]}
    check_value("minimax_m3_xml", schema, [[1], {"b": "x"}], [{"item": "x"}])


def test_a_string_does_not_start_the_uniqueness_checker():
    unique = {"type": "array", "items": {"type": "array", "items": INTEGER, "uniqueItems": True}}
    schema = {"anyOf": [tool(a=unique), tool(a={}, b=unique)]}
    check("glm_xml", schema, [{"a": "x", "b": [[1, 2]]}], [{"a": '[[1, "', "b": [[1, 1]]}])


@each_style
def test_keys_come_in_any_order(style):
    schema = tool(a=INTEGER, ab=STRING) | {"dependentRequired": {"c": ["d"]}}
    schema["properties"] |= {"c": INTEGER, "d": INTEGER}
    accept = [{"ab": "x", "a": 1}, {"d": 1, "a": 1, "c": 2, "ab": ""}]
    check(style, schema, accept, [{"ab": "x"}, {"c": 1, "a": 1, "ab": ""}], key_order="any")
    check(style, schema, accept[1:], accept[:1])
    check(style, schema, [{"a": 1, "ab": "x"}], accept, key_order="schema")
    if style != "minimax_m3_xml":
        accept = [{"x": 1, "ab": "", "abc": 2, "a": 1, "y": 3}]
        reject = [{"x": 1}, {"x": "s", "a": 1, "ab": ""}]
        assert not check(
            style, schema | {"additionalProperties": INTEGER}, accept, reject, key_order="any"
        ).notes


@pytest.mark.slow
@each_style
def test_by_default_only_required_keys_keep_their_order(style):
    plain = tool(a=INTEGER, b=INTEGER, c=INTEGER, d=INTEGER) | {"required": ["d", "b"]}
    schemas = [plain, plain | {"dependentRequired": {"a": ["c"]}}]
    schemas += [plain | {"additionalProperties": INTEGER}] * (style != "minimax_m3_xml")
    orders = [keys for count in range(6) for keys in permutations("abcdx", count)]
    for schema in schemas:
        index, validator = compiled(schema, style), validator_of({"additionalProperties": False} | schema)
        assert not index.notes
        for keys in orders:
            value = dict.fromkeys(keys, 1)
            expected = validator.is_valid(value) and keys.index("b") < keys.index("d")
            assert accepts(index, written(style, value)) == expected, (schema, keys)


@pytest.mark.parametrize("style", FLAT)
def test_a_value_that_is_json_may_be_indented(style):
    value = {"ids": [1, 2]}
    text = written(style, {"a": value}).replace(json.dumps(value), json.dumps(value, indent=2))
    check(style, tool(a=tool(ids={"type": "array"})), [text])
    check(style, tool(a=tool(ids={"type": "array"})), [{"a": value}], [text], whitespace=" ?")


@each_style
def test_references_recur(style):
    node = tool(n=INTEGER, kids={"type": "array", "items": {"$ref": "#"}})
    leaf = {"n": 1, "kids": []}
    check(style, node, [{"n": 0, "kids": [leaf, {"n": 2, "kids": [leaf]}]}], [{"n": 0, "kids": [{"n": 1}]}])


@each_style
def test_items_are_distinct(style):
    def unique(items):
        return {"type": "array", "items": items, "uniqueItems": True}

    assert not check_value(
        style, unique({"enum": list("abcdef")}), [["f", "a", "c"]], [["a", "b", "a"]]
    ).notes
    if style in NESTED:
        for items in STRING, {"enum": list("abcdefghij")}:
            with pytest.raises(
                SchemaError, match="'uniqueItems' at #/properties/a cannot be enforced in this style"
            ):
                compiled(tool(a=unique(items)), style)
        check_value(style, unique(STRING), [["a", "b"]], [], ignore=["uniqueItems"])
    else:
        check(
            style,
            tool(a=STRING, b=unique(STRING)),
            [{"a": '["', "b": ["a", "b"]}],
            [{"a": '["', "b": ["a", "a"]}],
        )


@each_style
def test_excluded_texts_stay_out_of_strings_and_keys(style):
    options = {"excludes": ["<x>", "no"]}
    for keywords in {}, {"minLength": 2}, {"pattern": "a"}:
        check_value(style, STRING | keywords, ["a<x n"], ["a<x>", "anob"], **options)
        check_value(
            style, {"type": "array", "items": STRING | keywords}, [["an", "oa"]], [["ano"]], **options
        )
    assert check_value(style, {"enum": ["yes", "no"]}, ["yes"], ["no"], **options).notes
    if style != "minimax_m3_xml":
        check(style, {"type": "object"}, [{"on": {"on": "on"}}], [{"not": 1}, {"a": {"no": 1}}], **options)
    with pytest.raises(SchemaError, match="the key 'note' is left out"):
        compiled(tool(note=STRING), style, **options)
    format = {"type": "json_schema", "json_schema": True, "style": style, "excludes": [""]}
    with pytest.raises(SchemaError, match="excludes/0 must be a string that is not empty"):
        compile_structure_index({"format": format}, BYTES)


@pytest.mark.parametrize("word", ["no", "\\n", 'a\\"', '"a', "00", "e9x", "u", "\\", "a\\u000", "/a"])
def test_no_escape_spells_an_excluded_text(word):
    index, rng = compiled(STRING, "json", [word]), random.Random(word)
    parts = ["a", "o", "x", "n", "é", "\\n", '\\"', "\\\\", "\\/", "\\u000a", "\\u00e9", "\\u0022", "\\u006f"]
    texts = {"".join(rng.choices(parts, k=rng.randint(1, 3))) for _ in range(1500)}
    accepted = [text for text in texts if accepts(index, f'"{text}"')]
    assert len(accepted) > 30 and [text for text in accepted if word in text] == []


def test_a_key_is_escaped_or_left_out():
    schema = {"type": "object", "properties": {'a">&': INTEGER}}
    check("cohere_xml", schema, [{'a">&': 1}])
    text = written("kimi_k3_xml", {"a&quot;>&amp;": 1})
    check("kimi_k3_xml", schema, [text])
    assert "rename it" in check("qwen_xml", schema, [{}], [{'a">&': 1}]).notes[0]


@each_style
def test_a_schema_that_allows_anything_has_any_parameters(style):
    values = [{}] if style == "minimax_m3_xml" else [{}, {"a": "x", "b": [1, {"c": None}]}]
    for schema in True, {}, {"type": "object"}:
        check(style, schema, values)


def test_a_schema_that_allows_no_object_has_a_bare_value():
    check("qwen_xml", STRING, ['a"b'], ["a</parameter>"])
    check("qwen_xml", {"type": "array", "items": INTEGER}, ["[1, 2]"], ["1"])
    check("cohere_xml", {"type": "array", "items": INTEGER}, [[1, 2]], ["[1, 2]"])
    check("gemma", STRING, [f"{QUOTE}a{QUOTE}"], ['"a"'])


@pytest.mark.parametrize("key_order", ["required", "schema", "any"])
@pytest.mark.parametrize(
    ("style", "specials"),
    [
        ("glm_xml", ["<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"]),
        ("deepseek_xml", ["｜DSML｜"]),
        ("kimi_k3_xml", ["<|open|>", "<|sep|>", "<|close|>"]),
        ("minimax_m3_xml", [MARKER]),
        ("gemma", [QUOTE]),
    ],
)
def test_a_special_token_stands_for_its_text_in_the_framing_only(style, specials, key_order):
    tokens = [bytes([byte]) for byte in range(256)] + [b"<eos>", *[each.encode() for each in specials]]

    def encoded(text):
        for number, special in enumerate(specials):
            text = text.replace(special, chr(1 + number))
        return [BYTE_EOS + byte if byte <= len(specials) else byte for byte in text.encode()]

    schema = tool(a=STRING | {"maxLength": 20}, b=STRING, c=INTEGER)
    vocabulary = Vocabulary(tokens, BYTE_EOS, range(BYTE_EOS, len(tokens)))
    index = compiled(schema, style, vocabulary=vocabulary, key_order=key_order)
    text = written(style, {"a": "x", "b": "y", "c": 1})
    assert accepts(index, text) and walk(index, [*encoded(text), BYTE_EOS]) is not None
    assert walk(index, encoded(written(style, {"a": "x", "b": f"y{specials[0]}y", "c": 1}))) is None

    last = len(tokens) - 1
    index = compiled(
        schema, style, vocabulary=Vocabulary(tokens, [BYTE_EOS, last], range(BYTE_EOS, last + 1))
    )
    before = written(style, {"a": "x", "b": "y", "c": 1}).rpartition(specials[-1])[0]
    assert accepts(index, text) and walk(index, [*before.encode(), last]) is None


def test_plain_json_loads_no_style():
    program = (
        "import sys; from tests.schema.notations import compiled; compiled({'type': 'object'}, 'json');"
        "assert 'tokendex.frontends.schema.styles' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
