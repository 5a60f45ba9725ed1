"""The members of an object whose keys it does not list.

An automaton cannot tell that such a key comes twice, and parsers differ on which of its values they keep. So
nothing here relies on two extra keys being distinct unless it can show it, or on one value among several.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

from tokendex.expression import ANYTHING, CHARACTERS, NOTHING, QUOTED, Expr, charsets
from tokendex.schema.emit.context import LEAST_UNROLLED, Context, Write
from tokendex.schema.emit.syntax import Move, Run
from tokendex.schema.logic import FALSE, TRUE, Formula, Kind, count_bounds, places_of, refusal
from tokendex.schema.values import STRING

SOME_WAYS = "an object keeps only some of the many ways in which it can be valid"

_MOST_TERMS = 8
_MOST_CLASSES = 16
_FEW_KEYS = 64
_GROUPS = 7  # Keys whose checksums differ are distinct.
_MOST_COUNTED = 4


class _Class(NamedTuple):
    """Keys that the same subschemas apply to."""

    keys: Formula  # A projection on strings.
    value: Formula
    found: int  # A bit for each SOME that such a member satisfies.


class _State(NamedTuple):
    members: int  # How many have come, if there is a most.
    found: int
    groups: frozenset[int] | None  # The checksums seen, or None once there are enough.


class Extras:
    def __init__(
        self, context: Context, listed: list[str], admitted: Formula, each: list[Formula], write: Write
    ) -> None:
        self._context, self._formulas, self._syntax = context, context.formulas, context.syntax
        self._listed, self._each, self._write = dict.fromkeys(listed), each, write
        self._admitted = FALSE if any(map(self._forbids_all, each)) else self._unlisted(admitted)
        self._key_texts: dict[tuple[Formula, int | None], Expr] = {}
        self._closer = context.builder.literal("}")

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
        return bool(self._classes([]))

    def few_keys(self) -> list[str]:
        """All the keys that can come, if they are few."""
        keys = self._formulas.any(group.keys for group in self._classes([]))
        found = self._context.logic.candidates(keys, STRING) or []
        found = [key for key in found if key not in self._listed and self._context.logic.holds(keys, key)]
        return found if len(found) <= _FEW_KEYS else []

    def onward(self, state: Formula) -> tuple[Expr, bool]:
        """The extra members and the closer, in a state that names no key; and whether none need come."""
        if state is TRUE and self._admitted is FALSE:
            return NOTHING, True
        if state is TRUE and not self._each and self._admitted is TRUE:
            return self._syntax.run(
                Run(self._member(_Class(TRUE, TRUE, 0), None), 0, None), self._closer
            ), True
        terms, whole = self._formulas.terms(state, _MOST_TERMS)
        if not whole:
            self._context.notes.add(SOME_WAYS)
        searching = (Kind.SOME, Kind.AT_LEAST)
        may_end = (
            self._formulas.substitute(state, lambda atom: FALSE if atom.kind in searching else TRUE) is TRUE
        )
        return self._syntax.builder.choice(list(map(self._members, terms))), may_end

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
                self._context.notes.add("an extra key matches few of an object's many patterns at once")
                classes = classes[:1]
            split += [
                _Class(formulas.all((old.keys, inside)), formulas.all((old.value, value)), old.found | bit)
                for old in classes
            ]
            classes = [new for new in split if new.value is not FALSE and self._has_texts(new.keys)]
        return classes

    def _has_texts(self, keys: Formula) -> bool:
        return keys is TRUE or (keys is not FALSE and self._context.strings.content(keys) != NOTHING)

    def _members(self, term: Formula) -> Expr:
        atoms, notes = list(term.operands(Kind.ALL)), self._context.notes
        least, most = count_bounds(term)
        searches = [atom for atom in atoms if atom.kind == Kind.SOME]
        classes = [group for group in self._classes(atoms) if self._write(group.value) != NOTHING]
        if not classes or most == 0:
            return NOTHING
        if any(atom.args[1] is not TRUE for atom in searches):
            notes.add(
                "where some extra member must fail a schema, all that it applies to do", places_of(searches)
            )
        counting = [atom for atom in atoms if atom.kind == Kind.AT_LEAST]
        if least > _MOST_COUNTED:
            if len(self._listed) >= least:
                return NOTHING
            cause = f" by more than {_MOST_COUNTED} keys that the schema does not list"
            raise refusal(places_of(counting)[0], cause, "list the keys in 'properties'")
        if least > 1:
            notes.add("extra keys count as distinct only if their checksums differ", places_of(counting))
        unrolled = None  # How many members may come before all that is searched or counted for has.
        if most is not None:
            needed, limiting = (
                max(least, len(searches)),
                [atom for atom in atoms if atom.kind == Kind.AT_MOST],
            )
            most = self._context.most_items(needed, most, limiting)
            unrolled = min(most, max(needed, LEAST_UNROLLED, self._context.max_items or 0))
            if unrolled < most and (searches or least > 1):
                text = f"the extra members that an object needs come among its first {unrolled}"
                notes.add(f"{text}; set max_items to change that", places_of(limiting))
        everything = (1 << len(searches)) - 1

        def is_final(state: _State) -> bool:
            return state.found == everything and state.groups is None

        def moves(state: _State) -> list[Move[_State]] | Run:
            if is_final(state):
                member = self._context.builder.choice([self._member(group, None) for group in classes])
                return Run(member, 0, None if most is None else most - state.members)
            if state.members == unrolled:
                return []
            found = []
            for group, checksum in product(classes, [None] if state.groups is None else range(_GROUPS)):
                groups = None if state.groups is None or checksum is None else state.groups | {checksum}
                target = _State(
                    state.members + (most is not None),
                    state.found | group.found,
                    None if groups is None or len(groups) >= least else groups,
                )
                if (member := self._member(group, checksum)) != NOTHING:
                    found.append((member, target))
            return found

        start = _State(0, 0, frozenset() if least > 1 else None)
        return self._syntax.elements(start, moves, is_final, self._closer)

    def _member(self, group: _Class, checksum: int | None) -> Expr:
        key = self._key(group.keys, checksum)
        return self._context.builder.sequence([key, self._syntax.colon, self._write(group.value)])

    def _key(self, keys: Formula, checksum: int | None) -> Expr:
        if (keys, checksum) not in self._key_texts:
            syntax, builder = self._syntax, self._context.builder
            if keys is TRUE and checksum is None:
                content = builder.difference(syntax.text, syntax.one_of(self._listed))
            else:
                taken = [key for key in self._listed if self._context.logic.holds(keys, key) is not False]
                within = builder.difference(syntax.text, syntax.one_of(taken)) if taken else ANYTHING
                if checksum is not None:
                    within = builder.intersection([within, self._with_checksum(checksum)])
                content = self._context.strings.content(keys, within)
            self._key_texts[keys, checksum] = syntax.string(content)
        return self._key_texts[keys, checksum]

    def _with_checksum(self, checksum: int) -> Expr:
        """The texts whose ASCII codes add up to it."""
        adding = [charsets.of(map(chr, range(step, 128, _GROUPS))) for step in range(_GROUPS)]
        adding[0] = charsets.union(adding[0], charsets.intersection(CHARACTERS, (128, QUOTED)))
        rows = [
            [(charsets.quoted(chars), (total + step) % _GROUPS) for step, chars in enumerate(adding)]
            for total in range(_GROUPS)
        ]
        return self._syntax.builder.machine(rows, {checksum})
