"""The objects that satisfy a projection: which shapes it has, and which keys each shape lists, in order.

A choice between shapes that list different keys is split, so that each keeps its own order. All other logic
stays in the shape as its `rest`, and is decided member by member.
"""

from collections.abc import Iterable
from itertools import chain, combinations

from tokendex.frontends.expression import NOTHING, Expr
from tokendex.frontends.schema.emit.additional_properties import Extras
from tokendex.frontends.schema.emit.context import Context, Write
from tokendex.frontends.schema.emit.members import Layout, Members
from tokendex.frontends.schema.emit.plain_members import write_plain
from tokendex.frontends.schema.logic import FALSE, TRUE, Demands, Formula, Kind
from tokendex.frontends.schema.values import OBJECT

_MOST_SHAPES = 24  # Where choices stand side by side, and so multiply.
_MOST_NESTED_SHAPES = 1000
_FEW_SHAPES = 3
_MOST_BLENDED = 64
_MOST_FOREIGN_KEYS = 8
_MOST_UNORDERED_FOREIGN_KEYS = 200


def write_object(context: Context, projection: Formula, write: Write) -> Expr:
    """The inside of the objects."""
    if (inside := _without_logic(context, projection, write)) is not None:
        return inside
    shapes = _split(context, projection)
    pairs = zip(shapes, _rivals(context, shapes), strict=True)
    return context.builder.choice([_write_shape(context, shape, rivals, write) for shape, rivals in pairs])


def _write_shape(context: Context, shape: Formula, rivals: list[str], write: Write) -> Expr:
    inside = None if rivals else _without_logic(context, shape, write)
    return _Shape(context, shape, rivals).inside(write) if inside is None else inside


def _without_logic(context: Context, shape: Formula, write: Write) -> Expr | None:
    """Most objects have none, and at most one 'properties'."""
    demands = context.logic.demands(shape)
    if demands.rest:
        return None
    marks = _Marks(demands.marks)
    listed = dict.fromkeys(chain(*marks.properties, *marks.mentions, demands.required))
    if len(marks.properties) > 1 or not listed.keys() >= demands.members.keys():
        return None
    keys, admitted = list(listed), marks.admitted(context)
    extras = None if admitted is FALSE else Extras(context, keys, admitted, demands.each, write)
    return write_plain(context, demands, keys, extras, write)


class _Marks:
    __slots__ = ("admits", "mentions", "properties")

    def __init__(self, marks: list[Formula]) -> None:
        self.properties: list[tuple[str, ...]] = []  # The keys of each, and of each constant.
        self.mentions: list[tuple[str, ...]] = []
        self.admits: list[Formula] = []
        for mark in marks:
            if mark.kind == Kind.LISTS:
                (self.properties if mark.args[1] else self.mentions).append(mark.args[0])
            elif mark.kind == Kind.ADMITS:
                self.admits.append(mark.args[0])

    def admitted(self, context: Context) -> Formula:
        """The set of keys from which extra ones are drawn. An empty 'properties' closes nothing."""
        if context.additional_properties or not any(self.properties):
            return TRUE
        return context.formulas.any(self.admits) if self.admits else FALSE


def _listed(context: Context, formula: Formula) -> list[str] | None:
    """The keys of each 'properties' in the formula. None if it has none."""
    atoms = context.formulas.atoms(formula)
    context.formulas.spend(2 + len(atoms) // 4)
    marks = [atom for atom in atoms if atom.kind == Kind.LISTS and atom.args[1]]
    return [key for mark in marks for key in mark.args[0]] if marks else None


def _split(context: Context, projection: Formula) -> list[Formula]:
    formulas, shapes, pending = context.formulas, list[Formula](), [projection]
    while pending:
        shape = pending.pop()
        parts = shape.operands(Kind.ALL)
        formulas.spend(15 + len(parts))
        choice = _choice_of_shapes(context, shape)
        count = len(shapes) + len(pending)
        most = _MOST_SHAPES if sum(part.kind == Kind.ANY for part in parts) > 1 else _MOST_NESTED_SHAPES
        if choice is None or (count and count + len(choice.args) > most):
            shapes.append(shape)
            continue
        for branch in reversed([*choice.args, *_joint_branches(context, choice)]):
            shape = formulas.all(branch if part is choice else part for part in parts)
            if not context.logic.is_void_of(shape, OBJECT):
                pending.append(shape)
        if (blend := _blend(context, choice)) is not FALSE:
            shapes.append(formulas.all(blend if part is choice else part for part in parts))
    return list(dict.fromkeys(shapes))


def _choice_of_shapes(context: Context, shape: Formula) -> Formula | None:
    demands = context.logic.demands(shape)
    choices = [part for part in demands.rest if part.kind == Kind.ANY]
    known = {
        key for mark in demands.marks if mark.kind == Kind.LISTS and mark.args[1] for key in mark.args[0]
    }
    for choice in choices:
        lists = [keys for branch in choice.args if (keys := _listed(context, branch)) is not None]
        if (len(lists) > 1 or choice is shape) and any(not known.issuperset(keys) for keys in lists):
            return choice
    return None


def _closed_by_default(context: Context, choice: Formula) -> list[Formula]:
    """Such branches of an anyOf. Where several of them hold, an object keeps the keys of them all."""
    logic = context.logic
    if context.additional_properties or choice in logic.projections.exclusive:
        return []
    return [branch for branch in choice.args if not logic.demands(branch).each and _listed(context, branch)]


def _joint_branches(context: Context, choice: Formula) -> list[Formula]:
    """Among few branches, each set that can hold together is a shape."""
    silent = _closed_by_default(context, choice) if len(choice.args) <= _FEW_SHAPES else []
    return [
        context.formulas.all(group)
        for count in range(2, len(silent) + 1)
        for group in combinations(silent, count)
        if not any(context.logic.disjoint(first, second, OBJECT) for first, second in combinations(group, 2))
    ]


def _blend(context: Context, choice: Formula) -> Formula:
    """Among many, those that say "at least one of these" are one more shape, which is not split.

    A branch that requires several keys is a kind of record instead, and keeps their order.
    """
    if not context.syntax.keys_move or not _FEW_SHAPES < len(choice.args) <= _MOST_BLENDED:
        return FALSE
    logic = context.logic
    small = [each for each in _closed_by_default(context, choice) if len(logic.demands(each).required) < 2]
    return context.formulas.any(small[at] for at in sorted(set(chain(*logic.overlaps(small, OBJECT)))))


def _rivals(context: Context, shapes: list[Formula]) -> list[list[str]]:
    """For each shape, the keys of the others that a text of it could also have, if there are many.

    If they could come as its extra keys, the automaton would have to follow every subset of the shapes.
    """
    logic, others = context.logic, [list[Formula]() for _ in shapes]
    if len(shapes) > _FEW_SHAPES and context.additional_properties:
        closed = [any(each.args[1] is FALSE for each in logic.demands(shape).each) for shape in shapes]
        for pair in [] if all(closed) else logic.overlaps(shapes, OBJECT):
            for one, other in pair, pair[::-1]:
                others[one] += [] if closed[one] else [shapes[other]]
    return [
        [key for other in group for key in _listed(context, other) or ()] if len(group) >= _FEW_SHAPES else []
        for group in others
    ]


def _merged(known: list[str], sequences: Iterable[tuple[str, ...]]) -> list[str]:
    """The known keys and then the new ones, which keep the order of each sequence where they can."""
    added: list[str] = []
    seen = set(known)
    for sequence in sequences:
        if seen.isdisjoint(sequence):
            added += sequence
        else:
            position = len(added)
            for key in reversed(sequence):
                if key not in seen:
                    added.insert(position, key)
                elif key in added:
                    position = added.index(key)
        seen.update(sequence)
    return list(dict.fromkeys(known + added))


class _Shape:
    def __init__(self, context: Context, shape: Formula, rivals: list[str]) -> None:
        self._context, self._formulas, self._logic = context, context.formulas, context.logic
        self._demands: Demands = context.logic.demands(shape)
        self._marked_rest = self._formulas.all(self._demands.rest)
        self._rivals = rivals
        self._inner_marks = [
            atom for atom in self._formulas.atoms(self._marked_rest) if atom.kind >= Kind.LISTS
        ]
        self._marks = _Marks(self._demands.marks + self._inner_marks)
        self._admitted = self._marks.admitted(context)

    def inside(self, write: Write) -> Expr:
        return self._context.builder.choice([self._in_order(keys, write) for keys in self._orders()])

    def _in_order(self, keys: list[str], write: Write) -> Expr:
        formulas, demands = self._formulas, self._demands
        formulas.spend(80 + len(keys) + len(self._rivals) // 2)
        rest = formulas.substitute(formulas.all([self._marked_rest, *self._closing(keys)]), self._settled)
        if rest is FALSE:
            return NOTHING
        # Foreign keys are those that only a negation speaks of.
        listed = set(keys)
        named = [atom.args[0] for atom in formulas.atoms(rest) if atom.kind in (Kind.HAS, Kind.MEMBER)]
        foreign = [key for key in dict.fromkeys([*demands.members, *named]) if key not in listed]
        if foreign and self._context.syntax.keys_move:  # To list a key then fixes no place for it.
            admitted = [key for key in foreign if self._logic.holds(self._admitted, key)]
            if len(admitted) <= _MOST_UNORDERED_FOREIGN_KEYS:
                keys, foreign = keys + admitted, [key for key in foreign if key not in admitted]
            else:
                text = (
                    "of the many keys that only a negation names, none counts towards the object's validity"
                )
                self._context.notes.add(f"{text}; list them in 'properties'")
        layout = self._sparing(keys, rest, foreign)
        result = Members(self._context, layout, write).inside()
        if result == NOTHING and foreign:
            layout = Layout(demands, keys + foreign, [], rest, self._admitted)
            result = Members(self._context, layout, write).inside()
        return result

    def _orders(self) -> list[list[str]]:
        """Each 'properties' keeps its order. Nothing says which of several comes first, so both ends may."""
        own = _Marks(self._demands.marks).properties
        orders = [list(chain(*own))]
        if len(own) > 1 and len(set(orders[0])) > max(map(len, own)) and not self._context.syntax.keys_move:
            orders.append(list(chain(*reversed(own))))
        inner = self._marks.properties[len(own) :]
        others = [*chain(*self._marks.mentions), *self._demands.required]
        return [list(dict.fromkeys(_merged(order, inner) + others)) for order in orders]

    def _closing(self, keys: list[str]) -> Iterable[Formula]:
        """A closed object has a key that only a branch lists only where that branch holds."""
        if self._admitted is TRUE or not self._inner_marks:
            return
        formulas = self._formulas
        own = {key for mark in self._demands.marks if mark.kind == Kind.LISTS for key in mark.args[0]}
        for key in keys:
            if (
                key not in own
                and key not in self._demands.required
                and not self._logic.holds(self._admitted, key)
            ):
                absent = formulas.atom(Kind.MEMBER, OBJECT, key, FALSE)
                yield formulas.any((absent, self._listing(self._marked_rest, key)))

    def _listing(self, formula: Formula, key: str) -> Formula:
        formulas = self._formulas
        if formula.kind > Kind.ANY:
            return TRUE if formula.kind == Kind.LISTS and key in formula.args[0] else FALSE
        formulas.spend(4 + len(formula.args))
        inner = [(part, self._listing(part, key)) for part in formula.args]
        if formula.kind == Kind.ALL:
            return formulas.any(listing for _, listing in inner)
        return formulas.any(formulas.all(pair) for pair in inner if pair[1] is not FALSE)

    def _settled(self, atom: Formula) -> Formula:
        """The atom's truth, where the shape's own demands decide it."""
        if atom.kind >= Kind.LISTS:
            return TRUE
        if atom.kind != Kind.HAS and atom.kind != Kind.MEMBER:
            return atom
        formulas, logic, key = self._formulas, self._logic, atom.args[0]
        value = logic.member(self._demands, key)
        if value is FALSE:
            return FALSE if atom.kind == Kind.HAS else TRUE
        if key not in self._demands.required:
            return atom
        if atom.kind == Kind.HAS or logic.is_void(formulas.all((value, formulas.negate(atom.args[1])))):
            return TRUE
        return FALSE if logic.is_void(formulas.all((value, atom.args[1]))) else atom

    def _sparing(self, keys: list[str], rest: Formula, foreign: list[str]) -> Layout:
        """A layout that does not count on any foreign key being there."""
        formulas, demands, notes = self._formulas, self._demands, self._context.notes
        unsure = set(foreign)
        rest = formulas.substitute(rest, lambda a: FALSE if a.kind == Kind.HAS and a.args[0] in unsure else a)
        tested = {atom.args[0] for atom in formulas.atoms(rest) if atom.kind == Kind.MEMBER}.union(
            demands.members
        )
        foreign = [key for key in foreign if key in tested]
        kept = [
            key
            for key in foreign
            if self._logic.member(demands, key) is not FALSE and self._logic.holds(self._admitted, key)
        ]
        listed = set(keys)
        rivals = [key for key in self._rivals if key not in listed]
        if len(kept) > _MOST_FOREIGN_KEYS or rivals:
            text = "as many branches overlap, an object of one has no key that only another lists"
            notes.add(f"{text}; give each branch a required key with its own 'const'")
            kept = []
        absent = dict.fromkeys([key for key in foreign if key not in kept] + rivals)
        rest = formulas.substitute(
            rest, lambda a: TRUE if a.kind == Kind.MEMBER and a.args[0] in absent else a
        )
        return Layout(demands, keys + kept, list(absent), rest, self._admitted)
