"""XGrammar's macros, such as `TagDispatch(("<call>", call), excludes=("</think>",))`."""

from collections.abc import Callable
from typing import NoReturn, TypeAlias, TypeVar

from tokendex.errors import PatternError
from tokendex.frontends.expression import charsets
from tokendex.frontends.grammar.free_text import dispatch
from tokendex.frontends.grammar.gbnf.scanner import GbnfScanner
from tokendex.frontends.grammar.substrings import substrings
from tokendex.frontends.grammar.tokens import any_of, excluded_texts, other_token
from tokendex.frontends.grammar.tree import Name, Node, Regular, Text
from tokendex.frontends.regex import parse_ecma

T = TypeVar("T")
_Value: TypeAlias = "str | int | bool | Name | list[_Value]"

_UNESCAPED_IN_JSON = charsets.complement(charsets.union((0, 0x20), charsets.of('"\\')))
_FORMS = {
    "Regex": 'Regex("pattern", json_string=false, flags="is")',
    "Substring": 'Substring("one", " ", "two")',
    "Token": "Token(7, 8)",
    "ExcludeToken": "ExcludeToken(7, 8)",
    "TagDispatch": 'TagDispatch(("<call>", rule), loop_after_dispatch=true, excludes=("</think>",))',
    "TokenTagDispatch": "TokenTagDispatch((7, rule), loop_after_dispatch=true, excludes=(8,))",
}


def read_macro(scanner: GbnfScanner, name: str, position: int) -> Node:
    """The scanner stands after the macro's '('."""
    macro = _Macro(scanner, name, position)
    node = macro.expand()
    for argument in macro.named:
        macro.fail(f"has no argument {argument!r:.80}")
    return node


class _Macro:
    def __init__(self, scanner: GbnfScanner, name: str, position: int) -> None:
        self.scanner, self.grammar, self.name, self.position = scanner, scanner.grammar, name, position
        self.named: dict[str, _Value] = {}
        self.arguments = self._values(self._argument)

    def fail(self, fault: str) -> NoReturn:
        self.grammar.fail(f"{self.name} {fault}", self.position, f"Write it as {_FORMS[self.name]}")

    def _values(self, read: Callable[[], list[_Value]]) -> list[_Value]:
        values: list[_Value] = []
        while not self.scanner.skip(")"):
            values += read()
            if self.scanner.peek() != ")":
                self.scanner.expect(",", "a ',' or a ')'")
        return values

    def _argument(self) -> list[_Value]:
        value = self._value()
        if not isinstance(value, Name) or not self.scanner.skip("="):
            return [value]
        self.named[value.name] = self._value()
        return []

    def _value(self) -> _Value:
        return self._values(lambda: [self._scalar()]) if self.scanner.skip("(") else self._scalar()

    def _scalar(self) -> _Value:
        kind, text, position = self.scanner.take()
        if kind == "string":
            return self.scanner.string(text, position)
        if kind != "name":
            self.scanner.unexpected(text, position, f"Write it as {_FORMS[self.name]}")
        if text.removeprefix("-").isdigit():
            return self.scanner.number(text, position)
        return text == "true" if text in ("true", "false") else Name(text, position)

    def _one(self, value: _Value, kind: type[T]) -> T:
        if not isinstance(value, kind) or type(value) is not kind:
            self.fail("has an argument of the wrong kind")
        return value

    def _each(self, values: _Value, kind: type[T]) -> list[T]:
        return [self._one(value, kind) for value in self._one(values, list)]

    def expand(self) -> Node:
        if self.name == "Regex":
            return self._regex()
        if self.name == "Substring":
            return Regular(substrings(self.grammar.builder, self._each(self.arguments, str)))
        if self.name.endswith("Dispatch"):
            return self._dispatch()
        if not (ids := self._each(self.arguments, int)):
            self.fail("names no token")
        return (any_of if self.name == "Token" else other_token)(self.grammar, ids, self.position)

    def _regex(self) -> Node:
        builder = self.grammar.builder
        if len(patterns := self._each(self.arguments, str)) != 1:
            self.fail("takes one pattern")
        flags = self._one(self.named.pop("flags", "s"), str)
        if flags.strip("isu"):
            self.fail("has a flag other than i, s and u")
        try:
            expr = builder.scope(parse_ecma(builder, patterns[0], flags=flags))
        except PatternError as error:
            self.grammar.fail_within("regex", self.position, error)
        if self._one(self.named.pop("json_string", False), bool):
            expr = builder.intersection([expr, builder.repeat(builder.chars(_UNESCAPED_IN_JSON), 0, None)])
        return Regular(expr)

    def _dispatch(self) -> Node:
        grammar, position = self.grammar, self.position
        pairs = self._each(self.arguments, list)
        if any(len(pair) != 2 for pair in pairs):
            self.fail("takes pairs of a trigger and a rule")
        triggers: list[Node]
        firsts, excludes = [pair[0] for pair in pairs], self.named.pop("excludes", [])
        if self.name == "TagDispatch":
            triggers, excluded = [*map(Text, self._each(firsts, str))], self._each(excludes, str)
            if "" in firsts or "" in excluded:
                self.fail("has an empty string")
        else:
            triggers = [any_of(grammar, [token], position) for token in self._each(firsts, int)]
            excluded = excluded_texts(grammar, self._each(excludes, int), position)
        if set(firsts) & set(self._one(excludes, list)):
            self.fail("excludes one of its own triggers")
        tags = [(trigger, self._one(pair[1], Name)) for trigger, pair in zip(triggers, pairs, strict=True)]
        loops = self._one(self.named.pop("loop_after_dispatch", True), bool)
        return dispatch(grammar, tags, excluded, loops, position)
