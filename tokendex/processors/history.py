"""Finding each row's cursor from its tokens alone.

An engine hands over whole sequences. It says neither where the prompt ends nor that a new generation
began, and it reorders, repeats and shortens rows. So we remember the cursor of each sequence that we
have masked, by a hash of its tokens. A sequence that adds one token to a remembered one continues it;
any other is a prompt.
"""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tokendex.concurrency import PerProcess
from tokendex.processors.arguments import token_array
from tokendex.processors.callers import generate_notes
from tokendex.processors.constraint import Constraint, Cursor

# Which of a list's constraints, the length, and a 64-bit hash of the tokens.
_Key: TypeAlias = tuple[int, int, int]
# A row's constraint, its key, the key without its last token, and that token.
_Row: TypeAlias = tuple[Constraint, _Key, _Key, int]

_REMEMBERED = 1 << 16
_WORD = (1 << 64) - 1


class _Memory(PerProcess):
    """The cursors of at least the last `_REMEMBERED` sequences, and at most twice as many."""

    def __init__(self, cursors: dict[_Key, Cursor] | None = None) -> None:
        self._newer: dict[_Key, Cursor] = {}
        self._older = cursors or {}
        super().__init__()

    def _start(self) -> None:
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return _Memory, (self._older | self._newer,)

    def get(self, key: _Key) -> Cursor | None:
        return self._newer.get(key) or self._older.get(key)

    def update(self, cursors: dict[_Key, Cursor]) -> None:
        with self._lock:
            if len(self._newer) >= _REMEMBERED:
                self._older = self._newer
                self._newer = {}
            self._newer.update(cursors)


class _Thread(threading.local):
    """One thread's own view, which other threads' prompts cannot disturb."""

    def __init__(self) -> None:
        # The sequences of the latest length, and those one token shorter just before them.
        self.length = 0
        self.latest: dict[_Key, Cursor] = {}
        self.previous: dict[_Key, Cursor] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Thread, (), {"length": self.length, "latest": self.latest, "previous": self.previous}

    def turn_to(self, length: int) -> None:
        if length != self.length or len(self.latest) >= _REMEMBERED:
            self.previous = self.latest if length == self.length + 1 else {}
            self.length, self.latest = length, {}


class History:
    """The sequences that one plug-in has seen. Safe across threads."""

    def __init__(self, constraints: Sequence[Constraint | None]) -> None:
        self.constraints = tuple(constraints)
        # Random, so that nobody can write a prompt whose hash is that of another user's sequence.
        self._seed = os.urandom(16)
        self._weights: NDArray[np.int64] = np.zeros(0, dtype=np.int64)  # [position]
        self._shared = _Memory()
        self._thread = _Thread()

    def reset(self) -> None:
        self._shared = _Memory()
        self._thread.latest, self._thread.previous = {}, {}

    def cursors(self, ids: Any, drafts: bool) -> list[tuple[Constraint, Cursor] | None]:
        """Each row's constraint and cursor; None for a free row. `ids` is [row, position].

        It is an array, or a tensor that is too large to fetch at each step. `drafts` says that the caller may
        go on from a token that we forbade, as beam search does.
        """
        rows = self._rows(ids)
        thread, notes = self._thread, generate_notes()
        if notes is not None:
            # By the seed, which a copy shares: one made in mid-generation goes on from the same place.
            memory = notes.get(self._seed) or notes.setdefault(self._seed, _Memory())
            found = _continue(rows, memory, memory, drafts=True)
        else:
            memory = self._shared
            thread.turn_to(ids.shape[1])
            found = _continue(rows, thread.previous, memory, drafts)
        if found is None:
            prompts = token_array(ids)
            found = {row[1]: row[0].start(prompts[number]) for number, row in enumerate(rows) if row}
        memory.update(found)
        if notes is None:
            thread.latest.update(found)
        return [row and (row[0], found[row[1]]) for row in rows]

    def _rows(self, ids: Any) -> list[_Row | None]:
        count, length = ids.shape
        sums, tokens, weight = [0] * count, [0] * count, 0
        if length:
            weights = self._weights
            if len(weights) < length:
                stream = hashlib.shake_128(self._seed).digest(8 * (2 * length + 64))
                self._weights = weights = np.frombuffer(bytearray(stream), dtype="<i8")
            sums, tokens = _weigh(ids, weights[:length])
            weight = weights.item(length - 1)
        rows: list[_Row | None] = []
        for number, (total, token) in enumerate(zip(sums, tokens, strict=True)):
            # Beams and repeated samples of one prompt lie side by side.
            group = number * len(self.constraints) // count
            constraint = self.constraints[group]
            key, parent = (
                (group, length, total & _WORD),
                (group, length - 1, (total - token * weight) & _WORD),
            )
            rows.append(constraint and (constraint, key, parent, token))
        return rows


def _weigh(ids: Any, weights: NDArray[np.int64]) -> list[list[int]]:
    """Each row's weighted sum, which is its hash, and each row's last token."""
    if isinstance(ids, np.ndarray):
        return [ids.dot(weights).tolist(), ids[:, -1].tolist()]

    from tokendex.processors.masking.device import weigh_on_device

    return weigh_on_device(ids, weights)


def _continue(
    rows: list[_Row | None], previous: _Memory | dict[_Key, Cursor], memory: _Memory, drafts: bool
) -> dict[_Key, Cursor] | None:
    """The rows' cursors if they continue what we have seen, or None if they are prompts.

    `previous` holds the sequences that this caller is known to be working on. A sequence found only in
    `memory` may be long finished, so a forbidden token after it is taken for a longer prompt.
    """
    found: dict[_Key, Cursor] = {}
    convincing = False
    for constraint, key, parent_key, token in filter(None, rows):
        parent = previous.get(parent_key)
        if parent is not None:
            cursor = constraint.step(parent, token)
            convincing = convincing or cursor is not None or drafts or not constraint.is_complete(parent)
        else:
            cursor, parent = memory.get(key), memory.get(parent_key)
            was_prompt = cursor is not None and cursor[1] == 0
            if parent is not None and not was_prompt:
                cursor = constraint.step(parent, token)
            convincing = convincing or cursor is not None
        if cursor is None:
            if parent is None:
                return None
            cursor = constraint.abandon(parent)
        found[key] = cursor
    return found if convincing else None
