"""What a forked child must not inherit: its parent's thread locks, unwritten counts and connections."""

from __future__ import annotations

import os
import weakref
from abc import ABC, abstractmethod

_living: weakref.WeakSet[PerProcess] = weakref.WeakSet()


class PerProcess(ABC):
    """An object whose `_start` runs when it is made, and again in each forked child."""

    def __init__(self) -> None:
        self._start()
        _living.add(self)

    @abstractmethod
    def _start(self) -> None: ...


def _restart_all() -> None:
    for each in list(_living):
        each._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)
