"""What an index is compiled from, as three texts: enough to key it, list it and build it again."""

from __future__ import annotations

import re
import unicodedata
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union, Unpack

from tokendex.errors import PatternError
from tokendex.regex import may_use_tables

if TYPE_CHECKING:
    from tokendex.regex import FSM
    from tokendex.schema import SchemaOptions

# Raise it when a pattern's tokens, notes or stored bytes change, and only then: it is part of every key.
COMPILER_REVISION = 2

RegexLike: TypeAlias = Union[str, re.Pattern[str], "FSM"]

_FLAG_LETTERS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
_INLINE_FLAGS = re.compile(r"\(\?([aimsux]+)\)")
_LEADING_SPACE = '"leading_space":true'


class Source(NamedTuple):
    kind: str  # "regex", "fsm" or "schema"
    text: str
    options: str = "{}"  # A JSON object.

    @property
    def unicode_version(self) -> str:
        """The interpreter's, or "" where the index is surely the same under every version."""
        if self.kind == "schema":
            from tokendex.schema import may_use_unicode

            uses = may_use_unicode(self.text, self.options)
        else:
            uses = self.kind == "regex" and may_use_tables(self.text)
        return unicodedata.unidata_version if uses else ""


def _with_leading_space(options: str, leading_space: bool) -> str:
    if not leading_space:
        return options
    return "{" + _LEADING_SPACE + ("}" if options == "{}" else "," + options[1:])


def regex_source(pattern: RegexLike, *, leading_space: bool = False) -> Source:
    options = _with_leading_space("{}", leading_space)
    if isinstance(pattern, str):
        return Source("regex", str.__str__(pattern), options)  # A subclass may print as other text.
    if isinstance(pattern, re.Pattern) and isinstance(pattern.pattern, str):
        inline = found[1] if (found := _INLINE_FLAGS.match(pattern.pattern)) else ""
        added = "".join(c for c, flag in _FLAG_LETTERS.items() if pattern.flags & flag and c not in inline)
        return Source("regex", f"(?{added}){pattern.pattern}" if added else pattern.pattern, options)
    if not isinstance(pattern, re.Pattern) and all(
        hasattr(pattern, a) for a in ("alphabet", "finals", "map")
    ):
        from tokendex.regex import describe_fsm

        return Source("fsm", describe_fsm(pattern), options)
    kind = type(pattern)
    what = (
        "regex over bytes"
        if isinstance(pattern, re.Pattern | bytes)
        else f"{kind.__module__}.{kind.__name__}"
    )
    raise PatternError(
        f"A {what.removeprefix('builtins.')} cannot be compiled. Pass a str, a compiled re.Pattern, or an "
        "interegular FSM, which .to_fsm() gives. For a JSON Schema, use get_json_index."
    )


def schema_source(schema: Any, *, leading_space: bool = False, **options: Unpack[SchemaOptions]) -> Source:
    from tokendex.schema import describe_schema

    text, described = describe_schema(schema, options)
    return Source("schema", text, _with_leading_space(described, leading_space))
