"""What tells one memoised function from another."""

from __future__ import annotations

import dis
import functools
import os
import types
from collections.abc import Callable
from typing import Any

from tokendex.cache.faults import warn_once
from tokendex.cache.memoize.stable import Digester, Unstable, cell_contents, unmemoised
from tokendex.tokenizers import digest_parts


class Identity:
    """A function's code and defaults, what is bound to it, and the variables that it closes over.

    A variable counts as it was at the first call after it was assigned, and the function's own assignments
    do not count. So a list that it appends to, or a counter that it increments, does not make each call miss.
    """

    def __init__(self, function: Callable[..., Any], label: str) -> None:
        self._label, self._unique = label, os.urandom(32)
        self._function, self._bound = _unbind(function)
        # Of the latest call: each function's digest and the variables that it assigns, and each variable.
        self._bodies: dict[types.FunctionType, tuple[bytes, set[str]]] = {}
        self._variables: dict[tuple[types.FunctionType, str], tuple[Any, bytes]] = {}

    def digest(self) -> bytes:
        digests = [self._digest(self._bound) or self._unique]
        functions = [] if self._function is None else [self._function]
        bodies, variables = {}, {}
        for function in functions:  # It grows by the functions that these close over.
            body, assigned = bodies[function] = self._bodies.get(function) or self._body(function)
            digests.append(body)
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                value, seen = unmemoised(cell_contents(cell)), self._variables.get((function, name))
                if isinstance(value, types.FunctionType) and name not in assigned:
                    if value not in functions:
                        functions.append(value)
                    digests.append(b"function %d" % functions.index(value))
                    continue
                if seen is None or (seen[0] is not value and name not in assigned):
                    seen = value, self._digest(value) or os.urandom(32)
                variables[function, name] = seen
                digests.append(seen[1])
        self._bodies, self._variables = bodies, variables
        return digest_parts(*digests)

    def _body(self, function: types.FunctionType) -> tuple[bytes, set[str]]:
        defaults = self._digest((function.__defaults__, function.__kwdefaults__)) or os.urandom(32)
        steps = dis.get_instructions(function.__code__)
        assigned = {step.argval for step in steps if step.opname == "STORE_DEREF"}
        return Digester().code(function) + defaults, assigned

    def _digest(self, value: Any) -> bytes | None:
        try:
            return Digester().digest(value)
        except Unstable as error:
            warn_once(
                ("closure", self._label),
                f"{self._label} holds {error}, so @cache cannot tell it from another function with the same "
                "code, and no other process will hit. Pass that object as an argument, with a key_function.",
            )
            return None


def _unbind(function: Any) -> tuple[types.FunctionType | None, list[Any]]:
    """The Python function that a callable comes down to, and the values that it adds to each call."""
    bound: list[Any] = []
    while not isinstance(function, types.FunctionType):
        if type(function) is functools.partial:
            bound += [function.args, function.keywords]
            function = function.func
        elif isinstance(function, types.MethodType):
            bound.append(function.__self__)
            function = function.__func__
        else:
            bound.append(function)
            function = type(function).__call__
            if not isinstance(function, types.FunctionType):
                return None, bound
    return function, bound
