"""The formats that hold another language: a schema, a regex or a grammar."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from tokendex.errors import GrammarError, LimitError, PatternError, SchemaError, parts_of, within
from tokendex.frontends.expression import Builder, Expr, SpecialTokens
from tokendex.frontends.grammar import describe_grammar, translate_grammar
from tokendex.frontends.regex import parse_ecma, parse_regex
from tokendex.frontends.schema import placed_notes
from tokendex.frontends.tags.fields import Value, structure_error
from tokendex.frontends.tags.styles import read_style

# From a described schema and its options, `style` and `excludes` among them, to its texts and its notes.
LinkSchema: TypeAlias = Callable[[str, Mapping[str, Any]], tuple[Expr, tuple[str, ...]]]

_NO_ARGUMENTS: dict[str, object] = {"type": "object", "properties": {}, "required": [], "$schema": None}


def as_arguments(format: Value) -> Value:
    """A tag's content. Elsewhere an empty `properties` is open, but here it is a tool that takes nothing."""
    schema = format.raw.get("json_schema") if type(format.raw) is dict else None
    if type(schema) is not str or len(schema) > 200 or schema[0] != "{" or '"properties":{}' not in schema:
        return format
    if _NO_ARGUMENTS | json.loads(schema) | {"$schema": None} != _NO_ARGUMENTS:
        return format
    return Value(format.raw | {"json_schema": schema[:-1] + ',"additionalProperties":false}'}, format.pointer)


class Contents:
    def __init__(
        self, builder: Builder, options: Mapping[str, object], specials: SpecialTokens, link: LinkSchema
    ) -> None:
        self._builder, self._options, self._specials, self._link = builder, options, specials, link
        self.notes: list[str] = []
        self._options_by_fields: dict[str, dict[str, object]] = {}
        self._regexes: dict[str, Expr] = {}

    def json_schema(self, format: Value) -> Expr:
        fields = repr(format.raw | {"json_schema": 0}) if len(format.raw) > 2 else ""
        if (own := self._options_by_fields.get(fields)) is None:  # The tools of a turn have the same ones.
            own = self._options_by_fields[fields] = self._own_options(format)
        return self.schema(format.field("json_schema"), **own)

    def qwen_xml_parameter(self, format: Value) -> Expr:
        return self.schema(format.field("json_schema"), style="qwen_xml")

    def _own_options(self, format: Value) -> dict[str, object]:
        options: dict[str, object] = {}
        if (style := read_style(format.field("style", "json"))) != "json":
            options["style"] = style
        if excludes := format.field("excludes", []).words():
            options["excludes"] = excludes
        if format.field("any_order", False).flag():
            options["key_order"] = "any"
        if format.field("one_line", False).flag() and "whitespace" not in self._options:
            options["whitespace"] = " ?"
        if format.has("max_whitespace_cnt"):
            options["whitespace"] = rf"[ \t\n\r]{{0,{format.field('max_whitespace_cnt').count()}}}"
        return options

    def schema(self, schema: Value, **own_options: object) -> Expr:
        try:
            texts, notes = self._link(schema.raw, {**self._options, **own_options})
        except (SchemaError, LimitError) as error:
            raise within(schema.pointer, error) from None
        self.notes += placed_notes(notes, schema.pointer)
        return texts

    def regex(self, format: Value) -> Expr:
        pattern = format.field("pattern")
        text = pattern.text()
        try:
            if format.field("syntax", "ecma").one_of(["ecma", "python"]) == "python":
                return self._builder.scope(parse_regex(self._builder, text))
            if text in self._regexes:  # Each tool's call may have the same one, for its id.
                return self._regexes[text]
            self._regexes[text] = self._builder.scope(parse_ecma(self._builder, text, flags="s"))
            return self._regexes[text]
        except PatternError as error:
            raise structure_error(
                pattern.pointer, "is no regex that can be enforced", **parts_of(error)
            ) from None

    def grammar(self, format: Value) -> Expr:
        grammar = format.field("grammar")
        syntax = (
            "lark" if format.field("syntax", "ebnf").one_of(["ebnf", "gbnf", "lark"]) == "lark" else "gbnf"
        )
        try:
            text = describe_grammar(grammar.text(), syntax)
            is_escaped, excludes = format.field("escaped", False).flag(), format.field("excludes", []).words()
            texts, notes = translate_grammar(
                self._builder, text, syntax, self._specials, self._options, is_escaped, excludes
            )
        except GrammarError as error:
            raise structure_error(
                grammar.pointer, "is no grammar that can be enforced", **parts_of(error)
            ) from None
        self.notes += [f"{note.removesuffix('.')}, in the grammar at {grammar.pointer}." for note in notes]
        return texts
