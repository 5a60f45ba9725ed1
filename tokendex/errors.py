"""The errors that tokendex raises. Each message names the cause and the remedy."""


class TokendexError(Exception):
    """The base of every error that tokendex raises for bad input."""


class PatternError(TokendexError):
    """A regex is malformed, cannot be enforced, or matches nothing that the vocabulary can spell."""

    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.position = position


class SchemaError(TokendexError):
    """A JSON Schema is malformed, cannot be enforced, or is satisfied by nothing."""


class TokenizerError(TokendexError):
    """A tokenizer cannot be loaded, or its bytes or its EOS cannot be told."""


class LimitError(TokendexError):
    """A compile needs more than its `Limits` allow."""


class FormatError(TokendexError):
    """Stored data is damaged, foreign, or made for another vocabulary."""
