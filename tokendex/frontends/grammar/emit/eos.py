"""An EOS is allowed only where the match ends with it, which within a rule only the caller can tell.

So each EOS leaves its rule. The start rule becomes the texts that hold none or, for each EOS, the texts that
stand before it in a match that ends with it, and then that EOS.
"""

from typing import NamedTuple

from tokendex.frontends.grammar.emit.fixed_points import (
    holds_of,
    is_nullable_leaf,
    nullable_rules,
    rules_with_text,
)
from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.tree import (
    EMPTY_TEXT,
    NO_TEXT,
    Choice,
    Concat,
    Name,
    Node,
    Regular,
    Repeat,
    Special,
    Text,
    choice,
    fold,
    rebuilt,
)


class _Split(NamedTuple):
    without: Node  # The texts that hold no EOS.
    before: dict[int, Node]  # For each EOS, the texts that come before it where it is last.
    is_nullable: bool


class EosSplitter:
    def __init__(self, grammar: Grammar, holders: list[str]) -> None:
        """The holders are the rules that name an EOS, or have a literal that ends with one."""
        self._grammar = grammar
        self._texts = {token: grammar.specials.text_of(token) for token in sorted(grammar.specials.eos)}
        self._order = grammar.ordered([grammar.start])[0]
        self._nullable = nullable_rules(grammar, self._order)
        self._position = grammar.rules[grammar.start].position
        users: dict[str, list[str]] = {}
        for name in self._order:
            for use in grammar.rules[name].uses:
                users.setdefault(use.name, []).append(name)
        self._holders: set[str] = set()
        while holders:
            self._holders.add(name := holders.pop())
            holders += users.pop(name, ())

    def split_rules(self) -> None:
        grammar, position = self._grammar, self._position
        for name in filter(self._holders.__contains__, self._order):
            rule = grammar.rules[name]
            split = fold(rule.nodes, self._leaf, self._operator)
            grammar.define(name, split.without, rule.position)
            for token in self._texts:
                grammar.define(f"{name}#{token}", split.before.get(token, NO_TEXT), rule.position)
        start = self._leaf(Name(grammar.start, position))
        endings = [Concat([before, Special(token, position)]) for token, before in start.before.items()]
        grammar.start = grammar.helper(Choice([start.without, *endings]), position).name
        if grammar.start not in rules_with_text(grammar, grammar.ordered([grammar.start])[0]):
            cause = "The grammar has no text, because each goes on after an EOS token"
            grammar.fail(cause, position, "Put the EOS last, or compile with other eos_token_ids")

    def _leaf(self, node: Node) -> _Split:
        if isinstance(node, Name):
            tokens = self._texts if node.name in self._holders else ()
            calls: dict[int, Node] = {each: Name(f"{node.name}#{each}", node.position) for each in tokens}
            return _Split(node, calls, node.name in self._nullable)
        if isinstance(node, Special) and node.token in self._texts:
            return _Split(NO_TEXT, {node.token: EMPTY_TEXT}, False)
        if isinstance(node, Text):
            ends = {token: text for token, text in self._texts.items() if text and node.text.endswith(text)}
            if ends:
                shortest = min(ends.values(), key=len)
                spelt = Regular(self._grammar.builder.literal(shortest))
                heads: dict[int, Node] = {each: Text(node.text.removesuffix(ends[each])) for each in ends}
                return _Split(Concat([Text(node.text.removesuffix(shortest)), spelt]), heads, False)
        return _Split(node, {}, is_nullable_leaf(self._grammar, node))

    def _operator(self, node: Node, parts: list[_Split]) -> _Split:
        self._grammar.builder.spend(len(parts) * (2 + len(self._texts)))
        is_nullable = holds_of(node, [part.is_nullable for part in parts])
        tokens = sorted({token for part in parts for token in part.before})
        if isinstance(node, Choice):
            options = {t: choice([part.before[t] for part in parts if t in part.before]) for t in tokens}
            return _Split(Choice([part.without for part in parts]), options, is_nullable)
        withouts = [self._shared(part.without) if tokens else part.without for part in parts]
        before: dict[int, Node] = {}
        for token in tokens:
            if not isinstance(node, Repeat):
                before[token] = _before_in_concat(token, parts, withouts)
            elif node.most != 0:
                least = 0 if parts[0].is_nullable else max(node.least - 1, 0)
                earlier = Repeat(withouts[0], least, node.most and node.most - 1)
                before[token] = Concat([earlier, parts[0].before[token]])
        return _Split(rebuilt(node, withouts), before, is_nullable)

    def _shared(self, node: Node) -> Node:
        """It will stand in two rules, and copies within copies would multiply."""
        return self._grammar.helper(node, self._position) if node.parts else node


def _before_in_concat(token: int, parts: list[_Split], withouts: list[Node]) -> Node:
    before: Node = NO_TEXT
    can_end = True
    for part, without in zip(reversed(parts), reversed(withouts), strict=True):
        before = Concat([without, before])
        if can_end and token in part.before:
            before = Choice([part.before[token], before])
        can_end &= part.is_nullable
    return before
