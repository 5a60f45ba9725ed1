"""From what a user passes as the output to its index, and to how a text becomes its value."""

from __future__ import annotations

import enum
import functools
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tokendex.cache import default_cache, get_source_index
from tokendex.errors import UsageError
from tokendex.index import Index, regex_source, schema_source, structure_source
from tokendex.structures import choice, labels_of
from tokendex.tokenizers import Vocabulary, identity_of


class Kind(enum.Enum):
    FREE = enum.auto()
    PATTERN = enum.auto()
    INDEX = enum.auto()
    LABEL = enum.auto()
    JSON = enum.auto()


@dataclass(frozen=True)
class Output:
    kind: Kind
    index: Index | None
    read: Callable[[str], Any] = str  # It can be pickled, as an answer is.


def read_output(given: Any, vocabulary: Vocabulary, schema_options: Mapping[str, Any]) -> Output:
    if given is None:
        return Output(Kind.FREE, None)
    if isinstance(given, Index):
        _check_vocabulary(given.vocabulary, vocabulary)
        return Output(Kind.INDEX, given)
    if isinstance(given, str | bytes):
        raise UsageError(
            "The output is a string, which could be a regex, a schema or a grammar",
            remedy="Pass re.compile(text) for a regex, json.loads(text) for a schema, or "
            "get_grammar_index(text, generate.vocabulary) for a grammar",
        )
    if isinstance(given, list | tuple | set):
        raise UsageError(
            f"The output is a {type(given).__name__}, which is no type",
            remedy='For one of several labels, pass Literal["yes", "no"] or an Enum',
        )
    read: Callable[[str], Any]
    if isinstance(given, re.Pattern):
        kind, source, read = Kind.PATTERN, regex_source(given), str
    elif (members := labels_of(given)) is not None:
        kind, source, read = Kind.LABEL, structure_source(choice(members)), members.__getitem__
    else:
        kind, source, read = Kind.JSON, schema_source(given, **schema_options), json_reader(given)
    return Output(kind, get_source_index(default_cache(), source, vocabulary), read)


def json_reader(given: Any) -> Callable[[str], Any]:
    return json.loads if isinstance(given, Mapping | bool) else functools.partial(_validated, given)


def any_text(vocabulary: Vocabulary) -> Index:
    return get_source_index(default_cache(), regex_source("(?s).*"), vocabulary)


def _validated(annotation: Any, text: str) -> Any:
    from pydantic import TypeAdapter

    adapter = annotation if isinstance(annotation, TypeAdapter) else TypeAdapter(annotation)
    return adapter.validate_json(text)


def _check_vocabulary(given: Vocabulary, own: Vocabulary) -> None:
    """An index that knows only some of the model's EOS ids would turn the model away from the others."""
    if given != own:
        same_tokens = identity_of(given).digests["vocabulary"] == identity_of(own).digests["vocabulary"]
        raise UsageError(
            f"The index has the EOS ids {list(given.eos_token_ids)}, and the model {list(own.eos_token_ids)}"
            if same_tokens and given.eos_token_ids != own.eos_token_ids
            else "The index is for another vocabulary than the model's",
            remedy="Get it with generate.vocabulary as its tokenizer",
        )
