"""The look-up log: a line of JSON for each process's first look-up of each key."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from tokendex.cache.counters import OUTCOMES
from tokendex.cache.entry import KeyParts
from tokendex.cache.faults import reason, warn_once
from tokendex.cache.stores.files import append
from tokendex.concurrency import PerProcess
from tokendex.errors import FormatError
from tokendex.index import Key
from tokendex.tokenizers import Vocabulary

_VERSION = 1
# Past this, a process forgets what it has logged. The reader drops the repeats.
_MAX_REMEMBERED = 100_000


class LookUp(NamedTuple):
    outcome: str
    parts: KeyParts


class _Writer(PerProcess):
    def _start(self) -> None:
        # Containers on one volume often have the same process id.
        self._process = f"{os.getpid()}-{os.urandom(6).hex()}"
        self._logged: set[tuple[str, str]] = set()

    def write(self, path: str, outcome: int, name: str, key: Key, vocabulary: Vocabulary) -> None:
        if (path, name) in self._logged:
            return
        if len(self._logged) >= _MAX_REMEMBERED:
            self._logged.clear()
        self._logged.add((path, name))
        record = {"version": _VERSION, "process": self._process, "outcome": OUTCOMES[outcome], "key": name}
        line = json.dumps(record | KeyParts.of(key, vocabulary).to_json()).encode() + b"\n"
        try:
            try:
                append(path, line)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                append(path, line)
        except OSError as error:
            warn_once(("log", path), f"Cannot write the look-up log {path}: {reason(error)}.")


log_look_up = _Writer().write


def read_log(lines: Iterable[bytes]) -> tuple[list[LookUp], list[int]]:
    """Each process's first look-up of each key, and the numbers of the lines that cannot be read."""
    first: dict[tuple[str, str], LookUp] = {}
    unreadable = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            if record["version"] != _VERSION or record["outcome"] not in OUTCOMES:
                raise ValueError
            look_up = LookUp(record["outcome"], KeyParts.from_json(record))
            first.setdefault((record["process"], record["key"]), look_up)
        except (KeyError, TypeError, ValueError, RecursionError, FormatError):
            unreadable.append(number)
    return list(first.values()), unreadable
