"""What a decoder of the `tokenizers` library makes of one token in the middle of a text.

A decoder is a chain of steps over a list of strings. At first each string is one token, so a step's
effect on a token is fixed. Once a step has joined tokens, a later one could match across them, and
we accept only those that cannot.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from tokendex.tokenizers.readers import spelling
from tokendex.tokenizers.readers.base import unreadable

Step: TypeAlias = dict[str, Any]
Edit: TypeAlias = Callable[[str], str]

_TO_BYTES = {"ByteLevel": spelling.byte_level, "ByteFallback": spelling.byte_fallback}
_REFUSED = {
    "WordPiece": "gives a token one text at the start and another after a word",
    "BPEDecoder": "makes an end-of-word suffix a space everywhere but at the end of a text",
    "CTC": "merges repeated tokens",
}


class Decoding(NamedTuple):
    edits: list[Edit]
    to_bytes: spelling.Spelling

    def spell(self, pieces: list[str]) -> list[bytes]:
        for edit in self.edits:
            pieces = list(map(edit, pieces))
        return list(map(self.to_bytes, pieces))


def interpret(decoder: Step) -> Decoding:
    """The effect on a token of a decoder, given as in `tokenizer.json`."""
    edits: list[Edit] = []
    to_bytes: spelling.Spelling | None = None
    fused = False
    for step in _steps(decoder):
        kind = step["type"]
        apart = not fused and to_bytes is None
        if kind == "Fuse":
            fused = True
        elif kind == "Strip" and fused and step["content"] == " ":
            pass  # Only the ends of the whole text.
        elif kind in _TO_BYTES and apart:
            to_bytes, fused = _TO_BYTES[kind], kind == "ByteLevel"
        elif kind in _EDITS and (apart or (to_bytes is None and _replaces_one_character(step))):
            edits.append(_EDITS[kind](step))
        elif kind in _TO_BYTES or kind in _EDITS:
            raise unreadable(f"its decoder's {kind} step acts on tokens that an earlier step has joined")
        else:
            raise unreadable(f"its decoder is {kind}, which {_REFUSED.get(kind, 'tokendex does not know')}")
    return Decoding(edits, to_bytes or spelling.plain)


def _steps(decoder: Step) -> Iterator[Step]:
    if decoder["type"] == "Sequence":
        for inner in decoder["decoders"]:
            yield from _steps(inner)
    else:
        yield decoder


def _replaces_one_character(step: Step) -> bool:
    return step["type"] == "Replace" and len(step["pattern"].get("String", "")) == 1


def _metaspace(step: Step) -> Edit:
    mark = step["replacement"]
    return lambda piece: piece.replace(mark, " ")


def _replace(step: Step) -> Edit:
    pattern, content = step["pattern"], step["content"]
    if literal := pattern.get("String"):
        return lambda piece: piece.replace(literal, content)
    from tokenizers import Regex, decoders

    # The regex dialect is the library's own, so the library runs it.
    replace = decoders.Replace(Regex(pattern["Regex"]) if "Regex" in pattern else "", content)
    return lambda piece: str(replace.decode([piece]))


def _strip(step: Step) -> Edit:
    character = re.escape(step["content"])
    ends = re.compile(rf"\A{character}{{,{step['start']}}}|{character}{{,{step['stop']}}}\Z")
    return lambda piece: ends.sub("", piece)


_EDITS = {"Metaspace": _metaspace, "Replace": _replace, "Strip": _strip}
