"""What earlier compilers put in a cache or a log, and what of it still serves."""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Callable

from tokendex.cache.checksum import checked
from tokendex.cache.filenames import MASKS
from tokendex.errors import FormatError, excerpt
from tokendex.frontends.regex import may_be_foreign
from tokendex.index import Key, Source, schema_source, structure_source

EARLIER_COMPILERS = ("3", "1")  # Those of 0.2 and 0.1.
# After the magic and the checksum: the entry's name, the compile's nanoseconds, and where the index starts.
_ENTRY_MAGIC, _ENTRY_HEADER, _CHECKED_FROM = b"TDXENTR1", struct.Struct("<87sQQ"), 24
# In version 2, the description begins with the size of the partial masks that end the entry.
_MASKS_SIZE = re.compile(rb'\{"pieces": *(\d{1,12}),')
_EARLIER_DEFAULTS = {"key_order": "schema", "whitespace": " ?", "nullable": False}
_DESCRIBE: dict[str, Callable[..., Source]] = {"schema": schema_source, "structure": structure_source}


def earlier_keys(key: Key) -> list[Key]:
    """For a regex or an FSM. Theirs allow just what ours do, but they misread a regex in another dialect."""
    if key.source.kind == "regex" and may_be_foreign(key.source.text):
        return []
    return [key.source.key(key.fingerprint, each, key.unicode_version) for each in EARLIER_COMPILERS]


def split_earlier_entry(name: str, data: bytes) -> tuple[memoryview, int, memoryview]:
    """Of version 1 or 2: the description, the compile's nanoseconds and the index."""
    first = _CHECKED_FROM + _ENTRY_HEADER.size
    if len(data) < first or not data.startswith(_ENTRY_MAGIC):
        raise FormatError("This is not a tokendex entry.")
    own_name, compile_ns, start = _ENTRY_HEADER.unpack_from(data, _CHECKED_FROM)
    if checked(_ENTRY_MAGIC, data) is None or own_name != name.encode():
        raise FormatError("The entry is damaged, or belongs to another key.")
    masks = _MASKS_SIZE.match(data, first)
    stop = max(start, len(data) - (int(masks[1]) if masks else 0))
    return memoryview(data)[first:start], compile_ns, memoryview(data)[start:stop]


def with_earlier_defaults(source: Source) -> Source:
    """A key holds only the options that differed from the defaults of its day."""
    if source.kind not in _DESCRIBE:
        return source
    return source._replace(options=json.dumps(_EARLIER_DEFAULTS | json.loads(source.options)))


def described_again(source: Source) -> Source:
    """What a logged request asks for now. 0.1 kept a schema's descriptions in its key."""
    kind, text, options = source
    try:
        return _DESCRIBE[kind](text, **json.loads(options)) if kind in _DESCRIBE else source
    except TypeError:
        raise FormatError(f"The log has the options {excerpt(options)}, which no {kind} takes.") from None


def is_earlier_masks_file(name: str, data: bytes) -> bool:
    """Whether it is a sound file of shared partial masks in their first format, which is never used."""
    content = checked(b"TDXPIEC1", data)
    return content is not None and content[:32].hex() + MASKS == name
