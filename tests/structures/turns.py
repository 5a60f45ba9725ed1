"""What the tests of chat formats share: tools, and ways to try, generate and stream a turn."""

import numpy as np

from tokendex import Vocabulary, compile_structure_index
from tokendex.structures import Turn, tool_calls

EOS = 256
ENDS = [b"", b"<|call|>", b"<|return|>"]
BYTES = Vocabulary([*(bytes([byte]) for byte in range(EOS)), *ENDS], [EOS, EOS + 1, EOS + 2])
STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def tool(name, required=(), **properties):
    return {"name": name, "parameters": {"type": "object", "properties": properties, "required": [*required]}}


def index_of(tools, form, **options):
    return compile_structure_index(tool_calls(tools, form, **options), BYTES)


def allows(index, text):
    tokens = [*text.encode(), EOS]
    return index.matcher().validate(tokens) == len(tokens)


def random_turn(index, rng, pieces, budget=900):
    """It writes as much of a random piece as it may, and then what must follow. It leaves out the EOS."""
    matcher, row, data = index.matcher(max_new_tokens=budget), np.zeros(9, np.int32), bytearray()
    while not matcher.is_finished():
        piece = rng.choice(pieces).encode()
        if not (tokens := list(piece[: matcher.validate(list(piece))])) or rng.random() < 0.15:
            matcher.fill_bitmask(row)
            allowed = np.unpackbits(row.view(np.uint8), bitorder="little").nonzero()[0].tolist()
            tokens = [allowed[-1] if allowed[-1] >= EOS and rng.random() < 0.2 else rng.choice(allowed)]
        while tokens:
            for token in tokens:
                assert matcher.advance(token)
                data += bytes([token] if token < EOS else [])
            tokens = [] if matcher.is_finished() else list(matcher.forced_bytes())
    return data.decode()


def streamed(form, tools, chunks, **options):
    parser = form.parser(tools, **options)
    parts = [*map(parser.feed, chunks), parser.finish()]
    calls = [call for part in parts for call in part.tool_calls]
    return Turn("".join(part.reasoning for part in parts), "".join(part.content for part in parts), calls)


def called(turn):
    return [(call.name, call.arguments) for call in turn.tool_calls]
