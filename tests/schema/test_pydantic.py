"""Whatever an index of a Pydantic type accepts must pass that type's own validation."""

import collections
import dataclasses
import datetime as dt
import enum
import fractions
import gc
import ipaddress
import pathlib
import random
import re
import uuid
import weakref
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter
from typing_extensions import TypedDict

from tests.schema.support import check, compiled, random_texts, refused
from tokendex.frontends.schema import describe_schema


def model_of(config=None, **fields):
    return pydantic.create_model("M", __config__=config, **fields)


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 20


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    tricks: set[str] = set()


class Order(BaseModel):
    id: uuid.UUID
    placed: dt.datetime
    price: Decimal = Field(gt=0, max_digits=6, decimal_places=2)
    colour: Colour | None = None
    pet: Cat | Dog = Field(discriminator="kind")
    code: str = Field(pattern=r"^[A-Z]{2}\d+$", max_length=5)
    share: float = Field(0.5, gt=0, lt=1)
    parts: list["Order"] = Field([], max_length=1)


class Configured(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, str_min_length=2, populate_by_name=True)
    word: str
    a: int = Field(0, alias="b")


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, val_json_bytes="base64")
    day: dt.date
    level: Level
    price: Decimal
    data: bytes
    pair: tuple[int, float]


@dataclasses.dataclass
class Point:
    x: int
    y: Annotated[float, Field(lt=0.1)] = 0


class Row(TypedDict):
    cells: dict[Colour, Level]


class Pair(NamedTuple):
    left: int
    right: uuid.UUID


NOON = dt.datetime(2020, 2, 29, 12, 30, 15, 500, tzinfo=dt.timezone(dt.timedelta(hours=2)))
TYPES = [
    *(Order, Configured, Strict, Point, Row, Pair, Cat | Dog, list[Level]),
    *(Decimal, pydantic.UUID1, pydantic.UUID4, pydantic.FiniteFloat, complex, fractions.Fraction),
    pydantic.condecimal(gt=Decimal("0.1"), lt=1),
    pydantic.condecimal(max_digits=3),
    pydantic.condecimal(max_digits=2, decimal_places=2),
    pydantic.condecimal(decimal_places=0),
    pydantic.condecimal(multiple_of=Decimal("0.05")),
    pydantic.confloat(gt=1, lt=1.1),
    pydantic.confloat(multiple_of=0.1, ge=-4e6, le=4e6),
    pydantic.conint(multiple_of=3, gt=-10),
    *(pydantic.confloat(gt=0), pydantic.confloat(le=10, allow_inf_nan=False), pydantic.confloat(lt=1e-7)),
    pydantic.conbytes(min_length=2, max_length=3),
    Annotated[int | Decimal, Field(gt=0)],
    Annotated[int | float, Field(gt=3, lt=10)],
    Annotated[str | list[int], Field(max_length=2)],
    Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2)],
    Annotated[str, AfterValidator(str.upper), Field(pattern=r"^\d+$")],
    Annotated[str, Field(pattern=r"^\W\S[^\d]$")],
    Annotated[str, Field(pattern=r"^\w\p{Cn}[^\p{L}]$")],
    dict[Annotated[str, Field(pattern=r"^\w$")], bool],
    *(dict[int, str], dict[float, int], dict[bool, int], dict[Level, int], dict[uuid.UUID, int]),
    dict[Annotated[str, Field(pattern="^a", max_length=3)], int],
    dict[pydantic.PositiveInt, bool],
    dict[Literal["a", "b"], int],
    dict[Literal[1, "a"] | None, int],
    Annotated[pydantic.AnyUrl, pydantic.UrlConstraints(host_required=True, allowed_schemes=["file"])],
    pydantic.conset(Colour, min_length=2),
    *(set[Any], frozenset[int], collections.deque[int], collections.OrderedDict[int, int]),
    *(dt.date, dt.time, dt.timedelta, pydantic.NaiveDatetime, pydantic.AwareDatetime),
    pydantic.condate(gt=dt.date(2020, 2, 28), le=dt.date(2020, 3, 1)),
    Annotated[dt.datetime, Field(ge=NOON, lt=NOON + dt.timedelta(seconds=3))],
    Annotated[dt.time, Field(gt=dt.time(9), le=dt.time(9, 0, 2))],
    Annotated[dt.timedelta, Field(gt=dt.timedelta(0), le=dt.timedelta(hours=1))],
    *(pydantic.HttpUrl, pydantic.AnyUrl, pydantic.FileUrl, pydantic.PostgresDsn, pydantic.RedisDsn),
    *(pydantic.EmailStr, pydantic.NameEmail, pydantic.SecretStr, pathlib.Path, re.Pattern),
    *(pydantic.IPvAnyAddress, pydantic.IPvAnyNetwork, pydantic.IPvAnyInterface),
    *(ipaddress.IPv4Address, ipaddress.IPv6Address, ipaddress.IPv4Network),
    *(pydantic.Base64Str, pydantic.Base64Bytes, pydantic.Base64UrlStr),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "annotation", TYPES, ids=[f"{n}-{str(t)[:40]}".split(" at ")[0] for n, t in enumerate(TYPES)]
)
def test_every_random_walk_passes_validation(annotation):
    adapter, rng = TypeAdapter(annotation), random.Random(0)
    is_model = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    for is_open in [False, True][: 1 + is_model]:
        # Where an extra key may come anywhere, a random walk never meets the required ones.
        options = {"additional_properties": True, "key_order": "schema"} if is_open else {}
        texts = list(random_texts(compiled(annotation, max_depth=1, **options), rng, 40))
        assert len(texts) >= 10
        for text in texts:
            adapter.validate_json(text)


def test_usual_values_are_accepted():
    order = Order(
        id=uuid.UUID(int=5), placed=NOON, price=Decimal("19.99"), pet=Dog(tricks={"a", "b"}), code="AB12"
    )
    check(Order, accept=[order.model_dump_json().encode()])
    check(pydantic.HttpUrl, accept=["https://example.com:8080/a/b?c=d#e"], reject=["mailto:a@b.c", "http://"])
    check(Decimal, accept=[1.5, "-1.50"], reject=["one", ""])
    check(dict[int, str], accept=[{"-1": "a"}], reject=[{"a": "a"}])


def test_a_float_cannot_round_onto_its_exclusive_bound():
    check(
        pydantic.confloat(gt=0, lt=1), accept=[0.9999999999999999, b"0.0001"], reject=[b"0.99999999999999999"]
    )


def test_a_tag_is_required_even_with_a_default():
    pet = Annotated[Cat | Dog, Field(discriminator="kind")]
    check(pet, accept=[{"kind": "dog"}], reject=[{}, {"lives": 1}])


def test_a_field_cannot_come_unchecked_under_its_other_name():
    check(
        Configured,
        accept=[{"word": "ab", "c": ""}],
        reject=[{"word": "ab", "a": ""}],
        additional_properties=True,
    )


def test_what_cannot_be_enforced_is_noted():
    class Checked(BaseModel):
        even: int
        born: pydantic.PastDate

        @pydantic.field_validator("even")
        @classmethod
        def is_even(cls, value):
            return value

        @pydantic.model_validator(mode="after")
        def is_consistent(self):
            return self

    notes = " ".join(compiled(list[Checked]).notes)
    assert all(word in notes for word in ("is_even", "properties/even", "is_consistent", "past or future"))
    assert not any(compiled(plain).notes for plain in (Cat, pydantic.HttpUrl, pathlib.Path))


def test_types_that_may_still_fail_say_so():
    hidden = model_of(a=(pydantic.json_schema.SkipJsonSchema[int], ...))
    for annotation, word in (
        (hidden, "hidden"),
        (set[list[int]], "hashed"),
        (enum.Enum("Pair", {"A": (1, 2)}), "no JSON scalar"),
        (Literal[Colour.RED], "no JSON scalar"),
        (Annotated[int, pydantic.WithJsonSchema({"type": "string"})], "WithJsonSchema"),
        (model_of(a=(int, Field("x", validate_default=True))), "validate_default"),
        (Annotated[int | float, Field(multiple_of=0.1)], "fractional"),
        (Annotated[pydantic.HttpUrl, Field(max_length=20)], "converted"),
        (Annotated[pydantic.Base64Str, Field(min_length=4)], "decoded"),
    ):
        assert word in " ".join(compiled(annotation).notes), annotation


def test_a_note_names_a_pointer_of_the_models_own_schema_and_a_remedy():
    model = model_of(
        born=(Annotated[pydantic.PastDate, AfterValidator(abs)], ...),
        share=(float, Field(multiple_of=0.0001234)),
        links=(list[pydantic.Json], ...),
    )
    notes = compiled(model).notes
    assert all("; " in note for note in notes)
    assert {pointer for note in notes for pointer in re.findall(r"#[^\s,:]*", note)} == {
        *("#/properties/born", "#/properties/share", "#/properties/links/items")
    }


class Misdescribed(BaseModel):
    a: int

    @classmethod
    def __get_pydantic_json_schema__(cls, core, handler):
        return {"type": "object"}


TWO = Field(min_length=2)
Lowered = Annotated[str, StringConstraints(to_lower=True)]


@pytest.mark.parametrize(
    ("annotation", "text", "word"),
    [
        (Annotated[set[Literal[1, True]], TWO], "[1,true]", "reads as one"),
        (Annotated[set[int] | str, TWO], "[1,1]", "converted"),
        (Annotated[dict[float, int], TWO], '{"1":0,"1.0":0}', "two keys"),
        (Annotated[dict[Lowered, int], TWO], '{"a":0,"A":0}', "two keys"),
        (Annotated[dict[int, int] | str, TWO], '{"0":0,"-0":0}', "converted"),
        (Annotated[bool | int, Field(gt=0)], "false", "converted"),
        (set[int | list[int]], "[[]]", "hashed"),
        (model_of(a=(int, Field(gt=3, json_schema_extra={"exclusiveMinimum": 0}))), '{"a":1}', "extra"),
        (model_of({"json_schema_extra": lambda schema: schema.pop("required")}, a=(int, ...)), "{}", "extra"),
        (Misdescribed, "{}", "in place of the type"),
    ],
)
def test_a_text_that_pydantic_refuses_comes_with_a_note(annotation, text, word):
    with pytest.raises(pydantic.ValidationError):
        TypeAdapter(annotation).validate_json(text)
    assert word in " ".join(check(annotation, accept=[text.encode()], max_depth=1).notes)


@pytest.mark.parametrize(
    "annotation",
    [
        Annotated[set[Colour], TWO],
        Annotated[dict[str, int], Field(min_length=1)],
        Annotated[dict[Colour, int], TWO],
        Annotated[str | list[int], TWO],
        Annotated[pydantic.SecretStr, TWO],
        Annotated[collections.deque[int], TWO],
        Annotated[int | float, Field(gt=0)],
        model_of(a=(int, Field(alias="b")), b=(str, Field(alias="a"))),
        model_of(a=(int, Field(json_schema_extra={"unit": "m"}))),
        Point,
        Row,
    ],
)
def test_a_type_that_is_fully_enforced_has_no_note(annotation):
    assert not compiled(annotation).notes


def test_a_key_that_two_fields_read_has_both_types():
    check(model_of(a=(int, Field(alias="b")), b=(int | str, ...)), accept=[{"b": 1}], reject=[{"b": "x"}])


def test_the_length_of_bytes_counts_bytes():
    check(Annotated[pydantic.SecretBytes, Field(max_length=2)], accept=["é", "ab"], reject=["éa"])
    check(pydantic.conbytes(max_length=2000), accept=["a" * 2000, "é" * 500], reject=["é" * 1001])


def test_a_type_is_read_as_it_is_validated():
    config = ConfigDict(json_schema_mode_override="serialization")
    model = model_of(config, a=(int, Field(serialization_alias="b")))
    check(model, accept=[{"a": 1}], reject=[{"b": 1}])
    check(dict[Literal[True], int], accept=[{"true": 1}], reject=[{"false": 1}])
    check(set[Literal[tuple(range(300))]], accept=[[299, 0]], reject=[[300]], max_items=2)


def test_a_rebuilt_model_is_described_anew_even_at_the_same_address():
    model = model_of(a=(str, ...))
    core = model.__pydantic_core_schema__
    check(model, accept=[{"a": "abc"}])
    model.model_config["str_max_length"] = 2
    model.model_rebuild(force=True)
    # The allocator may give a new core schema the address of an old one.
    core.update(model.__pydantic_core_schema__)
    model.__pydantic_core_schema__ = core
    check(model, accept=[{"a": "ab"}], reject=[{"a": "abc"}])


def test_a_rebuilt_dataclass_is_described_anew():
    record = pydantic.dataclasses.dataclass(dataclasses.make_dataclass("Record", [("a", str)]))
    check(record, accept=[{"a": "abc"}])
    record.__pydantic_config__["str_max_length"] = 2
    pydantic.dataclasses.rebuild_dataclass(record, force=True)
    check(record, accept=[{"a": "ab"}], reject=[{"a": "abc"}])


def test_examples_do_not_change_the_key():
    plain, shown = (Annotated[str, Field(examples=examples)] for examples in (None, [{"a", "b"}]))
    assert describe_schema(plain, {}) == describe_schema(shown, {})


def test_a_default_does_not_change_the_key():
    def described(default):
        return describe_schema(model_of(at=(float, default)), {})

    assert described(1.0) == described(2.0)


def test_a_described_model_can_be_collected():
    model = model_of(a=(int, ...))
    assert describe_schema(model, {})[0] is describe_schema(model, {})[0]
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_a_type_without_a_schema_is_refused():
    class Opaque:
        pass

    refused(Opaque, "Opaque", "Pydantic")
