"""Each note and error names a place in what the user wrote, and what to do about it."""

import random
import re

import pytest

from tests.schema.generators import random_schema
from tests.schema.support import compiled
from tests.schema.test_input import damaged
from tokendex import Limits, TokendexError

pytestmark = pytest.mark.filterwarnings("ignore:Likely mistake")

PLACE = re.compile(r"(?:'([^']+)' )?\bat ([\w.]*)#(\S*?)[,:.;]?(?: |$)")
ADVICE = (
    "add|allow|bound|break|change|close|correct|drop|flatten|give|list|loosen|lower|move|name|pass|port|"
    "raise|remove|set|simplify|split|use|validate|write"
)
REMEDY = re.compile(rf"[;.,] (?:or )?(?:{ADVICE})\b", re.IGNORECASE)
OUR_WORDS = re.compile(r"\b(?:atom|formula|projection|checksum|term|x-tokendex\S*)s?\b", re.IGNORECASE)
OPTIONS = [
    {},
    {"additional_properties": True},
    {"key_order": "any"},
    {"max_length": 1, "max_items": 1, "max_depth": 1},
    {"limits": Limits(max_work=600)},
]


def messages(schema, **options):
    try:
        return compiled(schema, **options).notes
    except TokendexError as error:
        return [str(error)]


@pytest.fixture(scope="module")
def said():
    """Each message, with the documents that it is about. Some schemas lie in a second one."""
    rng, found = random.Random(0), []
    for number in range(900):
        schema = random_schema(rng, rng.choice(["array", "object", "object", "string", "number"]), 2)
        if number % 3 == 0:
            schema = damaged(rng, {"items": schema, "type": "array", "minItems": 1})
        documents = {}
        if number % 4 == 0 and isinstance(schema, dict):
            schema, documents = {"properties": {"a/~": {"$ref": "b.json"}}}, {"b.json": schema}
        if isinstance(schema, dict):
            options = {"limits": Limits(max_work=100_000), "documents": documents} | rng.choice(OPTIONS)
            found += [(message, {"": schema, **documents}) for message in messages(schema, **options)]
    assert len(found) > 300
    return found


def exists(documents, keyword, name, pointer):
    try:
        value = documents[name]
        for step in pointer.split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            value = value[int(step) if isinstance(value, list) else step]
        return not keyword or keyword in value
    except (LookupError, TypeError, ValueError):
        return False


@pytest.mark.slow
def test_each_message_names_places_that_exist(said):
    for message, documents in said:
        places = PLACE.findall(message)
        assert places and all(exists(documents, *place) for place in places), (message, documents)


def test_each_message_has_a_remedy_in_the_users_words(said):
    wanting = [message for message, _ in said if not REMEDY.search(message) or OUR_WORDS.search(message)]
    assert {PLACE.sub("", message) for message in wanting} == set()


def test_a_note_leaves_out_an_equal_keyword_that_was_not_narrowed():
    long = {"type": "array", "maxItems": 5000}
    schema = {
        "properties": {
            "plain": long,
            "searched": long | {"contains": {"const": 1}, "items": {"type": "integer"}},
        }
    }
    (note,) = compiled(schema).notes
    assert {pointer for _, _, pointer in PLACE.findall(note)} == {"/properties/searched"}
    word = {"type": "string", "maxLength": 9}
    schema = {
        "properties": {
            "a": word | {"minLength": 9},
            "b": word,
            "c": {"anyOf": [word | {"minLength": 1}, False]},
        }
    }
    (note,) = compiled(schema, max_length=5).notes
    assert {pointer for _, _, pointer in PLACE.findall(note)} == {"/properties/b", "/properties/c/anyOf/0"}


def test_a_note_on_no_one_keyword_names_the_subschema():
    ways = [{"anyOf": [{"contains": {"const": n}}, {"contains": {"const": -n}}]} for n in range(1, 8)]
    notes = compiled({"properties": {"a": {"type": "array", "allOf": ways}}}).notes
    assert notes and all(note.startswith("The schema at #/properties/a: ") for note in notes)


def test_a_keyword_that_the_draft_skips_beside_a_reference_is_named():
    schema = {"definitions": {"a": {"type": "integer"}}, "items": {"$ref": "#/definitions/a", "minimum": 5}}
    (note,) = compiled({"$schema": "http://json-schema.org/draft-07/schema#", **schema}).notes
    assert note.startswith("'minimum' at #/items: ") and "'allOf'" in note


def test_a_malformed_argument_is_shown_as_json():
    for argument, shown in (1.5, "1.5"), (None, "null"), ([True, 0.5], "[true, 0.5]"):
        (error,) = messages({"minLength": argument})
        assert f", not {shown}. " in error
