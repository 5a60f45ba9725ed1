"""SGLang's interface for a grammar back end."""

from __future__ import annotations

from typing import Any

from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import get_serving

from tokendex.errors import SchemaError, UsageError
from tokendex.servers.compiler import Compiler, Kind
from tokendex.servers.remedies import for_client
from tokendex.servers.settings import Settings
from tokendex.servers.sglang.grammar import Grammar
from tokendex.servers.sglang.structural_tags import standard_tag
from tokendex.servers.stops import with_stop_tokens
from tokendex.tokenizers import Vocabulary


def make_backend(
    tokenizer: Any, vocab_size: int, eos_token_ids: set[int] | None, settings: Settings
) -> BaseGrammarBackend:
    serving = get_serving()
    whitespace = serving.constrained_json_whitespace_pattern
    if whitespace is None and (most := serving.constrained_json_max_whitespace_cnt) is not None:
        whitespace = rf"[ \t\n\r]{{0,{most}}}"
    if serving.constrained_json_disable_any_whitespace:
        whitespace = ""
    stops = {*(eos_token_ids or ()), *(getattr(tokenizer, "additional_stop_token_ids", None) or ())}
    vocabulary = with_stop_tokens(Vocabulary.from_tokenizer(tokenizer), stops)
    backend = Backend(Compiler(vocabulary, vocab_size, settings, whitespace))
    # SGLang wraps only its own back ends so that they wait for the end of the thought.
    if serving.reasoning_parser:
        parser = ReasoningParser(serving.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer)
        if parser.detector.get_think_end_token_ids(tokenizer):
            return ReasoningBackend(backend, parser, tokenizer, serving.enable_strict_thinking)
    return backend


class Spec(str):
    """A constraint's text with its request's stop tokens. SGLang's cache must tell those apart too."""

    stop_token_ids: frozenset[int] = frozenset()

    def __eq__(self, other: object) -> bool:
        return str.__eq__(self, other) is True and self.stop_token_ids == _stop_token_ids(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def _stop_token_ids(spec: object) -> frozenset[int]:
    return spec.stop_token_ids if isinstance(spec, Spec) else frozenset()


class KeyedByStopTokens(BaseGrammarBackend):
    stop_token_ids: frozenset[int] = frozenset()  # Of the request that the scheduler is admitting.

    def get_request_grammar_key(self, key: tuple[str, str], **request: Any) -> tuple[str, str]:
        kind, text = super().get_request_grammar_key(key, **request)
        spec = Spec(text)
        spec.stop_token_ids = self.stop_token_ids
        return kind, spec


class ReasoningBackend(KeyedByStopTokens, ReasonerGrammarBackend):
    pass


class Backend(KeyedByStopTokens):
    is_support_token_filter = True
    allocate_vocab_mask = staticmethod(XGrammarGrammarBackend.allocate_vocab_mask)
    move_vocab_mask = staticmethod(XGrammarGrammarBackend.move_vocab_mask)
    apply_vocab_mask = staticmethod(XGrammarGrammarBackend.apply_vocab_mask)
    set_token_filter = staticmethod(XGrammarGrammarBackend.set_token_filter)

    def __init__(self, compiler: Compiler) -> None:
        super().__init__()
        self._compiler = compiler

    def dispatch_json(self, key_string: str) -> BaseGrammarObject:
        return self._grammar("json", "{}" if str(key_string) == "$$ANY$$" else str(key_string), key_string)

    def dispatch_regex(self, key_string: str) -> BaseGrammarObject:
        return self._grammar("regex", str(key_string), key_string)

    def dispatch_ebnf(self, key_string: str) -> BaseGrammarObject:
        return self._grammar("grammar", str(key_string), key_string)

    def dispatch_structural_tag(self, key_string: str) -> BaseGrammarObject:
        try:
            return self._grammar("structural_tag", standard_tag(key_string), key_string)
        except SchemaError as error:
            return InvalidGrammarObject(for_client(error))

    def _grammar(self, kind: Kind, spec: Any, key: str) -> BaseGrammarObject:
        try:
            compiled = self._compiler.compile(kind, spec, _stop_token_ids(key))
        except UsageError as error:
            return InvalidGrammarObject(str(error))
        return Grammar(compiled, GrammarStats(dispatch_type="ebnf" if kind == "grammar" else kind))
