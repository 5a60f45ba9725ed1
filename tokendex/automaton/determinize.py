"""From an expression to its byte automaton: explore, trim, spell, and copy the templates into place."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import TopologicalSorter
from itertools import accumulate, compress

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import FINISHED, INITIAL, Automaton
from tokendex.automaton.derivatives import Derivatives
from tokendex.automaton.expression import MAY_DEAD_END, Expr, Expressions
from tokendex.automaton.graph import Graph, explore, trim
from tokendex.automaton.limits import Budget
from tokendex.automaton.spelling import Plan, Speller, Template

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
            inner[expr] = sorted(set(graphs[expr].blocks.values()))
            pending += inner[expr]

    speller = Speller(derivatives.alphabet, expressions.budget)
    templates: dict[Expr, Template] = {}
    empty: set[Expr] = set()
    for expr in TopologicalSorter(inner).static_order() if len(inner) > 1 else inner:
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
        self._decoders: dict[tuple[Template, tuple[int, ...]], int] = {}  # With its exits -> its first state.

    def whole(self, graph: Graph, blocks: Mapping[Expr, Template]) -> tuple[Template, NDArray[np.bool_]]:
        template, state_of = self._lay(graph, blocks, INITIAL, set())
        accepting = np.zeros(len(template.shapes), np.bool_)
        accepting[[FINISHED, *[state_of[vertex] for vertex in graph.accepting]]] = True
        return template, accepting

    def block(self, graph: Graph, blocks: Mapping[Expr, Template]) -> Template:
        if any(vertex == 0 or graph.labels[vertex] for vertex in graph.accepting):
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
        is_own = [True] * len(graph.labels)
        for vertex in (*graph.blocks, *ends):
            is_own[vertex] = False
        state_of = list(accumulate(is_own, initial=reserved))
        self._states = state_of.pop()
        for vertex in ends:
            state_of[vertex] = ~0
        begun = {vertex: self._copy(blocks[block]) for vertex, block in graph.blocks.items()}
        for vertex, copy in begun.items():
            state_of[vertex] = copy[0]
        following, first_edges = list(map(state_of.__getitem__, graph.successors)), graph.first_edges()

        own = list(compress(range(len(is_own)), is_own))
        plans = list(map(self._speller.__getitem__, compress(graph.labels, is_own)))
        decoding = {vertex: plan for vertex, plan in zip(own, plans, strict=True) if plan.decoders}
        # The edges of most vertices are their states' slots as they stand, and are copied in runs.
        targets, done = list[int](), 0
        for vertex in sorted([*begun, *decoding]):
            targets += following[done : first_edges[vertex]]
            done = first_edges[vertex + 1]
            if vertex in begun:
                begun[vertex].append(following[done - 1])
            else:
                targets += self._slots(decoding[vertex], following[first_edges[vertex] : done])
        targets += following[done:]
        return self._assemble([0] * reserved + [plan.shape for plan in plans], targets), state_of

    def _slots(self, plan: Plan, following: list[int]) -> list[int]:
        """The targets of a state whose edges lead to these states, some of them through decoders."""
        targets = list(map(following.__getitem__, plan.direct))
        for template, edges, entries in plan.decoders:
            exits = tuple(map(following.__getitem__, edges))
            first = self._decoders.setdefault((template, exits), self._states)
            if first == self._states:
                self._copy(template).extend(exits)
            targets += map(first.__add__, entries)
        self._budget.spend(1 + 2 * len(plan.decoders))
        return targets

    def _assemble(self, own_shapes: list[int], own_targets: list[int]) -> Template:
        self._budget.check_states(self._states)
        self._budget.spend(20 + 4 * len(self._copies) + self._copied_edges // _COPIED_EDGES_PER_WORK)
        shapes = np.empty(self._states, np.int32)
        targets = np.empty(len(own_targets) + self._copied_edges, np.int32)
        shapes[: len(own_shapes)] = own_shapes
        targets[: len(own_targets)] = own_targets
        copied = targets[len(own_targets) :]
        few_states, few_shapes, few_edges, few_targets = (list[int]() for _ in range(4))  # Of small copies.
        for template, rows in self._copies.items():
            if isinstance(template.targets, list) and len(rows) * len(template.targets) <= _FEW_EDGES:
                for state, edge, *exits in rows:
                    few_states.extend(range(state, state + len(template.shapes)))
                    few_shapes.extend(template.shapes)
                    few_edges.extend(range(edge, edge + len(template.targets)))
                    few_targets.extend([state + to if to >= 0 else exits[~to] for to in template.targets])
                continue
            self._budget.spend(25)
            copies, inner = np.array(rows, np.int32), np.asarray(template.targets, np.int32)
            first_state, first_edge = copies[:, :1], copies[:, 1:2]
            moved, leaving = first_state + inner, (inner < 0).nonzero()[0]
            moved[:, leaving] = copies[:, 2 + ~inner[leaving]]
            shapes[first_state + np.arange(len(template.shapes))] = template.shapes
            copied[first_edge + np.arange(len(inner))] = moved
        if few_states:
            shapes[few_states], copied[few_edges] = few_shapes, few_targets
        return Template(shapes, targets)


def _byte_classes(shapes: list[bytes]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Merge the bytes that every shape treats alike. Class 0 holds those that lead nowhere, as 0xFF does."""
    table = np.frombuffer(b"".join(shapes), np.uint8).reshape(-1, 256).T.copy()
    of_bytes = table.view(f"V{len(shapes)}").ravel().tolist()
    columns = {column: number for number, column in enumerate(dict.fromkeys([bytes(len(shapes)), *of_bytes]))}
    byte_class = bytes(map(columns.__getitem__, of_bytes))
    slots = np.frombuffer(b"".join(columns), np.uint8).reshape(len(columns), len(shapes))
    return np.frombuffer(byte_class, np.uint8), np.ascontiguousarray(slots.T)
