"""What threads and `fork` ask of every package: a child works, whatever its parent was doing."""

from tokendex.concurrency.forks import PerProcess, at_fork, cached_property
from tokendex.concurrency.imports import finish_imports
from tokendex.concurrency.threads import awaitable, in_daemon_thread

__all__ = ["PerProcess", "at_fork", "awaitable", "cached_property", "in_daemon_thread"]

at_fork(before=finish_imports)
