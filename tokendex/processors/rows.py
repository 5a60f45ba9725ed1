"""Finding each row's generation from its tokens alone.

An engine hands over whole sequences. It says neither where the prompt ends nor that a new generation
began, and it reorders, repeats and shortens rows. So we remember the state of each sequence that we
have masked, by a hash of its tokens. A sequence that adds one token to a remembered one continues it;
any other is a prompt. Where the loop shows that a generation has begun or ended, earlier ones do not count.
"""

from __future__ import annotations

import functools
import hashlib
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from tokendex.concurrency import PerProcess, cached_property
from tokendex.generation import Constraint, Generation, token_array
from tokendex.processors.callers import Loop, SamplerLoop
from tokendex.processors.trail import Trail

# Which of a list's constraints, the length, and a 64-bit hash of the tokens.
Key: TypeAlias = tuple[int, int, int]
# A row's key, the key without its last token, and that token.
_Hashed: TypeAlias = tuple[Key, Key, int]
# Where a row stands, with the same two keys.
Row: TypeAlias = tuple[Trail, Key, Key]

K = TypeVar("K")
V = TypeVar("V")

_REMEMBERED = 1 << 16
_WORD = (1 << 64) - 1


class Memory(PerProcess, Generic[K, V]):
    """At least the last `_REMEMBERED` entries, and at most twice as many."""

    def __init__(self, entries: dict[K, V] | None = None) -> None:
        self._newer: dict[K, V] = {}
        self._older = entries or {}
        super().__init__()

    def _start(self) -> None:
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        with self.lock:
            return Memory, (self._older | self._newer,)

    def get(self, key: K) -> V | None:
        value = self._newer.get(key)
        return self._older.get(key) if value is None else value

    def update(self, entries: Mapping[K, V]) -> None:
        if len(self._newer) >= _REMEMBERED:
            with self.lock:
                if len(self._newer) >= _REMEMBERED:
                    self._older, self._newer = self._newer, {}
        self._newer.update(entries)

    def forget(self, keys: Iterable[K]) -> None:
        with self.lock:
            for key in keys:
                self._older.pop(key, None)
                self._newer.pop(key, None)


class _Thread(threading.local):
    """One thread's own view, which other threads' prompts cannot disturb."""

    def __init__(self) -> None:
        # The sequences of the latest length, and those one token shorter just before them.
        self.length = 0
        self.latest: dict[Key, Trail] = {}
        self.previous: dict[Key, Trail] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Thread, (), {"length": self.length, "latest": self.latest, "previous": self.previous}

    def turn_to(self, length: int) -> tuple[dict[Key, Trail], dict[Key, Trail]]:
        if length != self.length or len(self.latest) >= _REMEMBERED:
            self.previous = self.latest if length == self.length + 1 else {}
            self.length, self.latest = length, {}
        return self.previous, self.latest


class History:
    """The sequences that one plug-in has seen. Safe across threads."""

    def __init__(self, constraints: Sequence[Constraint | None]) -> None:
        self.constraints = tuple(constraints)
        # Random, so that nobody can write a prompt whose hash is that of another user's sequence.
        self._seed = os.urandom(16)
        self._weights: NDArray[np.int64] = np.zeros(0, dtype=np.int64)  # [position]
        self._shared: Memory[Key, Trail] = Memory()
        self._thread = _Thread()

    @cached_property
    def _awaited(self) -> Memory[Key, tuple[Trail, int]]:
        """By each sequence that a `Sampler` has just made: its parent's trail, and how many wait there."""
        return Memory()

    def reset(self) -> None:
        self._shared, self._awaited = Memory(), Memory()
        self._thread.latest, self._thread.previous = {}, {}

    def rows(self, ids: Any, loop: Loop, drafts: bool) -> list[Row | None]:
        """Where each row stands; None for a free row. `ids` is [row, position].

        It is an array, or a tensor that is too large to fetch at each step. `drafts` says that the caller may
        go on from a token that we forbade, as beam search does.
        """
        hashed = self._hashed(ids)
        if (notes := loop.notes) is not None:
            # By the seed, which a copy shares: one made in mid-generation goes on from the same place.
            memory = notes.get(self._seed) or notes.setdefault(self._seed, Memory())
            found = _continue(hashed, memory, memory, drafts=True)
        else:
            memory = self._shared
            previous, latest = self._thread.turn_to(ids.shape[1])
            if isinstance(loop, SamplerLoop):
                previous = self._arrivals(hashed) | previous
            found = _continue(hashed, previous, memory, drafts)
        if found is None:
            found = {
                row[0]: Trail(Generation(constraint, prompt))
                for row, prompt in zip(hashed, token_array(ids), strict=True)
                if row and (constraint := self.constraints[row[0][0]])
            }
        memory.update(found)
        if notes is None:
            latest.update(found)
        rows = [row and (found[row[0]], row[0], row[1]) for row in hashed]
        if isinstance(loop, SamplerLoop) and len(rows) == 1 and rows[0]:
            loop.listeners.append(functools.partial(self._drawn, rows[0], token_array(ids)[0]))
        return rows

    def _drawn(self, row: Row, ids: NDArray[np.int64], token: int) -> None:
        """After an EOS nothing continues the generation, so a prompt that looks like one of its steps is new.

        Other generations may have come the same way. Each finds its place in `_awaited`.
        """
        trail, (group, length, total), _ = row
        if token in trail.generation.constraint.eos_token_ids:
            self._shared.forget(self.keys(group, ids)[length - trail.generation.taken :])
            self._thread.latest, self._thread.previous = {}, {}
            return
        key = group, length + 1, (total + token * self._weights_for(length + 1).item(length)) & _WORD
        with (awaited := self._awaited).lock:
            _, count = awaited.get(key) or (None, 0)
            awaited.update({key: (trail, count + 1)})

    def _arrivals(self, hashed: list[_Hashed | None]) -> dict[Key, Trail]:
        """The parents of those rows that were awaited."""
        parents = {}
        with (awaited := self._awaited).lock:
            for key, parent_key, _ in filter(None, hashed):
                if waiting := awaited.get(key):
                    parents[parent_key], count = waiting
                    awaited.forget([key])
                    if count > 1:
                        awaited.update({key: (parents[parent_key], count - 1)})
        return parents

    def keys(self, group: int, ids: NDArray[np.int64]) -> list[Key]:
        """The key of each beginning of one sequence, from the empty one to the whole."""
        sums = np.cumsum(ids * self._weights_for(len(ids))).tolist()
        return [(group, length, total & _WORD) for length, total in enumerate([0, *sums])]

    def _weights_for(self, length: int) -> NDArray[np.int64]:
        weights = self._weights
        if len(weights) < length:
            stream = hashlib.shake_128(self._seed).digest(8 * (2 * length + 64))
            self._weights = weights = np.frombuffer(bytearray(stream), dtype="<i8")
        return weights[:length]

    def _hashed(self, ids: Any) -> list[_Hashed | None]:
        count, length = ids.shape
        weights, groups = self._weights_for(length), len(self.constraints)
        sums, tokens = _weigh(ids, weights) if length else [[0] * count] * 2
        weight = weights.item(-1) if length else 0
        rows: list[_Hashed | None] = []
        for number, total in enumerate(sums):
            # Beams and repeated samples of one prompt lie side by side.
            group, token = number * groups // count, tokens[number]
            parent = group, length - 1, (total - token * weight) & _WORD
            rows.append(self.constraints[group] and ((group, length, total & _WORD), parent, token))
        return rows


def _weigh(ids: Any, weights: NDArray[np.int64]) -> list[list[int]]:
    """Each row's weighted sum, which is its hash, and each row's last token."""
    if isinstance(ids, np.ndarray):
        return [ids.dot(weights).tolist(), ids[:, -1].tolist()]

    import torch

    # CUDA has read ordinary host memory by the time that it returns, so there is no need to wait for it.
    there = torch.from_numpy(weights).to(ids.device, non_blocking=ids.is_cuda)
    return torch.stack([(ids * there).sum(dim=1), ids[:, -1].long()]).tolist()


def _continue(
    rows: list[_Hashed | None],
    previous: Memory[Key, Trail] | dict[Key, Trail],
    memory: Memory[Key, Trail],
    drafts: bool,
) -> dict[Key, Trail] | None:
    """The rows' trails if they continue what we have seen, or None if they are prompts.

    `previous` holds the sequences that this caller is known to be working on. A sequence found only in
    `memory` may be long finished, so a forbidden token after it is taken for a longer prompt.
    """
    found: dict[Key, Trail] = {}
    convincing = False
    for key, parent_key, token in filter(None, rows):
        if parent := previous.get(parent_key):
            found[key] = trail = parent.after(token)
            convincing = convincing or trail.is_allowed or drafts or not parent.generation.copy().may_end()
            continue
        known, parent = memory.get(key), memory.get(parent_key)
        if known and not (parent and known.generation.taken):  # What was a prompt stays one.
            found[key], convincing = known, True
        elif parent:
            found[key] = trail = parent.after(token)
            convincing = convincing or trail.is_allowed
        else:
            return None
    return found if convincing else None
