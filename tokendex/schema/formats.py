"""The standard formats, as ECMA-262 patterns that match the whole string."""

from __future__ import annotations

from typing import NamedTuple


class Format(NamedTuple):
    valid: str  # Everything that it matches is valid.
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
_MINUTE = r"(?:[01]\d|2[0-3]):[0-5]\d"
LOCAL_TIME = rf"{_MINUTE}:[0-5]\d(?:\.\d{{1,9}})?"
_TIME = f"{LOCAL_TIME}(?:[Zz]|[+-]{_MINUTE})"
_ANY_TIME = rf"{_MINUTE}:[0-6]\d(?:\.\d+)?(?:[Zz]|[+-]{_MINUTE})"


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

# Two hyphens in third and fourth place mark Punycode, whose rules are not regular.
_ALNUM = "[A-Za-z0-9]"
_LABEL = f"{_ALNUM}(?:{_ALNUM}|[A-Za-z0-9-]-?{_ALNUM}(?:-*{_ALNUM})*)?"
_HOSTNAME = rf"{_LABEL}(?:\.{_LABEL})*"
_ATOM = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_EMAIL = rf"{_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL})+"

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


def _regex(depth: int) -> str:
    """Regexes that ECMA-262 and Python both take."""
    escape = r"\\[dDwWsSnrt.*+?^$(){}|/\[\]\\]"
    ranges = r"a-z|a-f|A-Z|A-F|0-9|1-9"
    member = rf"[\w .,:;/@#%=+*?!$(){{}}<>'`\x22]|[&|~][\w*]|\\-|{ranges}|{escape}"
    atoms, others = [r"[^\\^$*+?(){}|\[\]]", escape, rf"\[\^?(?:{member})+-?\]"], r"[|^$]|\\[bB]"
    if depth:
        inner = _regex(depth - 1)
        atoms.append(rf"\((?:\?:)?{inner}\)")
        others += rf"|\(\?[=!]{inner}\)"
    ordered = "|".join(f"{least},[{least}-9]" for least in range(10))
    count = rf"\{{(?:\d{{1,2}},?|{ordered}|\d,[1-9]\d{{1,2}})\}}"
    return rf"(?:(?:{'|'.join(atoms)})(?:(?:[*+?]|{count})\??)?|{others})*"


_RARE_TIMES = "leap seconds and more than 9 digits after the seconds"
_RARE_EMAILS = "more than 64 characters, quoted names, address literals and domains without a dot"
_RARE_HOSTNAMES = "more than 63 characters and Punycode"
# With these lengths no part of an address or a name can be too long, so the parts need no counters.
FORMATS = {
    "date": Format(DATE, _ANY_DATE, "year 0", since=7),
    "time": Format(_TIME, _ANY_TIME, _RARE_TIMES, since=7),
    "date-time": Format(f"{DATE}[Tt]{_TIME}", f"{_ANY_DATE}[Tt ]{_ANY_TIME}", f"year 0, {_RARE_TIMES}"),
    "duration": Format(_duration(r"\d{1,9}"), "[Pp][^]+", "counts of more than 9 digits", since=2019),
    "uuid": Format(f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}", since=2019),
    "email": Format(_EMAIL, "[^]*@[^]*", _RARE_EMAILS, longest=64),
    "idn-email": Format(
        _EMAIL, "[^]*@[^]*", f"non-ASCII, {_RARE_EMAILS}", omits_much=True, longest=64, since=7
    ),
    "hostname": Format(_HOSTNAME, "[A-Za-z0-9.-]+", _RARE_HOSTNAMES, longest=63),
    "idn-hostname": Format(
        _HOSTNAME, "[^]+", f"non-ASCII, {_RARE_HOSTNAMES}", omits_much=True, longest=63, since=7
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
        _regex(2), _ANYTHING, "rare syntax and groups more than two deep", omits_much=True, since=7
    ),
}
