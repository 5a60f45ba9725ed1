"""What threads and `fork` ask of every package."""

from tokendex.concurrency.forks import PerProcess

__all__ = ["PerProcess"]
