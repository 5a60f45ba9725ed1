"""From a request's constraint, as a server passes it, to an index."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from tokendex.cache import default_cache
from tokendex.errors import TokendexError, UsageError, reworded
from tokendex.frontends.tags import describe_structure
from tokendex.generation import Constraint
from tokendex.index import Index, engine_of
from tokendex.servers.generation import Compiled
from tokendex.servers.metrics import count_look_ups
from tokendex.servers.remedies import for_client
from tokendex.servers.settings import Settings
from tokendex.servers.stops import with_stop_tokens
from tokendex.servers.structural_tags import standard_tag
from tokendex.tokenizers import Vocabulary, token_table, with_token_ids

Kind: TypeAlias = Literal["json", "regex", "choice", "grammar", "structural_tag"]

# How a structure begins that we wrote for a whole turn. An engine is told nothing else of it.
ANSWER_TURN = '{"tokendex_answer":null,'  # Its only schema is the answer's, so the flags for spacing hold.
CALLING_TURN = '{"tokendex_calls":null,'  # It has no budget: a call that one had closed would look whole.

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

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    def compile(self, kind: Kind, spec: Any, stop_token_ids: Iterable[int] | None) -> Compiled:
        """A bad request raises a `UsageError` whose message is for the client."""
        try:
            index = self._index(kind, spec, with_stop_tokens(self._vocabulary, stop_token_ids))
            closes = self._closes and not (kind == "structural_tag" and _begins(spec, CALLING_TURN))
            least = engine_of(index).least_tokens(index.initial_state) if closes else None
            return Compiled(Constraint(index), least)
        except TokendexError as error:
            is_turn = kind == "structural_tag" and _begins(spec, (ANSWER_TURN, CALLING_TURN))
            raise UsageError(for_client(_in_its_schema(error) if is_turn else error)) from None
        finally:
            count_look_ups()

    def with_special(self, more: Iterable[int] | None) -> Compiler:
        """One to which these tokens are special too. With None, only an EOS is."""
        twin, own = copy.copy(self), self._vocabulary
        special = [] if more is None else [*token_table(own).special.tolist(), *more]
        known = [token for token in special if token < len(own)]
        twin._vocabulary = with_token_ids(own, own.eos_token_ids, known)
        return twin

    def _index(self, kind: Kind, spec: Any, vocabulary: Vocabulary) -> Index:
        cache = default_cache()
        match kind:
            case "json":
                return cache.get_json_index(spec, vocabulary, **self._json_options)
            case "regex":
                return cache.get_index(spec, vocabulary)
            case "choice":
                return cache.get_index(_any_of(spec), vocabulary)
            case "grammar":
                return cache.get_grammar_index(spec, vocabulary, _syntax(spec))
            case "structural_tag":
                options = self._json_options if _begins(spec, ANSWER_TURN) else self._options
                return cache.get_structure_index(spec, vocabulary, **options)


def as_format(kind: Kind, spec: str) -> dict[str, Any]:
    """The same constraint, as a part of a structure."""
    match kind:
        case "json":
            return {"type": "json_schema", "json_schema": spec}
        case "regex" | "choice":
            return {
                "type": "regex",
                "pattern": spec if kind == "regex" else _any_of(spec),
                "syntax": "python",
            }
        case "grammar":
            return {"type": "grammar", "grammar": spec, "syntax": _syntax(spec)}
        case "structural_tag":
            tag = json.loads(describe_structure(standard_tag(spec), {})[0])  # Its schemas keep every digit.
            if not isinstance(format := tag.get("format"), dict):
                raise UsageError("The structural tag has no 'format'", remedy="Give it one, as an object")
            return {"type": "sequence", "elements": [format]}


def marked(structure: dict[str, Any], mark: str) -> str:
    return mark + json.dumps(structure)[1:]


def _begins(spec: object, mark: str | tuple[str, ...]) -> bool:
    return isinstance(spec, str) and spec.startswith(mark)


def _in_its_schema(error: TokendexError) -> TokendexError:
    """A client has not seen the structure that we put around its schemas."""
    if not (found := re.fullmatch(r"#/format(?:/.*?/tags/(\d+))?/.*?json_schema(.*)", error.place or "")):
        return error
    outer = f"tool {int(found[1]) + 1} of those that may be called" if found[1] else ""
    return reworded(error, place=f"#{found[2]}", outer=outer)


def _any_of(choices: str) -> str:
    return "|".join(map(re.escape, json.loads(choices)))


def _syntax(grammar: str) -> Literal["gbnf", "lark"]:
    return "gbnf" if _GBNF_RULE.search(grammar) else "lark"


def _within(vocabulary: Vocabulary, size: int) -> Vocabulary:
    """Without the tokens for which the model has no logit. A server's bitmask has no bit for them."""
    if len(vocabulary) <= size:
        return vocabulary
    return Vocabulary(
        (token_table(vocabulary).spelling(token) for token in range(size)),
        [token for token in vocabulary.eos_token_ids if token < size],
        [token for token in token_table(vocabulary).special.tolist() if token < size],
    )
