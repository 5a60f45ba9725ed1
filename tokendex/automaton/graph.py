"""The deterministic graph of an expression's derivatives, over symbols."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from tokendex.automaton.derivatives import Derivatives
from tokendex.automaton.expression import BLOCK, CHARS, CONCAT, EMPTY, Expr

Label = tuple[int, ...] | Expr  # The ascending masks of a vertex's edges, or the block that it begins.


@dataclass(slots=True)
class Graph:
    """Vertex 0 is the start. A vertex that begins a block has one successor: what follows the block."""

    labels: list[Label]
    successors: list[list[int]]
    accepting: list[int]

    def blocks(self) -> set[Expr]:
        return {label for label in self.labels if isinstance(label, int)}


def explore(derivatives: Derivatives, root: Expr) -> Graph:
    nodes, budget = derivatives.expressions.nodes, derivatives.expressions.budget
    alphabet = derivatives.alphabet
    graph = Graph([], [], [])
    order, vertex_of = [root], {root: 0}
    remainders: Collection[Expr]
    for vertex, expr in enumerate(order):
        kind, head, tail = nodes[expr]
        if kind != CONCAT:
            head, tail = expr, EMPTY
        kind, body, _ = nodes[head]
        if kind == CHARS:
            graph.labels.append((alphabet[head],))
            remainders = (tail,)
        elif kind == BLOCK and vertex:  # The start is always a state of its own.
            graph.labels.append(body)
            remainders = (tail,)
        else:
            edges, _, accepts = derivatives.step(expr)
            remainders = sorted(edges, key=edges.__getitem__)
            graph.labels.append(tuple([edges[remainder] for remainder in remainders]))
            budget.spend(1 + len(edges) // 2)
            if accepts:
                graph.accepting.append(vertex)
        successors = []
        for remainder in remainders:
            successor = vertex_of.setdefault(remainder, len(order))
            if successor == len(order):
                order.append(remainder)
            successors.append(successor)
        graph.successors.append(successors)
        if not vertex & 255:
            budget.spend(2 * min(vertex, 256))
            budget.check_states(vertex)
    return graph


def trim(graph: Graph, empty_blocks: Collection[Expr]) -> Graph | None:
    """Drop each vertex that cannot lead to a match. None if the start is one."""
    predecessors: list[list[int]] = [[] for _ in graph.labels]
    for vertex, (label, successors) in enumerate(zip(graph.labels, graph.successors, strict=True)):
        if not (isinstance(label, int) and label in empty_blocks):
            for successor in successors:
                predecessors[successor].append(vertex)
    live, pending = set(graph.accepting), list(graph.accepting)
    for vertex in pending:
        for predecessor in predecessors[vertex]:
            if predecessor not in live:
                live.add(predecessor)
                pending.append(predecessor)
    if len(live) == len(graph.labels):
        return graph
    if 0 not in live:
        return None
    renamed = {vertex: position for position, vertex in enumerate(sorted(live))}
    trimmed = Graph([], [], [renamed[vertex] for vertex in graph.accepting])
    for vertex in renamed:
        label, successors = graph.labels[vertex], graph.successors[vertex]
        if not isinstance(label, int):
            label = tuple([mask for mask, to in zip(label, successors, strict=True) if to in live])
        trimmed.labels.append(label)
        trimmed.successors.append([renamed[to] for to in successors if to in live])
    return trimmed
