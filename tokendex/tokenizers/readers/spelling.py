"""The ways in which vocabularies spell bytes as strings, and a check of them against a real decoder."""

import codecs
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

Spelling: TypeAlias = Callable[[str], bytes]
Decode: TypeAlias = Callable[[list[int]], str]

SPACE_MARK = "▁"
# The `tokenizers` library parses the two digits as a number, so it takes a plus sign too.
BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f+][0-9A-Fa-f])>")


def _byte_level_alphabet() -> dict[int, int]:
    """GPT-2's code point for each byte: itself if it is visible in Latin-1, else the next from 256 on."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    invisible = sorted(set(range(256)).difference(visible))
    return {byte: byte for byte in visible} | dict(enumerate(invisible, 256))


_BYTE_LEVEL = _byte_level_alphabet()


def plain(piece: str) -> bytes:
    return piece.encode(errors="surrogatepass")


def byte_level(piece: str) -> bytes:
    """A character for each byte. A piece with any other character, as added tokens have, is plain."""
    try:
        return codecs.charmap_encode(piece, "strict", _BYTE_LEVEL)[0]
    except UnicodeEncodeError:
        return plain(piece)


def latin_1(piece: str) -> bytes:
    """A byte's number is its code point, as in ByT5."""
    return piece.encode("latin-1") if max(piece, default="") <= "\xff" else plain(piece)


def byte_fallback(piece: str) -> bytes:
    """`<0x0A>` is that byte, and any other piece is plain."""
    match = BYTE_PIECE.fullmatch(piece)
    return bytes([int(match[1], 16)]) if match else plain(piece)


def marked_spaces(piece: str) -> bytes:
    return plain(piece.replace(SPACE_MARK, " "))


def marked_spaces_and_bytes(piece: str) -> bytes:
    return byte_fallback(piece.replace(SPACE_MARK, " "))


def find_anchor(pieces: Sequence[bytes | None], ids: Sequence[int]) -> int | None:
    """A token that no decoder strips or tidies. Between two of it, another token is in mid-text."""
    for fits in (bytes.isalnum, lambda piece: whole_characters(piece).strip()):
        for token_id in ids:
            if fits(pieces[token_id] or b""):
                return token_id
    return None


def whole_characters(text: bytes | str) -> str:
    """A text less its broken characters, which one decoder drops and another marks with U+FFFD."""
    return (text if isinstance(text, str) else text.decode(errors="ignore")).replace("\ufffd", "")


def decoder_agrees(decode: Decode, pieces: Sequence[bytes | None], ids: Sequence[int]) -> bool:
    """Whether `decode` gives each of these ids its bytes in `pieces`, in the middle of a text."""
    anchor = find_anchor(pieces, ids)
    if anchor is None:
        return False

    def agrees(groups: Sequence[Sequence[int]]) -> bool:
        sequence = [anchor]
        for group in groups:
            sequence += (*group, anchor)
        expected = b"".join([pieces[token_id] or b"" for token_id in sequence])
        return whole_characters(decode(sequence)) == whole_characters(expected)

    alone = [(token_id,) for token_id in ids]
    # A wrong spelling mostly fails on a small sample, and decoders in Python are slow.
    return agrees(alone[::101]) and agrees([*alone, *_characters_in_bytes(pieces, ids)])


def _characters_in_bytes(pieces: Sequence[bytes | None], ids: Sequence[int]) -> list[list[int]]:
    """Characters, spelled by one-byte tokens, that use every byte which means nothing alone."""
    single = {piece[0]: token_id for token_id in ids if len(piece := pieces[token_id] or b"") == 1}
    codes = [*range(0x80, 0x800, 0x0B), 0x800, *range(0x1000, 0x110000, 0x1000)]
    encoded = [chr(code).encode() for code in codes]
    return [[single[byte] for byte in data] for data in encoded if all(byte in single for byte in data)]
