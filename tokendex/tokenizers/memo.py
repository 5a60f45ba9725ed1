"""Remembers each tokenizer's vocabularies, outside the tokenizer and for no longer than it lives."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

from tokendex.concurrency import PerProcess

# Takes a tokenizer, and gives a value that differs once the tokenizer has been mutated.
Stamp: TypeAlias = Callable[[Any], object]
# The EOS ids that the caller passed, or None for the tokenizer's own.
Eos: TypeAlias = tuple[int, ...] | None
V = TypeVar("V")  # A `Vocabulary`, whose module imports this one.

_MAX_EOS_CHOICES = 16
_MAX_HELD = 16


def unchanging(tokenizer: object) -> None:
    """The stamp of what cannot be mutated."""


@dataclass(slots=True)
class _Entry(Generic[V]):
    owner: object  # A weak reference to the tokenizer, or else the tokenizer, so that its id stays its own.
    stamp: Stamp
    stamped: object
    vocabularies: dict[Eos, V] = field(default_factory=dict)

    def is_current(self, subject: Any) -> bool:
        stamped = self.stamp(subject)
        if stamped != self.stamped:
            return False
        # Equal parts that were replaced compare by identity next time, which takes no walk through them.
        self.stamped = stamped
        return True


class Memo(PerProcess, Generic[V]):
    """Vocabularies by tokenizer and EOS. `get` takes no lock; hold `lock` to read a tokenizer and `put`."""

    def __init__(self, derive: Callable[[V, Eos], V | None]) -> None:
        """`derive` may make one of a tokenizer's vocabularies from another, which spares `put` a read."""
        self._derive = derive
        self._weak: dict[Hashable, _Entry[V]] = {}
        # Names, paths, and objects that take no weak reference. Only the latest few are kept.
        self._held: dict[Hashable, _Entry[V]] = {}
        super().__init__()

    def get(self, key: Hashable, subject: Any, eos: Eos) -> V | None:
        entry = self._weak.get(key) or self._held.get(key)
        return entry.vocabularies.get(eos) if entry and entry.is_current(subject) else None

    def put(self, key: Hashable, subject: Any, eos: Eos, stamp: Stamp, read: Callable[[], V]) -> V:
        """Keep what `read` gives. The stamp is taken first, so a mutation during the read is seen later."""
        entry = self._weak.get(key) or self._held.get(key)
        if entry is None or not entry.is_current(subject):
            entry = _Entry(subject, stamp, stamp(subject))
        derived = (self._derive(known, eos) for known in entry.vocabularies.values())
        vocabulary = next(filter(None, derived), None) or read()
        entry.vocabularies[eos] = vocabulary
        if len(entry.vocabularies) > _MAX_EOS_CHOICES:  # That with its own EOS stays: it cannot be derived.
            del entry.vocabularies[next(filter(None, entry.vocabularies))]
        weak = self._weak
        try:
            entry.owner = weakref.ref(subject, lambda _: weak.pop(key, None))
        except TypeError:
            self._held[key] = entry
            if len(self._held) > _MAX_HELD:
                del self._held[next(iter(self._held))]
        else:
            weak[key] = entry
        return vocabulary

    def _start(self) -> None:
        self.lock = threading.RLock()
