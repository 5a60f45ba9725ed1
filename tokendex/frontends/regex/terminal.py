"""The regexes of a Lark grammar: Python's, but for the classes that llguidance reads as Rust's does."""

import re

from tokendex.frontends.expression import Builder, Expr
from tokendex.frontends.regex.dialects import Laziness
from tokendex.frontends.regex.parser import FLAG_LETTERS, RegexParser

_SET_OPERATION = r"\\.|(\[:\^?[a-z]+:|&&|~~|--[\[\\])"


class TerminalParser(RegexParser):
    def __init__(self, builder: Builder, pattern: str, flags: str) -> None:
        super().__init__(builder, pattern, sum({FLAG_LETTERS[letter] for letter in flags}))
        self._lazy_ends: dict[int, int] = {}  # By branch, where its last lazy repeat ends.

    def alternatives(self) -> list[tuple[Expr, Laziness]]:
        builder, found = self.builder, list[tuple[Expr, Laziness]]()
        for number, parts in enumerate(self.branches()):
            laziness: Laziness = "greedy"
            if number in self._lazy_ends:
                is_last = re.compile(r"\)*(?:\||$)").match(self.pattern, self._lazy_ends[number])
                laziness = "open" if is_last else "closed"
            found.append((builder.sequence(parts), laziness))
        return found

    def repeat_counts(self, char: str, start: int) -> tuple[int, int | None] | None:
        counts = super().repeat_counts(char, start)
        if counts and counts[0] != counts[1] and self.pattern.startswith("?", self.position):
            self._lazy_ends[len(self._stack[0].branches) - 1] = self.position + 1
        return counts

    def _recall(self, start: int) -> Expr | None:
        """A group is read again if it may hold a lazy repeat."""
        return None if self._lazy_ends else super()._recall(start)

    def class_atom(self, start: int) -> Expr:
        atom = super().class_atom(start)
        members = self.pattern[start + 1 : self.position]
        if any(sign in members for sign in ("[:", "&&", "~~", "--")) and any(
            re.findall(_SET_OPERATION, members)
        ):
            cause = "Lark and llguidance differ on a class with [:name:], &&, -- or ~~"
            self.fail(cause, start, "List its characters, each once")
        return atom
