"""What a Pydantic type dumps and reads back, its index allows. What its index allows, the type validates."""

import contextlib
import dataclasses
import datetime as dt
import json
import random
from decimal import Decimal
from typing import Annotated, Literal

import pydantic
import pytest
from pydantic import Field, TypeAdapter

from tests.oracles import BYTES, accepts, walk
from tests.schema.pydantic_cases import CASES, NOTED, Named
from tests.schema.support import check, compiled, random_texts
from tokendex import compile_structure_index
from tokendex.structures import tool_calls

DRAWS = 60


def dumps(adapter, value):
    """Its dumps that the type reads back as the same value. One such as `Infinity` is no JSON."""
    wanted = adapter.dump_json(value, round_trip=True)
    for how in {}, {"by_alias": True}, {"round_trip": True}:
        texts = [adapter.dump_json(value, **how).decode()]
        with contextlib.suppress(ValueError):
            plain = adapter.dump_python(value, mode="json", **how)
            texts += [json.dumps(plain, ensure_ascii=escapes, allow_nan=False) for escapes in (True, False)]
        for text in texts:
            with contextlib.suppress(pydantic.ValidationError):
                if adapter.dump_json(adapter.validate_json(text), round_trip=True) == wanted:
                    yield text


def drawn_dumps(name, rng):
    adapter, draw = CASES[name]
    texts = {}
    for _ in range(DRAWS):
        with contextlib.suppress(pydantic.ValidationError):
            texts |= dict.fromkeys(dumps(adapter, adapter.validate_python(draw(rng))))
    return list(texts)


def mutated(text, rng):
    at = rng.randrange(len(text))
    return (
        text[:at]
        + rng.choice(["", *"0123456789.:-+/@,eTZ", rng.choice(text)])
        + text[at + rng.randint(0, 1) :]
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_dump_is_allowed_and_what_is_allowed_validates(name):
    adapter, rng = CASES[name][0], random.Random(name)
    index, texts = compiled(adapter), drawn_dumps(name, rng)
    assert texts and [text for text in texts if not accepts(index, text)] == []
    assert bool(index.notes) == (name in NOTED), index.notes
    if name not in NOTED:
        near = [mutated(text, rng) for text in texts if len(text) < 200 for _ in range(3)]
        allowed = [text for text in near if "xn--" not in text and accepts(index, text)]
        for text in [*allowed, *random_texts(index, rng, 10, 200)]:
            adapter.validate_json(text)


BOUNDED = Annotated[dt.timedelta, Field(ge=dt.timedelta(minutes=1), le=dt.timedelta(days=30))]


@pytest.mark.parametrize(
    ("annotation", "values"),
    [
        (
            dt.datetime,
            ["2031-04-05T16:15", "2031-04-05 16:15:00", "2031-04-05", "2031-04-05T16:15:00.5+0200"],
        ),
        (Annotated[dt.datetime, Field(ge=dt.datetime(2031, 4, 5))], ["2031-04-05", "2031-04-05 00:00"]),
        (dt.time, ["16:15", "16:15Z", "16:15:00,5"]),
        (dt.timedelta, ["PT90M", "PT1.5H", "P1Y2M3W4D", "P400D", "01:30:00", "2 days, 1:30:00", "3 days"]),
        (BOUNDED, ["PT90M", "PT0.5H", "PT3600S", "P2W", "P1M", "PT36H30M", "P0DT01H", 90]),
        (Decimal, [".5", "+1", "1e-3", 12.5]),
        (pydantic.condecimal(gt=0, decimal_places=2), [b"12345678901234567.89", b"1e3", b"12.500"]),
        (pydantic.ByteSize, ["1.5 GiB", "10MB", "7"]),
        (pydantic.UUID4, ["A35E0BE8E6F04D928ADC4FF79E38E08F"]),
        (pydantic.HttpUrl, ["https://bücher.de/é", "http://Example.com?q=a b", "https://例え.jp"]),
        (pydantic.HttpUrl, ["https://www.Österreich.at", "https://İstanbul.com", "https://Москва.рф"]),
        (pydantic.EmailStr, ["Émile@example.fr", "Иван@mail.ru"]),
        (Literal[1, 1.5], [b"1", b"1.0", b"1.5"]),
        (pydantic.RedisDsn, ["redis://", "redis:///1"]),
        (pydantic.NameEmail, ["a@b.org", '"Lovelace, Ada" <a@b.org>']),
        (pydantic.IPvAnyNetwork, ["10.0.0.1", "2001:DB8:0:0::/32"]),
        (Named, [{"one": 1, "two": "", "more": [0, {"three": True}], "plain": 2}]),
    ],
)
def test_the_other_spellings_that_a_model_writes_are_allowed(annotation, values):
    for value in values:
        TypeAdapter(annotation).validate_json(value if isinstance(value, bytes) else json.dumps(value))
    check(annotation, values)


def test_a_datetime_may_end_where_its_zone_would_start():
    index = check(dt.datetime, reject=["2031-02-30T09:30:00", "2031-04-05T09", "2031-04-05T09:30+02"])
    assert walk(index, b'"2031-04-05T16:15:00"') is not None
    check({"type": "string", "format": "date-time"}, ["2031-04-05T16:15:00Z"], ["2031-04-05T16:15:00"])


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        *[(dt.timedelta, text) for text in ("P", "9:19", "PT1.5H30M", "PT9999999H", "-P2739726Y9DT1S")],
        *[(BOUNDED, text) for text in ("PT59.999999S", "P30DT1S", "PT720H1M", "P1DT999H", "-PT1H")],
        *[
            (pydantic.HttpUrl, f"http://{rest}")
            for rest in ("a.1", "a.0x", "a:65536", "xn--a.de", "a/" + "é" * 1100)
        ],
        *[(pydantic.EmailStr, text) for text in ("a@b.TEST", "a@b.c1", f"a@{'b' * 64}.org", "a@xn--a.de")],
        *[(pydantic.IPvAnyNetwork, text) for text in ("10.0.0.1/31", "2001:db8::/28", "1::8:0/108")],
        *[(pydantic.NatsDsn, "tls:///,a"), (pydantic.ByteSize, "1x"), (pydantic.Base64Str, "ww==")],
    ],
)
def test_a_near_miss_is_not_allowed(annotation, text):
    with pytest.raises((pydantic.ValidationError, OverflowError)):
        TypeAdapter(annotation).validate_json(json.dumps(text))
    check(annotation, reject=[text])


def test_each_naming_keeps_the_order_of_required_keys():
    by_alias, by_name = {"one": 1, "two": "", "plain": 2}, {"first": 1, "second": "", "plain": 2}
    backward = [dict(reversed(each.items())) for each in (by_alias, by_name)]
    check(Named, [by_alias, by_name], [*backward, by_alias | {"first": 1}, {"first": 1, "plain": 2}])


def test_a_field_that_is_not_initialised_is_no_key_where_extra_ones_are_forbidden():
    fields = [("a", int), ("b", int, dataclasses.field(default=0, init=False))]
    record = pydantic.dataclasses.dataclass(
        dataclasses.make_dataclass("R", fields), config={"extra": "forbid"}
    )
    check(record, [{"a": 1}], [{"a": 1, "b": 0}])


def test_a_pattern_may_stand_beside_any_type():
    check(Annotated[pydantic.Base64Str, Field(json_schema_extra={"pattern": "^Y"})], ["YQ=="], ["ZQ=="])


def test_a_function_takes_the_dumps_of_its_annotations():
    def book(
        at: dt.datetime, stay: dt.timedelta, price: Annotated[Decimal, Field(decimal_places=2)], code: bytes
    ):
        pass

    index = compile_structure_index(tool_calls([book], "hermes", tool_choice="required"), BYTES)
    arguments = {"at": "2031-04-05T16:15:00", "stay": "P1DT1.5S", "price": "1E+3", "code": "é"}
    for changed, is_valid in ({}, True), ({"price": "1.005"}, False):
        call = json.dumps({"name": "book", "arguments": arguments | changed}, ensure_ascii=False)
        assert accepts(index, f"<tool_call>\n{call}\n</tool_call>") == is_valid


def test_a_users_own_serializer_gets_a_note():
    stamp = Annotated[dt.date, pydantic.PlainSerializer(dt.date.ctime)]
    assert "serializer date.ctime" in compiled(stamp).notes[0]
