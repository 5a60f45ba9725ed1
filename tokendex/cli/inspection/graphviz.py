"""An index's automaton in Graphviz's language."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tokendex.cli.inspection.outline import Edge, outline
from tokendex.cli.inspection.symbols import Symbols
from tokendex.cli.output import printable


def dot_lines(symbols: Symbols) -> Iterator[str]:
    """Edges read characters, not bytes, and a run of fixed text is one edge. Nodes are numbered from 0."""
    index, edges = symbols.index, outline(symbols)
    start = index.initial_state
    entering = Counter([start, *(edge.target for row in edges.values() for edge in row)])

    def is_inside_text(state: int) -> bool:
        row = edges.get(state, [])
        return len(row) == 1 and row[0].is_fixed and entering[state] == 1 and not index.is_accepting(state)

    def with_following_text(edge: Edge) -> Edge:
        while edge.is_fixed and is_inside_text(edge.target):
            following = edges[edge.target][0]
            edge = following._replace(label=edge.label + following.label)
        return edge

    yield from ("digraph index {", "  rankdir=LR;", "  node [shape=circle];", "  start [shape=point];")
    yield "  start -> 0;"
    shown, numbers = [start], {start: 0}
    for number, state in enumerate(shown):
        if state not in edges:
            yield f'  {number} [shape=plaintext, label="more"];'
        elif index.is_accepting(state):
            yield f"  {number} [shape=doublecircle];"
        for edge in map(with_following_text, edges.get(state, [])):
            if edge.target not in numbers:
                numbers[edge.target] = len(shown)
                shown.append(edge.target)
            label = _quoted(printable(edge.label))
            style = edge.style and f", style={edge.style}"
            yield f"  {number} -> {numbers[edge.target]} [label={label}{style}];"
    yield "}"


def _quoted(label: str) -> str:
    for char, escape in ("\\", "\\\\"), ('"', '\\"'), ("&", "&amp;"):
        label = label.replace(char, escape)
    return f'"{label}"'
