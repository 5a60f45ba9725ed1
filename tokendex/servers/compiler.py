"""From a request's constraint, as a server passes it, to an index."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from tokendex.cache import default_cache
from tokendex.errors import TokendexError, UsageError
from tokendex.generation import Constraint
from tokendex.index import Index, engine_of
from tokendex.servers.generation import Compiled
from tokendex.servers.remedies import for_client
from tokendex.servers.settings import Settings
from tokendex.servers.stops import with_stop_tokens
from tokendex.tokenizers import Vocabulary, token_table

Kind: TypeAlias = Literal["json", "regex", "choice", "grammar", "structural_tag"]

_GBNF_RULE = re.compile(r"^[ \t]*[\w.-]+(?:[ \t]*\[[^\n\]]*\])?\s*::=", re.MULTILINE)


class Compiler:
    """Any number of threads may share one. `whitespace` is what the server's own flags ask for.

    As in the servers' own back ends, it leaves a tool call's spacing to its template.
    """

    def __init__(
        self, vocabulary: Vocabulary, vocab_size: int, settings: Settings, whitespace: str | None = None
    ) -> None:
        self._vocabulary = _within(vocabulary, vocab_size)
        self._options = settings.schema_options
        flags: dict[str, Any] = {} if whitespace is None else {"whitespace": whitespace}
        self._json_options = flags | self._options
        self._closes = settings.close_within_max_tokens

    def compile(self, kind: Kind, spec: Any, stop_token_ids: Iterable[int] | None) -> Compiled:
        """A bad request raises a `UsageError` whose message is for the client."""
        try:
            index = self._index(kind, spec, with_stop_tokens(self._vocabulary, stop_token_ids))
            least = engine_of(index).least_tokens(index.initial_state) if self._closes else None
            return Compiled(Constraint(index), least)
        except TokendexError as error:
            raise UsageError(for_client(error)) from None

    def _index(self, kind: Kind, spec: Any, vocabulary: Vocabulary) -> Index:
        cache = default_cache()
        match kind:
            case "json":
                return cache.get_json_index(spec, vocabulary, **self._json_options)
            case "regex":
                return cache.get_index(spec, vocabulary)
            case "choice":
                return cache.get_index("|".join(map(re.escape, json.loads(spec))), vocabulary)
            case "grammar":
                return cache.get_grammar_index(
                    spec, vocabulary, "gbnf" if _GBNF_RULE.search(spec) else "lark"
                )
            case "structural_tag":
                return cache.get_structure_index(spec, vocabulary, **self._options)


def _within(vocabulary: Vocabulary, size: int) -> Vocabulary:
    """Without the tokens for which the model has no logit. A server's bitmask has no bit for them."""
    if len(vocabulary) <= size:
        return vocabulary
    return Vocabulary(
        (token_table(vocabulary).spelling(token) for token in range(size)),
        [token for token in vocabulary.eos_token_ids if token < size],
        [token for token in token_table(vocabulary).special.tolist() if token < size],
    )
