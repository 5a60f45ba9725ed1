"""A rule that begins or ends with itself is a loop: `x ::= a x | x b | c` is `a* c b*`.

XGrammar prints every repeat so. As a loop it can be lazy, and free text shares its pieces with other indexes.
"""

from __future__ import annotations

from tokendex.grammar.grammar import Grammar
from tokendex.grammar.tree import EMPTY_TEXT, Choice, Concat, Name, Node, Repeat, choice, concat, flattened


def rewrite_as_loops(grammar: Grammar) -> None:
    for name, rule in grammar.rules.items():
        if not rule.is_regular and any(use.name == name for use in rule.uses):
            grammar.define(name, _as_loop(name, rule.body), rule.position)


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
