"""Each setting comes from its argument, or else from its `TOKENDEX_*` variable, or else is the default."""

from __future__ import annotations

import math
import operator
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from tokendex.cache.faults import warn_once
from tokendex.cache.stores import Store

DIRECTORY_VARIABLE = "TOKENDEX_CACHE_DIR"
_SERVERS = ("redis", "rediss", "valkey", "valkeys")
SHARED_SCHEMES = (*_SERVERS, *(f"{server}+sentinel" for server in _SERVERS), "unix", "diskcache")


class Settings(NamedTuple):
    directory: str | None = None  # None is the user's default directory
    max_size: int = 1 << 30
    max_memory: int = 256 << 20
    read_only: bool = False
    shared: str | Store | None = None
    shared_timeout: float = 0.5
    lock_timeout: float = 30.0
    log: str | None = None
    disable: bool = False

    def __repr__(self) -> str:
        """Crash reporters print a frame's variables, and `shared` may hold a password."""
        return f"<Settings for {self.directory!r}>"


def parse_size(value: Any) -> int:
    """Bytes, from a number or from text such as "500M" or "2 GiB". `K` and `KB` are 1000, `KiB` is 1024."""
    if isinstance(value, str):
        if match := re.fullmatch(r"(\d{1,30}(?:\.\d+)?) *(?:([kmgt])(i)?)?b?", value.strip().lower()):
            number, prefix, binary = match.groups()
            return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))
    elif isinstance(value, float):
        if 0 <= value < math.inf:
            return int(value)
    elif hasattr(value, "__index__") and not isinstance(value, bool) and value >= 0:
        return operator.index(value)
    raise ValueError(f"must be a number of bytes, such as 1000000, 500M or 2GiB; got {value!r}")


def _seconds(value: Any) -> float:
    try:
        if 0 < float(value) < 1e6:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"must be a number of seconds, above 0 and below a million; got {value!r}")


def parse_switch(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError(f"must be 1 or 0, true or false; got {value!r}")
    return word in ("1", "true", "yes", "on")


def _path(value: Any) -> str | None:
    if not isinstance(value, str | os.PathLike) or "\0" in (path := os.fsdecode(value)):
        raise ValueError(f"must be a path; got {value!r}")
    return os.path.abspath(os.path.expanduser(path)) if path else None


def _shared(value: Any) -> str | Store | None:
    if value == "":
        return None
    if isinstance(value, Store):
        return value
    scheme, separator, rest = value.partition("://") if isinstance(value, str) else ("", "", "")
    if scheme in SHARED_SCHEMES and separator and rest:
        return str(value)
    # The value is not repeated, because it may hold a password.
    raise ValueError(
        "must be a URL such as redis://host:6379/0 or diskcache:///some/folder, "
        "or an object with get(name) and put(name, data)"
    )


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "directory": _path,
    "max_size": parse_size,
    "max_memory": parse_size,
    "read_only": parse_switch,
    "shared": _shared,
    "shared_timeout": _seconds,
    "lock_timeout": _seconds,
    "log": _path,
    "disable": parse_switch,
}


def read_settings(*, strict: bool = False, **arguments: Any) -> Settings:
    """A bad argument raises ValueError. A bad variable is reported and passed over, unless `strict`."""
    values = {}
    for name, parse in _PARSERS.items():
        variable = DIRECTORY_VARIABLE if name == "directory" else f"TOKENDEX_{name.upper()}"
        if arguments.get(name) is not None:
            try:
                values[name] = parse(arguments[name])
            except ValueError as error:
                raise ValueError(f"{name} {error}.") from None
        elif text := os.environ.get(variable):
            try:
                values[name] = parse(text)
            except (ValueError, OSError) as error:
                if strict:
                    raise ValueError(f"{variable} {error}.") from None
                warn_once((variable, text), f"{variable} {error}. It is ignored.")
    return Settings(**values)


def default_directory() -> str | None:
    """The user's own cache directory, or None if there is none that can be trusted."""
    directory = user_directory("cache")
    problem = "there is no home directory"
    if directory is not None:
        if not belongs_to_another_user(directory):
            return directory
        problem = f"{directory} belongs to another user"
    warn_once(problem, f"Nothing is kept on disk, because {problem}. Set {DIRECTORY_VARIABLE}.")
    return None


def user_directory(purpose: str) -> str | None:
    """The platform's "cache" or "state" directory for tokendex. None for a user with no home."""
    import platformdirs

    find = platformdirs.user_cache_dir if purpose == "cache" else platformdirs.user_state_dir
    try:
        directory = find("tokendex", appauthor=False)
    except (KeyError, RuntimeError, OSError):
        return None
    return directory if os.path.isabs(directory) else None


def belongs_to_another_user(path: str) -> bool:
    """Root does not count: it can write anywhere, and it is who warms a cache in an image."""
    try:
        return hasattr(os, "geteuid") and os.stat(path).st_uid not in (os.geteuid(), 0)
    except OSError:
        return False
