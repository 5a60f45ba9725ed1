"""Places that keep bytes under a name. They know nothing of indexes, and nothing they return is trusted."""

from __future__ import annotations

from typing import Protocol, runtime_checkable

# Names the folder and the key prefix. A release that changes a stored format writes under a new one, so that
# two releases never overwrite each other's files, and must still open what lies under every earlier one.
LAYOUT = "tokendex-v1"


class StoreFault(Exception):
    """A cause and its remedy, in words that hold no password and so may be logged."""


@runtime_checkable
class Store(Protocol):
    """Either method may raise, and may be called from any thread."""

    def get(self, name: str) -> bytes | None:
        """What was last put under this name, or None. A store may forget anything at any time."""

    def put(self, name: str, data: bytes) -> None:
        """Replace what is under this name, so that no reader sees a part of it."""
