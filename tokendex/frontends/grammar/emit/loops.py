"""Rewrites of recursion that leave the engine less to do."""

from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.tree import (
    EMPTY_TEXT,
    Choice,
    Concat,
    Name,
    Node,
    Repeat,
    choice,
    concat,
    flattened,
    fold,
    rebuilt,
)


def rewrite_as_loops(grammar: Grammar) -> None:
    """`x ::= a x | x b | c` is `a* c b*`. XGrammar prints a repeat so, and only as a loop can it be lazy."""
    for name, rule in grammar.rules.items():
        if not rule.is_regular and name in [use.name for use in rule.uses]:
            grammar.define(name, _as_loop(name, rule.body), rule.position)


def share_loops(grammar: Grammar) -> None:
    """Each `x*` of a recursive `x` calls one rule `x+`, in which `x` can then be written out."""
    order, cycles = grammar.ordered([grammar.start])
    loops: dict[str, Name] = {}

    def looped(node: Node) -> Name | None:
        if type(node) is not Repeat or node.least > 1 or node.most is not None:
            return None
        return part if isinstance(part := node.parts[0], Name) and part.name in cycles else None

    def operator(node: Node, parts: list[Node]) -> Node:
        if not (isinstance(node, Repeat) and (use := looped(node))):
            return rebuilt(node, parts)
        if use.name not in loops:
            loops[use.name] = grammar.helper(Repeat(use, 1, None), use.position)
        return Repeat(loops[use.name], node.least, 1)

    for name in order if cycles else ():
        if any(map(looped, (rule := grammar.rules[name]).nodes)):
            grammar.define(name, fold(rule.nodes, lambda leaf: leaf, operator), rule.position)


def _as_loop(name: str, body: Node) -> Node:
    before: list[Node] = []
    after: list[Node] = []
    others: list[Node] = []
    if isinstance(body, Repeat) and (body.least, body.most) == (0, 1):
        body = Choice([EMPTY_TEXT, body.parts[0]])
    for option in flattened(body, Choice):
        parts = flattened(option, Concat)
        begins, ends = (isinstance(part, Name) and part.name == name for part in (parts[0], parts[-1]))
        if begins:
            after.append(concat(parts[1:]))
        elif ends:
            before.append(concat(parts[:-1]))
        else:
            others.append(option)
    first, last = ([Repeat(choice(options), 0, None)] if options else [] for options in (before, after))
    return concat([*first, choice(others), *last])
