"""What a command is to work on: every pattern, for every tokenizer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from tokendex.cli.inputs import load_documents, load_schema
from tokendex.cli.output import complain, one_line, shortened
from tokendex.errors import TokendexError
from tokendex.expression import Limits
from tokendex.index import Source, regex_source, schema_source
from tokendex.tokenizers import TokenIds, Vocabulary, VocabularyShelf, resolve_vocabulary, with_label

T = TypeVar("T")


class TokenizerSpec(NamedTuple):
    shown: str
    name: str  # on the hub, or a path
    revision: str | None = None
    eos_token_ids: TokenIds | None = None

    def load(self, shelf: VocabularyShelf | None) -> Vocabulary:
        vocabulary = resolve_vocabulary(self.name, self.eos_token_ids, revision=self.revision, shelf=shelf)
        return with_label(vocabulary, self.shown)


class PatternSpec(NamedTuple):
    kind: str  # "regex" or "schema"
    text: str  # the regex, or the schema's file or `module:Model`
    options: dict[str, Any]
    title: str = ""  # its name in a manifest
    folder: str = ""  # what a schema's name is relative to

    @property
    def shown(self) -> str:
        return self.title or shortened(self.text)

    def load(self) -> Source:
        if self.kind == "regex":
            return regex_source(self.text, **self.options)
        schema = load_schema(self.text, self.folder)
        documents = load_documents(schema, self.text, self.folder, self.options)
        options: dict[str, Any] = {**self.options, "documents": documents}
        return schema_source(schema, **options)


class Job(NamedTuple):
    pattern: PatternSpec
    source: Source
    tokenizer: TokenizerSpec
    vocabulary: Vocabulary

    def __str__(self) -> str:
        return f"{self.pattern.shown} for {self.tokenizer.shown}"


class Plan(NamedTuple):
    tokenizers: list[TokenizerSpec]
    patterns: list[PatternSpec]
    limits: Limits | None = None

    def jobs(self, shelf: VocabularyShelf | None) -> tuple[list[Job], list[str]]:
        """All that can be loaded. What cannot is reported at once, and is also given back."""
        errors: list[str] = []

        def attempt(load: Callable[[], T], shown: str, title: str = "") -> T | None:
            try:
                return load()
            except TokendexError as error:
                is_named = not title and shown in str(error)  # The error knows a file's name, and no title.
                errors.append(one_line(str(error) if is_named else f"{shown}: {error}"))
                complain(errors[-1])
                return None

        sources = [(each, attempt(each.load, each.shown, each.title)) for each in self.patterns]
        vocabularies = [(each, attempt(partial(each.load, shelf), each.shown)) for each in self.tokenizers]
        jobs = [
            Job(pattern, source, tokenizer, vocabulary)
            for tokenizer, vocabulary in vocabularies
            for pattern, source in sources
            if vocabulary is not None and source is not None
        ]
        return jobs, errors
