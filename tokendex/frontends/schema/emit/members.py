"""The members of one shape of object. Its keys are decided in order, each there or not, and then the extra
ones. They are written in that order too, unless they may move.

The state between two keys is what is left of the shape's logic. So a `oneOf`, a `not`, an `if` or a
dependency costs only as many copies of a member as there are distinct things to remember at that point.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tokendex.frontends.expression import NOTHING, Expr
from tokendex.frontends.schema.emit.additional_properties import NO_NEED, SOME_WAYS, Extras, Need
from tokendex.frontends.schema.emit.any_order import MOST_SEARCHES, Diagram
from tokendex.frontends.schema.emit.context import Context, Write
from tokendex.frontends.schema.emit.key_order import Precedences, has_several_orders, required_order
from tokendex.frontends.schema.emit.plain_members import write_plain
from tokendex.frontends.schema.logic import FALSE, TRUE, Demands, Formula, Kind, count_bounds, places_of
from tokendex.frontends.schema.values import CONTAINERS, OBJECT

_MOST_STATES_PER_KEY = 64
_MOST_COUNTING_STATES = 16_384  # Of all keys together, where only members are counted.
_MOST_OUTCOMES = 1024


class Layout(NamedTuple):
    demands: Demands
    keys: list[str]
    absent: list[str]  # Keys that never come, not even as extra ones.
    rest: Formula  # It has no marks, and names only `keys`.
    admitted: Formula  # The set of keys from which extra ones are drawn.


class _Onward(NamedTuple):
    """What can come in a state."""

    listed: Expr  # A trie of keys, each with all that follows it.
    extra: Expr
    ending: Expr  # The closer, or NOTHING.


_DEAD = _Onward(NOTHING, NOTHING, NOTHING)
_Moves = tuple[Formula, dict[Formula, list[Formula]]]  # The state without the key; values by the state after.
_Layers = list[dict[Formula, _Moves]]  # For each key, by the state before it.


def _extras_are_free(needs: dict[Formula, list[Need]]) -> bool:
    """Whether any number of the same extra members may join every valid set of listed ones."""
    ways = {frozenset(need.member for need in each) for each in needs.values() if each}
    is_counted = any(n.least or n.searches or n.most is not None for each in needs.values() for n in each)
    return len(ways) <= 1 and not is_counted and all(len(members - {None}) <= 1 for members in ways)


class Members:
    def __init__(self, context: Context, layout: Layout, write: Write) -> None:
        self._context, self._formulas, self._logic = context, context.formulas, context.logic
        self._write, self._demands = write, layout.demands
        self._keys, self._start = layout.keys, layout.rest
        self._extras = Extras(
            context, layout.keys + layout.absent, layout.admitted, layout.demands.each, write
        )
        if layout.rest is not TRUE:
            self._list_needed_keys(layout)
            self._start = self._formulas.substitute(layout.rest, self._without_idle_count)

    def _list_needed_keys(self, layout: Layout) -> None:
        """A key that is counted or searched for must not come twice, so a few extra keys are listed."""
        searches = sum(atom.kind == Kind.SOME for atom in self._formulas.atoms(layout.rest))
        if (count_bounds(layout.rest)[0] > 1 or searches > 1) and (few := self._extras.few_keys()):
            self._keys = layout.keys + few
            self._extras = Extras(self._context, self._keys, FALSE, [], self._write)

    def _without_idle_count(self, atom: Formula) -> Formula:
        if atom.kind == Kind.AT_MOST and atom.args[0] >= len(self._keys) and not self._extras.are_possible():
            return TRUE
        return atom

    def inside(self) -> Expr:
        builder, syntax = self._context.builder, self._context.syntax
        if self._start is TRUE:
            return write_plain(self._context, self._demands, self._keys, self._extras, self._write)
        order = required_order(syntax, self._demands)
        any_order = has_several_orders(syntax, self._keys, order, self._extras)
        layers, states = self._layers()
        needs = {state: self._extras.needs(state) for state in states}
        searches = max((need.searches for each in needs.values() for need in each), default=0)
        if any_order and not syntax.is_json and not _extras_are_free(needs):
            text = (
                "in this style it keeps the schema's order, as its unlisted keys are counted or conditional"
            )
            self._context.notes.add(f"{text}; list those keys in 'properties' to allow any")
            any_order = False
        if any_order and searches <= MOST_SEARCHES:
            return self._in_any_order(layers, needs, searches, order)
        if any_order:
            text = f"as it needs over {MOST_SEARCHES} kinds of unlisted keys, it keeps the schema's order"
            atoms = [atom for atom in self._formulas.atoms(self._start) if atom.kind == Kind.SOME]
            self._context.notes.add(f"{text}; list those keys in 'properties' to allow any", places_of(atoms))
        return builder.choice(self._in_order(layers, needs))

    def _last(self, needs: list[Need]) -> _Onward:
        ending = self._context.syntax.closer(OBJECT) if needs and needs[0] is NO_NEED else NOTHING
        return _Onward(NOTHING, self._context.builder.choice(map(self._extras.at_the_end, needs)), ending)

    def _layers(self) -> tuple[_Layers, list[Formula]]:
        """And the states after the last key."""
        formulas, most = self._formulas, _MOST_STATES_PER_KEY
        if all(atom.kind in (Kind.AT_LEAST, Kind.AT_MOST) for atom in formulas.atoms(self._start)):
            most = max(most, _MOST_COUNTING_STATES // (len(self._keys) + 1))
        layers, states = _Layers(), [self._start]
        for key in self._keys:
            layers.append({state: self._moves(state, key) for state in states})
            following = [target for without, values in layers[-1].values() for target in (without, *values)]
            states = [state for state in dict.fromkeys(following) if state is not FALSE]
            if len(states) > most:
                self._context.notes.add(SOME_WAYS)
                states = sorted(states, key=lambda state: len(formulas.atoms(state)))[:most]
        return layers, states

    def _in_any_order(
        self, layers: _Layers, needs: dict[Formula, list[Need]], searches: int, order: Precedences
    ) -> Expr:
        diagram = Diagram(self._context.syntax, searches)
        later = {state: diagram.extras(each) for state, each in needs.items()}
        for key, layer in zip(reversed(self._keys), reversed(layers), strict=True):
            current = {}
            for state, (without, values) in layer.items():
                texts = [
                    (self._write(self._formulas.any(parts)), node)
                    for target, parts in values.items()
                    if (node := later.get(target)) is not None
                ]
                current[state] = diagram.listed(key, later.get(without), texts)
            later = current
        return diagram.inside(later.get(self._start), order)

    def _in_order(self, layers: _Layers, needs: dict[Formula, list[Need]]) -> _Onward:
        builder, syntax, formulas = self._context.builder, self._context.syntax, self._formulas
        later = {state: self._last(each) for state, each in needs.items()}
        for key, layer in zip(reversed(self._keys), reversed(layers), strict=True):
            current = {}
            for state, (without, values) in layer.items():
                options = []
                for target, parts in values.items():
                    if (onward := later.get(target, _DEAD)) != _DEAD:
                        after = syntax.after_element(onward.ending, builder.choice(onward[:2]))
                        options.append(syntax.after_key(key, self._write(formulas.any(parts)), after))
                onward = later.get(without, _DEAD)
                member = syntax.keyed(key, builder.choice(options))
                if member != NOTHING:
                    trie = member if onward.listed == NOTHING else builder.with_word(onward.listed, member)
                    onward = _Onward(trie, onward.extra, onward.ending)
                current[state] = onward
            later = current
        return later.get(self._start, _DEAD)

    def _moves(self, state: Formula, key: str) -> _Moves:
        formulas = self._formulas
        formulas.spend(12)
        value = self._logic.member(self._demands, key)
        required = key in self._demands.required
        if state is TRUE or state is FALSE:
            return FALSE if required else state, {} if value is FALSE else {state: [value]}

        def if_absent(atom: Formula) -> Formula:
            if atom.kind in (Kind.HAS, Kind.MEMBER) and atom.args[0] == key:
                return FALSE if atom.kind == Kind.HAS else TRUE
            return atom

        values: dict[Formula, list[Formula]] = {}
        if value is not FALSE:
            present = formulas.substitute(state, lambda atom: self._if_present(atom, key))
            for target, part in self._outcomes(present, key, value):
                values.setdefault(target, []).append(part)
        return FALSE if required else formulas.substitute(state, if_absent), values

    def _if_present(self, atom: Formula, key: str) -> Formula:
        formulas, kind, args = self._formulas, atom.kind, atom.args
        if kind == Kind.HAS:
            return TRUE if args[0] == key else atom
        if kind == Kind.AT_LEAST or kind == Kind.AT_MOST:
            fewer = formulas.atom(kind, OBJECT, args[0] - 1) if args[0] else FALSE
            if fewer.kind == kind and not fewer.places:
                fewer.places = tuple(atom.places)
            return fewer
        if kind == Kind.EACH and self._logic.holds(args[0], key) is not False:
            return formulas.all((formulas.atom(Kind.MEMBER, OBJECT, key, args[1]), atom))
        if kind == Kind.SOME and self._logic.holds(args[0], key):
            return formulas.any((formulas.atom(Kind.MEMBER, OBJECT, key, args[1]), atom))
        return atom

    def _outcomes(self, state: Formula, key: str, value: Formula) -> Iterator[tuple[Formula, Formula]]:
        """Split the key's values by what they leave of the state."""
        formulas, is_void = self._formulas, self._logic.is_void
        pending = [(state, value)]
        for state, value in pending:
            formulas.spend(8)
            atoms = formulas.atoms(state)
            tests = [atom.args[1] for atom in atoms if atom.kind == Kind.MEMBER and atom.args[0] == key]
            if not tests:
                if state is not FALSE:
                    yield state, value
                continue
            test, opposite = tests[0], formulas.negate(tests[0])
            passed, failed = self._given(state, key, test), self._given(state, key, opposite)
            passing, failing = formulas.all((value, test)), formulas.all((value, opposite))
            if is_void(passing):
                pending.append((failed, value))
            elif is_void(failing):
                pending.append((passed, value))
            elif len(pending) > _MOST_OUTCOMES:
                self._context.notes.add(SOME_WAYS)
                pending.append((passed, passing))
            else:
                # The state has no negations, so a test may always be taken to fail. That spares the opposite
                # of a whole array or object.
                if passing.types & CONTAINERS and opposite not in tests:
                    failing = value
                pending += (passed, passing), (failed, failing)

    def _given(self, state: Formula, key: str, fact: Formula) -> Formula:
        truths = {(key, fact): TRUE, (key, self._formulas.negate(fact)): FALSE}
        return self._formulas.substitute(
            state, lambda atom: truths.get(atom.args, atom) if atom.kind == Kind.MEMBER else atom
        )
