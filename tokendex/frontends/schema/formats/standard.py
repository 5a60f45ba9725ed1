"""The standard formats, as ECMA-262 patterns that match the whole string."""

from collections.abc import Callable
from typing import NamedTuple

from tokendex.frontends.schema.formats.regexes import GROUP_DEPTH, regexes
from tokendex.frontends.schema.formats.utf8 import Machine


class Format(NamedTuple):
    valid: str | Callable[[], Machine]  # Everything that it matches is valid.
    plausible: str | None = None  # Everything valid matches it. None: `valid` is exact.
    omits: str = ""  # The valid texts that `valid` leaves out.
    omits_much: bool = False  # Whether some of those are in common use, so that it always gets a note.
    longest: int | None = None  # A bound that goes with `valid`.
    since: int = 4  # The first draft that has the format.


_HEX = "[0-9A-Fa-f]"
_ANYTHING = "[^]*"

_FOURTH = "(?:0[48]|[2468][048]|[13579][26])"
_YEAR = r"(?:[1-9]\d\d\d|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_DAY = r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
DATE = rf"(?:{_YEAR}-{_DAY}|(?:\d\d{_FOURTH}|{_FOURTH}00)-02-29)"
_ANY_DATE = rf"(?:{DATE}|0000-\d\d-\d\d)"
HOUR = r"(?:[01]\d|2[0-3])"
MINUTE = rf"{HOUR}:[0-5]\d"
_TIME = rf"{MINUTE}:[0-5]\d(?:\.\d{{1,9}})?(?:[Zz]|[+-]{MINUTE})"
_ANY_TIME = rf"{MINUTE}:[0-6]\d(?:\.\d+)?(?:[Zz]|[+-]{MINUTE})"


def _duration(count: str) -> str:
    time = f"T(?:{count}H(?:{count}M(?:{count}S)?)?|{count}M(?:{count}S)?|{count}S)"
    date = f"(?:{count}Y(?:{count}M(?:{count}D)?)?|{count}M(?:{count}D)?|{count}D)"
    return f"P(?:{date}(?:{time})?|{time}|{count}W)"


OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
IPV4 = rf"(?:{OCTET}\.){{3}}{OCTET}"


def _ipv6() -> str:
    group = f"{_HEX}{{1,4}}"
    forms = [f"(?:{group}:){{6}}(?:{group}:{group}|{IPV4})"]
    for before in range(8):
        after = [f"(?:{group}:){{0,{6 - before}}}{group}"] if before < 7 else []
        after += [f"(?:{group}:){{0,{5 - before}}}{IPV4}"] if before < 6 else []
        forms.append(f"{f'(?:{group}:){{{before}}}' if before else ':'}:(?:{'|'.join(after)})?")
    return f"(?:{'|'.join(forms)})"


IPV6 = _ipv6()

# Lower-case letters that IDNA allows wherever they stand: Latin, Greek and Cyrillic, then East Asia's.
_ALPHABETIC = "ß-öø-ÿāăąćčďđēėęěğģīįıķĺļľłńņňōőœŕřśşšţťūůűųźżžșțά-ώа-џ"
_EAST_ASIAN = r"\u3041-\u3096\u30a1-\u30fa\u30fc\u4e00-\u9fa5\uac00-\ud7a3"
LETTERS = _ALPHABETIC + _EAST_ASIAN
ATOM_CHARS = r"A-Za-z0-9!#$%&'*+/=?^_`{|}~\-"


def label(chars: str = "A-Za-z0-9", most: int | None = None) -> str:
    """Of a host name. Two hyphens in third and fourth place mark Punycode, whose rules are not regular."""
    end, inner = f"[{chars}]", f"[{chars}-]"
    more, fewer = ("*", "*") if most is None else (f"{{0,{most - 4}}}", f"{{0,{most - 5}}}")
    return f"{end}(?:(?:{inner}(?:{end}{inner}{more}|-(?:{end}{inner}{fewer})?)?)?{end})?"


def dotted(part: str) -> str:
    return rf"{part}(?:\.{part})*"


def _email(chars: str, part: str) -> str:
    """RFC 5321's grammar sets no part of an address a length."""
    return rf"{dotted(f'[{ATOM_CHARS}{chars}]+')}@(?:{part}(?:\.{part})+|localhost)"


# These lengths keep a label within 63 characters of Punycode.
_UNICODE_LABEL = f"{label(f'a-z0-9{_ALPHABETIC}', 20)}|{label(f'a-z0-9{_EAST_ASIAN}', 12)}"
IDN_LABEL = f"(?:{label()}|{_UNICODE_LABEL})"
_MAIL_LABEL = "[A-Za-z0-9](?:-*[A-Za-z0-9])*"
_HOSTNAME = dotted(label(most=63))
_IDN_HOSTNAME = rf"{_HOSTNAME}|(?:{_UNICODE_LABEL})(?:\.(?:{_UNICODE_LABEL})){{0,2}}(?:\.[a-z]{{2,20}})?"

_PERCENT = f"%{_HEX}{_HEX}"
_IRI_CHARS = r"\u00a0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef" + "".join(
    rf"\u{{{plane:x}0000}}-\u{{{plane:x}fffd}}" for plane in range(1, 14)
)


def _uri(more: str, literal: str, *, relative: bool) -> str:
    """The grammar of RFC 3986, with more characters and the given pattern for a host in brackets."""

    def char(others: str) -> str:
        return f"(?:[A-Za-z0-9._~!$&'()*+,;={more}{others}-]|{_PERCENT})"

    host = rf"(?:\[(?:{literal})\]|{char('')}*)"
    path = f"(?:/{char(':@/')}*)?"
    rooted = rf"//(?:{char(':')}*@)?{host}(?::\d*)?{path}|/(?:{char(':@')}{char(':@/')}*)?"
    start = f"[A-Za-z][A-Za-z0-9+.-]*:(?:{rooted}|{char(':@')}{char(':@/')}*)?"
    if relative:
        start = f"(?:{start}|{rooted}|{char('@')}+{path})?"
    return rf"{start}(?:\?{char(':@/?')}*)?(?:#{char(':@/?')}*)?"


def _uri_format(more: str, *, relative: bool, since: int) -> Format:
    plausible = _uri(r"\u0080-\u{10ffff}" if more else "", r"[^\]]+", relative=relative)
    omits = "future IP versions and private-use characters"
    return Format(_uri(more, IPV6, relative=relative), plausible, omits, since=since)


_POINTER = "(?:/(?:[^~/]|~[01])*)*"
_NAME_CHAR = rf"(?:\w|{_PERCENT})"
_VARIABLE = rf"{_NAME_CHAR}(?:\.?{_NAME_CHAR})*(?::[1-9]\d{{0,3}}|\*)?"
_TEMPLATE = rf"(?:[!#$&-;=?-\[\]_a-z~{_IRI_CHARS}]|{_PERCENT}|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"


_RARE_TIMES = "leap seconds and more than 9 digits after the seconds"
_RARE_EMAILS = "more than 254 characters, quoted names, address literals and domains without a dot"
_RARE_NAMES = "long Unicode labels, and scripts other than Latin, Greek, Cyrillic and East Asia's"
STANDARD_FORMATS = {
    "date": Format(DATE, _ANY_DATE, "year 0", since=7),
    "time": Format(_TIME, _ANY_TIME, _RARE_TIMES, since=7),
    "date-time": Format(f"{DATE}[Tt]{_TIME}", f"{_ANY_DATE}[Tt ]{_ANY_TIME}", f"year 0, {_RARE_TIMES}"),
    "duration": Format(_duration(r"\d{1,9}"), "[Pp][^]+", "counts of more than 9 digits", since=2019),
    "uuid": Format(f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}", since=2019),
    "email": Format(_email("", _MAIL_LABEL), "[^]*@[^]*", _RARE_EMAILS, longest=254),
    "idn-email": Format(
        _email(LETTERS, IDN_LABEL),
        "[^]*@[^]*",
        f"{_RARE_NAMES}, {_RARE_EMAILS}",
        omits_much=True,
        longest=254,
        since=7,
    ),
    "hostname": Format(_HOSTNAME, "[A-Za-z0-9.-]+", "Punycode", longest=253),
    "idn-hostname": Format(
        _IDN_HOSTNAME, "[^]+", f"Punycode, {_RARE_NAMES}", omits_much=True, longest=253, since=7
    ),
    "ipv4": Format(IPV4),
    "ipv6": Format(IPV6),
    "uri": _uri_format("", relative=False, since=4),
    "uri-reference": _uri_format("", relative=True, since=6),
    "iri": _uri_format(_IRI_CHARS, relative=False, since=7),
    "iri-reference": _uri_format(_IRI_CHARS, relative=True, since=7),
    "uri-template": Format(_TEMPLATE, _ANYTHING, "reserved operators", since=6),
    "json-pointer": Format(_POINTER, since=6),
    "relative-json-pointer": Format(rf"(?:0|[1-9]\d*)(?:#|{_POINTER})", r"\d[^]*", "index offsets", since=7),
    "regex": Format(
        regexes(python=False),
        _ANYTHING,
        f"rare syntax and groups more than {GROUP_DEPTH} deep",
        omits_much=True,
        since=7,
    ),
}
