"""What we need to know of a tokenizer, whichever library it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from tokendex.errors import TokenizerError
from tokendex.tokenizers.ids import TokenIds

# Takes a tokenizer, and gives a value that differs once the tokenizer has been mutated.
Stamp = Callable[[Any], object]


class Tokens(NamedTuple):
    pieces: Sequence[bytes | None]  # [token]: a text token's bytes, a special one's name, or None if unused
    special: Collection[int]


class Reader(ABC):
    """Reads one tokenizer, and never changes it."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer

    @abstractmethod
    def tokens(self) -> Tokens:
        """Every id's bytes and the special ids. Raises `TokenizerError` rather than guess."""

    @abstractmethod
    def eos_token_ids(self) -> TokenIds | None:
        """The tokenizer's own EOS, if it has one."""

    def label(self) -> str:
        """A name for listings."""
        return type(self.tokenizer).__name__

    def content(self) -> list[bytes] | None:
        """Bytes that decide `tokens()` and cost less to get, or None if there are no such bytes."""
        return None

    def watch(self) -> Stamp:
        """A stamp, which runs on every cache hit: it costs microseconds, whatever the tokenizer's size.

        Neither the function nor its result may refer to the tokenizer, or it would never be freed.
        """
        return lambda _: None


def unreadable(cause: str, remedy: str = "") -> TokenizerError:
    """The error for a tokenizer whose bytes we cannot tell."""
    return TokenizerError(
        f"Cannot tell the bytes of this tokenizer's tokens: {cause}",
        remedy=f"{f'{remedy}, or pass' if remedy else 'Pass'} Vocabulary(tokens, eos_token_ids) in its "
        "place, with the bytes that each token adds to a text",
    )


def spread(size: int) -> range:
    """A few ids from all over a vocabulary. Their tokens tell one model from another."""
    return range(size - 1, -1, -(size // 4 + 1))
