"""From a call of a memoised function to the file that holds its value."""

from __future__ import annotations

import dis
import inspect
import os
import pickle
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle

from tokendex.cache.disk import Disk
from tokendex.cache.faults import reason, warn_once
from tokendex.cache.index_cache import default_cache
from tokendex.cache.signing import pack_value, unpack_value, user_secret, value_name
from tokendex.cache.stable import Digester, Unstable, cell_contents
from tokendex.errors import TokendexError
from tokendex.tokenizers.vocabulary import digest_parts

ABSENT: Any = object()


class UnstableArgumentError(TokendexError, TypeError):
    """An argument of a memoised function has no form that is the same in every process."""


class Slot(NamedTuple):
    """The place of one call's value. Neither method raises."""

    disk: Disk
    secret: bytes
    name: str
    label: str

    def load(self) -> Any:
        try:
            data = self.disk.store.get(self.name)
            return ABSENT if data is None else pickle.loads(unpack_value(self.secret, self.name, data))
        except Exception as error:  # Unpickling also fails once a class has moved.
            self.disk.report_read(self.name, error)
            return ABSENT

    def save(self, value: Any) -> None:
        if self.disk.store.read_only:
            return
        try:
            pickled = cloudpickle.dumps(value)
        except Exception as error:
            warn_once(("pickle", self.label), f"@cache cannot keep what {self.label} gave: {reason(error)}.")
            return
        try:
            self.disk.store.put(self.name, pack_value(self.secret, self.name, pickled))
        except (OSError, MemoryError) as error:
            self.disk.report_write(error)


class Calls:
    def __init__(
        self, function: Callable[..., Any], key_function: Callable[..., object] | None, secret: bytes | None
    ) -> None:
        self._key_function, self._secret = key_function, secret
        self._label = getattr(function, "__qualname__", type(function).__qualname__)
        self._identities = [_Identity(each, self._label) for each in (function, key_function) if each]
        try:
            self._signature: inspect.Signature | None = inspect.signature(function, follow_wrapped=False)
        except ValueError:  # Some built-in functions have none.
            self._signature = None

    def slot(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Slot | None:
        """None if nothing can be kept. An unstable argument is an error even then."""
        disk = default_cache()._disk
        key = digest_parts(
            str(sys.implementation.cache_tag).encode(),  # Neither bytecode nor cloudpickle spans versions.
            *(identity.digest() for identity in self._identities),
            self._digest_arguments(args, kwargs, Digester(disk)),
        )
        if disk is None or (secret := self._secret or user_secret(disk.store.root)) is None:
            return None
        return Slot(disk, secret, value_name(secret, key), self._label)

    def _digest_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any], digester: Digester) -> bytes:
        if self._key_function is not None:
            named = {"what key_function returned": self._key_function(*args, **kwargs)}
        else:
            named = {f"the argument {name!r}": value for name, value in self._by_name(args, kwargs).items()}
        digests = []
        for name, value in named.items():
            try:
                digests += [name.encode(), digester.digest(value)]
            except Unstable as error:
                raise UnstableArgumentError(
                    f"@cache cannot key this call of {self._label}: {name} holds {error}, which has no "
                    "form that is the same in every process. Pass @cache(key_function=...) a function "
                    "that takes the same arguments and returns plain values that identify the call."
                ) from None
        return digest_parts(*digests)

    def _by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """`f(1)`, `f(x=1)` and, where 1 is the default, `f()` are the same call."""
        kwargs = dict(sorted(kwargs.items()))
        if self._signature is None:
            return {"args": args, "kwargs": kwargs}
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments


class _Identity:
    """A function's code, with its defaults and the variables that it closes over.

    A variable counts as it was when it was last assigned. So a list that the function appends to, or a
    counter that it increments, does not turn each call into a miss.
    """

    def __init__(self, function: Callable[..., Any], label: str) -> None:
        self._label = label
        self._cells: list[types.CellType] = []
        self._seen: dict[int, tuple[Any, bytes]] = {}
        if not isinstance(function, types.FunctionType):
            self._fixed = self._digest_or_unique(function)
            return
        own = _assigned_in(function.__code__)
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        self._cells = [cell for name, cell in cells.items() if name not in own]
        initial = [cell_contents(cell) for name, cell in cells.items() if name in own]
        defaults = function.__defaults__, function.__kwdefaults__
        self._fixed = Digester().code(function) + self._digest_or_unique((defaults, initial))
        self.digest()

    def digest(self) -> bytes:
        digests = [self._fixed]
        for place, cell in enumerate(self._cells):
            value, seen = cell_contents(cell), self._seen.get(place)
            if seen is None or seen[0] is not value:
                seen = self._seen[place] = value, self._digest_or_unique(value)
            digests.append(seen[1])
        return digest_parts(*digests)

    def _digest_or_unique(self, value: Any) -> bytes:
        try:
            return Digester().digest(value)
        except Unstable as error:
            warn_once(
                ("closure", self._label),
                f"{self._label} holds {error}, so @cache cannot tell it from another function with the same "
                "code, and no other process will hit. Pass that object as an argument, with a key_function.",
            )
            return os.urandom(32)


def _assigned_in(code: types.CodeType) -> set[str]:
    return {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_DEREF"}
