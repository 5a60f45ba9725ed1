"""The lines of a Lark grammar: definitions and directives."""

from collections.abc import Mapping

from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.lark.bodies import BodyReader
from tokendex.frontends.grammar.lark.common import LIBRARIES
from tokendex.frontends.grammar.lark.definitions import Definition, Definitions, is_terminal_name
from tokendex.frontends.grammar.tree import Choice, Concat, Lazy, Node


class StatementReader(BodyReader):
    def __init__(self, grammar: Grammar, schema_options: Mapping[str, object]) -> None:
        super().__init__(grammar, schema_options)
        self._definitions = Definitions()
        self._imported: dict[str, str] = {}
        self._changes: list[tuple[str, str, Definition]] = []  # They wait for the imports.

    def read(self) -> Definitions:
        while (token := self.take())[0] != "end":
            kind, text, position = token
            if kind == "directive":
                self._directive(text, position)
            elif kind != "newline":
                self.position = position
                self._add(*self._definition())
        for change in self._changes:
            self._change(*change)
        return self._definitions

    def _add(self, name: str, definition: Definition) -> None:
        if self._definitions.by_name.setdefault(name, definition) is not definition:
            remedy = "Join the two with a |, or put %override before one"
            self.grammar.fail(f"The name {name!r:.80} is defined twice", definition.position, remedy)

    def _change(self, directive: str, name: str, new: Definition) -> None:
        old = self._definitions.by_name.get(name)
        if old is None or (directive == "%extend" and old.parameters != new.parameters):
            cause = f"There is no such definition of {name!r:.80} to {directive[1:]}"
            self.grammar.fail(cause, new.position, f"Leave out the {directive}")
        if directive == "%extend" and old.body and new.body:
            self.grammar.builder.spend(len(old.nodes))
            new = Definition(Choice([old.body, new.body]), old.position, old.is_terminal, old.parameters)
        self._definitions.by_name[name] = new

    def _definition(self) -> tuple[str, Definition]:
        kind, name, position = self.take()
        while name in ("?", "!"):  # Like a priority and an alias, these only shape Lark's tree.
            kind, name, position = self.take()
        if kind != "name":
            self.misplaced(name, position, 'Begin the line with a rule, such as start: "text", or with a |')
        suffix = self._attributes() if self.skip("[") else None
        parameters = self._names("}") if self.skip("{") else []
        if self.skip("."):
            self.skip("+")
            self.expect("number", "a priority")
        if not self.skip(":"):
            self.misplaced(*self.take()[1:], "Put a colon after the rule's name")
        body = self.body()
        if suffix is not None:
            body = Lazy([Concat([body, *suffix])])
        is_terminal = suffix is not None or is_terminal_name(name)
        if is_terminal and parameters:
            self.grammar.fail("A terminal has parameters", position, "Make it a rule, in lower case")
        return name, Definition(body, position, is_terminal, parameters)

    def _names(self, closer: str) -> list[str]:
        names = [self.expect("name", "a name")[0]]
        while self.skip(","):
            names.append(self.expect("name", "a name")[0])
        self.expect(closer, f"a ',' or a {closer!r}")
        return names

    def _attributes(self) -> list[Node] | None:
        """What a lazy rule ends with, or None if the rule is not lazy."""
        suffix: list[Node] | None = None
        while not self.skip("]"):
            name, position = self.expect("name", "an attribute")
            value = self.atom(*self.take()) if self.skip("=") else None
            if name == "lazy":
                suffix = suffix or []
            elif name != "suffix":
                self.pass_over_attribute(name, position)
            elif value:
                suffix = [value]
            else:
                self.grammar.fail("A suffix has no value", position, 'Write it as suffix="</end>"')
            self.skip(",")
        return suffix

    def _directive(self, directive: str, position: int) -> None:
        if directive == "%ignore":
            self._definitions.ignored.append(Definition(self.body(), position, True))
        elif directive in ("%override", "%extend"):
            self._changes.append((directive, *self._definition()))
        elif directive == "%import":
            self._import(position)
        elif directive == "%declare":
            while (token := self.take())[0] == "name":
                self._add(token[1], Definition(None, token[2], True))
            self.position = token[2]
        elif directive == "%llguidance":
            from tokendex.frontends.grammar.lark.embedded import read_options

            read_options(self, self._definitions, position)
        else:
            self.misplaced(directive, position, "Use %ignore, %import, %declare, %override or %extend")

    def _import(self, position: int) -> None:
        library = self.take()[1]
        if library not in LIBRARIES:
            self.grammar.refuse("An %import from another grammar", position, "Write its rules here")
        if self.skip("("):
            aliases = {name: name for name in self._names(")")}
        else:
            self.expect(".", "a '.' or a '('")
            name = self.expect("name", "a terminal's name")[0]
            aliases = {self.expect("name", "its new name")[0] if self.skip("->") else name: name}
        for alias, name in aliases.items():
            if (pattern := LIBRARIES[library].get(name)) is None:
                remedy = f"Import one of {', '.join(LIBRARIES[library])}"
                self.grammar.fail(f"{library} has no terminal {name!r:.80}", position, remedy)
            if self._imported.get(alias) != pattern:
                self._imported[alias] = pattern
                self._add(alias, Definition(self.regex(pattern, "", position), position, True))
