"""vLLM's two interfaces for structured output: a back end, and one request's grammar."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from vllm.v1.structured_output.backend_types import (
    StructuredOutputBackend,
    StructuredOutputGrammar,
    StructuredOutputOptions,
)

from tokendex.servers.compiler import Compiler, Kind
from tokendex.servers.generation import Compiled, ServedGeneration
from tokendex.servers.remedies import for_client
from tokendex.servers.settings import Settings
from tokendex.servers.vllm.installed import vllm_vocabulary

if TYPE_CHECKING:
    import torch

_KINDS: dict[StructuredOutputOptions, Kind] = {
    StructuredOutputOptions.JSON: "json",
    StructuredOutputOptions.JSON_OBJECT: "json",
    StructuredOutputOptions.REGEX: "regex",
    StructuredOutputOptions.CHOICE: "choice",
    StructuredOutputOptions.GRAMMAR: "grammar",
    StructuredOutputOptions.STRUCTURAL_TAG: "structural_tag",
}


def constraint_of(kind: StructuredOutputOptions, spec: str) -> tuple[Kind, str]:
    return _KINDS[kind], '{"type": "object"}' if kind is StructuredOutputOptions.JSON_OBJECT else spec


class Backend(StructuredOutputBackend):
    def __init__(self, vllm_config: Any, tokenizer: Any, vocab_size: int, settings: Settings) -> None:
        super().__init__(vllm_config, tokenizer, vocab_size)
        whitespace = "" if vllm_config.structured_outputs_config.disable_any_whitespace else None
        vocabulary = vllm_vocabulary(vllm_config.model_config, tokenizer)
        self._compiler = Compiler(vocabulary, vocab_size, settings, whitespace)
        self.vocabulary = self._compiler.vocabulary
        # Indexing a tensor costs several times what filling its row does, so each NumPy view is made once.
        self.bitmask: torch.Tensor | None = None
        self.rows: list[Any] = []
        self.failures: dict[str, str] = {}  # By request, until the end of the scheduler's step.

    def compile_grammar(
        self, request_type: StructuredOutputOptions, grammar_spec: str, stop_token_ids: set[int] | None = None
    ) -> Grammar:
        return Grammar(
            self._compiler.compile(*constraint_of(request_type, grammar_spec), stop_token_ids), self
        )

    def destroy(self) -> None:
        self.bitmask, self.rows = None, []


class Grammar(ServedGeneration, StructuredOutputGrammar):
    def __init__(self, compiled: Compiled, backend: Backend) -> None:
        super().__init__(compiled)
        self._backend = backend

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        if self.advance(tokens[0]) if len(tokens) == 1 and not self.terminated else self.advance_all(tokens):
            return True
        if self.failure is not None:
            self._backend.failures[request_id] = for_client(self.failure)
        return False

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        return tokens[: self.validate(tokens)]

    def fill_bitmask(self, bitmask: torch.Tensor, batch_index: int) -> None:
        backend = self._backend
        if backend.bitmask is not bitmask:
            backend.rows, backend.bitmask = [*bitmask.numpy()], bitmask
        self.fill(backend.rows[batch_index])

    def is_terminated(self) -> bool:
        return self.terminated

    def reset(self) -> None:
        self.rollback(self.taken)
