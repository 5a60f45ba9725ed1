"""The regexes of ECMA-262, with its Unicode flag."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from itertools import groupby

from tokendex.expression import ANYTHING, CHARACTERS, QUOTED, Builder, CharSet, Expr, charsets
from tokendex.regex.parser import ASCII, DOTALL, MULTILINE, RegexParser
from tokendex.regex.unicode import every_code_point

_LINE_ENDS = charsets.of("\n\r\u2028\u2029")
_SPACES = charsets.union(
    _LINE_ENDS, charsets.of("\t\v\f \xa0\u1680\u202f\u205f\u3000\ufeff"), charsets.between("\u2000", "\u200a")
)
_MAY_FOLD_BEYOND_ASCII = charsets.difference(charsets.intersection(CHARACTERS, (128, QUOTED)), _SPACES)
_GROUP_NAME = re.compile(r"\?<[^=!>][^>]*>")
_OPEN_COUNT = re.compile(r"\\.|\[(?:[^\\\]]|\\.)*+\]?|(\{,[0-9]*\})", re.DOTALL)
_CONTROL = re.compile(r"c([A-Za-z])")
_BRACED = re.compile(r"u\{([0-9a-fA-F]{1,6})\}")
_SURROGATE_PAIR = re.compile(r"u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_PROPERTY = re.compile(r"([pP])\{(?:(?:General_Category|gc)=)?([^}]*)\}")
# `[]a]` and `[^]a]` are errors in ECMA-262 or match nothing, and elsewhere their first `]` is a member.
_BRACKET_FIRST = re.compile(r"\](?:\[|(?:[^\\\[\]]|\\.)*+)\]", re.DOTALL)
_NOT_IN_ECMA = re.compile("[aNU]")
_LONG_NAMES = """
    Letter=L Cased_Letter=Lu,Ll,Lt LC=Lu,Ll,Lt Uppercase_Letter=Lu Lowercase_Letter=Ll Titlecase_Letter=Lt
    Modifier_Letter=Lm Other_Letter=Lo Mark=M Combining_Mark=M Nonspacing_Mark=Mn Spacing_Mark=Mc
    Enclosing_Mark=Me Number=N Decimal_Number=Nd digit=Nd Letter_Number=Nl Other_Number=No
    Punctuation=P punct=P
    Connector_Punctuation=Pc Dash_Punctuation=Pd Open_Punctuation=Ps Close_Punctuation=Pe
    Initial_Punctuation=Pi Final_Punctuation=Pf Other_Punctuation=Po Symbol=S Math_Symbol=Sm
    Currency_Symbol=Sc Modifier_Symbol=Sk Other_Symbol=So Separator=Z Space_Separator=Zs Line_Separator=Zl
    Paragraph_Separator=Zp Other=C Control=Cc cntrl=Cc Format=Cf Surrogate=Cs Private_Use=Co Unassigned=Cn
"""
_CATEGORIES = {name: codes.split(",") for name, codes in (pair.split("=") for pair in _LONG_NAMES.split())}
_OTHER_PROPERTIES = {"Any": (0, QUOTED), "ASCII": (0, 128)}


def parse(builder: Builder, pattern: str, plane: int) -> Expr:
    return builder.choice(list(map(builder.sequence, _branches(builder, pattern, plane))))


def _branches(builder: Builder, pattern: str, plane: int) -> list[list[Expr]]:
    parser = EcmaParser(builder, pattern, plane)
    for found in _OPEN_COUNT.finditer(pattern) if "{," in pattern else ():
        if found[1]:
            parser.fail("Engines differ on whether '{,n}' is a repeat", found.start(), "Write {0,n}")
    return parser.branches()


def search(builder: Builder, pattern: str, plane: int) -> Expr:
    text, start, end = builder.any_text(plane), builder.start(), builder.end()
    closed, unclosed = [], []
    for parts in _branches(builder, pattern, plane):
        parts = parts[1:] if parts[:1] == [start] else [text, *parts]
        if parts[-1:] == [end]:
            closed.append(builder.scope(builder.sequence(parts[:-1])))
        else:  # ANYTHING swallows the other attempts once one has matched.
            unclosed.append(builder.scope(builder.sequence([*parts, ANYTHING])))
    if unclosed:
        return builder.intersection([text, builder.choice(closed + unclosed)])
    return builder.choice(closed)


@cache
def _categories() -> dict[str, list[tuple[int, int]]]:
    spans: dict[str, list[tuple[int, int]]] = {}
    start = 0
    for code, run in groupby(map(unicodedata.category, every_code_point())):
        stop = start + len(list(run))
        for name in code, code[0]:
            spans.setdefault(name, []).append((start, stop))
        start = stop
    return spans


class EcmaParser(RegexParser):
    """Also takes what schemas borrow from other dialects with one clear meaning, such as `\\A` and `(?i)`."""

    dialect = "ECMA-262"

    def __init__(self, builder: Builder, pattern: str, plane: int) -> None:
        super().__init__(builder, pattern, ASCII, plane)

    def dot(self) -> CharSet:
        return charsets.complement(() if self.flags & DOTALL else _LINE_ENDS)

    def dollar(self, flags: int) -> Expr:
        return super().dollar(flags) if flags & MULTILINE else self.builder.end()

    def opening(self, start: int) -> str | None:
        return "" if self.take(_GROUP_NAME) else super().opening(start)

    def escape(self, start: int) -> Expr:
        if self.skip("z"):
            return self.builder.end()
        if self.skip("B"):
            return self.boundary(holds=False)
        if self.skip("k<"):
            self.refuse("A back reference", "Write out the texts that the group can match", start)
        return super().escape(start)

    def character(self, start: int, *, in_class: bool) -> int | CharSet:
        if self.skip("s"):
            return _SPACES
        if self.skip("S"):
            return charsets.complement(_SPACES)
        if found := self.take(_PROPERTY):
            chars = self._property(found[2], start)
            return chars if found[1] == "p" else charsets.complement(chars)
        if found := self.take(_CONTROL):
            return ord(found[1]) % 32
        if found := self.take(_SURROGATE_PAIR):
            return ord(bytes.fromhex(found[1] + found[2]).decode("utf-16-be"))
        if found := self.take(_BRACED):
            return self._code_point(int(found[1], 16), QUOTED, start)
        if self.take(_NOT_IN_ECMA):
            self.fail("An escape is unknown", start, "The syntax is that of ECMA-262")
        return super().character(start, in_class=in_class)

    def _property(self, name: str, start: int) -> CharSet:
        if name in _OTHER_PROPERTIES:
            return _OTHER_PROPERTIES[name]
        codes = _CATEGORIES.get(name, [name])
        if codes[0] not in _categories():
            self.refuse("A property other than a general category", "List its characters in a class", start)
        self.builder.spend(500)
        return charsets.from_spans(span for code in codes for span in _categories()[code])

    def character_class(self, start: int) -> CharSet:
        negated, members = self.skip("^"), list[int | CharSet]()
        opens_with_bracket = _BRACKET_FIRST.match(self.pattern, self.position)
        while (opens_with_bracket and not members) or not self.skip("]"):
            here, first = self.position, self._member(start)
            if self.pattern.startswith("-]", self.position) or not self.skip("-"):
                members.append(first)
            elif not isinstance(last := self._member(start), int) or not isinstance(first, int):
                members += first, ord("-"), last
            elif first > last:
                self.fail("A range is malformed", here, "Put its lower character first, or write \\-")
            else:
                members.append((first, last + 1))
        chars = charsets.union(
            *[(member, member + 1) if isinstance(member, int) else member for member in members]
        )
        self.builder.spend(len(members) + len(chars) // 4)
        return charsets.complement(chars) if negated else chars

    def _folded(self, chars: CharSet, source: str) -> Expr:
        # The base class asks `re` about the source, which is in another dialect here.
        negated = source.startswith("[^")
        listed = charsets.complement(chars) if negated else chars
        letters = charsets.intersection(listed, charsets.from_spans([(65, 91), (97, 123)]))
        swapped = [(start ^ 32, (stop - 1 ^ 32) + 1) for start, stop in charsets.spans(letters)]
        if charsets.intersection(listed, _MAY_FOLD_BEYOND_ASCII) not in ((), _MAY_FOLD_BEYOND_ASCII):
            self.refuse("Ignoring case beyond ASCII", "List both cases in a class", self.position)
        listed = charsets.union(listed, charsets.from_spans(swapped))
        for letter, twin in ("k", "\u212a"), ("s", "\u017f"):  # These two fold to ASCII.
            if charsets.intersection(listed, charsets.of(letter)):
                listed = charsets.union(listed, charsets.of(twin))
        return self.chars(charsets.complement(listed) if negated else listed)
