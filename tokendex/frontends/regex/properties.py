"""Unicode's scripts, properties and case folding, read from the `regex` package."""

import re
from functools import cache, lru_cache

from tokendex.frontends.expression import QUOTED, CharSet, charsets
from tokendex.frontends.regex.folding import as_class
from tokendex.frontends.regex.lazy import LazyRegex
from tokendex.frontends.regex.unicode import every_code_point

_NAME = LazyRegex(r"(?:([a-z]+)=)?([a-z][a-z0-9]*)")
_PLAIN = {"any": (0, QUOTED), "ascii": (0, 128)}
# These are ASCII in Java, and Unicode in Perl and Ruby. ECMA-262 has only `cntrl`, `digit`, `punct`, `space`.
DISPUTED = frozenset({"Alnum", "Blank", "Cntrl", "Digit", "Graph", "Print", "Punct", "Space", "XDigit"})
# The package pairs these with `i` and `I`, as Turkish does. Simple case folding leaves them alone.
_TURKISH = "\u0130\u0131"


def property_members(name: str) -> CharSet | None:
    """The set of `\\p{name}`, or None if there is no such property."""
    found = _NAME.compiled.fullmatch(re.sub("[ _-]", "", "LC" if name == "L&" else name).lower())
    if found is None:
        return None
    if found[1]:
        return _members(found[0])
    # Left to itself, the package takes `IDC` and `VS` for blocks.
    meanings = map(_members, (f"gc={found[2]}", f"sc={found[2]}", f"{found[2]}=yes"))
    return _PLAIN.get(found[2]) or next((chars for chars in meanings if chars is not None), None)


@lru_cache(maxsize=1024)
def _members(query: str) -> CharSet | None:
    import regex

    try:
        runs = regex.compile(rf"\p{{{query}}}+", regex.V0)
    except (regex.error, ValueError, OverflowError):
        return None
    return tuple(bound for run in runs.finditer(every_code_point()) for bound in run.span())


@cache
def _cased() -> str:
    spans = charsets.spans(charsets.difference(_members("cwcm=yes") or (), charsets.of(_TURKISH)))
    return "".join(chr(code) for span in spans for code in range(*span))


@lru_cache(maxsize=4096)
def other_cases(chars: CharSet) -> CharSet:
    """The characters that have a case and fold as one of these does."""
    import regex

    if not (chars := charsets.difference(chars, charsets.of(_TURKISH))):
        return ()
    return charsets.of(regex.findall(as_class(chars), _cased(), regex.IGNORECASE | regex.V0))
