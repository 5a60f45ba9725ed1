"""The body of a rule, in either syntax. A position counts characters of the grammar's text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from tokendex.frontends.expression import EMPTY, NOTHING, Expr

T = TypeVar("T")


class Node:
    parts: Sequence[Node] = ()


class Text(Node):
    """A literal, in which a special token may stand for its own text."""

    def __init__(self, text: str) -> None:
        self.text = text


class Regular(Node):
    """An expression that holds no call, such as a class or a regex."""

    def __init__(self, expr: Expr) -> None:
        self.expr = expr


class Schema(Node):
    def __init__(self, expr: Expr, position: int) -> None:
        self.expr, self.position = expr, position


class Special(Node):
    """A special token that the grammar names."""

    def __init__(self, token: int, position: int) -> None:
        self.token, self.position = token, position


class OtherToken(Node):
    """Any one token that is not special, and none of these."""

    def __init__(self, excluded: Sequence[int], position: int) -> None:
        self.excluded, self.position = excluded, position


class Name(Node):
    def __init__(self, name: str, position: int) -> None:
        self.name, self.position = name, position


class Operator(Node):
    def __init__(self, parts: Sequence[Node]) -> None:
        self.parts = parts


class Concat(Operator):
    pass


class Choice(Operator):
    pass


class Both(Operator):
    """Like the next two, it stands only in a regular rule."""


class Not(Operator):
    pass


class Lazy(Operator):
    """The texts of its part that no shorter one begins."""


class Repeat(Operator):
    def __init__(self, part: Node, least: int, most: int | None) -> None:
        self.parts, self.least, self.most = (part,), least, most


EMPTY_TEXT, NO_TEXT = Regular(EMPTY), Regular(NOTHING)


def concat(parts: Sequence[Node]) -> Node:
    return Concat(parts) if len(parts) > 1 else parts[0] if parts else EMPTY_TEXT


def choice(options: Sequence[Node]) -> Node:
    return Choice(options) if len(options) > 1 else options[0] if options else NO_TEXT


def flattened(root: Node, operator: type[Operator]) -> list[Node]:
    """The node as operands of the operator, however they are grouped."""
    operands, pending = [], [root]
    while pending:
        node = pending.pop()
        if type(node) is operator:
            pending += reversed(node.parts)
        else:
            operands.append(node)
    return operands


def postorder(root: Node) -> list[Node]:
    """Each node after its parts. Every pass reads this list, so no nesting is too deep."""
    nodes, pending = [], [root]
    while pending:
        nodes.append(node := pending.pop())
        pending += node.parts
    return nodes[::-1]


def fold(nodes: list[Node], leaf: Callable[[Node], T], operator: Callable[[Node, list[T]], T]) -> T:
    """The value of the root, from those of its parts. The nodes are in postorder."""
    values: list[T] = []
    for node in nodes:
        if count := len(node.parts):
            values[-count:] = (operator(node, values[-count:]),)
        else:
            values.append(leaf(node))
    return values[0]


def rebuilt(node: Node, parts: list[Node]) -> Node:
    """The same operator on other parts."""
    assert isinstance(node, Operator)
    return Repeat(parts[0], node.least, node.most) if isinstance(node, Repeat) else type(node)(parts)
