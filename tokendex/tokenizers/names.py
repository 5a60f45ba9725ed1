"""Resolves a hub name or a path. A name is loaded once, and a path again whenever its files change."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from tokendex.tokenizers.files import file_states, settle
from tokendex.tokenizers.memo import Eos, Memo, V, unchanging

if TYPE_CHECKING:
    from tokendex.tokenizers.readers import Reader


def resolve_name(
    memo: Memo[V],
    given: str | os.PathLike[str],
    eos: Eos,
    revision: str | None,
    read: Callable[[Reader, str], V],
) -> V:
    """What the memo holds, or else what `read` makes of the loaded tokenizer and its name."""
    name = os.fsdecode(given)
    path = os.path.expanduser(name)
    local = os.path.exists(path)
    subject = os.path.abspath(path) if local else name
    key = subject if local else (name, revision)
    if known := memo.get(key, subject, eos):
        return known
    with memo.lock:
        if known := memo.get(key, subject, eos):
            return known
        from tokendex.tokenizers import readers

        if not local and not isinstance(given, str):
            raise readers.no_such_path(name)

        def load() -> V:
            reader = readers.load_path(subject) if local else readers.load_name(name, revision)
            return read(reader, name)

        if not local:
            return memo.put(key, subject, eos, unchanging, load)
        states = file_states(subject)
        if not settle(states) or file_states(subject) != states:
            return load()
        return memo.put(key, subject, eos, file_states, load)
