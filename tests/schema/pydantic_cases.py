"""Pydantic types, each with a way to draw inputs. A draw that the type refuses is skipped."""

import base64
import collections
import dataclasses
import datetime as dt
import enum
import ipaddress
import math
import pathlib
import re
import struct
import uuid
import zoneinfo
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

import pydantic
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

T = TypeVar("T")
CASES = {}


def case(name, annotation, draw, **config):
    assert name not in CASES
    CASES[name] = TypeAdapter(annotation, config=config or None), draw


def among(*values):
    return lambda rng: rng.choice(values)


def mixed(*draws):
    return lambda rng: rng.choice(draws)(rng)


def several(draw, kind=list):
    return lambda rng: kind(draw(rng) for _ in range(rng.randint(0, 3)))


def keyed(key, value=lambda rng: 1):
    return several(lambda rng: (key(rng), value(rng)), dict)


def record(**draws):
    return lambda rng: {key: draw(rng) for key, draw in draws.items()}


def integer(rng):
    return rng.choice([1, 1, -1]) * rng.randrange(10 ** rng.choice([1, 2, 5, 19, 21, 40, 100]))


def double(rng):
    edges = [0.0, -0.0, 1e16, 1e-7, 1e300, 5e-324, 1.7976931348623157e308, 1.2345678901234568e-05, 1e22, 0.3]
    scaled = rng.uniform(-1, 1) * 10 ** rng.randint(-8, 18)
    any_bits = struct.unpack("d", rng.randbytes(8))[0]
    return rng.choice([rng.choice([*edges, math.inf, -math.inf, math.nan]), scaled, rng.random(), any_bits])


def decimal(rng):
    digits = rng.randrange(10 ** rng.choice([0, 1, 1, 2, 3, 5, 18, 28, 45]))
    power = rng.choice([0, -1, -2, -2, -3, -8, -28] + [1, 3, 30] * (digits < 1000))
    return Decimal(f"{rng.choice(['', '', '-'])}{digits}E{power}")


def text(rng):
    return "".join(rng.choices('ab Z9é"\\\n\0中😀', k=rng.randint(0, 6)))


def zone(rng):
    minutes = rng.choice([0, 60 * rng.randint(-12, 14), 330, 345, -210])
    return rng.choice([None, dt.timezone(dt.timedelta(minutes=minutes))])


def span(rng):
    micros = rng.randrange(10 ** rng.choice([0, 1, 6, 7, 9, 10, 11, 12, 14]))
    return dt.timedelta(
        microseconds=rng.choice([1, 1, -1]) * (micros - micros % rng.choice([1, 10**6, 6 * 10**7]))
    )


NOON = dt.datetime(2020, 2, 29, 12, 30, 15, 500)
EAST = dt.timezone(dt.timedelta(hours=2))


def moment(rng):
    anywhen = dt.datetime.min + rng.random() * (dt.datetime.max - dt.datetime.min)
    near = NOON + span(rng)
    return rng.choice([anywhen, near, near, near.replace(second=0, microsecond=0)]).replace(tzinfo=zone(rng))


def day(rng):
    return moment(rng).date()


def clock(rng):
    return moment(rng).timetz()


long_span = mixed(
    span, lambda rng: rng.uniform(-0.99, 0.99) * dt.timedelta.max, among(dt.timedelta.min, dt.timedelta.max)
)

case("datetime", dt.datetime, moment)
case("strict datetime", dt.datetime, moment, strict=True)
case("naive", pydantic.NaiveDatetime, moment)
case("aware", pydantic.AwareDatetime, moment)
case("naive bounds", Annotated[dt.datetime, Field(gt=NOON, le=dt.datetime(2021, 1, 1))], moment)
case("aware lower bound", Annotated[dt.datetime, Field(ge=NOON.replace(tzinfo=EAST))], moment)
case("aware upper bound", Annotated[pydantic.AwareDatetime, Field(lt=NOON.replace(tzinfo=dt.UTC))], moment)
case("date", dt.date, day)
case("date bounds", pydantic.condate(gt=dt.date(2020, 2, 27), le=dt.date(2020, 3, 1)), day)
case("time", dt.time, clock)
case("time bounds", Annotated[dt.time, Field(gt=dt.time(9), le=NOON.time())], clock)
case(
    "aware time bounds",
    Annotated[dt.time, Field(ge=dt.time(1, tzinfo=EAST), lt=dt.time(13, tzinfo=EAST))],
    clock,
)
case("timedelta", dt.timedelta, long_span)
case("positive timedelta", Annotated[dt.timedelta, Field(gt=dt.timedelta(0))], long_span, strict=True)
case(
    "timedelta bounds",
    Annotated[dt.timedelta, Field(ge=dt.timedelta(seconds=1.5), lt=dt.timedelta(400, 3700))],
    span,
)
case("signed timedelta", Annotated[dt.timedelta, Field(gt=-dt.timedelta(hours=1), le=dt.timedelta(1))], span)
case("no negative timedelta", Annotated[dt.timedelta, Field(ge=dt.timedelta(0))], span)
case("no positive timedelta", Annotated[dt.timedelta, Field(le=dt.timedelta(0))], span)
case("float timedelta", dt.timedelta, span, ser_json_timedelta="float")
for unit in "seconds", "milliseconds":
    after = Annotated[dt.datetime, Field(gt=NOON.replace(tzinfo=EAST))]
    for name, kind, draw in (
        ("datetime", dt.datetime, moment),
        ("bounded", after, moment),
        ("date", dt.date, day),
    ):
        case(f"{name} in {unit}", kind, draw, ser_json_temporal=unit, val_temporal_unit=unit)
    case(f"inferred {unit}", dt.datetime, moment, ser_json_temporal=unit)
case("time in seconds", dt.time, lambda rng: clock(rng).replace(tzinfo=dt.UTC), ser_json_temporal="seconds")

case("int", int, mixed(integer, among(10**4000)))
case("int bounds", pydantic.conint(gt=-10, multiple_of=3), integer)
case("float", float, double)
case("finite", pydantic.FiniteFloat, double)
case("positive float", pydantic.PositiveFloat, double, ser_json_inf_nan="strings")
case("float strings", float, double, ser_json_inf_nan="strings")
case("share", pydantic.confloat(ge=0, lt=1), double)
case("float bounds", pydantic.confloat(gt=-1e300, le=1e17), double)
case(
    "halves",
    pydantic.confloat(multiple_of=0.5),
    lambda rng: rng.choice([1e16, 1e300, rng.randrange(10**9) / 2]),
)
case("cents", pydantic.confloat(multiple_of=0.01, ge=0, le=10**6), lambda rng: rng.randrange(10**8) / 100)
case("int or float", Annotated[int | float, Field(gt=3)], mixed(integer, double))
case("decimal", Decimal, mixed(decimal, among(Decimal("1E+400"), Decimal("0E-200"), Decimal(math.pi))))
case("endless decimal", pydantic.condecimal(allow_inf_nan=True), mixed(decimal, among("NaN", "-Infinity")))
case("positive decimal", pydantic.condecimal(gt=0), decimal)
case("decimal bounds", pydantic.condecimal(ge=Decimal("-0.1"), lt=1000), decimal)
case("price", pydantic.condecimal(max_digits=6, decimal_places=2), mixed(decimal, among("12.3400", "1E+3")))
case("wide price", pydantic.condecimal(ge=0, max_digits=38, decimal_places=18), decimal)
case("few digits", pydantic.condecimal(max_digits=3), decimal)
case("only places", pydantic.condecimal(max_digits=2, decimal_places=2), mixed(decimal, among("0.00", "0.5")))
case("places", pydantic.condecimal(decimal_places=8), decimal)
case(
    "nickels",
    pydantic.condecimal(multiple_of=Decimal("0.05")),
    lambda rng: rng.randrange(10**22) * Decimal("0.05"),
)
case("fraction", Fraction, lambda rng: Fraction(integer(rng), abs(integer(rng)) + 1))
case("positive fraction", Annotated[Fraction, Field(gt=0)], lambda rng: Fraction(integer(rng), 7))
case("complex", complex, lambda rng: complex(double(rng), double(rng)))
case("byte size", pydantic.ByteSize, mixed(integer, among("1.5 GiB")))

case("str", str, text)
case("lengths", Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4)], text)
case("pattern", Annotated[str, StringConstraints(to_lower=True, pattern=r"^\w*$")], text)
case("secret", pydantic.SecretStr, among("**********"))
case("bytes", bytes, text)
case("counted bytes", pydantic.conbytes(min_length=2, max_length=6), text)
for encoding in "base64", "hex":
    kind, draw = pydantic.conbytes(min_length=2, max_length=7), lambda rng: rng.randbytes(rng.randint(0, 9))
    case(f"{encoding} bytes", kind, draw, ser_json_bytes=encoding, val_json_bytes=encoding)
case(
    "Base64Bytes",
    Annotated[pydantic.Base64Bytes, Field(min_length=2, max_length=7)],
    lambda rng: base64.b64encode(rng.randbytes(rng.randint(0, 9))),
)
case("Base64UrlBytes", pydantic.Base64UrlBytes, lambda rng: base64.urlsafe_b64encode(rng.randbytes(7)))
case("Base64Str", pydantic.Base64Str, lambda rng: base64.b64encode(text(rng).encode()))
case("Base64UrlStr", pydantic.Base64UrlStr, lambda rng: base64.urlsafe_b64encode(text(rng).encode()))
case("uuid", uuid.UUID, lambda rng: uuid.UUID(bytes=rng.randbytes(16)))
case("uuid4", pydantic.UUID4, lambda rng: uuid.UUID(bytes=rng.randbytes(16), version=4))
case("path", pathlib.Path, text)
case("zone", zoneinfo.ZoneInfo, among("UTC", "Europe/Oslo", "America/Argentina/Buenos_Aires"))


def url(*schemes, most_hosts=1):
    def place(rng):
        names = [
            "example.com",
            "a_b.X-y.museum.",
            "bücher.de",
            "例え.jp",
            "пример.рф",
            "3m.com",
            "xn.x",
            "a" * 70,
        ]
        host = rng.choice([*names, "127.0.0.1", "[::1]", "[2001:db8::8:1]"])
        return rng.choice(["", "", "u@", "u:p%40s!@", ":p@"]) + host + rng.choice(["", ":8080", ":65535"])

    def draw(rng):
        places = ",".join(place(rng) for _ in range(rng.randint(1, most_hosts)))
        path = rng.choice(["", "/", "/a/é b.txt", "/x_(y)'s", "/" + "long/" * 300, "/a|b^[c]%zz"])
        end = rng.choice(["", "?a=1&b[]=2", "?q={x}#y"]) + rng.choice(["", "#:~:text=" + "a%20b" * 20])
        return f"{rng.choice(schemes)}://{places}{path}{end}"

    return draw


HOSTLESS = among(
    "mailto:a@b.org", "urn:isbn:1", "tel:+47", "data:text/plain,a b", "file:///a", "x:/a", "x:///a"
)
case("AnyUrl", pydantic.AnyUrl, mixed(url("https", "ftp", "s3", "git+ssh"), HOSTLESS))
case("strict url", pydantic.AnyUrl, mixed(url("https", "s3"), HOSTLESS), strict=True)
case(
    "FileUrl", pydantic.FileUrl, among("file:///C:/a b.txt", "file://host/é", "file://localhost/a", "file:/")
)
case(
    "short url",
    Annotated[pydantic.AnyUrl, pydantic.UrlConstraints(max_length=40, host_required=True)],
    url("ws", "x"),
)
for name in dir(pydantic):
    if name.endswith(("Dsn", "HttpUrl", "WebsocketUrl", "FtpUrl")):
        kind = getattr(pydantic, name)
        case(
            name,
            kind,
            url(*kind._constraints.allowed_schemes, most_hosts=1 + (not issubclass(kind, pydantic.AnyUrl))),
        )


def email(rng):
    name = rng.choice(["ada", "Ada.L+tag", "o'neil_x", "a=b%c", "josé", "reply-" + "0f" * 28])
    domains = ["example.com", "Mail.Example.co.uk", "a.technology", "x--y.io", f"{'a' * 63}.{'b' * 63}.org"]
    international = ["bücher.de", "пример.рф", "例え.jp"] if len(name) < 20 else []
    return f"{name}@{rng.choice(domains[: 4 + name.isascii()] + international)}"


def ipv4(rng):
    return ipaddress.IPv4Address(rng.randbytes(4))


def ipv6(rng):
    return ipaddress.IPv6Address(b"".join(rng.choice([b"\0\0", rng.randbytes(2)]) for _ in range(8)))


def interface(address):
    return lambda rng: ipaddress.ip_interface(((host := address(rng)), rng.randint(0, host.max_prefixlen)))


case("EmailStr", pydantic.EmailStr, email)
case(
    "NameEmail",
    pydantic.NameEmail,
    mixed(email, among("José O'Neil Jr. <j@b.org>", '"a@b" <a@b.org>', "李 <l@b.cn>")),
)
for version, address in ("v4", ipv4), ("v6", ipv6), ("vAny", mixed(ipv4, ipv6)):
    home = pydantic if version == "vAny" else ipaddress
    case(f"{version} address", getattr(home, f"IP{version}Address"), mixed(address, among("fe80::1%eth0")))
    case(f"{version} interface", getattr(home, f"IP{version}Interface"), interface(address))
    case(
        f"{version} network",
        getattr(home, f"IP{version}Network"),
        lambda rng, at=address: interface(at)(rng).network,
    )


class Colour(enum.Enum):
    RED, GREEN = "red", "grün"


class Level(enum.IntEnum):
    LOW, HIGH = 1, 20


class Mood(enum.StrEnum):
    CALM = "calm"


class Access(enum.Flag):
    READ, WRITE, RUN = 1, 2, 4


class Pair(NamedTuple):
    left: int
    right: dt.date = dt.date.min


class Row(TypedDict, total=False):
    cells: dict[Colour, Level]
    at: dt.time


@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: float = 0
    seen: bool = dataclasses.field(default=False, init=False)


colour, level, small = among(*Colour), among(*Level), among(0, 1, 7, -3)
case("enums", tuple[Colour, Level, Access], lambda rng: (colour(rng), level(rng), Access(rng.randrange(8))))
case("floats of an enum", enum.Enum("Scale", {"A": 1.0, "B": 1e-7, "C": 1e16}), among(1.0, 1e-7, 1e16))
case("literal", Literal["a", 2, True, None, Mood.CALM], among("a", 2, True, None, Mood.CALM))
case("set", set[int], several(integer))
case("counted set", pydantic.conset(str, min_length=2), several(text))
case("set of tuples", frozenset[tuple[int, Colour]], several(lambda rng: (small(rng), colour(rng))))
case("set of records", set[Point], several(record(x=small)))
case("deque", collections.deque[dt.datetime], several(moment))
case("tuple", tuple[float, ...], several(double))
case("named tuple", Pair, lambda rng: (integer(rng), day(rng)))
case("typed dict", Row, mixed(record(), record(cells=keyed(colour, level), at=clock)))
case("dataclass", Point, record(x=integer, y=double))
case("counter", collections.Counter[str], keyed(text))
case("default dict", collections.defaultdict[str, list[int]], keyed(text, several(small)))
case("any", dict[str, Any], keyed(text, mixed(integer, double, text, several(small))))
case("json value", pydantic.JsonValue, mixed(integer, double, keyed(text)))
for name, key, draw in [
    *[("int", int, integer), ("float", float, double), ("bool", bool, among(True, False))],
    *[("decimal", Decimal, decimal), ("datetime", dt.datetime, moment), ("date", dt.date, day)],
    *[("time", dt.time, clock), ("timedelta", dt.timedelta, span), ("enum", Colour, colour)],
    *[("int enum", Level, level), ("bytes", bytes, text), ("ip", pydantic.IPvAnyAddress, ipv6)],
    ("union", bool | pydantic.PositiveInt | Literal["a"], among(True, 7, "a")),
    ("plain enum", enum.Enum("Mixed", {"A": 1, "B": "b"}), among("b")),
    *[("url", pydantic.HttpUrl, url("https")), ("email", pydantic.EmailStr, email)],
    ("uuid", uuid.UUID, lambda rng: uuid.UUID(bytes=rng.randbytes(16))),
    ("price", pydantic.condecimal(gt=0, decimal_places=2), among("1.50", "12", "1E+3")),
]:
    case(f"{name} keys", dict[key, int], keyed(draw))


class Cat(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)
    pet_kind: Literal["cat"] = "cat"
    lives_left: int


class Dog(BaseModel):
    model_config = Cat.model_config
    pet_kind: Literal["dog"]
    born: dt.date


class Tree(BaseModel, Generic[T]):
    value: T
    children: list["Tree[T]"] = []


class Named(BaseModel):
    model_config = ConfigDict(validate_by_name=True)
    first: int = Field(alias="one")
    second: str = Field(validation_alias=AliasChoices("two", "zwei"), serialization_alias="zwei")
    third: bool = Field(False, validation_alias=AliasPath("more", 1, "three"))
    plain: int


class Box(BaseModel):
    width: float
    token: str = Field("", exclude=True)

    @pydantic.computed_field(alias="Twice")
    @property
    def twice(self) -> list[float]:
        return [self.width] * 2


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, dt.datetime]
    name: str


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", validate_default=True)
    at: dt.datetime
    wait: dt.timedelta
    price: Decimal
    level: Level = Level.LOW


pet = mixed(record(petKind=among("cat"), livesLeft=small), record(petKind=among("dog"), born=day))
case("union", Cat | Dog | list[dt.time] | None, mixed(pet, several(clock), among(None)))
case("tagged union", Annotated[Cat | Dog, Field(discriminator="pet_kind")], pet)
case("recursive", Tree[dt.datetime], record(value=moment, children=several(record(value=moment))))
case("aliases", Named, record(one=integer, two=text, third=among(True, False), plain=small))
case("computed", Box, record(width=double))
case("extra", Open, record(name=text, seen=moment))
case("strict", Strict, record(at=moment, wait=span, price=decimal, level=level))
case("root", pydantic.RootModel[list[dt.datetime]], several(moment))

# Pydantic checks more of these than any index can, and a note says so.
NOTED = {"past", "future", "Json", "large cents", "regex"}
case("past", pydantic.PastDatetime, moment)
case("future", pydantic.FutureDate, day)
case("Json", pydantic.Json[list[int]], among("[]", "[1, 2]"))
case("large cents", pydantic.confloat(multiple_of=0.01), lambda rng: rng.randrange(10**11) / 100)
REGEXES = [
    r"^\d{10,15}$",
    r"(?i)(?P<n>[a-m2-7\-_.]+)\@\Z",
    r"(?<=a)((b|(cd))*?)\.",
    r"[^\x00-\x7f][\u4e00-\u9fff]",
]
case("regex", re.Pattern, among(*REGEXES))
