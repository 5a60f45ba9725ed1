"""What follows the colon of a rule or a terminal. Groups are kept on a stack of the reader's."""

from collections.abc import Mapping

from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.lark.definitions import Application
from tokendex.frontends.grammar.lark.scanner import LarkScanner
from tokendex.frontends.grammar.tree import Both, Name, Node, Not, Repeat, choice, concat

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_PARAMETRIC = "A rule with a parameter after '::'", "Write out its cases"
_REFUSED = {
    "@": ("A reference to another grammar", "Write its rules here, or its schema after %json"),
    "%lark": ("A nested %lark grammar", "Write its rules here"),
    "%int_ranges": ("%int_ranges", "Write the numbers as a regex, and check their order afterwards"),
    "%if": _PARAMETRIC,
    "::": _PARAMETRIC,
}


class _Group:
    def __init__(self, opening: str, position: int, template: Name | None = None) -> None:
        self.opening, self.position, self.template = opening, position, template
        self.options: list[Node] = []  # Or a template's arguments.
        self.operands: list[Node] = []  # Of `&`.
        self.parts: list[Node] = []
        self.negations = 0

    def add(self, atom: Node) -> None:
        self.parts.append(Not([atom]) if self.negations % 2 else atom)
        self.negations = 0

    def end_operand(self) -> None:
        self.operands.append(concat(self.parts))
        self.parts = []

    def end_option(self) -> None:
        self.end_operand()
        self.options.append(Both(self.operands) if len(self.operands) > 1 else self.operands[0])
        self.operands = []

    def close(self) -> Node:
        self.end_option()
        if self.template:
            return Application(self.template, self.options)
        return Repeat(choice(self.options), 0, 1) if self.opening == "[" else choice(self.options)


class BodyReader(LarkScanner):
    def __init__(self, grammar: Grammar, schema_options: Mapping[str, object]) -> None:
        super().__init__(grammar)
        self._schema_options = schema_options

    def body(self) -> Node:
        """Up to the end of its last line."""
        groups = [_Group("", self.position)]
        while True:
            group = groups[-1]
            kind, text, position = self.take()
            if kind == "name" and self.skip("{"):
                groups.append(_Group("{", position, Name(text, position)))
            elif atom := self.atom(kind, text, position):
                group.add(atom)
            elif text in ("(", "["):
                groups.append(_Group(text, position))
            elif text == "~":
                self._tilde(group, position)
            elif group.negations:
                self.unexpected(text, position, "Put a terminal or a count after the ~")
            elif kind == "repeat":
                self.repeat(group.parts, text, position)
            elif text == ("," if group.template else "|"):
                group.end_option()
            elif text == "&":
                group.end_operand()
            elif text == "->":
                self.expect("name", "the alias")
            elif text == _CLOSERS.get(group.opening):
                groups.pop()
                groups[-1].add(group.close())
            elif kind not in ("newline", "end"):
                self.misplaced(
                    text, position, "Put text in double quotes, and each rule on a line of its own"
                )
            elif group.opening:
                remedy = f"Add a {_CLOSERS[group.opening]!r}, or begin the next line with a |"
                self.grammar.fail(f"A {group.opening!r} is never closed", group.position, remedy)
            else:
                return group.close()

    def atom(self, kind: str, text: str, position: int) -> Node | None:
        if kind == "name":
            return Name(text, position)
        if kind == "string":
            return self.string(text, position)
        if kind == "regex":
            return self.regex_literal(text, position)
        if kind == "token":
            from tokendex.frontends.grammar.tokens import read_token

            return read_token(self, text, position)
        if text in ("%json", "%regex"):
            from tokendex.frontends.grammar.lark.embedded import read_schema, read_substrings

            if text == "%json":
                return read_schema(self, self._schema_options, position)
            return read_substrings(self, position)
        return None

    def _tilde(self, group: _Group, position: int) -> None:
        if not self.peek().lstrip("-").isdigit():
            group.negations += 1
            return
        counts = [self.number(*self.expect("number", "a count"))]
        if self.skip(".."):
            counts.append(self.number(*self.expect("number", "a count")))
        self.repeat(group.parts, ",".join(map(str, counts)), position)

    def misplaced(self, text: str, position: int, remedy: str) -> None:
        if self.grammar.text.startswith("::=", position):
            self.grammar.fail(
                "Lark has no ::=", position, 'Write a colon, or pass syntax="gbnf"', "Write a colon"
            )
        if text in _REFUSED:
            self.grammar.refuse(_REFUSED[text][0], position, _REFUSED[text][1])
        if text == "/":
            self.grammar.fail("A regex is never closed", position, "End it with a /")
        self.unexpected(text, position, remedy)
