"""Text that holds none of some words, as between the tool calls of a turn."""

from collections.abc import Collection, Iterable

from tokendex.frontends.expression.builder import Builder, Expr


def text_without(builder: Builder, words: Collection[str], least: int = 0, most: int | None = None) -> Expr:
    """Of so many characters."""
    text = builder.repeat(builder.any_character(), least, most)
    if not words:
        return text
    return builder.difference(text, builder.concat(_ending_with(builder, words), builder.any_text()))


def text_before(builder: Builder, trigger: str, words: Collection[str]) -> Expr:
    """The same, where the trigger can follow without completing a word that began before it."""
    builder.spend(sum(map(len, words)) // 4)
    cuts = ((word, cut) for word in words for cut in range(max(1, len(word) - len(trigger)), len(word)))
    overlaps = {word[:cut] for word, cut in cuts if trigger.startswith(word[cut:])}
    free = text_without(builder, words)
    return builder.difference(free, _ending_with(builder, overlaps)) if overlaps else free


def _ending_with(builder: Builder, words: Iterable[str]) -> Expr:
    return builder.concat(builder.any_text(), builder.choice(map(builder.literal, sorted(words))))
