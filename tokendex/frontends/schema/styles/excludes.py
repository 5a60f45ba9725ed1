"""The strings whose written text holds none of some words."""

import json
import string
from collections.abc import Sequence
from functools import cache

from tokendex.frontends.expression import ANYTHING, EMPTY, QUOTED, Builder, Expr


def texts_without(builder: Builder, words: Sequence[str], plane: int) -> Expr:
    """On the plane QUOTED, that holds however the string is escaped."""
    if plane and any(word[0] in string.hexdigits + "u" or "\\" in word for word in words):
        builder.escape_only_where_needed()
    found = builder.choice([_written_as(builder, word) if plane else builder.literal(word) for word in words])
    return builder.difference(builder.any_text(plane), builder.sequence([ANYTHING, found, ANYTHING]))


@cache
def _escapes() -> list[tuple[str, str]]:
    """Each character that JSON must escape, with each of its spellings."""
    return [
        (char, spelling)
        for char in [*map(chr, range(0x20)), '"', "\\"]
        for spelling in dict.fromkeys([json.dumps(char)[1:-1], f"\\u{ord(char):04x}", f"\\u{ord(char):04X}"])
    ]


def _written_as(builder: Builder, word: str) -> Expr:
    """The runs of decoded characters that may be written so as to hold the word."""
    rests = {len(word): EMPTY}  # By how much of the word has come.
    for at in reversed(range(len(word))):
        char, options = word[at], []
        if char >= " " and char not in '"\\':
            options.append(builder.literal(char, True, rests[at + 1]))
        for escaped, spelling in _escapes() if at == 0 or char == "\\" else ():
            # The word may begin within an escape, and end within one.
            for start in range(len(spelling) if at == 0 else 1) if char in spelling else ():
                part = spelling[start : start + len(word) - at]
                if word.startswith(part, at):
                    options.append(
                        builder.concat(builder.symbol(QUOTED + ord(escaped)), rests[at + len(part)])
                    )
        rests[at] = builder.choice(options)
    return rests[0]
