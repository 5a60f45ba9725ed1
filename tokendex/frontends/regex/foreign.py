"""What other dialects write, and Python's or ECMA-262's would take in silence for something else.

To `re`, `[[:digit:]]` is one of `[:digt` and then a `]`. To read it as a digit would allow texts that the
user's own validator rejects, so each of these is refused by name.
"""

import re
from typing import NamedTuple

from tokendex.frontends.regex.lazy import LazyRegex

POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t-\r",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}
_POSIX = rf"\[:\^?(?P<posix>(?i:{'|'.join(POSIX_CLASSES)})|[<>]):\]"
_BARE_POSIX = LazyRegex(_POSIX, "[:")
# A doubled sign before other punctuation, as in [$&&*], is only a slip of the hand.
_OPERATION = r"(?:&&|--|~~)(?=[^\W_]|[\[^]|\\[dDsSwWpPqxu])"
_DOUBLED = "&&", "--", "~~"
_MEMBER = LazyRegex(
    rf"{_POSIX}|(?P<collating>\[(?:=\w+=|\.[\w-]+\.)\])|(?P<operation>{_OPERATION})|(?P<end>\])"
    r"|\\[dDsSwW]|\\[pP]\{[\w =&-]*+\}|(?:\\.|.)(?:-(?:\\.|[^\[\]]))?"
)


def _nested_class(depth: int) -> str:
    inner = f"|{_nested_class(depth - 1)}" if depth else ""
    return rf"\[\^?+\]?+(?:[^\\\[\]]|\\.{inner})*+\]"


_AS_NESTED = LazyRegex(_nested_class(4))
_ANY_CHARACTER = LazyRegex(r"\[\^\][*+?{](?:[^\\\[\]]|\\.)*+(?:\[(?!\])|\Z)", "[^]")
_ESCAPED_COUNT = LazyRegex(
    r"(?:(?<=[^\\]\])|(?<=[^\\]\\[dw])|(?<=^\\[dw]))\\\{[0-9]+(?:,[0-9]*)?\\\}",
    *(rf"\{{{digit}" for digit in range(10)),
)
_SPACED_COUNT = LazyRegex(r"\{(?=[0-9,]*+ ) *+[0-9]++ *+(?:, *+[0-9]*+ *+)?\}", "{")
_NAMED_BOUNDARY = LazyRegex(r"\\[bB]\{(?:(?:start|end)(?:-half)?|g|gcb|lb|sb|wb)\}", r"\b{", r"\B{")
_SURROGATES = LazyRegex(
    r"(?!(?i:\\udbff\\udc00-))\\u[dD][89abAB][0-9a-fA-F]{2}\]?\[?\\u[dD][c-fC-F]", r"\ud", r"\uD"
)
# With no anchor and no flag, as in /[a-z]+/, it is as likely a path.
_SLASHES = LazyRegex(
    r"(?:/\^.*/[a-z]*|/.*(?<!\\)\$/[a-z]*|/(?:[^\\/]|\\.)++/(?:ig|mg|igm|(?!\Z)g?i?m?s?u?x?y?))\Z", "/"
)
_SIGNS = (
    LazyRegex(_OPERATION, *_DOUBLED),
    LazyRegex(r"\[\^\][*+?{]", "[^]"),
    _ESCAPED_COUNT,
    _SPACED_COUNT,
    _NAMED_BOUNDARY,
    _SURROGATES,
)
_ESCAPE, _TWO_OPENINGS = LazyRegex(r"\\."), LazyRegex(r"\[\^?\]?[^\[\]]*+\[")


class Foreign(NamedTuple):
    cause: str
    position: int
    remedy: str


def has_foreign_signs(pattern: str) -> bool:
    """True of each regex that is refused here, and of few others. It parses nothing, so a hit can ask."""
    if "[:" in pattern or foreign_literal(pattern) or any(sign.search(pattern) for sign in _SIGNS):
        return True
    return pattern.count("[") > 1 and bool(_TWO_OPENINGS.search(_ESCAPE.compiled.sub("e", pattern)))


def foreign_literal(pattern: str) -> Foreign | None:
    if not _SLASHES.match(pattern):
        return None
    remedy = "Leave out both slashes and write a flag as (?i) at the start, or write [/] for the character"
    return Foreign("The regex is written as /.../flags, whose slashes would be matched as text", 0, remedy)


def foreign_class(pattern: str, start: int) -> Foreign | None:
    """What is foreign about the class whose '[' is at the start."""
    if found := _BARE_POSIX.match(pattern, start):
        return _posix(found)
    if _ANY_CHARACTER.match(pattern, start):
        return None  # ECMA-262's own, or one for `foreign_to_python`.
    first = start + 1 + pattern.startswith("^", start + 1)
    members = pattern[first : pattern.find("]", first + 1) + 1]
    if members and not any(map(members.__contains__, ("[", "\\]", *_DOUBLED))):
        return None
    for found in _MEMBER.compiled.finditer(pattern, first):
        if found["posix"]:
            return _posix(found)
        if found["collating"]:
            return Foreign(f"POSIX's {found[0]} would be misread", found.start(), "List its characters")
        if found["operation"] and found.start() > first:
            remedy = r"List the characters that are left, or use a lookahead, as in (?![aeiou])[a-z]"
            return Foreign(f"The set operation {found[0]} would be misread", found.start(), remedy)
        if found["end"] and found.start() > first:
            return _nested(pattern, start, found.end())
    return None


def _posix(found: re.Match[str]) -> Foreign:
    members = POSIX_CLASSES.get(found["posix"].lower())
    remedy = (
        f"Write [{'^' * ('^' in found[0])}{members}] for its ASCII characters" if members else r"Write \b"
    )
    return Foreign(f"The POSIX class {found[0]} would be misread", found.start(), remedy)


def _nested(pattern: str, start: int, end: int) -> Foreign | None:
    members = pattern[start + 1 : end]
    if "[" not in members or "[\\]" in members:  # As in \[[^[\]]*], where both brackets are members.
        return None
    if (nested := _AS_NESTED.match(pattern, start)) and nested.end() > end:
        remedy = r"Write one class, or \[ for the character. To subtract, write (?![aeiou])[a-z]"
        return Foreign("A class inside a class would be misread", start, remedy)
    return None


def foreign_count(pattern: str, start: int) -> Foreign | None:
    """For a '{' that begins no repeat."""
    if not (start and _SPACED_COUNT.match(pattern, start)):
        return None
    remedy = r"Leave out the spaces, or write \{ for the character"
    return Foreign("A count with spaces would be misread as text", start, remedy)


def foreign_escape(pattern: str, start: int) -> Foreign | None:
    if found := _ESCAPED_COUNT.match(pattern, start):
        remedy = "Leave out the backslashes, or write [{] for the character"
        return Foreign(f"The count {found[0]:.20}, as grep writes it, would be misread", start, remedy)
    if found := _NAMED_BOUNDARY.match(pattern, start):
        return Foreign(f"The boundary {found[0]} would be misread", start, r"Write \b, or a lookaround")
    return None


def foreign_to_python(pattern: str, start: int) -> Foreign | None:
    """What JavaScript means otherwise by the class or the escape at the start."""
    if _ANY_CHARACTER.match(pattern, start):
        return Foreign("JavaScript's [^] would be misread", start, r"Write [\s\S] for any character")
    if _SURROGATES.match(pattern, start):
        remedy = r"Write the whole code point, as in \U0001f600"
        return Foreign("A surrogate pair would be misread as two halves", start, remedy)
    return None
