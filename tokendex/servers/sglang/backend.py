"""SGLang's interface for a grammar back end."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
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
from sglang.srt.runtime_context import get_parallel, get_serving, get_spec

from tokendex.errors import SchemaError, UsageError
from tokendex.servers.announce import announcement
from tokendex.servers.compiler import ANSWER_TURN, CALLING_TURN, Compiler, Kind, as_format, marked
from tokendex.servers.metrics import start_counting
from tokendex.servers.remedies import for_client
from tokendex.servers.settings import Settings
from tokendex.servers.sglang.grammar import Grammar
from tokendex.servers.stops import with_stop_tokens
from tokendex.servers.structural_tags import standard_tag
from tokendex.tokenizers import Vocabulary

# These parsers' structural tags leave the markers of a message to free text, where XGrammar allows any token.
_MARKERS_ARE_TEXT = "inkling", "kimi_k3"
# The member of each of SGLang's own tokenizers that has its tokens.
_WRAPPED = {"ErgoTokenizer": "sp_model", "TiktokenTokenizer": "tokenizer"}


def announce() -> None:
    """Of the ranks that serve the same requests, the first speaks and counts for all."""
    serving, parallel = get_serving(), get_parallel()
    is_replica = any((parallel.attn_tp_rank, parallel.attn_cp_rank, parallel.pp_rank))
    start_counting(is_replica)
    if not is_replica:
        names = get_spec().speculative_algorithm, serving.tool_call_parser, serving.reasoning_parser
        logging.getLogger("sglang.tokendex").info(announcement(*names))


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
    compiler = Compiler(_vocabulary(tokenizer, stops), vocab_size, settings, whitespace)
    backend = Backend(compiler, serving.tool_call_parser in _MARKERS_ARE_TEXT)
    # SGLang wraps only its own back ends so that they wait for the end of the thought.
    if serving.reasoning_parser:
        parser = ReasoningParser(serving.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer)
        if parser.detector.get_think_end_token_ids(tokenizer):
            return ReasoningBackend(backend, parser, tokenizer, serving.enable_strict_thinking)
    return backend


def _vocabulary(tokenizer: Any, stops: set[int]) -> Vocabulary:
    member = _WRAPPED.get(type(tokenizer).__name__)
    if member is None and tokenizer.eos_token_id is not None:
        return with_stop_tokens(Vocabulary.from_tokenizer(tokenizer), stops)
    ends = {*stops, tokenizer.eos_token_id} - {None}
    return Vocabulary.from_tokenizer(getattr(tokenizer, member) if member else tokenizer, ends)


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

    def __init__(self, compiler: Compiler, markers_are_text: bool = False) -> None:
        super().__init__()
        self._compiler = self._framing_compiler = compiler
        self._tag_compiler = compiler.with_special(None) if markers_are_text else compiler

    def dispatch_json(self, key_string: str) -> BaseGrammarObject:
        return self._grammar("json", "{}" if str(key_string) == "$$ANY$$" else str(key_string), key_string)

    def dispatch_regex(self, key_string: str) -> BaseGrammarObject:
        return self._grammar("regex", str(key_string), key_string)

    def dispatch_ebnf(self, key_string: str) -> BaseGrammarObject:
        return self._grammar("grammar", str(key_string), key_string)

    def dispatch_structural_tag(self, key_string: str) -> BaseGrammarObject:
        is_ours = key_string.startswith((ANSWER_TURN, CALLING_TURN))
        try:
            tag = str(key_string) if is_ours else standard_tag(key_string)
        except SchemaError as error:
            return InvalidGrammarObject(for_client(error))
        return self._grammar("structural_tag", tag, key_string, self._tag_compiler)

    def reserve_framing_tokens(self, token_ids: Sequence[int]) -> None:
        self._framing_compiler = self._compiler.with_special(token_ids)

    def compile_framed_grammar(self, grammar: Any, frame: Callable[[Any], Any]) -> BaseGrammarObject:
        """For a model whose answer is a message of its own, as Inkling's and Muse's are."""
        kind, spec, key = grammar.origin
        tag = marked(frame(as_format(kind, spec)), ANSWER_TURN)
        return self._grammar("structural_tag", tag, key, self._framing_compiler)

    def _grammar(
        self, kind: Kind, spec: Any, key: str, compiler: Compiler | None = None
    ) -> BaseGrammarObject:
        try:
            compiled = (compiler or self._compiler).compile(kind, spec, _stop_token_ids(key))
        except UsageError as error:
            return InvalidGrammarObject(str(error))
        grammar = Grammar(compiled, GrammarStats(dispatch_type="ebnf" if kind == "grammar" else kind))
        grammar.origin = kind, spec, key
        return grammar
