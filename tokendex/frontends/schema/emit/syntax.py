"""JSON's punctuation as expressions. The notations of a tool's arguments override some of it.

The *inside* of an array or an object is what follows its opening bracket and the gap after that.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from tokendex.errors import PatternError, SchemaError, parts_of
from tokendex.frontends.expression import EMPTY, NOTHING, QUOTED, Builder, Expr, charsets
from tokendex.frontends.regex import parse_regex, search_pattern
from tokendex.frontends.schema.logic import Formula, Place, refusal
from tokendex.frontends.schema.values import ARRAY, OBJECT, digits

OPENERS = {ARRAY: "[", OBJECT: "{"}

_INDENT, _BLANKS = charsets.of(" \t"), charsets.of(" \t\n\r")
_MOST_INDENT = 160  # Forty levels of four spaces. With no bound, a model could write spaces for ever.

_State = TypeVar("_State", bound=Hashable)
Move = tuple[Expr, Expr, _State]  # A comma and its gap, an item or a member, and the state after it.


class Run(NamedTuple):
    """The last elements of an array or an object, where nothing changes but their count."""

    comma: Expr
    element: Expr
    least: int
    most: int | None


class Member(NamedTuple):
    """Of an object whose keys come in any order."""

    head: Expr  # A listed key with its quotes, or the opening quote of an extra one.
    tail: Expr


def search(builder: Builder, pattern: str, place: Place, plane: int = QUOTED) -> Expr:
    """The texts in which a schema's pattern finds a match."""
    try:
        return search_pattern(builder, pattern, plane)
    except PatternError as error:
        raise refusal(place, "", "change the pattern", str(error)[:-1]) from None


class Syntax:
    plane = QUOTED  # Of the characters of strings and keys.
    is_json = True  # The uniqueness checker reads nothing else.

    def __init__(self, builder: Builder, whitespace: str | None, key_order: str) -> None:
        self.builder, self.key_order, self.keys_move = builder, key_order, key_order != "schema"
        self._guards: dict[tuple[str, int, Expr, Expr], Expr] = {}
        beside_colon = self._gap(" ?" if whitespace is None else whitespace)
        self.gap = (
            beside_colon if whitespace is not None else builder.choice((beside_colon, self._new_line()))
        )
        self.quote = self.before_key = builder.literal('"')
        self.colon = builder.sequence([beside_colon, builder.literal(":"), beside_colon])
        self.comma = builder.literal(",", False, self.gap)
        self.character = builder.any_character(self.plane)
        self.text = builder.any_text(self.plane)
        self.any_string = self.string(self.text)
        self._after_keys: dict[Expr, Expr] = {}  # By value.

    def _new_line(self) -> Expr:
        builder = self.builder
        return builder.literal("\n", False, builder.repeat(builder.chars(_INDENT), 0, _MOST_INDENT))

    def _gap(self, whitespace: str) -> Expr:
        builder = self.builder
        if whitespace == " ?":
            return builder.optional(builder.literal(" "))
        try:
            gap = builder.scope(parse_regex(builder, whitespace))
        except PatternError as error:
            raise SchemaError(
                "The schema option whitespace is no regex that can be used", **parts_of(error)
            ) from None
        blank = builder.repeat(builder.chars(_BLANKS), 0, None)
        if not builder.is_empty(builder.difference(gap, blank)):
            gap = builder.intersection([gap, blank])
        if builder.is_empty(gap):
            raise SchemaError(
                f"The schema option whitespace={whitespace!r} matches nothing that JSON allows between "
                "tokens",
                remedy="Use spaces, tabs and line ends",
            )
        return gap

    def string(self, content: Expr) -> Expr:
        return self.builder.concat(self.quote, self.after_quote(content))

    def after_quote(self, content: Expr) -> Expr:
        return self.builder.block(self.builder.concat(content, self.quote))

    def opened(self, domain: int, rest: Expr) -> Expr:
        """An array or an object, from what follows its opening bracket."""
        return self.builder.literal(OPENERS[domain], False, rest)

    def closer(self, domain: int) -> Expr:
        return self.builder.literal("]" if domain == ARRAY else "}")

    def guard(self, punctuation: str, count: int = 0, sample: Expr = NOTHING, floor: Expr = NOTHING) -> Expr:
        """The character, where the uniqueness checker sees to it that no item or key repeats."""
        if (key := (punctuation, count, sample, floor)) not in self._guards:
            self._guards[key] = self.builder.guard(*key)
        return self._guards[key]

    def due(self, punctuation: str, element: Expr, count: int, floor: Expr = NOTHING) -> Expr:
        """The guard before an item, or of a key's opening quote, that may have to be any of so many."""
        opener, closer = "[]" if punctuation == "," else "{}"
        comma = self.builder.concat(self.guard(","), self.gap)
        elements = self.run(Run(comma, element, 0, None), self.guard(closer, 1))
        return self.guard(punctuation, count, self.builder.concat(self.guard(opener), elements), floor)

    @property
    def has_due_elements(self) -> bool:
        return bool(self._guards) and any(count > 1 for _, count, *_ in self._guards)

    def word(self, text: str, tail: Expr = EMPTY) -> Expr:
        """The text as a string with its quotes, and then the tail."""
        builder = self.builder
        rest = self.quote if tail == EMPTY else builder.concat(self.quote, tail)
        return builder.concat(self.quote, builder.literal(text, True, rest))

    def keyed(self, key: str, rest: Expr) -> Expr:
        """A listed key, and then the rest."""
        return self.word(key, rest)

    def after_key(self, key: str, value: Expr, rest: Expr = EMPTY) -> Expr:
        """The colon and the value of a listed key, and then the rest.

        As a rule, they have the same states after every key with such a value. The masks there are costly.
        """
        builder = self.builder
        if (call := self._after_keys.get(value)) is None:
            call = self._after_keys[value] = builder.rule(builder.concat(self.colon, value))
        return call if rest == EMPTY else builder.concat(call, rest)

    def writable_keys(self, keys: Formula, texts: Expr) -> Expr:
        """Those of the texts that can be an unlisted key of this set."""
        return texts

    def unlisted_key(self, content: Expr) -> Expr:
        """What stands between `before_key` and the colon."""
        return self.after_quote(content)

    def any_element(self, domain: int, value: Expr) -> Expr:
        """An item, or a member with any key."""
        return value if domain == ARRAY else self.builder.sequence([self.any_string, self.colon, value])

    def of_length(self, content: Expr, least: int, most: int | None) -> Expr:
        return self.builder.intersection([self.builder.repeat(self.character, least, most), content])

    def one_of(self, texts: Iterable[str]) -> Expr:
        """What stands between the quotes of any of the texts."""
        literal, quoted = self.builder.literal, bool(self.plane)
        return self.builder.choice([literal(text, quoted) for text in texts])

    def constant(self, value: Any) -> Expr:
        builder = self.builder
        if isinstance(value, str):
            return self.word(value)
        if value is None or isinstance(value, bool):
            return builder.literal("null" if value is None else "true" if value else "false")
        if not isinstance(value, list | dict):
            builder.spend(4 + len(str(value)) * (1 + len(str(value)) // 100))
            return builder.choice(list(map(builder.literal, _spellings(value))))
        if isinstance(value, dict) and self.keys_move and len(value) > 1:
            inside = self.in_any_order({key: self.constant(each) for key, each in value.items()}, value)
            return builder.literal("{", False, builder.block(builder.concat(self.gap, inside)))
        parts = [builder.literal("[" if isinstance(value, list) else "{"), self.gap]
        for position, element in enumerate(value):
            parts += [self.comma] if position else []
            parts += [self.constant(element), self.gap]
            if isinstance(value, dict):
                parts[-1:] = self.colon, self.constant(value[element]), self.gap
        parts.append(builder.literal("]" if isinstance(value, list) else "}"))
        return builder.sequence(parts)

    def member(self, key: str, value: Expr) -> Member:
        return Member(self.word(key), self.after_key(key, value))

    def in_any_order(
        self,
        values: Mapping[str, Expr],
        required: Collection[str],
        extra: Member | None = None,
        order: Iterable[tuple[str, str]] = (),
    ) -> Expr:
        """The inside of the objects whose keys do not depend on each other. No value is NOTHING."""
        members: list[tuple[int | None, Expr, Expr]] = []
        arcs, numbers = [], {}
        for number, key in enumerate(sorted(values)):
            numbers[key] = number
            members.append((number, self.word(key), self.after_key(key, values[key])))
            arcs.append((number, number + 1, number, False))
            if key not in required:
                arcs.append((number, number + 1, number, True))
        count = len(members)
        members += [(None, *extra)] if extra else []
        precedences = [(numbers[earlier], numbers[later]) for earlier, later in order]
        endings = [(count, count if extra else None, 0, None)]
        return self.unordered(members, arcs, endings, precedences, not required)

    def unordered(
        self,
        members: list[tuple[int | None, Expr, Expr]],
        arcs: list[tuple[int, int, int, bool]],
        endings: Sequence[tuple[int, int | None, int, int | None]],
        precedences: list[tuple[int, int]],
        may_be_empty: bool,
    ) -> Expr:
        """The inside of the objects that a decision diagram allows."""
        concat = self.builder.concat
        spaced = [(key, head, concat(tail, self.gap)) for key, head, tail in members]
        some = self.builder.unordered(spaced, self.comma, arcs, endings, precedences) if members else NOTHING
        return self.closed(some, may_be_empty)

    def closed(self, members: Expr, may_be_empty: bool) -> Expr:
        builder, closer = self.builder, self.closer(OBJECT)
        return builder.choice((builder.concat(members, closer), closer if may_be_empty else NOTHING))

    def after_element(self, ending: Expr, onward: Expr) -> Expr:
        """What follows an item or a member: the ending, which is the closer or NOTHING, or the next one."""
        builder = self.builder
        more = builder.concat(self.comma, onward)
        return builder.concat(self.gap, more if ending == NOTHING else builder.choice((more, ending)))

    def run(self, run: Run, closer: Expr) -> Expr:
        """One element or more, and the closer."""
        if run.most == 0:
            return NOTHING
        comma, element, least, most = run
        return self.builder.concat(
            element, self._again(comma, element, max(least - 1, 0), most and most - 1, closer)
        )

    def _again(self, comma: Expr, element: Expr, least: int, most: int | None, tail: Expr) -> Expr:
        """What follows an element: so many more, and the tail. A comma alone tells that another comes."""
        builder = self.builder
        more = builder.repeat(builder.sequence((comma, element, self.gap)), least, most)
        return builder.sequence((self.gap, more, tail))

    def elements(
        self,
        start: _State,
        moves: Callable[[_State], list[Move[_State]] | Run],
        is_final: Callable[[_State], bool],
        closer: Expr,
    ) -> Expr:
        """One element or more and the closer, by a machine whose only cycles are loops."""
        builder = self.builder
        known: dict[_State, list[Move[_State]]] = {}
        after: dict[_State, Expr] = {}
        pending, first = [start], NOTHING
        while pending:
            state = pending[-1]
            if state in after:
                pending.pop()
            elif state in known:
                loops = [move for move in known[state] if move[2] == state]
                loop = builder.choice([element for _, element, _ in loops])
                onward: dict[Expr, list[Expr]] = {}
                for comma, element, target in known[state]:
                    if target != state:
                        onward.setdefault(comma, []).append(builder.concat(element, after[target]))
                ends = [builder.concat(comma, builder.choice(ways)) for comma, ways in onward.items()]
                tail = builder.choice([*ends, closer if is_final(state) else NOTHING])
                after[state] = self._again(loops[0][0] if loops else NOTHING, loop, 0, None, tail)
                if state == start:
                    first = builder.choice((builder.concat(loop, after[state]), *chain(*onward.values())))
            elif isinstance(found := moves(state), Run):
                if state == start:
                    return self.run(found, closer)
                after[state] = self._again(*found, closer)
            else:
                known[state] = found
                builder.spend(8 + 2 * len(found))
                pending += [target for _, _, target in found if target not in known]
        return first


def _spellings(value: int | Decimal) -> list[str]:
    if isinstance(value, int):
        return [format(Decimal(value), "f")]
    whole, fraction = digits(Fraction(value))
    sign = "-" if value < 0 else ""
    shortest = repr(float(value))
    scientific = [shortest, shortest.replace("e-0", "e-"), shortest.replace("e+", "e")]
    return [f"{sign}{whole}.{fraction or 0}", *(scientific if Decimal(shortest) == value else [])]
