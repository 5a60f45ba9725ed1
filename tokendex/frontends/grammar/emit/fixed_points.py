"""Which rules have a text, and which match the empty one."""

from collections.abc import Callable

from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.tree import Choice, Name, Node, Regular, Repeat, Text, fold


def holds_of(node: Node, parts: list[bool]) -> bool:
    """Whether an operator has a text, or the empty one, by whether its parts have."""
    if isinstance(node, Repeat):
        return node.least == 0 or parts[0]
    return any(parts) if isinstance(node, Choice) else all(parts)


def _rules_with(grammar: Grammar, order: list[str], holds: Callable[[Node], bool]) -> set[str]:
    """The least fixed point, from a test of the leaves that are no names."""
    found: set[str] = set()
    waiting: dict[str, dict[str, None]] = {}  # By the rule that they wait for.

    def leaf(node: Node) -> bool:
        return node.name in found if isinstance(node, Name) else holds(node)

    pending = dict.fromkeys(reversed(order))
    while pending:
        name = pending.popitem()[0]
        rule = grammar.rules[name]
        grammar.builder.spend(len(rule.nodes))
        if name in found:
            continue
        if fold(rule.nodes, leaf, holds_of):
            found.add(name)
            pending.update(waiting.pop(name, {}))
        else:
            for use in rule.uses:
                waiting.setdefault(use.name, {})[name] = None
    return found


def is_nullable_leaf(grammar: Grammar, node: Node) -> bool:
    if isinstance(node, Regular):
        return grammar.builder.matches(node.expr, "")
    return isinstance(node, Text) and not node.text


def nullable_rules(grammar: Grammar, order: list[str]) -> set[str]:
    return _rules_with(grammar, order, lambda node: is_nullable_leaf(grammar, node))


def rules_with_text(grammar: Grammar, order: list[str]) -> set[str]:
    is_empty = grammar.builder.is_empty
    return _rules_with(grammar, order, lambda node: not (isinstance(node, Regular) and is_empty(node.expr)))


def require_text(grammar: Grammar) -> None:
    order = grammar.ordered([grammar.start])[0]
    if grammar.start in (with_text := rules_with_text(grammar, order)):
        return
    name, seen = grammar.start, set[str]()
    while name not in seen:  # Down to a rule whose fault is its own.
        seen.add(name)
        name = next((use.name for use in grammar.rules[name].uses if use.name not in with_text), name)
    what = "this part" if "#" in name else repr(name[:80])
    grammar.fail(
        f"The grammar has no text, because {what} never ends or matches nothing",
        grammar.rules[name].position,
        "Give it an alternative that can end",
    )
