"""The compiled schemas of structures, each in a file of its own. A turn with one new tool compiles one."""

from __future__ import annotations

import contextlib
import json
import struct
from collections.abc import Callable

from tokendex._core import Program
from tokendex.cache.checksum import checked, with_checksum
from tokendex.cache.disk import Disk
from tokendex.cache.filenames import PART
from tokendex.cache.stores.memory import Memory
from tokendex.errors import FormatError
from tokendex.index import Part, Source
from tokendex.tokenizers import Vocabulary, token_table

_MAGIC = b"TDXPART1"
_HEADER = struct.Struct("<86sQI")  # The file's name, the compile's work, and the size of the program.
_SHARE_OF_MEMORY = 8


class PartStore:
    """A `PartCache` in memory and on disk. No fault of either raises."""

    def __init__(self, disk: Disk | None, max_memory: int) -> None:
        self._disk = disk
        self._memory: Memory[Part] = Memory(max_memory // _SHARE_OF_MEMORY)

    def get(self, source: Source, vocabulary: Vocabulary, compile: Callable[[], Part]) -> Part:
        key = source, vocabulary.fingerprint
        if (part := self._memory.get(key)) is None:
            name = source.key(vocabulary.fingerprint).digest + PART
            if (part := self._read(name, vocabulary)) is None:
                self._write(name, part := compile())
            self._memory.put(key, part, part.program.bytes_held + len(source.text) + len(source.options))
        return part

    def clear(self) -> None:
        self._memory.clear()

    def _read(self, name: str, vocabulary: Vocabulary) -> Part | None:
        if self._disk is None or (data := self._disk.read(name)) is None:
            return None
        try:
            program, notes, work = read_part(name, data)
            return Part(Program.load(token_table(vocabulary).mask_cache, program), notes, work)
        except (FormatError, MemoryError) as error:
            self._disk.report_read(name, error)
            return None

    def _write(self, name: str, part: Part) -> None:
        if self._disk is not None and not self._disk.store.read_only:
            # It goes unreported: the write of the entry reports the same cause.
            with contextlib.suppress(OSError, MemoryError):
                program, notes = part.program.store(), json.dumps(part.notes).encode() if part.notes else b""
                header = _HEADER.pack(name.encode(), part.work, len(program))
                self._disk.store.put(name, with_checksum(_MAGIC, header, program, notes))


def read_part(name: str, data: bytes) -> tuple[memoryview, tuple[str, ...], int]:
    """Its program, its notes and its work."""
    with contextlib.suppress(struct.error, TypeError, ValueError, RecursionError):
        content = checked(_MAGIC, data) or memoryview(b"")
        own_name, work, size = _HEADER.unpack_from(content)
        program, notes = content[_HEADER.size :][:size], content[_HEADER.size + size :]
        if own_name == name.encode():
            return program, tuple(map(str, json.loads(bytes(notes)))) if notes else (), work
    raise FormatError("The part is damaged, or belongs to another key.")
