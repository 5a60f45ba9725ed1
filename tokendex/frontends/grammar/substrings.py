"""Any run of a list's chunks, for quoting from a document."""

from collections.abc import Iterable

from tokendex.frontends.expression import EMPTY, Builder, Expr


def substrings(builder: Builder, chunks: Iterable[str]) -> Expr:
    """By the list's suffix automaton, so that a step follows one state and not every place in the list."""
    arcs: list[dict[str, int]] = [{}]
    links, lengths, last = [-1], [0], 0

    def add(edges: dict[str, int], link: int, length: int) -> int:
        builder.spend(5 + len(edges) // 8)
        arcs.append(edges)
        links.append(link)
        lengths.append(length)
        return len(arcs) - 1

    for chunk in filter(None, chunks):
        state, last = last, add({}, 0, lengths[last] + 1)
        while state >= 0 and chunk not in arcs[state]:
            arcs[state][chunk], state = last, links[state]
        if state < 0:
            continue
        target = links[last] = arcs[state][chunk]
        if lengths[target] > lengths[state] + 1:
            clone = links[last] = links[target] = add(dict(arcs[target]), links[target], lengths[state] + 1)
            while state >= 0 and arcs[state][chunk] == target:
                arcs[state][chunk], state = clone, links[state]

    rests = [EMPTY] * len(arcs)
    for state in sorted(range(len(arcs)), key=lengths.__getitem__, reverse=True):
        options = [builder.literal(chunk, False, rests[target]) for chunk, target in arcs[state].items()]
        rests[state] = builder.choice([EMPTY, *options])
    return rests[0]
