import pytest

from tokendex import IndexCache
from tokendex.servers import compiler
from tokendex.servers.settings import CLOSE_VARIABLE


@pytest.fixture
def closing(monkeypatch):
    monkeypatch.setenv(CLOSE_VARIABLE, "1")


@pytest.fixture
def too_ambiguous(monkeypatch):
    """A grammar in which, after "b", a token of many "-" can be read in more ways than a step may follow."""
    # A cache works ahead, and would meet that step before the request does.
    monkeypatch.setattr(compiler, "default_cache", lambda: IndexCache(disable=True))
    counts = " | ".join(f'x{{{5000 + count}}} "1"{{{100 + count}}}' for count in range(12_000))
    return f'root ::= "1" | "b" ("--")* ({counts})\nx ::= "-" | "b" x "b"'
