"""The members of an object in any order, as a decision diagram that says which may stand together."""

from collections.abc import Iterable
from typing import NamedTuple

from tokendex.frontends.expression import NOTHING, Expr
from tokendex.frontends.schema.emit.additional_properties import Need
from tokendex.frontends.schema.emit.key_order import Precedences
from tokendex.frontends.schema.emit.syntax import Member, Syntax

MOST_SEARCHES = 4  # Each may double the ways in which a text can be read.

Node = int
Key = str | int  # A listed one, or the number of a search for an extra member.


class _Arc(NamedTuple):
    key: Key
    member: Member | None  # None where the key is absent.
    target: Node


class _Ending(NamedTuple):
    """So many more extra members."""

    member: Member | None
    least: int
    most: int | None


class Diagram:
    """It is built from the last key back. None stands for a node from which no object is valid."""

    def __init__(self, syntax: Syntax, searches: int) -> None:
        self._syntax, self._searches = syntax, searches
        self._nodes: list[tuple[list[_Arc], list[_Ending]]] = []

    def _add(self, arcs: list[_Arc], endings: list[_Ending]) -> Node | None:
        self._syntax.builder.spend(4 + 3 * len(arcs))
        self._nodes.append((arcs, endings))
        return len(self._nodes) - 1 if arcs or endings else None

    def listed(self, key: str, absent: Node | None, values: Iterable[tuple[Expr, Node]]) -> Node | None:
        """The node that decides a key, from the nodes that follow without it and after each of its values."""
        arcs = [
            _Arc(key, self._syntax.member(key, value), node) for value, node in values if value != NOTHING
        ]
        return self._add(arcs + ([] if absent is None else [_Arc(key, None, absent)]), [])

    def extras(self, needs: list[Need]) -> Node | None:
        """The node after the last listed key."""
        ways = [self._search(need, 0, 0, 0) for need in needs]
        return self._add([arc for arcs, _ in ways for arc in arcs], [end for _, ends in ways for end in ends])

    def _search(self, need: Need, search: int, found: int, count: int) -> tuple[list[_Arc], list[_Ending]]:
        """A search that no earlier one's member satisfies has a member of its own, as a listed key has."""
        if need.most is not None and count > need.most:
            return [], []
        if search == self._searches:
            most = None if need.most is None else need.most - count
            return [], [_Ending(None if most == 0 else need.member, max(need.least - count, 0), most)]
        options: list[tuple[Member | None, int]] = [(None, 0)]
        if search < need.searches and not found >> search & 1:
            options = [(member, bits) for bits, member in need.finding.items() if bits >> search & 1]
        arcs = []
        for member, bits in options:
            node = self._add(*self._search(need, search + 1, found | bits, count + (member is not None)))
            arcs += [] if node is None else [_Arc(search, member, node)]
        return arcs, []

    def inside(self, root: Node | None, order: Precedences) -> Expr:
        if root is None:
            return NOTHING
        states = self._reached(root)
        arcs = [(states[node], arc) for node in states for arc in self._nodes[node][0]]
        endings = [(states[node], ending) for node in states for ending in self._nodes[node][1]]
        by_key: dict[Key, dict[Member, None]] = {arc.key: {} for _, arc in arcs}
        for _, arc in arcs:
            if arc.member is not None:
                by_key[arc.key][arc.member] = None
        repeated = dict.fromkeys(ending.member for _, ending in endings if ending.member is not None)

        members: list[tuple[int | None, Expr, Expr]] = []
        numbers: dict[tuple[Key | None, Member | None], int] = {}
        for key in sorted(by_key, key=lambda key: (isinstance(key, int), key)):
            first = numbers[key, None] = len(members)
            for member in by_key[key] or [Member(self._syntax.quote, NOTHING)]:
                numbers[key, member] = len(members)
                members.append((first, *member))
        for member in repeated:
            numbers[None, member] = len(members)
            members.append((None, *member))

        return self._syntax.unordered(
            members if repeated or any(by_key.values()) else [],
            [(at, states[arc.target], numbers[arc.key, arc.member], not arc.member) for at, arc in arcs],
            [(at, numbers.get((None, member)), least, most) for at, (member, least, most) in endings],
            [(numbers[key, None], numbers[later, each]) for key, later in order for each in by_key[later]],
            self._may_be_empty(root),
        )

    def _reached(self, root: Node) -> dict[Node, int]:
        """Each node below the root, numbered from the root on."""
        reached, states = {root}, dict[Node, int]()
        for node in range(root, -1, -1):
            if node in reached:
                states[node] = len(states)
                reached.update(arc.target for arc in self._nodes[node][0])
        return states

    def _may_be_empty(self, root: Node) -> bool:
        pending = [root]
        for node in pending:
            arcs, endings = self._nodes[node]
            if any(ending.least == 0 for ending in endings):
                return True
            pending += [arc.target for arc in arcs if arc.member is None]
        return False
