"""From an expression to its byte automaton: explore, trim, spell, and copy the templates into place."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import FINISHED, INITIAL, Automaton
from tokendex.automaton.derivatives import Derivatives
from tokendex.automaton.expression import MAY_DEAD_END, Expr, Expressions
from tokendex.automaton.graph import Graph, explore, trim
from tokendex.automaton.limits import Budget
from tokendex.automaton.spelling import Speller, Template

_COPIED_EDGES_PER_WORK = 24
_FEW_EDGES = 48  # Python copies this many sooner than NumPy starts.


def determinize(expressions: Expressions, root: Expr) -> tuple[Automaton, NDArray[np.bool_]] | None:
    """The automaton and which of its states accept, or None if the expression matches no text."""
    derivatives = Derivatives(expressions)
    root = expressions.scope(root)
    graphs: dict[Expr, Graph] = {}
    inner: dict[Expr, list[Expr]] = {}
    pending = [root]
    while pending:
        if (expr := pending.pop()) not in graphs:
            graphs[expr] = explore(derivatives, expr)
            inner[expr] = sorted(graphs[expr].blocks())
            pending += inner[expr]

    speller = Speller(derivatives.alphabet, expressions.budget)
    templates: dict[Expr, Template] = {}
    empty: set[Expr] = set()
    for expr in TopologicalSorter(inner).static_order():
        graph = trim(graphs[expr], empty) if expressions.flags[expr] & MAY_DEAD_END else graphs[expr]
        if graph is None:
            empty.add(expr)
        elif expr != root:
            templates[expr] = _Layout(speller, expressions.budget).block(graph, templates)
        else:
            whole, accepting = _Layout(speller, expressions.budget).whole(graph, templates)
            return Automaton(
                *_byte_classes(list(speller.shapes)), np.asarray(whole.shapes), np.asarray(whole.targets)
            ), accepting
    return None


class _Layout:
    """Numbers the byte states of one graph: first its own vertices, then the copies of templates."""

    def __init__(self, speller: Speller, budget: Budget) -> None:
        self._speller, self._budget = speller, budget
        self._states = self._copied_edges = 0
        # For each copy of a template: its first state, its first edge among the copies, and its exits.
        self._copies: dict[Template, list[list[int]]] = {}

    def whole(self, graph: Graph, blocks: Mapping[Expr, Template]) -> tuple[Template, NDArray[np.bool_]]:
        template, state_of = self._lay(graph, blocks, INITIAL, set())
        accepting = np.zeros(len(template.shapes), np.bool_)
        accepting[[FINISHED, *[state_of[vertex] for vertex in graph.accepting]]] = True
        return template, accepting

    def block(self, graph: Graph, blocks: Mapping[Expr, Template]) -> Template:
        if any(vertex == 0 or graph.successors[vertex] for vertex in graph.accepting):
            raise AssertionError("A text of a block begins another.")
        return self._lay(graph, blocks, 0, set(graph.accepting))[0]

    def _copy(self, template: Template) -> list[int]:
        copy = [self._states, self._copied_edges]
        self._copies.setdefault(template, []).append(copy)
        self._states += len(template.shapes)
        self._copied_edges += len(template.targets)
        return copy

    def _lay(
        self, graph: Graph, blocks: Mapping[Expr, Template], reserved: int, ends: set[int]
    ) -> tuple[Template, list[int]]:
        labels, successors = graph.labels, graph.successors
        own = {v: label for v, label in enumerate(labels) if not isinstance(label, int) and v not in ends}
        state_of = [~0] * len(labels)
        for state, vertex in enumerate(own, reserved):
            state_of[vertex] = state
        self._states = reserved + len(own)
        begun = {v: self._copy(blocks[label]) for v, label in enumerate(labels) if isinstance(label, int)}
        for vertex, copy in begun.items():
            state_of[vertex] = copy[0]
        for vertex, copy in begun.items():
            copy.append(state_of[successors[vertex][0]])

        shapes, targets = [0] * reserved, list[int]()
        decoding: dict[tuple[Template, tuple[int, ...]], int] = {}
        for vertex, masks in own.items():
            plan = self._speller[masks]
            shapes.append(plan.shape)
            if plan.direct is None:
                targets += map(state_of.__getitem__, successors[vertex])
                continue
            following = [state_of[successor] for successor in successors[vertex]]
            targets += [following[edge] for edge in plan.direct]
            for template, edges, entries in plan.decoders:
                exits = tuple([following[edge] for edge in edges])
                if (template, exits) not in decoding:
                    decoding[template, exits] = self._states
                    self._copy(template).extend(exits)
                first = decoding[template, exits]
                targets += [first + entry for entry in entries]
            self._budget.spend(1 + 2 * len(plan.decoders))
        return self._assemble(shapes, targets), state_of

    def _assemble(self, own_shapes: list[int], own_targets: list[int]) -> Template:
        self._budget.check_states(self._states)
        self._budget.spend(20 + 4 * len(self._copies) + self._copied_edges // _COPIED_EDGES_PER_WORK)
        shapes = np.empty(self._states, np.int32)
        targets = np.empty(len(own_targets) + self._copied_edges, np.int32)
        shapes[: len(own_shapes)] = own_shapes
        targets[: len(own_targets)] = own_targets
        copied = targets[len(own_targets) :]
        few: tuple[list[int], ...] = (
            [],
            [],
            [],
            [],
        )  # Small copies go in together: states, shapes, edges, targets.
        for template, rows in self._copies.items():
            if isinstance(template.targets, list) and len(rows) * len(template.targets) <= _FEW_EDGES:
                for state, edge, *exits in rows:
                    few[0].extend(range(state, state + len(template.shapes)))
                    few[1].extend(template.shapes)
                    few[2].extend(range(edge, edge + len(template.targets)))
                    few[3].extend([state + to if to >= 0 else exits[~to] for to in template.targets])
                continue
            self._budget.spend(25)
            copies, inner = np.array(rows, np.int32), np.asarray(template.targets, np.int32)
            first_state, first_edge = copies[:, :1], copies[:, 1:2]
            moved, leaving = first_state + inner, (inner < 0).nonzero()[0]
            moved[:, leaving] = copies[:, 2 + ~inner[leaving]]
            shapes[first_state + np.arange(len(template.shapes))] = template.shapes
            copied[first_edge + np.arange(len(inner))] = moved
        if few[0]:
            shapes[few[0]], copied[few[2]] = few[1], few[3]
        return Template(shapes, targets)


def _byte_classes(shapes: list[bytes]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Merge the bytes that every shape treats alike."""
    table = b"".join(shapes)
    columns: dict[bytes, int] = {}
    byte_class = [columns.setdefault(table[byte::256], len(columns)) for byte in range(256)]
    slots = np.frombuffer(b"".join(columns), np.uint8).reshape(len(columns), len(shapes))
    return np.array(byte_class, np.uint8), np.ascontiguousarray(slots.T)
