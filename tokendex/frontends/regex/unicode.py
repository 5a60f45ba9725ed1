"""Unicode classes and case folding, read from the interpreter's own `re` so that both always agree."""

import re
import unicodedata
from functools import cache, lru_cache
from string import ascii_letters

import numpy as np

from tokendex.frontends.expression import QUOTED, CharSet, charsets
from tokendex.frontends.regex.lazy import LazyRegex

_CHARACTER = r"(\\(?:N\{[^}]*\}|x..|u.{4}|U.{8}|[0-7]{1,3}|.)|.)"
_MEMBER = LazyRegex(f"{_CHARACTER}(?:-{_CHARACTER})?")

# Up to Unicode 17, no letter or digit lies past the first, and no space past the second.
_IS_KNOWN = int(unicodedata.unidata_version.split(".")[0]) <= 17
_LETTERS_STOP, _SPACES_STOP = (0x33500, 0x3001) if _IS_KNOWN else (QUOTED, QUOTED)
_ASCII_CASES = f"{ascii_letters}\u0130\u0131\u017f\u212a"  # With all that a change of case makes one of them.


def every_code_point(stop: int = QUOTED) -> str:
    return str(np.arange(stop, dtype=np.uint32).view(f"U{stop}").item())


@cache
def category(letter: str, ascii_only: bool) -> CharSet:
    """The set of `\\w`, `\\d`, `\\s` or one of their capitals."""
    if letter.isupper():
        return charsets.complement(category(letter.lower(), ascii_only))
    runs = re.compile(rf"[\{letter}][\{letter}]*", re.ASCII if ascii_only else 0)
    text = every_code_point(128 if ascii_only else _SPACES_STOP if letter == "s" else _LETTERS_STOP)
    if letter == "d" and not ascii_only:  # Unicode promises that digits come in runs from 0 to 9.
        zeros = [ord(digit) - int(digit) for digit in "".join(runs.findall(text[::10]))]
        return charsets.from_spans((zero, zero + 10) for zero in zeros)
    return tuple(bound for run in runs.finditer(text) for bound in run.span())


@cache
def _cased() -> tuple[str, CharSet]:
    """Every character that a change of case reads or writes, and all the others."""
    found: set[str] = set()
    text = every_code_point(_LETTERS_STOP)
    for start in range(0, len(text), 256):
        page = text[start : start + 256]
        if page.lower() != page or page.upper() != page:
            for char in page:
                if char.lower() != char or char.upper() != char:
                    found.update(char, char.lower(), char.upper())
    return "".join(sorted(found)), charsets.complement(charsets.of(found))


@cache
def _cased_like_ascii() -> tuple[str, CharSet]:
    """The same as far as it can matter to a set of ASCII. It needs no scan."""
    return _ASCII_CASES, charsets.complement(charsets.of(_ASCII_CASES))


def with_case(chars: CharSet) -> CharSet:
    """The members that a change of case reads or writes."""
    return charsets.difference(chars, _cased()[1])


def _without_warnings(source: str) -> str:
    """The same class, with the members escaped for which `re` warns that their meaning may change."""
    if not source.startswith("["):
        return source

    def escaped(found: re.Match[str]) -> str:
        return "-".join("\\" + end if end in "[]^&~|-" else end for end in found.groups() if end)

    opening = 1 + source.startswith("[^")
    return source[:opening] + _MEMBER.compiled.sub(escaped, source[opening:-1]) + "]"


@lru_cache(maxsize=4096)
def ignoring_case(chars: CharSet, source: str, ascii_only: bool) -> CharSet:
    """What `source`, one character or one class, matches when case is ignored. `chars` is what it matches
    otherwise. `re` folds in ways that no table states, so ask it about each character that has a case."""
    cased, caseless = _cased_like_ascii() if chars and chars[-1] <= 128 else _cased()
    matched = re.findall(_without_warnings(source), cased, re.IGNORECASE | (re.ASCII if ascii_only else 0))
    kept = charsets.intersection(*sorted((chars, caseless), key=len, reverse=True))
    return charsets.union(kept, charsets.of(matched))
