"""Tokens that a grammar names. A special one is itself, and any other stands for its text."""

import re
from collections.abc import Sequence

from tokendex.frontends.grammar.free_text import free_text
from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.scanner import Scanner
from tokendex.frontends.grammar.tree import (
    Name,
    Node,
    OtherToken,
    Repeat,
    Special,
    Text,
    choice,
    fold,
    rebuilt,
)

_IDS = r"<\[ *+(?:\*|(\^?)((?: *+[0-9]++ *+(?:- *+[0-9]++ *+)?(?:,|(?=\])))++)) *+\]>"


def read_token(scanner: Scanner, text: str, position: int) -> Node:
    """From `<name>` or `<[ids]>`. A `!` before it, or a `^` before its ids, means any other token."""
    grammar, negated, name = scanner.grammar, text.startswith("!"), text.removeprefix("!")
    if found := re.fullmatch(_IDS, name):
        ids: list[int] = []
        for span in filter(None, "".join((found[2] or "").split()).split(",")):
            bounds = [scanner.number(bound, position) for bound in span.split("-")]
            if bounds[0] > bounds[-1]:
                grammar.fail("A range of tokens runs backwards", position, "Put its lower id first")
            _check_id(grammar, bounds[-1], position)
            grammar.builder.spend(bounds[-1] - bounds[0])
            ids += range(bounds[0], bounds[-1] + 1)
        negated ^= found[1] != ""
    if found or (ids := grammar.specials.named(name)):
        return other_token(grammar, ids, position) if negated else any_of(grammar, ids, position)
    grammar.builder.spend(300)  # It reads the whole vocabulary.
    if not (ids := grammar.specials.ordinary(name)):
        remedy = "Name one that it has, give its id as in <[9]>, or put the text in quotes"
        grammar.fail(f"The tokenizer has no token {name!r:.80}", position, remedy)
    return OtherToken(ids, position) if negated else Text(name)


def _check_id(grammar: Grammar, token: int, position: int) -> None:
    if token >= grammar.specials.size:
        remedy = f"Use an id below {grammar.specials.size}, or the tokenizer that the grammar is for"
        grammar.fail(f"The tokenizer has no token {token}", position, remedy)


def text_of(grammar: Grammar, token: int, position: int) -> str:
    """That of an ordinary token, and "" for a special one."""
    _check_id(grammar, token, position)
    grammar.builder.spend(5)
    if token in grammar.specials.ids:
        return ""
    if not (text := grammar.specials.text_of(token)):
        construct = f"Token {token}, which is neither special nor whole characters,"
        grammar.refuse(construct, position, "Write the text that is meant in quotes")
    return text


def any_of(grammar: Grammar, ids: Sequence[int], position: int) -> Node:
    texts = {token: text_of(grammar, token, position) for token in ids}
    return choice([Text(text) if text else Special(token, position) for token, text in texts.items()])


def excluded_texts(grammar: Grammar, ids: Sequence[int], position: int) -> list[str]:
    """Free text holds no special token anyway."""
    return [text for token in ids if (text := text_of(grammar, token, position))]


def other_token(grammar: Grammar, ids: Sequence[int], position: int) -> Node:
    _check_id(grammar, max(ids, default=0), position)
    return OtherToken(ids, position)


def resolve_other_tokens(grammar: Grammar) -> None:
    """Any number of other tokens are free text."""
    aliases: dict[str, OtherToken] = {}

    def leaf(node: Node) -> Node:
        return aliases.get(node.name, node) if isinstance(node, Name) else node

    def operator(node: Node, parts: list[Node]) -> Node:
        other = parts[0]
        if (
            isinstance(other, OtherToken)
            and isinstance(node, Repeat)
            and node.least < 2
            and node.most is None
        ):
            return free_text(
                grammar, excluded_texts(grammar, other.excluded, other.position), other.position, node.least
            )
        return rebuilt(node, parts)

    for name in grammar.ordered([grammar.start])[0]:
        rule = grammar.rules[name]
        body = fold(rule.nodes, leaf, operator)
        if isinstance(body, OtherToken) and name != grammar.start and not rule.is_regular:
            aliases[name] = body
        else:
            grammar.define(name, body, rule.position, rule.is_regular)
