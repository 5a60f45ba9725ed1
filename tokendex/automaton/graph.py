"""The deterministic graph of an expression's derivatives, over symbols."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate, pairwise

from tokendex.automaton.derivatives import Derivatives
from tokendex.automaton.expression import BLOCK, CHARS, CONCAT, EMPTY, Expr

Label = tuple[int, ...]  # The ascending masks of a vertex's edges.
BEGINS_BLOCK: Label = (0,)  # Its one edge leads to what follows the block.


@dataclass(slots=True)
class Graph:
    """Vertex 0 is the start."""

    labels: list[Label]  # [vertex]
    successors: list[int]  # [each vertex's edges in turn] -> vertex
    accepting: list[int]
    blocks: dict[int, Expr]  # By the vertex that begins it.

    def first_edges(self) -> list[int]:
        """[vertex + 1] into `successors`."""
        return [0, *accumulate(map(len, self.labels))]


def explore(derivatives: Derivatives, root: Expr) -> Graph:
    nodes, budget = derivatives.expressions.nodes, derivatives.expressions.budget
    graph, remainders = Graph([], [], [], {}), list[Expr]()
    labels, order, vertex_of = graph.labels, [root], {root: 0}
    plain: dict[Expr, Label] = {}  # Of the vertices that begin with each set of symbols.
    paid = 0
    for expr in order:
        kind, head, tail = nodes[expr]
        if kind != CONCAT:
            head, tail = expr, EMPTY
        if label := plain.get(head):  # Nearly every vertex of a long pattern.
            labels.append(label)
            remainders.append(tail)
            if tail not in vertex_of:
                vertex_of[tail] = len(order)
                order.append(tail)
            continue
        kind, body, _ = nodes[head]
        vertex, following = len(labels), [tail]
        if kind == CHARS:
            label = plain[head] = (derivatives.alphabet[head],)
        elif kind == BLOCK and vertex:  # The start is always a state of its own.
            label, graph.blocks[vertex] = BEGINS_BLOCK, body
        else:
            edges, _, accepts = derivatives.step(expr)
            following = sorted(edges, key=edges.__getitem__)
            label = tuple(sorted(edges.values()))
            budget.spend(1 + len(edges) // 2 + vertex - paid)
            budget.check_states(paid := vertex)
            if accepts:
                graph.accepting.append(vertex)
        labels.append(label)
        remainders += following
        for tail in following:
            if tail not in vertex_of:
                vertex_of[tail] = len(order)
                order.append(tail)
    budget.spend(2 * len(labels) - paid)
    graph.successors += map(vertex_of.__getitem__, remainders)
    return graph


def trim(graph: Graph, empty_blocks: Collection[Expr]) -> Graph | None:
    """Drop each vertex that cannot lead to a match. None if the start is one."""
    predecessors: list[list[int]] = [[] for _ in graph.labels]
    following = [graph.successors[start:stop] for start, stop in pairwise(graph.first_edges())]
    for vertex, successors in enumerate(following):
        if graph.blocks.get(vertex) not in empty_blocks:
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
    blocks = {renamed[vertex]: block for vertex, block in graph.blocks.items() if vertex in live}
    trimmed = Graph([], [], [renamed[vertex] for vertex in graph.accepting], blocks)
    for vertex in renamed:
        edges = zip(graph.labels[vertex], following[vertex], strict=True)
        trimmed.labels.append(tuple([mask for mask, to in edges if to in live]))
        trimmed.successors += [renamed[to] for to in following[vertex] if to in live]
    return trimmed
