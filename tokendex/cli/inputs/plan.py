"""What a command is to work on: every pattern, for every tokenizer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from tokendex.cli.inputs.files import (
    InputError,
    load_grammar,
    load_schema,
    load_structure,
    schema_documents,
)
from tokendex.cli.output import complain, one_line, shortened
from tokendex.errors import TokendexError
from tokendex.frontends.expression import Limits
from tokendex.index import Key, Source, grammar_source, regex_source, schema_source, structure_source
from tokendex.tokenizers import TokenIds, Vocabulary, VocabularyStore, resolve_vocabulary, with_label

T = TypeVar("T")


class TokenizerSpec(NamedTuple):
    shown: str
    name: str  # on the hub, or a path
    revision: str | None = None
    eos_token_ids: TokenIds | None = None

    def load(self, store: VocabularyStore | None) -> Vocabulary:
        vocabulary = resolve_vocabulary(self.name, self.eos_token_ids, revision=self.revision, store=store)
        return with_label(vocabulary, self.shown)

    def explain(self, error: TokendexError) -> str:
        return one_line(str(error) if error.place == self.shown else f"{self.shown}: {error}")


class PatternSpec(NamedTuple):
    kind: str  # "regex", "schema", "grammar" or "structure"
    text: str  # the regex, or else a file's name, `module:Model`, or the start of a logged text
    options: dict[str, Any]
    title: str = ""  # its name in a manifest
    folder: str = ""  # what a file's name is relative to

    @property
    def shown(self) -> str:
        return self.title or shortened(self.text)

    def load(self) -> Source:
        name, folder, options = self.text, self.folder, dict(self.options)
        if self.kind == "regex":
            return regex_source(self.text, **options)
        if self.kind == "grammar":
            return grammar_source(*load_grammar(name, folder, options.get("syntax")))
        if self.kind == "structure":
            structure, options["documents"] = load_structure(name, folder, options)
            return structure_source(structure, **options)
        options.pop("leading_space", None)  # A processor allows it outside a schema's entry.
        schema = load_schema(name, folder)
        options["documents"] = schema_documents(schema, name, folder, options)
        return schema_source(schema, **options)

    def explain(self, error: TokendexError) -> str:
        """The message, with the entry's title and the file that is at fault."""
        return f"{self.title}: {self.with_file(error)}" if self.title else self.with_file(error)

    def with_file(self, error: TokendexError) -> str:
        is_named = self.kind == "regex" or isinstance(error, InputError)
        return one_line(str(error) if is_named else f"{self.text}: {error}")


class Job(NamedTuple):
    pattern: PatternSpec
    source: Source
    tokenizer: TokenizerSpec
    vocabulary: Vocabulary

    @property
    def key(self) -> Key:
        return self.source.key(self.vocabulary.fingerprint)

    def __str__(self) -> str:
        return f"{self.pattern.shown} for {self.tokenizer.shown}"


class Plan(NamedTuple):
    tokenizers: list[TokenizerSpec]
    patterns: list[PatternSpec]
    limits: Limits | None = None


class Loader:
    """Loads all that can be loaded. What cannot is reported at once, and is kept in `errors`."""

    def __init__(self, store: VocabularyStore | None) -> None:
        self._store = store
        self.errors: list[str] = []

    def load(self, plan: Plan) -> list[Job]:
        sources = [(each, self.attempt(each.load, each.explain)) for each in plan.patterns]
        return every_pair(sources, self.vocabularies(plan.tokenizers))

    def vocabularies(self, tokenizers: list[TokenizerSpec]) -> list[tuple[TokenizerSpec, Vocabulary | None]]:
        return [(each, self.attempt(partial(each.load, self._store), each.explain)) for each in tokenizers]

    def attempt(self, load: Callable[[], T], explain: Callable[[TokendexError], str]) -> T | None:
        try:
            return load()
        except TokendexError as error:
            self.fail(explain(error))
            return None

    def fail(self, message: str) -> None:
        if message not in self.errors:
            self.errors.append(message)
            complain(message)


def every_pair(
    sources: list[tuple[PatternSpec, Source | None]],
    vocabularies: list[tuple[TokenizerSpec, Vocabulary | None]],
) -> list[Job]:
    """None stands for what could not be loaded."""
    return [
        Job(pattern, source, tokenizer, vocabulary)
        for tokenizer, vocabulary in vocabularies
        for pattern, source in sources
        if vocabulary is not None and source is not None
    ]
