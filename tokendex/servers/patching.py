"""Wrapping a server's own functions, once they are seen to be those that we were written for."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Function: TypeAlias = Callable[..., Any]


class ServerChanged(Exception):
    pass


@contextlib.contextmanager
def tested_on(version: str, way_out: str) -> Iterator[None]:
    """For the block that imports patches and applies them, so that another version stops as it starts."""
    try:
        yield
    except (ImportError, AttributeError, ServerChanged) as error:
        raise RuntimeError(
            f"tokendex does not fit this server: {error}. It is tested on {version}. "
            f"Install a tested version, or {way_out}."
        ) from error


class Patches:
    """All are checked before any is applied. A server may load a plug-in twice, and is patched once."""

    def __init__(self) -> None:
        self._patches: list[tuple[Any, str, Function]] = []
        self._is_applied = False

    def wrap(self, *owners: Any, name: str | None = None) -> Callable[[Function], Function]:
        """Put a function in place of its namesake in each of these classes or modules.

        It takes the original, and then the original's parameters. It may end with `*more, **named`.
        """

        def add(patch: Function) -> Function:
            self._patches += [(owner, name or patch.__name__, patch) for owner in owners]
            return patch

        return add

    def need(self, owner: Any, *names: str) -> None:
        """What we use and do not change."""
        for name in names:
            getattr(owner, name)

    def apply(self) -> None:
        for patch in self._patches:
            _check(*patch)
        if not self._is_applied:
            self._is_applied = True
            for patch in self._patches:
                _replace(*patch)


def _check(owner: Any, name: str, patch: Function) -> None:
    original = inspect.unwrap(getattr(owner, name))
    found, (_, *wanted) = [*inspect.signature(original).parameters], inspect.signature(patch).parameters
    if wanted[-2:] == ["more", "named"]:
        del wanted[-2:], found[len(wanted) :]
    if found != wanted or inspect.iscoroutinefunction(original) != inspect.iscoroutinefunction(patch):
        raise ServerChanged(f"{owner.__name__}.{name} is no longer called with ({', '.join(wanted)})")


def _replace(owner: Any, name: str, patch: Function) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(*arguments: Any, **named: Any) -> Any:
        return patch(original, *arguments, **named)

    is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
    setattr(owner, name, staticmethod(patched) if is_static else patched)
