"""Text that holds none of some words, and text in which a trigger starts a rule."""

from collections.abc import Sequence

from tokendex.frontends.expression import Expr, text_before, text_without
from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.tree import Choice, Concat, Node, Regular, Repeat, Text, choice


def free_text(grammar: Grammar, excluded: Sequence[str], position: int, least: int) -> Node:
    return grammar.helper(Regular(text_without(grammar.builder, excluded, least)), position)


def dispatch(
    grammar: Grammar, tags: Sequence[tuple[Node, Node]], excluded: Sequence[str], loops: bool, position: int
) -> Node:
    """Free text up to the first trigger, and then that trigger's content. A tag is the two."""
    builder = grammar.builder
    words = [*excluded, *(trigger.text for trigger, _ in tags if isinstance(trigger, Text))]
    starts: dict[Expr, list[Node]] = {}
    for trigger, content in tags:
        text = trigger.text if isinstance(trigger, Text) else ""
        if not any(word in text for word in excluded):
            starts.setdefault(text_before(builder, text, words), []).append(Concat([trigger, content]))
    free = text_without(builder, words)
    rest = grammar.helper(Regular(free), position)
    calls: list[Node] = [
        Concat([rest if before == free else Regular(before), choice(options)])
        for before, options in starts.items()
    ]
    return Concat([Repeat(choice(calls), 0, None), rest]) if loops else Choice([choice(calls), rest])
