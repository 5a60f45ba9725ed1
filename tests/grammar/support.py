"""A vocabulary of bytes with a few other tokens, and ways to ask what a grammar accepts."""

import pytest

from tests.oracles import walk
from tokendex import GrammarError, Vocabulary, compile_grammar_index

EOS, CALL, STOP, THINK, WORD = range(256, 261)
TOKENS = Vocabulary(
    [*(bytes([byte]) for byte in range(256)), b"<eos>", b"<|call|>", b"[STOP]", b"</think>", b"word"],
    [EOS],
    [EOS, CALL, STOP],
)


def accepts(index, text):
    """A text is a string, or a tuple of strings and tokens. An EOS follows it."""
    pieces = [text] if isinstance(text, str) else text
    tokens = [token for piece in pieces for token in ([piece] if isinstance(piece, int) else piece.encode())]
    return walk(index, [*tokens, EOS]) is not None


def check(grammar, syntax, accepted, rejected):
    index = compile_grammar_index(grammar, TOKENS, syntax)
    assert [text for text in accepted if not accepts(index, text)] == []
    assert [text for text in rejected if accepts(index, text)] == []
    return index


def check_refusal(grammar, syntax, line, column, mention):
    with pytest.raises(GrammarError) as caught:
        compile_grammar_index(grammar, TOKENS, syntax)
    message = str(caught.value)
    assert (caught.value.line, caught.value.column) == (line, column), message
    assert mention in message and f"line {line}, column {column}" in message
