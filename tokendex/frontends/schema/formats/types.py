"""The spellings that Pydantic's types take. They are formats so that a process parses each only once."""

from functools import partial

from tokendex.frontends.schema.formats.regexes import GROUP_DEPTH, regexes
from tokendex.frontends.schema.formats.standard import (
    ATOM_CHARS,
    DATE,
    HOUR,
    IDN_LABEL,
    IPV4,
    IPV6,
    LETTERS,
    MINUTE,
    Format,
    dotted,
    label,
)
from tokendex.frontends.schema.formats.utf8 import base64_text
from tokendex.frontends.schema.keywords import TYPE_FORMAT

_ANY_CASE = f"{LETTERS}À-ÖØ-ÞĀ-ſΑ-ΡΣ-ΩЀ-Я"
_TIME = rf"{MINUTE}(?::[0-5]\d(?:[.,]\d{{1,9}})?)?(?:[Zz]|[+-]{HOUR}:?[0-5]\d)?"


def _counts(**most_digits: int) -> tuple[str, str]:
    """Some of the units, in order. Then the same, where the last count may have a fraction."""
    counts = {unit: rf"\d{{1,{most}}}" for unit, most in most_digits.items()}
    before, whole, last = "", [], []
    for unit, count in counts.items():
        whole.append(f"{before}{count}{unit}")
        last.append(rf"{before}{count}(?:\.\d{{1,9}})?{unit}")
        before += f"(?:{count}{unit})?"
    return f"(?:{'|'.join(whole)})", f"(?:{'|'.join(last)})"


def _timedelta() -> str:
    """No sum of these counts overflows. Only the form of a dump goes on to the largest timedelta."""
    (days, last_days), (_, time) = _counts(Y=6, M=6, W=6, D=8), _counts(H=5, M=7, S=9)
    years = r"1\d{6}|2[0-6]\d{5}|27[0-2]\d{4}|273[0-8]\d{3}|2739[0-6]\d\d|27397[01]\d|273972[0-5]"
    hour, minute, second = r"(?:1?\d|2[0-3])H", r"[1-5]?\dM", r"[1-5]?\d(?:\.\d{1,6})?S"
    hours = f"(?:T(?:{hour}|(?:{hour})?(?:{minute}|(?:{minute})?{second})))?"
    vast = rf"(?:(?:{years})Y(?:(?:[12]?\d?\d|3[0-5]\d|36[0-4])D)?|2739726Y(?:[0-8]D)?){hours}"
    seconds = r":[0-5]\d(?:\.\d{1,6})?"
    clock = rf"\d{{2,5}}:[0-5]\d|\d{{1,5}}:[0-5]\d{seconds}"
    clock += rf"|\d{{1,8}}(?:d| days?)(?:,? (?:\d|{HOUR}):[0-5]\d{seconds})?"
    return rf"[+-]?(?:P(?:{last_days}|{days}?T{time}|{vast})|{clock})|P2739726Y9D{hours}|-P2739726Y9D"


def _host() -> str:
    """A host of the web's schemes. A name does not end in a number, and Punycode has its outward form."""

    def char(others: str = "xXnN0-9-") -> str:
        return f"[a-mo-wyzA-MO-WYZ_{_ANY_CASE}{others}]"

    rest = f"{char()}*"
    plain = f"{char('nN-')}{rest}|[xX](?:{char('xX0-9-')}{rest}|[nN](?:-|-?{char('xXnN0-9')}{rest})?)?"
    name = f"{plain}|xn--(?:[a-z0-9-]+-)?[b-z0-9]{{2}}[a-z0-9]*[a-z]"
    return rf"(?:(?:(?:{name}|\d{rest})\.)*(?:{name}|\d+{char('nN-')}{rest})\.?|{IPV4})"


_HOST = _host()
_OPAQUE_HOST = rf"(?:[\w.~!$&'()*+;={_ANY_CASE}-]|%[0-9A-Fa-f]{{2}})+"
_PORT = r"(?::(?:\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?"
_SCHEME = "[a-z][a-z0-9+.-]*:"
_PATH = r"[^\0-\x1f]*"


def _url(host: str, *, several: bool) -> Format:
    user = rf"[^\0-\x20/?#\\\[\]{',' * several}]+@"
    place = rf"(?:{user})?(?:{host}|\[{IPV6}\]){_PORT}"
    return Format(f"{_SCHEME}//{place}{f'(?:,{place})*' * several}(?:[/?#]{_PATH})?")


def _emails(name: str, address: str, longest: int) -> dict[str, Format]:
    words = f"[{ATOM_CHARS}.{_ANY_CASE}]+"
    display = rf'{words}(?: {words})* ?|"[^\0-\x1f"<>\\]+" ?'
    return {
        name: Format(address, longest=longest),
        f"named-{name}": Format(f"(?:{display})?<{address}>|{address}", longest=longest),
    }


_FORMATS = {
    "time": Format(_TIME),
    "datetime": Format(f"{DATE}(?:[Tt _]{_TIME})?"),
    "timedelta": Format(_timedelta()),
    "web-url": _url(_HOST, several=False),
    "web-urls": _url(_HOST, several=True),
    "url": _url(_OPAQUE_HOST, several=False),
    "urls": _url(_OPAQUE_HOST, several=True),
    "file-url": Format(f"file:(?://{_HOST}?/{_PATH}|/[^\\0-\\x1f/\\\\]{_PATH})"),
    "hostless-url": Format(rf"{_SCHEME}(?:/?[^\0-\x20/]{_PATH}|//(?:/{_PATH})?)"),
    "ipv6": Format(rf"{IPV6}(?:%[\w.-]+)?"),
    "ipv4-interface": Format(rf"{IPV4}(?:/(?:3[0-2]|[12]?\d))?"),
    "ipv6-interface": Format(rf"{IPV6}(?:%[\w.-]+)?(?:/(?:12[0-8]|1[01]\d|[1-9]?\d))?"),
    # An address has at most 254 bytes, both in UTF-8 and with its domain in Punycode.
    **_emails("email", rf"{dotted(f'[{ATOM_CHARS}]+')}@{label(most=63)}(?:\.{label(most=63)})+", 254),
    **_emails("idn-email", rf"{dotted(f'[{ATOM_CHARS}{_ANY_CASE}]+')}@{IDN_LABEL}(?:\.{IDN_LABEL})+", 56),
    "base64-text": Format(partial(base64_text, "+/")),
    "base64url-text": Format(partial(base64_text, "-_")),
    "regex": Format(
        rf"(?:\(\?[aims]+\))?{regexes(python=True)}",
        "[^]*",
        f"rare syntax and groups more than {GROUP_DEPTH} deep, but not two groups of one name",
        omits_much=True,
    ),
}
# None is exact, so nothing counts on its failing.
TYPE_FORMATS = {TYPE_FORMAT + name: form._replace(plausible="[^]*") for name, form in _FORMATS.items()}
