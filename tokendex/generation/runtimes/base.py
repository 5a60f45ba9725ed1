"""What the decoding loop asks of a runtime."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tokendex.generation.masks import Mask
from tokendex.tokenizers import Vocabulary


class Cost(NamedTuple):
    """What a forward pass costs, in passes over one position. It depends on the kind of model alone."""

    step: float  # For having more than one position, which takes other kernels.
    each: float  # For each further position.

    def of(self, positions: int) -> float:
        return 1 + self.step * (positions > 1) + self.each * (positions - 1)

    def with_experts(self) -> Cost:
        """In a mixture of experts, each position reads weights of its own."""
        return Cost(self.step, self.each + 0.15)


class SamplingSettings(NamedTuple):
    """None leaves a setting to the model's configuration."""

    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    processors: Sequence[Callable[[Any, Any], Any]] = ()


# (the sequence so far, the next token's logits, its mask) -> the token, which `Runtime.fetch` makes an int.
# It is called once for each generated token and in order, so a draft changes neither the random numbers
# that a token gets nor what a processor sees.
Picker = Callable[[list[int], Any, Mask | None], Any]


class Session(ABC):
    """The cache of a batch's rows. It begins with all but the last token of each decoder's prompt."""

    @abstractmethod
    def forward(self, blocks: list[list[int]]) -> Any:
        """Add a block of the same length to each row, and give its logits: [row, position, token]."""

    @abstractmethod
    def crop(self, count: int) -> None:
        """Forget the last positions of that block. A cache that cannot be cut back is computed again."""

    def keep(self, rows: list[int]) -> None:
        """Drop the other rows. A runtime whose `batch_size` is 1 is never asked to."""
        raise NotImplementedError

    def try_out(self, block: list[int]) -> Any:
        """The logits of a single row's block, which is then forgotten."""
        logits = self.forward([block])
        self.crop(len(block))
        return logits[0]


class Runtime(ABC):
    vocabulary: Vocabulary
    size: int  # How many token ids the model can read.
    context: int | None  # The most positions, if the model has a limit.
    template: str | None  # The chat template's text.
    decoder_start: Sequence[int] = ()  # With these, the prompt goes to an encoder.
    batch_size = 1  # How many rows share a pass by default. At 1, no more can.
    longer_context = ""  # How to get one, if that can be done.

    @property
    @abstractmethod
    def cost(self) -> Cost | None:
        """None if the cache cannot be cut back, which rules out drafts."""

    @property
    @abstractmethod
    def template_source(self) -> Any:
        """What has the template, for `ChatFormat.from_tokenizer`."""

    @abstractmethod
    def encode(self, text: str, is_whole: bool = False) -> list[int]:
        """A whole raw prompt gets what the tokenizer puts around one, such as a BOS."""

    @abstractmethod
    def render(self, messages: list[Any], variables: Mapping[str, Any]) -> str:
        """The chat template's text, up to where the assistant begins to write."""

    @abstractmethod
    def begin(self, prompts: list[list[int]]) -> Session: ...

    @abstractmethod
    def picker(self, settings: SamplingSettings, seed: int | None, prompt_length: int) -> Picker:
        """For one row. The length is that of the decoder's prompt."""

    def fetch(self, picked: list[Any]) -> list[int]:
        return picked
