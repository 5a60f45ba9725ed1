"""A parser for the syntax of Python's `re`, and for what other dialects add to it with one clear meaning.

It keeps its own stack, so no nesting is too deep for it.
"""

import re
import sys
import unicodedata
from typing import NoReturn

from tokendex.errors import PatternError
from tokendex.frontends.expression import ANYTHING, EMPTY, QUOTED, Builder, CharSet, Expr, charsets
from tokendex.frontends.regex import foreign
from tokendex.frontends.regex.folding import as_class
from tokendex.frontends.regex.lazy import LazyRegex
from tokendex.frontends.regex.properties import DISPUTED, property_members
from tokendex.frontends.regex.unicode import category, ignoring_case, with_case

ASCII, DOTALL, IGNORECASE, MULTILINE, VERBOSE = map(int, (re.A, re.S, re.I, re.M, re.X))
FLAG_LETTERS = {"a": ASCII, "i": IGNORECASE, "m": MULTILINE, "s": DOTALL, "u": 0, "x": VERBOSE}
SCAN_WORK = 10_000  # To look through every code point for the members of a class.

_SPECIAL = frozenset("\\.[{()*+?^$|")
_PLAIN = re.compile(r"[^\\.\[{()*+?^$|]+")
_WORDS = LazyRegex(rf"(?:{_PLAIN.pattern}+\|)++")  # Whole branches of plain text.
_COMMENT = LazyRegex(r"\?#(?:[^\\)]|\\.)*+\)", "?#")
_FLAGS = LazyRegex(r"\?([aiLmsux]*)(?:-([imsx]+))?([:)])")
_GROUP_NAME = LazyRegex(r"\?P<([^>]*)>", "?P<")
_BORROWED_NAME = LazyRegex(r"\?<[^=!>][^>]*>|\?'\w+'", "?<", "?'")
_QUOTATION = LazyRegex(r"Q(.*?)(?:\\E|\Z)", "Q")
_BRACED = LazyRegex(r"[xuU]\{([0-9a-fA-F]{1,8})\}", "x{", "u{", "U{")
_CONTROL = LazyRegex(r"c([A-Za-z])", "c")
_UNKNOWN_TO_RE = LazyRegex(r"\\(?:[pPce]|[xuU]\{)", "\\")
_HEX = {
    "x": LazyRegex("[0-9a-fA-F]{2}"),
    "u": LazyRegex("[0-9a-fA-F]{4}"),
    "U": LazyRegex("[0-9a-fA-F]{8}"),
}
_OCTAL = LazyRegex("0[0-7]{0,2}|[0-7]{3}", *"01234567")
_OCTAL_IN_CLASS = LazyRegex("[0-7]{1,3}", *"01234567")
_CHARACTER_NAME = LazyRegex(r"\{([^}]*)\}")
_PROPERTY = LazyRegex(r"([pP])(?:([A-Z])|\{([^}]*)\})", "p", "P")
_ASSERTIONS = tuple("AbBZz")
_CONTROLS = {"a": 7, "b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "e": 27}
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_MOST_COUNT = 2**32 - 2  # As in `re`.
# A group or a class of at most this length is parsed once, and found again by its first characters.
_LONGEST_REUSED, _FIRST_CHARACTERS = 200, 5
# A name must be checked at each place, and dialects differ on where a class with a bracket in it ends.
_NOT_REUSED = re.compile(r"\?P<|\[\^?\]|\[[^\[\]]*+\[")
_BACK_REFERENCE = "A back reference", "Write out the texts that the group can match"
_CALL = "A call of a group", "Write the group out again, or use a grammar"
_REFUSED_GROUPS = {
    "?P=": _BACK_REFERENCE,
    "?>": ("An atomic group", "Use a plain group, (?:...)"),
    "?(": ("A conditional group", "Write each case as a branch of its own"),
    "?|": ("A branch reset group", "Use a plain group, (?:...)"),
    **dict.fromkeys(("?R", "?&", "?P>", *(f"?{digit}" for digit in range(10))), _CALL),
}
_REFUSED_ESCAPES = {
    "h": ("Engines differ on whether \\h is a space or a hex digit", "Write [ \\t] or [0-9a-fA-F]"),
    "H": ("Engines differ on whether \\H leaves out spaces or hex digits", "Write [^ \\t] or [^0-9a-fA-F]"),
    "R": ("Engines differ on the line ends of \\R", "Write (?:\\r\\n|[\\r\\n])"),
    "X": ("A grapheme cluster, \\X, cannot be enforced", "Write \\P{M}\\p{M}* for a letter with its marks"),
    "K": ("\\K only moves the start of a search's result", "Leave it out"),
    "G": ("\\G is where an earlier search ended", "Leave it out"),
    "Q": ("\\Q...\\E cannot stand in a class", "Put a backslash before each sign"),
    "k": (f"{_BACK_REFERENCE[0]} cannot be enforced", _BACK_REFERENCE[1]),
    "g": ("A back reference or a call of a group, \\g, cannot be enforced", _CALL[1]),
}

# What came last in a branch, which decides whether a repeat may follow.
_ATOM, _ANCHOR, _REPEAT = range(3)


class _Group:
    __slots__ = ("branches", "opening", "outer_flags", "position")

    def __init__(self, position: int, opening: str, outer_flags: int) -> None:
        self.position, self.outer_flags = position, outer_flags
        self.opening = opening  # "?=", "?!", "?<=", "?<!", or "" for a group that only groups.
        self.branches: list[list[Expr]] = [[]]


def parse(builder: Builder, pattern: str) -> Expr:
    parser = RegexParser(builder, pattern)
    branches = parser.branches()
    ends = (builder.end(), parser.dollar(0), parser.dollar(MULTILINE)) if "$" in pattern else ()
    for branch in branches:  # These anchors always hold, and would only slow the derivatives.
        if branch and branch[0] == builder.start():
            del branch[0]
        if branch and branch[-1] in ends:
            del branch[-1]
    return builder.choice(list(map(builder.sequence, branches)))


class RegexParser:
    """Another dialect overrides these attributes, and the methods that read its own constructs."""

    dialect = "Python's re"
    plain_if_verbose = LazyRegex(r"[^\\.\[{()*+?^$|# \t\n\r\v\f]+")
    ignored_if_verbose = LazyRegex(r"[ \t\n\r\v\f]+|#(?:[^\\\n]|\\.)*+")
    counts = LazyRegex(r"([0-9]+)\}|([0-9]*),([0-9]*)\}")
    is_javascript = False
    repeats_anything = False  # Whether an anchor or a repeat can be repeated.

    def __init__(self, builder: Builder, pattern: str, flags: int = 0, plane: int = 0) -> None:
        self.builder, self.pattern, self.flags = builder, pattern, flags
        self.plane = plane  # 0, or QUOTED for the content of a JSON string.
        self.position = 0
        self._names: set[str] = set()
        self._stack = [_Group(0, "", flags)]
        self._global_letters: set[str] = set()
        self._known_literals: dict[int, dict[str, Expr]] = {}  # By flags.
        self._known_atoms: dict[tuple[int, str], tuple[str, Expr]] = {}

    def branches(self) -> list[list[Expr]]:
        """The outermost alternatives, each as the list of its parts."""
        pattern, stack, last = self.pattern, self._stack, _ANCHOR
        self.builder.spend(len(pattern) // 2)
        self.reject(foreign.foreign_literal(pattern))
        while (start := self.position) < len(pattern):
            self.builder.spend(2)
            parts, verbose = stack[-1].branches[-1], self.flags & VERBOSE
            char = pattern[start]
            if char not in _SPECIAL and (plain := self.take(self.plain_if_verbose if verbose else _PLAIN)):
                parts += self._literals(plain[0])
                last = _ATOM
                continue
            if verbose and self.take(self.ignored_if_verbose):
                continue
            self.position += 1
            if char == "|":
                if not verbose and (words := self.take(_WORDS)):
                    stack[-1].branches += self._words(words[0][:-1].split("|"))
                stack[-1].branches.append([])
                last = _ANCHOR
            elif char == "\\" and (quotation := self.take(_QUOTATION)):
                parts += self._literals(quotation[1])
                last = _ATOM if quotation[1] else last
            elif char in "([" and (known := self._recall(start)) is not None:
                parts.append(known)
                last = _ATOM
            elif char == "(":
                if not self.take(_COMMENT):
                    self._open(start)
                    last = _ANCHOR
            elif char == ")":
                self._close(start)
                last = _ATOM
            elif counts := self.repeat_counts(char, start):
                if last != _ATOM and not (self.repeats_anything and parts):
                    cause = (
                        "A repeat follows another" if last == _REPEAT else "A repeat has nothing to repeat"
                    )
                    self.fail(
                        cause, start, f"Put what repeats in a group, or write \\{char} for the character"
                    )
                if not self.skip("?") and not self.repeats_anything and self.skip("+"):
                    self.refuse("A possessive repeat", "Leave out its '+'", start)
                parts[-1], last = self.builder.repeat(parts[-1], *counts), _REPEAT
            else:
                parts.append(self._atom(char, start))
                is_anchor = char in "^$" or (char == "\\" and pattern[start + 1] in _ASSERTIONS)
                last = _ANCHOR if is_anchor else _ATOM
        if len(stack) > 1:
            self.fail(
                "A '(' is never closed", stack[-1].position, "Add a ')', or write \\( for the character"
            )
        return stack[0].branches

    def take(self, token: re.Pattern[str] | LazyRegex) -> re.Match[str] | None:
        if found := token.match(self.pattern, self.position):
            self.position = found.end()
        return found

    def skip(self, text: str) -> bool:
        if found := self.pattern.startswith(text, self.position):
            self.position += len(text)
        return found

    def fail(self, cause: str, position: int, remedy: str) -> NoReturn:
        near = self.pattern[position : position + 20]
        raise PatternError(
            cause, position, place=f"position {position} of the regex ({near!r})", remedy=remedy
        )

    def refuse(self, construct: str, remedy: str, position: int) -> NoReturn:
        self.fail(f"{construct} cannot be enforced", position, remedy)

    def reject(self, found: foreign.Foreign | None) -> None:
        if found:
            self.fail(*found)

    def chars(self, chars: CharSet) -> Expr:
        return self.builder.chars(charsets.quoted(chars) if self.plane else chars)

    def literal(self, code: int) -> Expr:
        if self.flags & IGNORECASE:
            return self.chars(self._folded((code, code + 1), re.escape(chr(code))))
        return self.builder.symbol(self.plane + code)

    def _literals(self, text: str) -> list[Expr]:
        known = self._known_literals.setdefault(self.flags, {})
        try:
            return list(map(known.__getitem__, text))
        except KeyError:
            return [known.get(char) or known.setdefault(char, self.literal(ord(char))) for char in text]

    def _words(self, words: list[str]) -> list[list[Expr]]:
        if self.flags & IGNORECASE:
            return list(map(self._literals, words))
        literal, quoted = self.builder.literal, bool(self.plane)
        return [[literal(word, quoted)] for word in words]

    def _recall(self, start: int) -> Expr | None:
        known = self._known_atoms.get((self.flags, self.pattern[start : start + _FIRST_CHARACTERS]))
        if known is None or not self.pattern.startswith(known[0], start):
            return None
        self.position = start + len(known[0])
        return known[1]

    def _remember(self, start: int, atom: Expr) -> Expr:
        if self.position - start <= _LONGEST_REUSED and not _NOT_REUSED.search(
            self.pattern, start, self.position
        ):
            key = self.flags, self.pattern[start : start + _FIRST_CHARACTERS]
            self._known_atoms[key] = self.pattern[start : self.position], atom
        return atom

    def _folded(self, chars: CharSet, source: str) -> CharSet:
        if len(source) < 3 and source.isascii():
            self.builder.spend(10)
        else:  # `re` folds a range one character at a time.
            widths = [min(stop, 0x10000) - min(start, 0x10000) for start, stop in charsets.spans(chars)]
            width = min(sum(widths), 0x10000 - sum(widths)) if source.startswith("[^") else sum(widths)
            self.builder.spend(200 + 2 * len(source) + len(chars) + width // 8)
        return ignoring_case(chars, source, bool(self.flags & ASCII))

    def _folded_by_members(self, chars: CharSet, *, negated: bool = False) -> CharSet:
        """For a set that `re` cannot read, such as one with a property."""
        cased = with_case(charsets.complement(chars) if negated else chars)
        self.builder.spend(5 * len(cased))
        return self._folded(chars, as_class(cased, negated=negated)) if cased else chars

    def _atom(self, char: str, start: int) -> Expr:
        if char == "[":
            return self._remember(start, self.class_atom(start))
        if char == "\\":
            return self.escape(start)
        if char == "{":
            self.reject(foreign.foreign_count(self.pattern, start))
        if char == ".":
            return self.chars(self.dot())
        if char == "$":
            return self.dollar(self.flags)
        if char == "^":
            return self.caret()
        return self.literal(ord(char))

    def dot(self) -> CharSet:
        return charsets.complement(() if self.flags & DOTALL else charsets.of("\n"))

    def caret(self) -> Expr:
        lines = [self.builder.behind(self.line_end())] if self.flags & MULTILINE else []
        return self.builder.choice([self.builder.start(), *lines])

    def line_end(self) -> Expr:
        return self.builder.symbol(self.plane + 10)

    def dollar(self, flags: int) -> Expr:
        builder = self.builder
        newline = builder.concat(self.line_end(), ANYTHING if flags & MULTILINE else EMPTY)
        return builder.ahead(builder.optional(newline))

    def repeat_counts(self, char: str, start: int) -> tuple[int, int | None] | None:
        if char != "{":
            return _REPEATS.get(char)
        if not (found := self.take(self.counts)):
            return None
        texts = (found[1], found[1]) if found[1] else (found[2] or "0", found[3])
        least, most = (int(text.lstrip("0")[:11] or 0) for text in texts)
        if max(least, most) > _MOST_COUNT:
            self.fail("A repeat's count is too large", start, "Use * or + for any number")
        if texts[1] and least > most:
            self.fail("A repeat's least count is above its most", start, "Swap them")
        return least, most if texts[1] else None

    def _open(self, start: int) -> None:
        outer_flags = self.flags
        if (opening := self.opening(start)) is not None:
            self._stack.append(_Group(start, opening, outer_flags))

    def opening(self, start: int) -> str | None:
        """Read what follows a '('. None if it sets flags and opens no group."""
        if not self.pattern.startswith("?", self.position) or self.skip("?:"):
            return ""
        for lookaround in "?=", "?!", "?<=", "?<!":
            if self.skip(lookaround):
                return lookaround
        for refused, (construct, remedy) in _REFUSED_GROUPS.items():
            if self.skip(refused):
                self.refuse(construct, remedy, start)
        if self.take(_BORROWED_NAME):
            return ""
        if name := self.take(_GROUP_NAME):
            if not name[1].isidentifier() or name[1] in self._names:
                self.fail("A group's name is malformed or taken", start, "Give each group its own identifier")
            self._names.add(name[1])
            return ""
        if not (flags := self.take(_FLAGS)) or flags[0] == "?)":
            self.fail(
                "A group has an unknown or unfinished form", start, f"The syntax is that of {self.dialect}"
            )
        return self._set_flags(flags[1], flags[2] or "", flags[3] == ")", start)

    def _set_flags(self, on: str, off: str, is_global: bool, start: int) -> str | None:
        if is_global:
            if off or len(self._stack) > 1 or self._stack[0].branches != [[]]:
                self.fail("Global flags can only be set, and only at the start", start, "Use (?flags:...)")
            self._global_letters.update(on)
            on = "".join(self._global_letters)
        if "L" in on or ("a" in on and "u" in on) or set(on) & set(off):
            self.fail("The flags clash, or name a locale", start, "Use either 'a' or 'u', and each flag once")
        self.flags |= sum({FLAG_LETTERS[letter] for letter in on})
        self.flags &= ~sum({FLAG_LETTERS[letter] for letter in off}, ASCII * ("u" in on))
        return None if is_global else ""

    def _close(self, start: int) -> None:
        if len(self._stack) == 1:
            self.fail("A ')' closes no group", start, "Write \\) for the character")
        builder, group = self.builder, self._stack.pop()
        self.flags = group.outer_flags
        body = builder.choice(list(map(builder.sequence, group.branches)))
        if group.opening in ("?=", "?!"):
            rest = builder.concat(body, ANYTHING)
            body = builder.ahead(rest if group.opening == "?=" else builder.complement(rest))
        elif group.opening and builder.is_assertion(body):  # It holds here or not, from either side.
            if group.opening == "?<!":
                body = builder.ahead(builder.complement(builder.concat(body, ANYTHING)))
        elif group.opening:
            chars = builder.one_symbol(body)
            if chars is None:
                construct = "A lookbehind of other than one character"
                self.refuse(construct, "Put a lookahead before that text instead", group.position)
            body = builder.behind(chars, negated=group.opening == "?<!")
        self._stack[-1].branches[-1].append(self._remember(group.position, body))

    def escape(self, start: int) -> Expr:
        """Read what follows a backslash outside a class."""
        if self.pattern.startswith(_ASSERTIONS, self.position):
            return self._assertion(start)
        self.reject(foreign.foreign_escape(self.pattern, start))
        found = self.character(start, in_class=False)
        return self.literal(found) if isinstance(found, int) else self.chars(found)

    def _assertion(self, start: int) -> Expr:
        if self.skip("A"):
            return self.builder.start()
        if self.skip("Z") or self.skip("z"):
            return self.builder.end()
        self.reject(foreign.foreign_escape(self.pattern, start))
        if self.skip("b"):
            return self.boundary(holds=True)
        self.position += 1
        # Before Python 3.14, \B does not match the empty text.
        empty = self.builder.sequence([self.builder.start(), self.builder.end()])
        other = ANYTHING if sys.version_info >= (3, 14) else self.builder.complement(empty)
        return self.builder.concat(self.builder.ahead(other), self.boundary(holds=False))

    def word(self) -> CharSet:
        return category("w", bool(self.flags & ASCII))

    def boundary(self, *, holds: bool) -> Expr:
        builder = self.builder
        word = self.chars(self.word())
        before_word = builder.concat(word, ANYTHING)
        rests = before_word, builder.complement(before_word)
        return builder.choice(
            builder.concat(builder.behind(word, negated=negated), builder.ahead(rest))
            for negated, rest in zip((holds, not holds), rests, strict=True)
        )

    def character(self, start: int, *, in_class: bool) -> int | CharSet:
        """Read the code point or the category that follows a backslash."""
        char = self.pattern[self.position : self.position + 1]
        if char and char in "dDsSwW":
            self.position += 1
            return category(char, bool(self.flags & ASCII))
        if char and not char.isalnum():
            self.position += 1
            return ord(char)
        if octal := self.take(_OCTAL_IN_CLASS if in_class else _OCTAL):
            return self._code_point(int(octal[0], 8), 0x100, start)
        if found := self.take(_PROPERTY):
            return self.property_set(found[2] or found[3], start, negated=found[1] == "P")
        if found := self.take(_BRACED):
            return self._code_point(int(found[1], 16), QUOTED, start)
        if found := self.take(_CONTROL):
            return ord(found[1]) % 32
        self.position += 1
        if not char:
            self.fail("A backslash ends the pattern", start, "Write two for the character")
        if char in _HEX and (digits := self.take(_HEX[char])):
            if char == "u" and not self.is_javascript:
                self.reject(foreign.foreign_to_python(self.pattern, start))
            return self._code_point(int(digits[0], 16), QUOTED, start)
        if char == "N" and (name := self.take(_CHARACTER_NAME)):
            try:
                return ord(unicodedata.lookup(name[1]))
            except (KeyError, TypeError, UnicodeError):
                self.fail("No one character has this name", start, "Write its code point, as in \\u00e9")
        if char in "123456789" and not in_class:
            self.refuse(*_BACK_REFERENCE, start)
        if char in _REFUSED_ESCAPES:
            self.fail(_REFUSED_ESCAPES[char][0], start, _REFUSED_ESCAPES[char][1])
        if char not in _CONTROLS and char.isascii() and char.isalnum():
            self.fail("An escape is unknown or unfinished", start, f"The syntax is that of {self.dialect}")
        return _CONTROLS.get(char, ord(char))

    def property_set(self, name: str, start: int, *, negated: bool) -> CharSet:
        chars = self._property_members(name, start)
        if self.flags & IGNORECASE:
            chars = self._folded_by_members(chars)
        return charsets.complement(chars) if negated else chars

    def _property_members(self, name: str, start: int) -> CharSet:
        if name in DISPUTED:
            self.fail(
                f"Engines differ on whether {name} is only ASCII", start, "List its characters in a class"
            )
        self.builder.spend_once(("property", name), SCAN_WORK)
        if (chars := property_members(name)) is None:
            remedy = "Name a category, a script or a binary property, as in \\p{Lu}, \\p{Han} or \\p{Emoji}"
            self.fail("A Unicode property is unknown", start, remedy)
        self.builder.spend(len(chars) // 4)
        return chars

    def _code_point(self, code: int, stop: int, start: int) -> int:
        if code >= stop:
            self.fail("An escape's value is out of range", start, f"Keep it below {stop:#x}")
        return code

    def class_atom(self, start: int) -> Expr:
        """Read what follows a '['."""
        chars = self._class_members(start)
        if not self.flags & IGNORECASE:
            return self.chars(chars)
        source = self.pattern[start : self.position]
        if _UNKNOWN_TO_RE.search(source.replace("\\\\", "")):
            return self.chars(self._folded_by_members(chars, negated=source.startswith("[^")))
        return self.chars(self._folded(chars, source))

    def _class_members(self, start: int) -> CharSet:
        self.reject(
            foreign.foreign_to_python(self.pattern, start) or foreign.foreign_class(self.pattern, start)
        )
        negated, ranges = self.skip("^"), list[tuple[int, int]]()
        while not (ranges and self.skip("]")):
            here, first = self.position, self._member(start)
            if not self.pattern.startswith("-]", self.position) and self.skip("-"):
                last = self._member(start)
                if not isinstance(first, int) or not isinstance(last, int) or first > last:
                    self.fail("A range is malformed", here, "Put its lower character first, or write \\-")
                ranges.append((first, last + 1))
            elif isinstance(first, int):
                ranges.append((first, first + 1))
            else:
                self.builder.spend(len(first) // 4)
                ranges += charsets.spans(first)
        chars = charsets.from_spans(ranges)
        return charsets.complement(chars) if negated else chars

    def _member(self, start: int) -> int | CharSet:
        if self.position >= len(self.pattern):
            self.fail("A '[' is never closed", start, "Add a ']', or write \\[ for the character")
        self.builder.spend(3)
        self.position += 1
        char = self.pattern[self.position - 1]
        return self.character(self.position - 1, in_class=True) if char == "\\" else ord(char)
