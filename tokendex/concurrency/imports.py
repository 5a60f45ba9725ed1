"""No fork leaves a child with a half-imported module that its requests need.

Requests import most of tokendex on first use. A thread that was doing so at a fork does not exist in the
child, which would wait for that module's lock for ever. So the first fork among threads imports the rest.
"""

from __future__ import annotations

import contextlib
import logging  # noqa: F401  Hooks run in reverse, so ours runs before `logging` takes its lock for the fork.
import sys
import threading
from importlib import import_module

_FRONT_ENDS = "tokendex.frontends"
# A test keeps this list whole. None of them may register a fork hook, since its first half would be missed.
_MODULES = (
    *("tokendex.tokenizers.readers", "tokendex.migrations.entries", "tokendex.migrations.indexes"),
    *("platformdirs", "regex", "decimal", "email.parser", "importlib.metadata", "urllib.parse"),
)
# Few processes need these, so they are only waited for.
_IF_BEGUN = "tokendex.cache.stores.redis", "tokendex.cache.stores.diskcache", "concurrent.futures", "asyncio"

_is_finished = False


def finish_imports() -> None:
    global _is_finished
    if threading.active_count() == 1:
        return
    names = [name for name in _IF_BEGUN if name in sys.modules]
    if not _is_finished:
        from pkgutil import walk_packages

        names += [each.name for each in walk_packages(import_module(_FRONT_ENDS).__path__, f"{_FRONT_ENDS}.")]
        names += _MODULES
    for name in names:
        with contextlib.suppress(ImportError):
            import_module(name)
    _is_finished = True
