"""What a forked child must not inherit: its parent's thread locks, unwritten counts and connections."""

from __future__ import annotations

import functools
import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

_living: weakref.WeakSet[PerProcess] = weakref.WeakSet()


class PerProcess(ABC):
    """An object whose `_start` runs when it is made, and again in each forked child."""

    def __init__(self) -> None:
        self._start()
        _living.add(self)

    @abstractmethod
    def _start(self) -> None: ...


if TYPE_CHECKING:
    from functools import cached_property as cached_property  # noqa: TID251
else:

    class cached_property(functools.cached_property):  # noqa: TID251
        """That of Python 3.11 takes one lock for all instances, which a fork can leave held."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))


def at_fork(**hooks: Callable[[], object]) -> None:
    """`os.register_at_fork`, which Windows lacks."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)


def _restart_all() -> None:
    for each in list(_living):
        each._start()


at_fork(after_in_child=_restart_all)
