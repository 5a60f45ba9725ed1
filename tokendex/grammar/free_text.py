"""Text that holds none of some words, and text in which a trigger starts a rule."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tokendex.expression import NOTHING, Builder, Expr
from tokendex.grammar.grammar import Grammar
from tokendex.grammar.tree import Choice, Concat, Node, Regular, Repeat, Text, choice


def _ending_with(builder: Builder, words: Iterable[str]) -> Expr:
    return builder.concat(builder.any_text(), builder.choice(map(builder.literal, words)))


def _without(builder: Builder, words: Iterable[str], least: int = 0) -> Expr:
    text = builder.repeat(builder.any_character(), least, None)
    holding = builder.concat(_ending_with(builder, words), builder.any_text())
    return text if holding == NOTHING else builder.difference(text, holding)


def free_text(grammar: Grammar, excluded: Sequence[str], position: int, least: int) -> Node:
    return grammar.helper(Regular(_without(grammar.builder, excluded, least)), position)


def dispatch(
    grammar: Grammar, tags: Sequence[tuple[Node, Node]], excluded: Sequence[str], loops: bool, position: int
) -> Node:
    """Free text up to the first trigger, and then that trigger's content. A tag is the two."""
    builder = grammar.builder
    words = [*excluded, *(trigger.text for trigger, _ in tags if isinstance(trigger, Text))]
    builder.spend(len(tags) * sum(map(len, words)) // 4)
    starts: dict[tuple[str, ...], list[Node]] = {}
    for trigger, content in tags:
        text = trigger.text if isinstance(trigger, Text) else ""
        if not any(word in text for word in excluded):
            starts.setdefault(_overlaps(text, words), []).append(Concat([trigger, content]))
    free = _without(builder, words)
    rest = grammar.helper(Regular(free), position)
    calls: list[Node] = []
    for endings, options in starts.items():
        before = Regular(builder.difference(free, _ending_with(builder, endings))) if endings else rest
        calls.append(Concat([before, choice(options)]))
    return Concat([Repeat(choice(calls), 0, None), rest]) if loops else Choice([choice(calls), rest])


def _overlaps(trigger: str, words: Sequence[str]) -> tuple[str, ...]:
    """The ends of free text after which the trigger would complete a word that began before it."""
    cuts = ((word, cut) for word in words for cut in range(max(1, len(word) - len(trigger)), len(word)))
    return tuple(sorted({word[:cut] for word, cut in cuts if trigger.startswith(word[cut:])}))
