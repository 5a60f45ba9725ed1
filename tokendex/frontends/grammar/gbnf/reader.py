"""The rules of GBNF. A rule goes on until the next begins, and groups are kept on a stack of the reader's."""

import re

from tokendex.concurrency import cached_property
from tokendex.frontends.grammar.gbnf.scanner import GbnfScanner
from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.tree import Both, Lazy, Name, Node, Regular, Repeat, Text, choice, concat

_MACROS = {"TagDispatch", "TokenTagDispatch", "Token", "ExcludeToken", "Regex", "Substring"}


class GbnfReader(GbnfScanner):
    def __init__(self, grammar: Grammar) -> None:
        super().__init__(grammar)
        self._any_character = Regular(grammar.builder.any_character())
        self._known: dict[str, Node] = {}  # Strings and classes, by their text.

    def read(self) -> None:
        grammar = self.grammar
        kind, name, position = self.take()
        if kind not in ("head", "end"):
            hint = ', or pass syntax="lark"' * (self.peek() == ":" or name in "%/?")
            remedy = 'Begin with a rule, such as root ::= "text"'
            self.unexpected(name, position, remedy + hint, remedy)
        while kind == "head":
            if name in grammar.rules:
                grammar.fail(f"The rule {name!r:.80} is defined twice", position, "Join the two with a |")
            is_lazy, most_characters = self._attributes()
            self.expect("::=", "::=")
            body, following = self._body()
            if most_characters is not None:
                body = Both([body, Repeat(self._any_character, 0, most_characters)])
            grammar.define(
                name, Lazy([body]) if is_lazy else body, position, is_lazy or most_characters is not None
            )
            kind, name, position = following

    def _attributes(self) -> tuple[bool, int | None]:
        is_lazy, most_characters = False, None
        if self.grammar.text.startswith("[", self.position):
            self.position += 1
            while not self.skip("]"):
                name, position = self.expect("name", "an attribute")
                value = self.take()[1] if self.skip("=") else None
                if name == "lazy" and value is None:
                    is_lazy = True
                elif name == "max_chars":
                    most_characters = self.number(value or "", position)
                else:
                    self.pass_over_attribute(name, position)
                self.skip(",")
        return is_lazy, most_characters

    def _body(self) -> tuple[Node, tuple[str, str, int]]:
        """And the token after it."""
        groups: list[tuple[str, int, list[Node], list[Node]]] = []
        options: list[Node] = []
        parts: list[Node] = []
        while True:
            kind, text, position = token = self.take()
            if kind in ("string", "class"):
                parts.append(self._known.get(text) or self._literal(text, position))
            elif kind == "name":
                parts.append(self._name(text, position))
            elif kind == "repeat":
                self.repeat(parts, text, position)
            elif kind == "token":
                from tokendex.frontends.grammar.tokens import read_token

                parts.append(read_token(self, text, position))
            elif text == "|":
                options.append(concat(parts))
                parts = []
            elif text in ("(", "(="):
                groups.append((text, position, options, parts))
                options, parts = [], []
            elif text == ")" and groups:
                group = choice([*options, concat(parts)])
                opening, start, options, parts = groups.pop()
                if opening == "(":
                    parts.append(group)
                else:
                    self._pass_over_lookahead(group, start, is_nested=bool(groups))
            elif kind not in ("head", "end"):
                self._misplaced(text, position)
            elif groups:
                self.grammar.fail("A '(' is never closed", groups[-1][1], "Add a ')'")
            else:
                return choice([*options, concat(parts)]), token

    def _literal(self, text: str, position: int) -> Node:
        if text[0] == '"':
            self._known[text] = Text(self.string(text, position))
        else:
            self._known[text] = Regular(self.character_class(text, position))
        return self._known[text]

    @cached_property
    def _defined(self) -> set[str]:
        return set(re.findall(r"(?m)^[ \t]*([\w.-]++)(?:\[.{0,500}?\])?\s*::=", self.grammar.text))

    def _name(self, name: str, position: int) -> Node:
        if "." in name and name not in self._defined:  # XGrammar has it in names, and llama.cpp has it alone.
            self.grammar.builder.spend(len(name) // 16)
            name = name.partition(".")[0] or "."
            self.position = position + len(name)
        if name in _MACROS and name not in self._defined and self.skip("("):
            from tokendex.frontends.grammar.gbnf.macros import read_macro

            return read_macro(self, name, position)
        return self._any_character if name == "." and name not in self._defined else Name(name, position)

    def _pass_over_lookahead(self, body: Node, position: int, is_nested: bool) -> None:
        """It tells XGrammar what the grammar already says can follow the rule. Only its names are checked."""
        after = self.position
        if is_nested or self.take()[0] not in ("head", "end"):
            self.grammar.refuse(
                "A lookahead within a rule", position, "Write what follows as part of the rule"
            )
        self.position = after
        self.grammar.helper(body, position)

    def _misplaced(self, text: str, position: int) -> None:
        if text == "[":
            self.grammar.fail("A '[' is never closed", position, "Add a ']'")
        remedies = {
            ")": "Add the '(' that it closes",
            "{": "Write counts as {2}, {2,} or {2,5}",
            "::=": "Put a rule's name before it, of letters, digits, - and _",
            "/": "Begin a comment with #",
        }
        self.unexpected(text, position, remedies.get(text, "Put text in double quotes, or leave it out"))
