"""A Lark grammar as it is written, before its terminals and templates become rules."""

from collections.abc import Sequence

from tokendex.frontends.expression import Expr
from tokendex.frontends.grammar.tree import Name, Node, Operator, Regular, postorder
from tokendex.frontends.regex import Laziness


class Pattern(Regular):
    """One alternative of a regex."""

    def __init__(self, expr: Expr, laziness: Laziness) -> None:
        self.expr, self.laziness = expr, laziness


class Regex(Node):
    """A regex, a range or a string that ignores case. In a rule, it is a terminal of its own."""

    def __init__(self, body: Node, position: int) -> None:
        self.body, self.position = body, position


class Application(Operator):
    """A template, and its arguments as parts."""

    def __init__(self, template: Name, parts: Sequence[Node]) -> None:
        self.template, self.parts = template, parts


class Definition:
    """With no body, it is only declared."""

    def __init__(self, body: Node | None, position: int, is_terminal: bool, parameters: Sequence[str] = ()):
        self.body, self.position, self.is_terminal, self.parameters = body, position, is_terminal, parameters
        self.nodes = postorder(body) if body else []


class Definitions:
    def __init__(self) -> None:
        self.by_name: dict[str, Definition] = {}
        self.ignored: list[Definition] = []
        self.ignores_once = False


def is_terminal_name(name: str) -> bool:
    return name.lstrip("_")[:1].isupper()
