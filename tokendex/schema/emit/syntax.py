"""JSON's punctuation as expressions, and an estimate of the byte states that each value takes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeVar

from tokendex.automaton import charsets
from tokendex.automaton.charsets import CHARACTERS, QUOTED
from tokendex.automaton.decide import Decider
from tokendex.automaton.expression import EMPTY, NOTHING, UNBOUNDED, Expr, Expressions
from tokendex.automaton.regex import parse_regex
from tokendex.errors import PatternError, SchemaError
from tokendex.schema.ecma import any_text
from tokendex.schema.values import digits

CHARACTER_STATES = 20  # To read any one character of a string, in UTF-8 or as an escape.

_State = TypeVar("_State", bound=Hashable)
Move = tuple[Sequence[Expr], _State]  # The parts of an item or a member, and the state after it.


class Syntax:
    def __init__(self, expressions: Expressions, whitespace: str) -> None:
        self.expressions = expressions
        self.decider = Decider(expressions)
        self._sizes: dict[Expr, int] = {NOTHING: 0}
        self.gap = self._gap(whitespace)
        self.quote = self.token('"')
        self.colon = expressions.sequence([self.gap, self.token(":"), self.gap])
        self._comma = expressions.concat(self.token(","), self.gap)
        self.text = any_text(expressions)
        self._character: Expr = expressions.nodes[self.text][1]
        self._empty: dict[Expr, bool] = {}
        self._others: dict[frozenset[str], Expr] = {}
        self.any_string = self.string(self.text, CHARACTER_STATES)

    def _gap(self, whitespace: str) -> Expr:
        expressions = self.expressions
        if whitespace == " ?":
            return expressions.optional(self.token(" "))
        try:
            gap = expressions.scope(parse_regex(expressions, whitespace))
        except PatternError as error:
            raise SchemaError(f"The schema option whitespace is no regex that can be used. {error}") from None
        blank = expressions.repeat(expressions.chars(charsets.of(" \t\n\r")), 0, None)
        if not self.decider.is_empty(expressions.difference(gap, blank)):
            gap = expressions.intersection([gap, blank])
        if self.decider.is_empty(gap):
            raise SchemaError(
                f"The schema option whitespace={whitespace!r} matches nothing that JSON allows "
                "between tokens. Use spaces, tabs and line ends."
            )
        return gap

    def is_empty(self, expr: Expr) -> bool:
        if expr not in self._empty:
            self._empty[expr] = self.decider.is_empty(expr)
        return self._empty[expr]

    def token(self, char: str) -> Expr:
        return self.expressions.symbol(ord(char))

    def size(self, expr: Expr) -> int:
        return self._sizes.get(expr, 2)

    def sized(self, expr: Expr, size: int) -> Expr:
        self._sizes.setdefault(expr, min(size, UNBOUNDED))
        return expr

    def either(self, options: Iterable[Expr]) -> Expr:
        options = [option for option in options if option != NOTHING]
        if len(options) == 1:
            return options[0]
        return self.sized(self.expressions.choice(options), sum(map(self.size, options)))

    def string(self, content: Expr, size: int) -> Expr:
        expressions = self.expressions
        rest = expressions.block(expressions.concat(content, self.quote))
        return self.sized(expressions.concat(self.quote, rest), size + 1)

    def word(self, text: str, tail: Expr = EMPTY) -> Expr:
        """The text as a string with its quotes, and then the tail."""
        symbol, concat = self.expressions.symbol, self.expressions.concat
        self.expressions.budget.spend(len(text) // 2)
        tail = concat(self.quote, tail)
        for char in reversed(text):
            tail = concat(symbol(QUOTED + ord(char)), tail)
        return concat(self.quote, tail)

    def of_length(self, content: Expr, least: int, most: int | None) -> Expr:
        expressions = self.expressions
        return expressions.intersection([expressions.repeat(self._character, least, most), content])

    def one_of(self, texts: Iterable[str]) -> Expr:
        """What stands between the quotes of any of the texts."""
        return self.expressions.choice([self.expressions.literal(text, quoted=True) for text in texts])

    def with_word(self, trie: Expr, word: Expr) -> Expr:
        """The choice of both, sharing the word's first symbols with those of the trie that begin alike.

        The word is none that the trie holds. Tries that grow from one another share all else, so the keys
        that may come at each of n places take about n states, not n squared.
        """
        expressions = self.expressions
        path: list[tuple[Expr, list[Expr]]] = []
        while True:
            head, rest = expressions.split(word)
            options = {expressions.split(option)[0]: option for option in expressions.options(trie)}
            alike = options.pop(head, None)
            if alike is None or rest == EMPTY:
                trie = expressions.choice((trie, word))
                break
            path.append((head, list(options.values())))
            trie, word = expressions.split(alike)[1], rest
        for head, others in reversed(path):
            trie = expressions.concat(head, trie)
            if others:
                trie = expressions.choice([trie, *others])
        return trie

    def string_other_than(self, words: Iterable[str]) -> Expr:
        if (whole := frozenset(words)) not in self._others:
            self._others[whole] = self._string_other_than(whole) if whole else self.any_string
        return self._others[whole]

    def _string_other_than(self, whole: frozenset[str]) -> Expr:
        expressions, following = self.expressions, dict[str, set[str]]()
        for word in sorted(whole):
            expressions.budget.spend(3 * len(word) + len(word) ** 2 // 256)
            following.setdefault(word, set())
            for length in range(len(word)):
                following.setdefault(word[:length], set()).add(word[length])
        any_rest, rests = expressions.split(self.any_string)[1], dict[str, Expr]()
        leaving: dict[str, Expr] = {}
        for prefix in sorted(following, reverse=True):
            chars = "".join(sorted(following[prefix]))
            if chars not in leaving:
                others = charsets.quoted(charsets.difference(CHARACTERS, charsets.of(chars)))
                leaving[chars] = expressions.concat(expressions.chars(others), any_rest)
            options = [leaving[chars], NOTHING if prefix in whole else self.quote]
            options += [
                expressions.concat(expressions.symbol(QUOTED + ord(c)), rests[prefix + c]) for c in chars
            ]
            rests[prefix] = expressions.choice(options)
        return self.sized(expressions.concat(self.quote, rests[""]), len(rests) + 2 * CHARACTER_STATES)

    def constant(self, value: Any) -> Expr:
        expressions = self.expressions
        if isinstance(value, str):
            return self.sized(self.word(value), len(value) + 2)
        if not isinstance(value, list | dict):
            expressions.budget.spend(10 + len(str(value)) * (1 + len(str(value)) // 100))
            return self.either(self.sized(expressions.literal(text), len(text)) for text in _spellings(value))
        parts = [self.token("[" if isinstance(value, list) else "{"), self.gap]
        for position, element in enumerate(value):
            parts += [self._comma] if position else []
            parts += [self.constant(element), self.gap]
            if isinstance(value, dict):
                parts[-1:] = self.colon, self.constant(value[element]), self.gap
        parts.append(self.token("]" if isinstance(value, list) else "}"))
        return self.sized(expressions.sequence(parts), sum(map(self.size, parts)))

    def after_element(self, may_end: bool, onward: Expr, closer: str) -> Expr:
        """What follows an item or a member: the closer, or a comma and the next."""
        expressions = self.expressions
        more = expressions.concat(self._comma, onward)
        return expressions.concat(
            self.gap, expressions.choice((more, self.token(closer))) if may_end else more
        )

    def container(self, brackets: str, may_be_empty: bool, elements: Expr, size: int) -> Expr:
        expressions = self.expressions
        inside = expressions.choice((elements, self.token(brackets[1]) if may_be_empty else NOTHING))
        rest = expressions.block(expressions.concat(self.gap, inside))
        return self.sized(expressions.concat(self.token(brackets[0]), rest), size + 2)

    def elements(
        self,
        start: _State,
        moves: Callable[[_State], Iterable[Move[_State]]],
        is_final: Callable[[_State], bool],
        closer: str,
    ) -> tuple[Expr, int]:
        """One element or more and the closer, by a machine whose only cycles are loops; and their size."""
        expressions = self.expressions
        known: dict[_State, list[Move[_State]]] = {}
        after: dict[_State, Expr] = {}
        pending, size, first = [start], 0, NOTHING
        while pending:
            state = pending[-1]
            if state not in known:
                known[state] = list(moves(state))
                expressions.budget.spend(12 + 6 * len(known[state]))
                pending += [target for _, target in known[state] if target not in known]
            elif pending.pop() not in after:
                loops = [parts for parts, target in known[state] if target == state]
                exits = [[*parts, after[target]] for parts, target in known[state] if target != state]
                onward = expressions.choice([expressions.sequence(parts) for parts in exits])
                loop = expressions.choice([expressions.sequence(parts) for parts in loops])
                again = expressions.repeat(expressions.sequence([self.gap, self._comma, loop]), 0, None)
                after[state] = expressions.concat(again, self.after_element(is_final(state), onward, closer))
                if after[state] != NOTHING:
                    size += sum(self.size(part) for parts, _ in known[state] for part in parts) + 4
                if state == start:
                    first = expressions.choice((expressions.concat(loop, after[state]), onward))
        return first, size


def _spellings(value: bool | int | Decimal | None) -> list[str]:
    if value is None or isinstance(value, bool):
        return ["null" if value is None else str(value).lower()]
    whole, fraction = digits(Fraction(value))
    sign = "-" if value < 0 else ""
    if isinstance(value, int):
        return [sign + whole]
    shortest = repr(float(value))
    return [f"{sign}{whole}.{fraction or 0}", *([shortest] if Decimal(shortest) == value else [])]
