"""Lark's rules: each use of a template becomes a rule, and what is ignored comes before each terminal."""

from collections.abc import Hashable, Mapping

from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.lark.definitions import Application, Definition, Definitions, Regex
from tokendex.frontends.grammar.lark.terminals import Terminals, look_up
from tokendex.frontends.grammar.tree import (
    Both,
    Concat,
    Name,
    Node,
    Not,
    OtherToken,
    Regular,
    Repeat,
    Text,
    choice,
    fold,
    rebuilt,
)

_WORK_OF_INSTANCE = 200  # Templates can use one another without end.


class Rules:
    def __init__(self, grammar: Grammar, definitions: Definitions) -> None:
        self._grammar, self._definitions = grammar, definitions
        self._terminals = Terminals(grammar, definitions)
        self._gap: Name | None = None
        self._instances: dict[tuple[str, ...], str] = {}
        self._pending: list[tuple[str, Definition, Mapping[str, Name]]] = []
        self._arguments: Mapping[str, Name] = {}  # Of the rule that is being defined.
        self._position = 0
        self._lexemes: dict[Hashable, Node] = {}
        self._argument_names: dict[Node, Name] = {}

    def define(self) -> None:
        grammar, definitions = self._grammar, self._definitions
        if definitions.ignored:
            ignored = choice([self._terminals.anonymous(each) for each in definitions.ignored])
            most = 1 if definitions.ignores_once else None
            self._gap = grammar.helper(Repeat(ignored, 0, most), definitions.ignored[0].position)
        for name, definition in definitions.by_name.items():
            if not definition.is_terminal and not definition.parameters:
                self._pending.append((name, definition, {}))
        for name, definition, arguments in self._pending:
            self._arguments, self._position = arguments, definition.position
            body = fold(definition.nodes, self._leaf, self._operator)
            for use in grammar.define(name, body, definition.position).uses:
                if use.name in definitions.by_name:
                    self._require_arguments(use, 0)
        if self._gap and (start := grammar.rules.get(grammar.start)):
            body = Concat([self._leaf(Name(grammar.start, start.position)), self._gap])
            grammar.start = grammar.helper(body, start.position).name

    def _leaf(self, node: Node) -> Node:
        if isinstance(node, Name):
            if node.name in self._arguments:
                return self._arguments[node.name]
            if not look_up(self._grammar, self._definitions.by_name, node).is_terminal:
                return node
        elif isinstance(node, OtherToken | Regular) or (isinstance(node, Text) and not node.text):
            return node  # Free text and the empty text are no terminals.
        return self._lexeme(node)

    def _lexeme(self, node: Node) -> Node:
        """A token such as " name" begins with the gap. In one rule, the two share a partial mask."""
        key = node.text if isinstance(node, Text) else (node.name,) if isinstance(node, Name) else node
        if key not in self._lexemes:
            if isinstance(node, Regex):
                node = self._terminals.anonymous(Definition(node, node.position, True))
            if self._gap:
                node = self._grammar.helper(Concat([self._gap, node]), self._position)
            self._lexemes[key] = node
        return self._lexemes[key]

    def _operator(self, node: Node, parts: list[Node]) -> Node:
        if isinstance(node, Both | Not):
            self._grammar.fail(
                "A rule holds & or ~", self._position, "Move that to a terminal, in upper case"
            )
        return self._instance(node.template, parts) if isinstance(node, Application) else rebuilt(node, parts)

    def _instance(self, use: Name, parts: list[Node]) -> Node:
        grammar = self._grammar
        use = self._arguments.get(use.name, use)
        template = self._require_arguments(use, len(parts))
        arguments = [self._named(part, use.position) for part in parts]
        key = use.name, *(argument.name for argument in arguments)
        if key not in self._instances:
            grammar.builder.spend(_WORK_OF_INSTANCE)
            self._instances[key] = f"{use.name}#{len(self._instances)}#"
            self._pending.append(
                (self._instances[key], template, dict(zip(template.parameters, arguments, strict=True)))
            )
        return Name(self._instances[key], use.position)

    def _require_arguments(self, use: Name, count: int) -> Definition:
        definition = look_up(self._grammar, self._definitions.by_name, use)
        if count != len(definition.parameters):
            remedy = f"Give it {len(definition.parameters)}"
            self._grammar.fail(f"{use.name!r:.80} has the wrong number of arguments", use.position, remedy)
        return definition

    def _named(self, argument: Node, position: int) -> Name:
        if isinstance(argument, Name):
            return argument
        if argument not in self._argument_names:
            self._argument_names[argument] = self._grammar.helper(argument, position)
        return self._argument_names[argument]
