"""The members of an object whose keys it does not list.

Such a key can come twice, and parsers differ on which of its values they keep. So nothing here relies on one
value among several, and where extra keys are counted, the uniqueness checker keeps them distinct.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tokendex.frontends.expression import ANYTHING, NOTHING, Expr
from tokendex.frontends.schema.emit.context import LEAST_UNROLLED, Context, Write
from tokendex.frontends.schema.emit.syntax import Member, Move, Run
from tokendex.frontends.schema.logic import FALSE, TRUE, Formula, Kind, count_bounds, places_of
from tokendex.frontends.schema.values import OBJECT, STRING

SOME_WAYS = (
    "only some of the many ways in which the object can be valid are kept; "
    "use fewer branches of 'anyOf', 'oneOf', 'not' and 'if' in it"
)

_MOST_TERMS = 8
_MOST_CLASSES = 16
_FEW_KEYS = 64


class _Class(NamedTuple):
    """Keys that the same subschemas apply to."""

    keys: Formula  # A projection on strings.
    value: Formula
    found: int  # A bit for each SOME that such a member satisfies.


class Need(NamedTuple):
    """One way in which extra members make an object valid."""

    member: Member | None  # Any of them.
    least: int = 0
    most: int | None = None
    searches: int = 0  # How many SOMEs they must satisfy.
    finding: Mapping[int, Member] = {}  # Those that satisfy the same ones, by a bit for each.
    limits: Sequence[Formula] = ()  # The atoms that give the most.


NO_NEED = Need(None)  # None need come.


class _State(NamedTuple):
    members: int  # It stops rising where nothing depends on it any more.
    found: int


class Extras:
    def __init__(
        self, context: Context, listed: list[str], admitted: Formula, each: list[Formula], write: Write
    ) -> None:
        self._context, self._formulas, self._syntax = context, context.formulas, context.syntax
        self._listed, self._each, self._write = dict.fromkeys(listed), each, write
        is_closed = admitted is FALSE or any(map(self._forbids_all, each))
        self._admitted = FALSE if is_closed else self._unlisted(admitted)
        self._key_texts: dict[Formula, Expr] = {}

    def _forbids_all(self, each: Formula) -> bool:
        """Whether it is plainly `additionalProperties: false`."""
        keys, value = each.args
        if value is not FALSE or keys.kind != Kind.NOT or keys.args[0].kind != Kind.ENUM:
            return False
        return bool(self._listed.keys() >= keys.args[0].values.keys())

    def _unlisted(self, keys: Formula, positive: bool = True) -> Formula:
        """A set of keys or its complement, simplified by knowing that a key is not a listed one."""

        def change(atom: Formula) -> Formula:
            enum = atom.args[0] if atom.kind == Kind.NOT else atom
            if enum.kind == Kind.ENUM and all(key in self._listed for key in enum.args):
                return FALSE if enum is atom else TRUE
            return atom

        projection = self._context.logic.project(keys, STRING, positive)
        return (
            projection
            if projection is TRUE or projection is FALSE
            else self._formulas.substitute(projection, change)
        )

    def are_possible(self) -> bool:
        return self._admitted is not FALSE and bool(self._classes([]))

    def few_keys(self) -> list[str]:
        """All the keys that can come, if they are few."""
        keys = self._formulas.any(group.keys for group in self._classes([]))
        found = self._context.logic.candidates(keys, STRING) or []
        found = [key for key in found if key not in self._listed and self._context.logic.holds(keys, key)]
        return found if len(found) <= _FEW_KEYS else []

    def needs(self, state: Formula) -> list[Need]:
        """In a state that names no key. NO_NEED comes first, if at all."""
        if state is TRUE and self._admitted is FALSE:
            return [NO_NEED]
        if state is TRUE and not self._each and self._admitted is TRUE:
            return [NO_NEED, Need(Member(self._syntax.before_key, self._tail([_Class(TRUE, TRUE, 0)])))]
        terms, whole = self._formulas.terms(state, _MOST_TERMS)
        if not whole:
            self._context.notes.add(SOME_WAYS)
        searching = (Kind.SOME, Kind.AT_LEAST)
        may_end = (
            self._formulas.substitute(state, lambda atom: FALSE if atom.kind in searching else TRUE) is TRUE
        )
        return [NO_NEED] * may_end + [need for term in terms if (need := self._need(term))]

    def _classes(self, atoms: list[Formula]) -> list[_Class]:
        if self._admitted is FALSE:
            return []
        formulas, classes = self._formulas, [_Class(self._admitted, TRUE, 0)]
        demands = [(atom.args[1], atom.args[0], 0) for atom in self._each + atoms if atom.kind == Kind.EACH]
        searches = [atom for atom in atoms if atom.kind == Kind.SOME]
        demands += [(atom.args[1], atom.args[0], 1 << bit) for bit, atom in enumerate(searches)]
        alike: dict[tuple[Formula, int], list[Formula]] = {}
        for value, keys, bit in demands:
            alike.setdefault((value, bit), []).append(keys)
        for (value, bit), sets in sorted(alike.items(), key=lambda item: item[0][0] is not FALSE):
            inside, outside = (self._unlisted(formulas.any(sets), positive) for positive in (True, False))
            split = [old._replace(keys=formulas.all((old.keys, outside))) for old in classes]
            if len(classes) > _MOST_CLASSES:
                text = "some keys that match several of its many patterns at once are left out"
                self._context.notes.add(f"{text}; write patterns that do not overlap")
                classes = classes[:1]
            split += [
                _Class(formulas.all((old.keys, inside)), formulas.all((old.value, value)), old.found | bit)
                for old in classes
            ]
            classes = [new for new in split if new.value is not FALSE and self._has_texts(new.keys)]
        return classes

    def _has_texts(self, keys: Formula) -> bool:
        return keys is TRUE or (keys is not FALSE and self._context.strings.content(keys) != NOTHING)

    def _need(self, term: Formula) -> Need | None:
        atoms, syntax = list(term.operands(Kind.ALL)), self._syntax
        least, most = count_bounds(term)
        searches = [atom for atom in atoms if atom.kind == Kind.SOME]
        classes = [group for group in self._classes(atoms) if self._write(group.value) != NOTHING]
        if not classes or (most is not None and most < max(least, 1)):
            return None
        if any(atom.args[1] is not TRUE for atom in searches):
            text = "where it must fail, it fails for every unlisted key that it applies to, not only for some"
            self._context.notes.add(f"{text}; list those keys in 'properties'", places_of(searches))
        limits = [atom for atom in atoms if atom.kind == Kind.AT_MOST]
        if most is not None:
            most = self._context.most_items(max(least, len(searches)), most, limits)
        head, tail = syntax.before_key, self._tail(classes)
        if tail == NOTHING:
            return None
        if least > 1 and not syntax.is_json:
            text = "in this style, only one unlisted key counts towards it"
            counts = [atom for atom in atoms if atom.kind == Kind.AT_LEAST]
            self._context.notes.add(f"{text}; list the keys in 'properties'", places_of(counts))
            return None
        if least > 1:
            self._context.needs_checker = True
            head = syntax.due('"', syntax.builder.concat(head, tail), least)
        finding = {
            bits: Member(head, alike)
            for bits in (dict.fromkeys(group.found for group in classes) if searches else ())
            if (alike := self._tail([group for group in classes if group.found == bits])) != NOTHING
        }
        return Need(Member(head, tail), least, most, len(searches), finding, limits)

    def _tail(self, classes: list[_Class]) -> Expr:
        """What follows the opening quote of a key, up to the end of its value."""
        builder, colon = self._context.builder, self._syntax.colon
        return builder.choice(
            [builder.sequence([self._key(group.keys), colon, self._write(group.value)]) for group in classes]
        )

    def _key(self, keys: Formula) -> Expr:
        if keys not in self._key_texts:
            syntax, builder = self._syntax, self._context.builder
            if keys is TRUE:
                content = syntax.writable_keys(
                    keys, builder.difference(syntax.text, syntax.one_of(self._listed))
                )
            else:
                taken = [key for key in self._listed if self._context.logic.holds(keys, key) is not False]
                within = builder.difference(syntax.text, syntax.one_of(taken)) if taken else ANYTHING
                content = self._context.strings.content(keys, syntax.writable_keys(keys, within))
            self._key_texts[keys] = syntax.unlisted_key(content)
        return self._key_texts[keys]

    def at_the_end(self, need: Need) -> Expr:
        """One extra member or more, after all the listed ones, and the closer."""
        if need.member is None:
            return NOTHING
        context, comma, (_, least, most, searches, _, _) = self._context, self._syntax.comma, need
        member = context.builder.concat(*need.member)
        closer = self._syntax.closer(OBJECT)
        if not searches:
            return self._syntax.run(Run(comma, member, least, most), closer)
        unrolled = None  # How many members may come before all that is searched for has.
        if most is not None:
            unrolled = min(most, max(least, searches, LEAST_UNROLLED, context.max_items or 0))
            if unrolled < most:
                text = f"the extra members that an object needs come among its first {unrolled}"
                context.notes.add(text, places_of(need.limits), "set max_items to change that")

        def has_found_all(state: _State) -> bool:
            return state.found == (1 << searches) - 1

        def moves(state: _State) -> list[Move[_State]] | Run:
            if has_found_all(state):
                left = None if most is None else most - state.members
                return Run(comma, member, max(least - state.members, 0), left)
            members = state.members + (most is not None or state.members < least)
            return [
                (comma, context.builder.concat(*each), _State(members, state.found | bits))
                for bits, each in need.finding.items()
                if state.members != unrolled
            ]

        return self._syntax.elements(_State(0, 0), moves, has_found_all, closer)
