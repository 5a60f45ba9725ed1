"""What an index is compiled from, as three texts, and the key that they give it on a vocabulary."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union, Unpack

from tokendex.errors import PatternError
from tokendex.frontends.regex import PYTHON, RUST, with_inline_flags

if TYPE_CHECKING:
    from tokendex.frontends.regex import FSM
    from tokendex.frontends.schema import SchemaOptions

# Raise it when a pattern's tokens, notes or stored bytes change, and only then: it is part of every key.
COMPILER_REVISION = 4

RegexLike: TypeAlias = Union[str, re.Pattern[str], "FSM"]

# Apart, each is found by its first character, many times faster than both at once.
_UNICODE_ESCAPE, _IGNORE_CASE = re.compile(r"\\[wWdDsSbBpPN]"), re.compile(r"\(\?[a-zA-Z]*i")
_PROPERTY, _UNICODE_FLAG = re.compile(r"\\[pP]"), re.compile(r"\(\?[a-zA-Z]*u")
_WORD_EDGE = re.compile(r"\\[<>]")
_MAY_HAVE_COMMENTS = re.compile(r"\(\?(?:#|[a-zA-Z]*x)")
_LARK_CASES = re.compile(r'i(?<=["/msxu]i)[msxu]*\b(?!\\?")')  # As in "é"i.


class Source(NamedTuple):
    kind: str  # "regex", "fsm", "schema", "grammar" or "structure"
    text: str
    options: str = "{}"  # A JSON object.

    @property
    def unicode_version(self) -> str:
        """Of the tables that it may read, or "" where the index is surely the same under every version.

        A hit needs it, so it comes of a cautious scan of the text, and no table is built.
        """
        if self.kind == "schema":
            return _schema_tables(self.text, self.options)
        if self.kind in ("grammar", "structure"):  # They hold both regexes and schemas.
            return _embedded_tables(self.text, self.options)
        return _regex_tables(self.text) if self.kind == "regex" else ""

    def key(self, fingerprint: str, compiler: str | None = None, unicode_version: str | None = None) -> Key:
        """By default under this release's compiler and tables. It has no limits: they change no mask."""
        compiler = compiler_revision() if compiler is None else compiler
        unicode_version = self.unicode_version if unicode_version is None else unicode_version
        kind, text, options = self
        parts = (
            f"kind {len(kind)}\n{kind}\n"
            f"pattern {len(text)}\n{text}\n"
            f"options {len(options)}\n{options}\n"
            f"fingerprint {len(fingerprint)}\n{fingerprint}\n"
            f"compiler {len(compiler)}\n{compiler}\n"
            f"Unicode version {len(unicode_version)}\n{unicode_version}\n"
        )
        digest = hashlib.sha256(parts.encode("utf-8", "surrogatepass")).hexdigest()
        return Key(self, fingerprint, compiler, unicode_version, f"{fingerprint[:16]}-{digest}")


class Key(NamedTuple):
    """All that decides an index."""

    source: Source
    fingerprint: str  # Of the vocabulary.
    compiler: str
    unicode_version: str
    digest: str  # Of the other four. It begins as the fingerprint does.


def compiler_revision() -> str:
    return str(COMPILER_REVISION)


def regex_source(pattern: RegexLike, *, leading_space: bool = False) -> Source:
    options = '{"leading_space":true}' if leading_space else "{}"
    if isinstance(pattern, str):
        return Source("regex", str.__str__(pattern), options)  # A subclass may print as other text.
    if isinstance(pattern, re.Pattern) and isinstance(pattern.pattern, str):
        return Source("regex", with_inline_flags(pattern), options)
    if not isinstance(pattern, re.Pattern) and all(
        hasattr(pattern, a) for a in ("alphabet", "finals", "map")
    ):
        from tokendex.frontends.regex import describe_fsm

        return Source("fsm", describe_fsm(pattern), options)
    kind = type(pattern)
    what = (
        "regex over bytes"
        if isinstance(pattern, re.Pattern | bytes)
        else f"{kind.__module__}.{kind.__name__}"
    )
    raise PatternError(
        f"This {what.removeprefix('builtins.')} cannot be compiled",
        remedy="Pass a str, a compiled re.Pattern, or an interegular FSM, which .to_fsm() gives. For a JSON "
        "Schema, use get_json_index",
    )


def schema_source(schema: Any, **options: Unpack[SchemaOptions]) -> Source:
    from tokendex.frontends.schema import describe_schema

    return Source("schema", *describe_schema(schema, options))


def grammar_source(grammar: str, syntax: str = "gbnf") -> Source:
    from tokendex.frontends.grammar import describe_grammar

    return Source("grammar", describe_grammar(grammar, syntax), f'{{"syntax":"{syntax}"}}')


def structure_source(structure: Any, **options: Unpack[SchemaOptions]) -> Source:
    from tokendex.frontends.tags import describe_structure

    return Source("structure", *describe_structure(structure, options))


def _embedded_tables(text: str, options: str) -> str:
    is_cased = "substring_words" in text or _LARK_CASES.search(text)
    own = _regex_tables(text) or (unicodedata.unidata_version if is_cased else "")
    return f"{own}; {_schema_tables(text, options)}".strip("; ")


def _regex_tables(pattern: str) -> str:
    if not _may_use_tables(pattern):
        return ""
    return unicodedata.unidata_version + (f", {_release('regex')}" if _has_property(pattern) else "")


def _schema_tables(text: str, options: str) -> str:
    """Both are JSON texts. The options may hold a regex for whitespace, and other schemas."""
    both, versions = text + options, []
    flagged = "(?" in both
    if _may_use_tables(options) or (
        (flagged and _UNICODE_FLAG.search(both)) or (PYTHON in both and _may_use_tables(both))
    ):
        versions.append(unicodedata.unidata_version)
    if ("\\" in both and _PROPERTY.search(both)) or (flagged and _IGNORE_CASE.search(both)):
        versions.append(_release("regex"))
    if RUST in both and (_may_use_tables(both) or _WORD_EDGE.search(both)):
        versions.append(_release("pydantic_core"))
    return ", ".join(versions)


def _may_use_tables(pattern: str) -> bool:
    return bool(("\\" in pattern and _UNICODE_ESCAPE.search(pattern)) or _IGNORE_CASE.search(pattern))


def _has_property(pattern: str) -> bool:
    """Never true of a regex that `re` takes, so such a regex has one key in every release of tokendex."""
    if not _PROPERTY.search(pattern.replace("\\\\", "")):
        return False
    if _MAY_HAVE_COMMENTS.search(pattern):
        with suppress(re.error, ValueError, OverflowError, RecursionError, Warning):
            re.compile(pattern)
            return False
    return True


@cache
def _release(package: str) -> str:
    """To import it takes a third of the time that importing `importlib.metadata` does."""
    try:
        version = import_module(package).__version__
    except ImportError:
        return f"no {package}"
    if package == "regex" and version.startswith("2."):  # It used to differ from the number of the release.
        with suppress(ImportError):  # A frozen program has no metadata.
            version = import_module("importlib.metadata").version(package)
    return f"{package} {version}"
