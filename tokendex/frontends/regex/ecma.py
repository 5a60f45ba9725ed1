"""The regexes of ECMA-262, with its Unicode flag."""

from tokendex.frontends.expression import Builder, CharSet, Expr, charsets
from tokendex.frontends.regex.folding import fold
from tokendex.frontends.regex.foreign import foreign_class, foreign_escape
from tokendex.frontends.regex.lazy import LazyRegex
from tokendex.frontends.regex.parser import ASCII, DOTALL, FLAG_LETTERS, IGNORECASE, MULTILINE, RegexParser
from tokendex.frontends.regex.properties import other_cases

_LINE_ENDS = charsets.of("\n\r\u2028\u2029")
_SPACES = charsets.union(
    _LINE_ENDS, charsets.of("\t\v\f \xa0\u1680\u202f\u205f\u3000\ufeff"), charsets.between("\u2000", "\u200a")
)
_FLAGS_AFTER_CARET = LazyRegex(r"\^(\(\?[is]+\))", "^(?")  # They mean the same before it.
_OPEN_COUNT = LazyRegex(r"\\.|\[(?:[^\\\]]|\\.)*+\]?|(\{,[0-9]*\})")
_SURROGATE_PAIR = LazyRegex(r"u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})", "ud", "uD")
# `[]a]` and `[^]a]` are errors in ECMA-262 or match nothing, and elsewhere their first `]` is a member.
_BRACKET_FIRST = LazyRegex(r"\](?:\[|(?:[^\\\[\]]|\\.)*+)\]", "]")
_NOT_IN_ECMA = tuple("aNU")


def parse(builder: Builder, pattern: str, plane: int, flags: str) -> Expr:
    parser = EcmaParser(builder, pattern, plane)
    parser.flags |= sum({FLAG_LETTERS[letter] for letter in flags})
    return builder.choice(list(map(builder.sequence, parser.branches())))


class EcmaParser(RegexParser):
    """Also takes what schemas borrow from other dialects with one clear meaning, such as `\\A` and `(?i)`."""

    dialect = "ECMA-262"
    is_javascript = True

    def __init__(self, builder: Builder, pattern: str, plane: int) -> None:
        if flags := _FLAGS_AFTER_CARET.match(pattern):
            pattern = f"{flags[1]}^{pattern[flags.end() :]}"
        super().__init__(builder, pattern, ASCII, plane)
        for found in _OPEN_COUNT.compiled.finditer(pattern) if "{," in pattern else ():
            if found[1]:
                self.fail("Engines differ on whether '{,n}' is a repeat", found.start(), "Write {0,n}")

    def folded(self, chars: CharSet) -> CharSet:
        return fold(self.builder, chars, other_cases) if self.flags & IGNORECASE else chars

    def literal(self, code: int) -> Expr:
        return self.chars(self.folded((code, code + 1))) if self.flags & IGNORECASE else super().literal(code)

    def word(self) -> CharSet:
        """Where case is ignored, the two other letters that fold to ASCII are word characters too."""
        return self.folded(super().word())

    def line_end(self) -> Expr:
        return self.chars(_LINE_ENDS)

    def dot(self) -> CharSet:
        return charsets.complement(() if self.flags & DOTALL else _LINE_ENDS)

    def dollar(self, flags: int) -> Expr:
        return super().dollar(flags) if flags & MULTILINE else self.builder.end()

    def escape(self, start: int) -> Expr:
        if self.skip("B"):
            self.reject(foreign_escape(self.pattern, start))
            return self.boundary(holds=False)
        return super().escape(start)

    def character(self, start: int, *, in_class: bool) -> int | CharSet:
        if self.skip("s"):
            return _SPACES
        if self.skip("S"):
            return charsets.complement(_SPACES)
        if self.skip("w"):
            return self.word()
        if self.skip("W"):
            return charsets.complement(self.word())
        if found := self.take(_SURROGATE_PAIR):
            return ord(bytes.fromhex(found[1] + found[2]).decode("utf-16-be"))
        if self.pattern.startswith(_NOT_IN_ECMA, self.position):
            self.fail("An escape is unknown", start, "The syntax is that of ECMA-262")
        return super().character(start, in_class=in_class)

    def property_set(self, name: str, start: int, *, negated: bool) -> CharSet:
        """Other cases are added last, so `(?i:\\P{Lu})` matches `A`."""
        chars = self._property_members(name, start)
        return self.folded(charsets.complement(chars) if negated else chars)

    def class_atom(self, start: int) -> Expr:
        self.reject(foreign_class(self.pattern, start))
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
        chars = self.folded(chars)
        return self.chars(charsets.complement(chars) if negated else chars)
