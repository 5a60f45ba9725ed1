"""The regexes of Rust's `regex` crate, which is Pydantic's own engine.

Pydantic has compiled each pattern before it comes here, so some that the crate rejects are let through.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from tokendex.frontends.expression import ANYTHING, QUOTED, CharSet, Expr, charsets
from tokendex.frontends.regex.folding import fold, fold_ascii
from tokendex.frontends.regex.foreign import POSIX_CLASSES
from tokendex.frontends.regex.lazy import LazyRegex
from tokendex.frontends.regex.parser import (
    ASCII,
    DOTALL,
    IGNORECASE,
    MULTILINE,
    SCAN_WORK,
    VERBOSE,
    RegexParser,
)
from tokendex.frontends.regex.rust_tables import members, other_cases
from tokendex.frontends.regex.unicode import category

_CRLF = 1 << 16
_FLAG_LETTERS = {"i": IGNORECASE, "m": MULTILINE, "s": DOTALL, "x": VERBOSE, "R": _CRLF, "U": 0, "u": 0}
_SPACE = "\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_IGNORED = LazyRegex(f"(?:[{_SPACE}]|#[^\n]*)++")
_COUNTS = LazyRegex(r"\s*([0-9]+)\s*\}|\s*([0-9]+)\s*,\s*([0-9]*)\s*\}")
_FLAGS = re.compile(r"\?([imsxRUu]*)(?:-([imsxRUu]+))?([:)])")
_GROUP_NAME = re.compile(r"\?P?<[^=!>][^>]*>")
_HEX = re.compile(r"[xuU]\{([0-9a-fA-F]+)\}|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})")
_CLASS_ESCAPE = re.compile(r"[dDsSwW]|[pP](?:[A-Za-z]|\{[^}]*\})")
_WORD_EDGE = re.compile(r"[<>]|b\{(start|end)(-half)?\}")
_POSIX = re.compile(r"\[:(\^?)([a-z]+):\]")
_ASCII = "".join(map(chr, range(128)))
_Operation = Callable[[CharSet, CharSet], CharSet]
_OPERATIONS: dict[str, _Operation] = {
    "&&": charsets.intersection,
    "--": charsets.difference,
    "~~": lambda left, right: tuple(sorted(set(left) ^ set(right))),
}


@dataclass(slots=True)
class _Class:
    """A class that is being read. Its members are the right operand of its last operation."""

    negated: bool
    members: list[CharSet] = field(default_factory=list)
    left: CharSet = ()
    operation: _Operation = charsets.union


class RustParser(RegexParser):
    dialect = "Rust's regex crate, which Pydantic uses"
    plain_if_verbose = LazyRegex(rf"[^\\.\[{{()*+?^$|#{_SPACE}]+")
    ignored_if_verbose = _IGNORED
    counts = _COUNTS
    repeats_anything = True

    def _skip_ignored(self) -> None:
        if self.flags & VERBOSE:
            self.take(_IGNORED)

    def repeat_counts(self, char: str, start: int) -> tuple[int, int | None] | None:
        counts = super().repeat_counts(char, start)
        if char == "{":
            if counts is None:
                self.fail("A count is not of the form {m,n}", start, "Write \\{ for the character")
            self._skip_ignored()
        return counts

    def opening(self, start: int) -> str | None:
        if self.take(_GROUP_NAME):
            return ""
        if not (flags := self.take(_FLAGS)):
            return super().opening(start)
        on, off = flags[1], flags[2] or ""
        self.flags |= sum({_FLAG_LETTERS[letter] for letter in on}, ASCII * ("u" in off))
        self.flags &= ~sum({_FLAG_LETTERS[letter] for letter in off}, ASCII * ("u" in on))
        return None if flags[3] == ")" else ""

    def dot(self) -> CharSet:
        line_ends = "\r\n" if self.flags & _CRLF else "\n"
        return charsets.complement(() if self.flags & DOTALL else charsets.of(line_ends))

    def caret(self) -> Expr:
        if not (self.flags & MULTILINE and self.flags & _CRLF):
            return super().caret()
        builder = self.builder
        no_feed = builder.ahead(builder.complement(builder.concat(self.literal(10), ANYTHING)))
        return builder.choice((super().caret(), builder.concat(builder.behind(self.literal(13)), no_feed)))

    def dollar(self, flags: int) -> Expr:
        builder = self.builder
        if not flags & MULTILINE:
            return builder.end()
        if not flags & _CRLF:
            return super().dollar(flags)
        at_return = builder.ahead(builder.optional(builder.concat(self.literal(13), ANYTHING)))
        no_return = builder.behind(self.literal(13), negated=True)
        return builder.choice((at_return, builder.concat(no_return, super().dollar(flags))))

    def escape(self, start: int) -> Expr:
        builder = self.builder
        if self.skip("B"):
            return self.boundary(holds=False)
        if not (edge := self.take(_WORD_EDGE)):
            return super().escape(start)
        word, is_start = self.chars(self.word()), edge[0] == "<" or edge[1] == "start"
        before_word = builder.concat(word, ANYTHING)
        behind = builder.behind(word, negated=is_start)
        ahead = builder.ahead(before_word if is_start else builder.complement(before_word))
        if edge[2]:
            return behind if is_start else ahead
        return builder.concat(behind, ahead)

    def word(self) -> CharSet:
        return self._named("w", self.position)

    def folded(self, chars: CharSet) -> CharSet:
        if not self.flags & IGNORECASE:
            return chars
        return fold_ascii(chars) if self.flags & ASCII else fold(self.builder, chars, other_cases)

    def literal(self, code: int) -> Expr:
        return self.chars(self.folded((code, code + 1)))

    def character(self, start: int, *, in_class: bool) -> int | CharSet:
        if found := self.take(_CLASS_ESCAPE):
            return self._named(found[0], start)
        if found := self.take(_HEX):
            return self._code_point(int("".join(found.groups("")), 16), QUOTED, start)
        return super().character(start, in_class=in_class)

    def _named(self, escape: str, start: int) -> CharSet:
        if self.flags & ASCII and len(escape) == 1:
            return category(escape, True)
        # The opposite of a class is taken after its other cases are added.
        query, negated = f"\\{escape[0].lower()}{escape[1:]}", escape[0].isupper()
        if "!=" in query:
            self.refuse("A property with '!='", "Write \\P{name=value}", start)
        self.builder.spend_once((self.dialect, query), 3 * SCAN_WORK)
        if (chars := members(query)) is None:
            self.fail("A Unicode property is unknown", start, f"The syntax is that of {self.dialect}")
        self.builder.spend(len(chars) // 4)
        if len(escape) > 1:
            chars = self.folded(chars)
        return charsets.complement(chars) if negated else chars

    def class_atom(self, start: int) -> Expr:
        stack = [self._open_class()]
        while True:
            self._skip_ignored()
            inner, here = stack[-1], self.position
            if (posix := _POSIX.match(self.pattern, here)) and (listed := POSIX_CLASSES.get(posix[2])):
                chars = self.folded(charsets.of(re.findall(f"[{listed}]", _ASCII)))
                inner.members.append(charsets.complement(chars) if posix[1] else chars)
                self.position = posix.end()
            elif self.skip("["):
                stack.append(self._open_class())
            elif operation := _OPERATIONS.get(self.pattern[here : here + 2]):
                stack[-1] = _Class(inner.negated, [], self._evaluated(inner), operation)
                self.position += 2
            elif self.skip("]"):
                chars = self._evaluated(stack.pop())
                chars = charsets.complement(chars) if inner.negated else chars
                if not stack:
                    return self.chars(chars)
                stack[-1].members.append(chars)
            else:
                inner.members.append(self._range(start))

    def _open_class(self) -> _Class:
        self._skip_ignored()
        opened = _Class(self.skip("^"))
        self._skip_ignored()
        while self.skip("-"):
            opened.members.append(charsets.of("-"))
            self._skip_ignored()
        if not opened.members and self.skip("]"):
            opened.members.append(charsets.of("]"))
        return opened

    def _evaluated(self, opened: _Class) -> CharSet:
        self.builder.spend(5 + len(opened.left) + sum(map(len, opened.members)) // 2)
        return opened.operation(opened.left, charsets.union(*opened.members))

    def _range(self, start: int) -> CharSet:
        here, first = self.position, self._member(start)
        if not isinstance(first, int):
            return first
        self._skip_ignored()
        dash = self.position
        if self.skip("-"):
            self._skip_ignored()
            if not self.pattern.startswith(("]", "-"), self.position):
                if not isinstance(last := self._member(start), int) or first > last:
                    self.fail("A range is malformed", here, "Put its lower character first, or write \\-")
                return self.folded((first, last + 1))
        self.position = dash
        return self.folded((first, first + 1))
