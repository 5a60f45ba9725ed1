"""An index's automaton in Graphviz's language."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tokendex.index import Characters, Index, describe_characters

MOST_STATES = 5000  # Graphviz lays out no more in useful time.


def dot_lines(index: Index) -> Iterator[str]:
    """Edges read characters, not bytes, and a run of fixed text is one edge. Nodes are the index's states."""
    characters, start = Characters(index), index.initial_state
    order, entering = [start], Counter([start])
    edges: dict[int, list[tuple[int, str, bool]]] = {}  # Target, label, whether it is one fixed character.
    for state in order:
        if len(edges) == MOST_STATES:
            break
        row = characters.edges(state)
        edges[state] = [
            (to, describe_characters(chars), chars[-1] - chars[0] == 1) for to, chars in row.items()
        ]
        order += [target for target in row if target not in entering]
        entering.update(row.keys())

    def is_inside_text(state: int) -> bool:
        row = edges.get(state, [])
        return len(row) == 1 and row[0][2] and entering[state] == 1 and not index.is_accepting(state)

    yield from ("digraph index {", "  rankdir=LR;", "  node [shape=circle];", "  start [shape=point];")
    yield f"  start -> {start};"
    shown, seen = [start], {start}
    for state in shown:
        if state not in edges:
            yield f'  {state} [shape=plaintext, label="more"];'
        elif index.is_accepting(state):
            yield f"  {state} [shape=doublecircle];"
        for target, label, is_fixed in edges.get(state, []):
            while is_fixed and target != start and is_inside_text(target):
                target, following, _ = edges[target][0]
                label += following
            yield f"  {state} -> {target} [label={_quoted(label)}];"
            if target not in seen:
                seen.add(target)
                shown.append(target)
    yield "}"


def _quoted(label: str) -> str:
    for char, escape in ("\\", "\\\\"), ('"', '\\"'), ("&", "&amp;"), (" ", "␣"):
        label = label.replace(char, escape)
    return f'"{label}"'
