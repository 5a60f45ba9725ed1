"""What Pydantic takes for an e-mail address, and for an IP address, interface or network."""

from collections.abc import Callable

from pydantic import NameEmail, TypeAdapter

from tokendex.frontends.schema.formats.standard import OCTET
from tokendex.frontends.schema.pydantic.keywords import (
    Schema,
    all_of,
    any_of,
    either,
    integers_from,
    type_format,
    whole,
)

_RESERVED = r"(?i)\.(?:arpa|invalid|local|localhost|onion|test)>?$"


def _email(prefix: str) -> Schema:
    forms = any_of(type_format(f"{prefix}email"), type_format(f"{prefix}idn-email"))
    return {**forms, "pattern": r"[^\d>]>?$", "not": {"pattern": _RESERVED}}


def _name_email() -> Schema:
    """Earlier releases of Pydantic take no dot in a name without quotes."""
    takes_dots = TypeAdapter(NameEmail).validator.isinstance_python("A. B <a@b.org>")
    return all_of(_email("named-"), {} if takes_dots else {"not": {"pattern": r'^[^"<]*\..*<'}})


def _ipv4_network() -> Schema:
    """The bits after the prefix are 0."""
    forms = [r"0\.0\.0\.0/0", r"[\d.]+"]
    for length in range(1, 33):
        before, step = (length - 1) // 8, 1 << -length % 8
        octet = OCTET if step == 1 else either(map(str, range(0, 256, step)))
        forms.append(rf"(?:\d+\.){{{before}}}{octet}(?:\.0){{{3 - before}}}/{length}")
    return type_format("ipv4-interface") | whole("|".join(forms))


def _ipv6_network() -> Schema:
    """The last group that is not 0 is counted from the start if '::' follows it, and from the end if not."""

    def lengths(least: int) -> str:
        return f"/{integers_from(least)}"

    def from_start(before: int) -> str:
        last = _group(lambda bits: f":(?:0+:)*:{lengths(16 * before + bits)}")
        return either(
            [f":{lengths(16 * before)}", last, *([rf"\w+:{from_start(before + 1)}"] if before < 7 else [])]
        )

    from_end = _group(lambda bits: either(f"(?::0+){{{7 - n}}}{lengths(16 * n + bits)}" for n in range(8)))
    return type_format("ipv6-interface") | whole(rf"[0:]+/\d+|[^/]+|{from_start(0)}|(?:[\w:]*:)?{from_end}")


def _group(after: Callable[[int], str]) -> str:
    """A group that is not 0, and what follows it if its last 1 is that many bits into it."""
    digits = ("13579bdfBDF", "26aeAE", "4cC", "8")
    return r"\w*" + either(
        f"[{digits[zeros % 4]}]{'0' * (zeros // 4)}{after(16 - zeros)}" for zeros in range(16)
    )


# By the format that Pydantic gives each type.
ADDRESSES: dict[str, Callable[[], Schema]] = {
    "email": lambda: _email(""),
    "name-email": _name_email,
    "ipv6": lambda: type_format("ipv6"),
    "ipvanyaddress": lambda: any_of({"format": "ipv4"}, type_format("ipv6")),
    "ipv4interface": lambda: type_format("ipv4-interface"),
    "ipv6interface": lambda: type_format("ipv6-interface"),
    "ipvanyinterface": lambda: any_of(type_format("ipv4-interface"), type_format("ipv6-interface")),
    "ipv4network": _ipv4_network,
    "ipv6network": _ipv6_network,
    "ipvanynetwork": lambda: any_of(_ipv4_network(), _ipv6_network()),
}
