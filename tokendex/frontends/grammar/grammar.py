"""A grammar's rules, and the text that its errors and notes point into."""

from collections.abc import Iterable
from typing import NoReturn

from tokendex.errors import LIKELY_MISTAKE, GrammarError, Parts, TokendexError, parts_of
from tokendex.frontends.expression import Builder, SpecialTokens
from tokendex.frontends.grammar.tree import Name, Node, postorder


class Rule:
    """A regular rule is one expression with no calls, and its assertions see no further than its text."""

    def __init__(self, body: Node, position: int, is_regular: bool = False) -> None:
        self.body, self.position, self.is_regular = body, position, is_regular
        self.nodes = postorder(body)
        self.uses = [node for node in self.nodes if type(node) is Name]


class Grammar:
    def __init__(self, builder: Builder, text: str, specials: SpecialTokens, start: str) -> None:
        self.builder, self.text, self.specials, self.start = builder, text, specials, start
        self.rules: dict[str, Rule] = {}
        self.notes: dict[tuple[str, int | None], str] = {}

    def define(self, name: str, body: Node, position: int, is_regular: bool = False) -> Rule:
        rule = self.rules[name] = Rule(body, position, is_regular)
        self.builder.spend(10 + 2 * len(rule.nodes))
        return rule

    def helper(self, body: Node, position: int) -> Name:
        """A rule of its own for the body, under a name that no grammar can write."""
        name = f"#{len(self.rules)}"
        self.define(name, body, position)
        return Name(name, position)

    def ordered(self, roots: Iterable[str]) -> tuple[list[str], dict[str, Name]]:
        """What the roots reach, each after the rules that it uses; and the uses that close a cycle."""
        is_finished: dict[str, bool] = {}
        order: list[str] = []
        cycles: dict[str, Name] = {}
        path = [("", iter([Name(root, 0) for root in roots]))]
        while path:
            for use in path[-1][1]:
                if (state := is_finished.get(use.name)) is None:
                    is_finished[use.name] = False
                    path.append((use.name, iter(self.rules[use.name].uses)))
                    break
                if not state:
                    cycles.setdefault(use.name, use)
            else:
                order.append(path.pop()[0])
                is_finished[order[-1]] = True
        return order[:-1], cycles

    def _place(self, position: int) -> tuple[int, int]:
        self.builder.spend(position // 1000)
        return self.text.count("\n", 0, position) + 1, position - self.text.rfind("\n", 0, position)

    def fail(self, cause: str, position: int, remedy: str, client_remedy: str = "") -> NoReturn:
        self._raise(cause, position, {"remedy": remedy, "client_remedy": client_remedy})

    def fail_within(self, language: str, position: int, inner: TokendexError) -> NoReturn:
        self._raise(f"A {language} cannot be compiled", position, parts_of(inner))

    def _raise(self, cause: str, position: int, parts: Parts) -> NoReturn:
        line, column = self._place(position)
        near = self.text[position : position + 20].partition("\n")[0]
        parts["place"] = f"line {line}, column {column}" + (f" ({near!r})" if near else "")
        raise GrammarError(cause, line, column, **parts) from None

    def refuse(self, construct: str, position: int, remedy: str) -> NoReturn:
        self.fail(f"{construct} cannot be enforced", position, remedy)

    def fail_undefined(self, use: Name, defined: Iterable[str]) -> NoReturn:
        alike = [name for name in defined if _plain(name) == _plain(use.name)]
        remedy = f"Write {alike[0]!r} if that is meant, or define it" if alike else "Define it"
        self.fail(f"The name {use.name!r:.80} is not defined", use.position, remedy)

    def note(self, text: str, position: int, *, everywhere: bool = False) -> None:
        """Unless it is for everywhere, only the first place with this note gets it."""
        if (key := (text, position if everywhere else None)) not in self.notes:
            line, column = self._place(position)
            prefix = LIKELY_MISTAKE * text.startswith(LIKELY_MISTAKE)
            self.notes[key] = f"{prefix}At line {line}, column {column}: {text.removeprefix(prefix)}"


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
