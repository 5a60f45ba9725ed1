"""Lark's terminals as rules. One with a lazy repeat ends at its first match.

A terminal that ends with a lazy repeat, as `/.*?/` does, is *open*: within another terminal, it goes on until
that one matches.
"""

from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.lark.definitions import Application, Definition, Definitions, Pattern, Regex
from tokendex.frontends.grammar.tree import (
    NO_TEXT,
    Both,
    Choice,
    Concat,
    Lazy,
    Name,
    Node,
    Not,
    OtherToken,
    Schema,
    Special,
    choice,
    flattened,
    fold,
    postorder,
    rebuilt,
)
from tokendex.frontends.regex import Laziness


class Terminals:
    """A terminal `T` is the rule `T#` within other terminals, and the rule `T` on its own."""

    def __init__(self, grammar: Grammar, definitions: Definitions) -> None:
        self._grammar, self._by_name = grammar, definitions.by_name
        self._open: set[str] = set()
        names = [name for name, definition in self._by_name.items() if definition.is_terminal]
        for name in names:
            self._define_as_written(name, self._by_name[name])
        order, cycles = grammar.ordered(f"{name}#" for name in names)
        for use in cycles.values():
            grammar.fail("A terminal uses itself", use.position, "Make it a rule, in lower case")
        for inner in order:
            self._settle(inner)

    def anonymous(self, definition: Definition) -> Name:
        name = f"#{len(self._grammar.rules)}"
        self._define_as_written(name, definition)
        self._settle(f"{name}#")
        return Name(name, definition.position)

    def _define_as_written(self, name: str, definition: Definition) -> None:
        grammar = self._grammar

        def leaf(node: Node) -> Node:
            if isinstance(node, Schema | Special | OtherToken):
                grammar.fail("A terminal holds a token or a schema", node.position, "Move that to a rule")
            if isinstance(node, Name):
                if not look_up(grammar, self._by_name, node).is_terminal:
                    remedy = "Use only terminals, in upper case, in a terminal, a lazy rule or %ignore"
                    grammar.fail(f"A terminal uses the rule {node.name!r:.80}", node.position, remedy)
                return Name(f"{node.name}#", node.position)
            return node.body if isinstance(node, Regex) else node

        def operator(node: Node, parts: list[Node]) -> Node:
            if isinstance(node, Application):
                grammar.fail("A terminal uses a template", node.template.position, "Move that to a rule")
            return rebuilt(node, parts)

        body = fold(definition.nodes, leaf, operator) if definition.body else NO_TEXT
        grammar.define(f"{name}#", body, definition.position)

    def _settle(self, inner: str) -> None:
        """The terminals that it uses are settled."""
        grammar, rule = self._grammar, self._grammar.rules[inner]
        if not any(map(self._needs_regular, rule.nodes)):
            grammar.rules[inner[:-1]] = rule
            return
        within, alone = list[Node](), list[Node]()
        for option in flattened(rule.body, Choice):
            laziness = fold(postorder(option), self._leaf_laziness, _laziness)
            alone.append(option if laziness == "greedy" else Lazy([option]))
            within.append(option if laziness == "open" else alone[-1])
            if laziness == "open":
                self._open.add(inner)
        grammar.define(inner, choice(within), rule.position, True)
        grammar.define(inner[:-1], choice(alone), rule.position, True)

    def _needs_regular(self, node: Node) -> bool:
        if isinstance(node, Pattern):
            return node.laziness != "greedy" or self._grammar.builder.scope(node.expr) != node.expr
        if isinstance(node, Name):
            return self._grammar.rules[node.name].is_regular
        return isinstance(node, Both | Not | Lazy)

    def _leaf_laziness(self, node: Node) -> Laziness:
        if isinstance(node, Name) and node.name in self._open:
            return "open"
        return node.laziness if isinstance(node, Pattern) else "greedy"


def _laziness(node: Node, parts: list[Laziness]) -> Laziness:
    if isinstance(node, Lazy | Not) or all(part == "greedy" for part in parts):
        return "greedy"
    return "open" if "open" in (parts[-1:] if isinstance(node, Concat) else parts) else "closed"


def look_up(grammar: Grammar, by_name: dict[str, Definition], use: Name) -> Definition:
    if (definition := by_name.get(use.name)) is None:
        grammar.fail_undefined(use, by_name)
    if definition.body is None:
        construct = f"{use.name!r:.80}, which %declare leaves to a lexer of the user's,"
        grammar.refuse(construct, use.position, "Define it as a terminal")
    return definition
