"""From a call of a memoised function to the file that holds its value."""

from __future__ import annotations

import inspect
import io
import pickle
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle

from tokendex.cache.disk import Disk
from tokendex.cache.faults import reason, warn_once
from tokendex.cache.index_cache import default_cache
from tokendex.cache.memoize.identity import Identity
from tokendex.cache.memoize.signing import pack_value, unpack_value, user_secret, value_name
from tokendex.cache.memoize.stable import Digester, Unstable, is_found_by_name
from tokendex.errors import TokendexError
from tokendex.tokenizers import digest_parts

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
            _Pickler(pickled := io.BytesIO()).dump(value)
        except Exception as error:
            warn_once(("pickle", self.label), f"@cache cannot keep what {self.label} gave: {reason(error)}.")
            return
        try:
            self.disk.store.put(self.name, pack_value(self.secret, self.name, pickled.getvalue()))
        except (OSError, MemoryError) as error:
            self.disk.report_write(error)


class Calls:
    def __init__(self, function: Callable[..., Any], key_function: Callable[..., object] | None) -> None:
        self._key_function = key_function
        self._label = getattr(function, "__qualname__", type(function).__qualname__)
        self._identities = [Identity(f, self._label) for f in (function, key_function) if f is not None]
        try:
            self._signature: inspect.Signature | None = inspect.signature(function, follow_wrapped=False)
        except ValueError:  # Some built-in functions have none.
            self._signature = None

    def slot(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Slot | None:
        """None if nothing can be kept. An unstable argument is an error even then."""
        disk = default_cache()._tiers.disk
        key = digest_parts(
            str(sys.implementation.cache_tag).encode(),  # Neither bytecode nor cloudpickle spans versions.
            *(identity.digest() for identity in self._identities),
            self._digest_arguments(args, kwargs, Digester(disk)),
        )
        if disk is None or (secret := user_secret(disk.store.root)) is None:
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
        """`f(1)`, `f(x=1)` and, where 1 is the default, `f()` are one call. `**more` keeps its order."""
        if self._signature is None:
            return {"args": args, "kwargs": kwargs}
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle copies a script's classes, and a copy's instances equal none of the script's own."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value.__module__ == "__main__" and is_found_by_name(value):
            return NotImplemented
        return super().reducer_override(value)
