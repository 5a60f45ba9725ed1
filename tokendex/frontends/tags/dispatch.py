"""Free text in which a trigger starts something else."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from tokendex.frontends.expression import Builder, Expr, text_before, text_without


def free_text(builder: Builder, excludes: Collection[str], most: int | None = None) -> Expr:
    """It is a rule of its own, so the indexes that have it share its costly partial masks."""
    return builder.rule(text_without(builder, excludes, 0, most))


def dispatch(builder: Builder, starts: Mapping[str, Expr], excludes: Collection[str], *, loops: bool) -> Expr:
    """`starts` has the texts that begin with each trigger. Unless it loops, it ends after the first."""
    words = {*starts, *excludes} - {""}
    calls = builder.choice(
        [
            builder.concat(builder.rule(text_before(builder, trigger, words)), texts)
            for trigger, texts in starts.items()
            if not any(word in trigger[:-1] for word in words)  # That word would come first.
        ]
    )
    rest = free_text(builder, words)
    return builder.concat(builder.repeat(calls, 0, None), rest) if loops else builder.choice((calls, rest))
