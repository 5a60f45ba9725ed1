"""`@cache`: a user's own function, memoised on disk."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, Never, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")


def cache(
    *unexpected: Never, key_function: Callable[..., object] | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Memoise a function, sync or async, in the default cache's directory.

    A call counts by the function's name, its body, the variables that it closes over, and its arguments.
    Globals and the functions that it calls do not count. An exception is not kept. Values are signed with
    `TOKENDEX_SECRET`, or else with a file private to the user.

    Args:
        key_function: Takes the function's arguments, and returns what identifies the call.
    """
    if unexpected:
        raise TypeError("Write @cache(), with the brackets, or @cache(key_function=...), with the keyword.")

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        import inspect

        from tokendex.cache.memoize.calls import ABSENT, Calls

        if not callable(function):
            raise TypeError(f"@cache takes a function; got {function!r}. Put it below @classmethod.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("@cache cannot keep a generator. Return a list.")
        calls = Calls(function, key_function)

        def memoised(*args: Any, **kwargs: Any) -> Any:
            slot = calls.slot(args, kwargs)
            value = ABSENT if slot is None else slot.load()
            if value is ABSENT:
                value = function(*args, **kwargs)
                if slot is not None:
                    slot.save(value)
            return value

        async def memoised_async(*args: Any, **kwargs: Any) -> Any:
            slot = calls.slot(args, kwargs)
            value = ABSENT if slot is None else await _off_the_loop(slot.load)
            if value is ABSENT:
                value = await cast(Any, function)(*args, **kwargs)
                if slot is not None:
                    await _off_the_loop(slot.save, value)
            return value

        is_async = any(map(inspect.iscoroutinefunction, [function, type(function).__call__]))
        wrapper: Any = functools.wraps(function)(memoised_async if is_async else memoised)
        # Keyed by the wrapper, because another decorator's `wraps` would copy a plain attribute.
        wrapper._tokendex_memoised = {wrapper: function}
        return cast(Callable[P, R], wrapper)

    return decorate


async def _off_the_loop(action: Callable[..., R], *args: Any) -> R:
    asyncio: Any = sys.modules.get("asyncio")
    try:
        asyncio.get_running_loop()
    except (AttributeError, RuntimeError):  # Another library runs this coroutine.
        return action(*args)
    return cast(R, await asyncio.to_thread(action, *args))
