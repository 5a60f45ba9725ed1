"""A request from top to bottom, in `IndexCache._look_up`: key, memory, disk, shared store, compile."""

from __future__ import annotations

import os
import time
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from tokendex.cache.counters import COUNTER_FILES, DISK, MEMORY, MISS, SHARED, Counters, Stats
from tokendex.cache.disk import Disk
from tokendex.cache.entry import MISS_WORK, KeyParts, compile_timed, load_entry, pack_entry
from tokendex.cache.faults import reason, warn_once
from tokendex.cache.keys import index_name, index_names
from tokendex.cache.log import log_look_up
from tokendex.cache.parts import PartStore
from tokendex.cache.pieces import SharedPieces
from tokendex.cache.refusals import Refusals
from tokendex.cache.settings import DIRECTORY_VARIABLE, Settings, default_directory, read_settings
from tokendex.cache.single_flight import SingleFlight
from tokendex.cache.stores import Store
from tokendex.cache.stores.files import FileStore
from tokendex.cache.stores.memory import Memory
from tokendex.cache.stores.shared import SharedStore
from tokendex.concurrency import awaitable
from tokendex.frontends.expression import Limits
from tokendex.index import (
    Index,
    RegexLike,
    Source,
    engine_of,
    grammar_source,
    likely_mistakes,
    most_bytes,
    regex_source,
    schema_source,
    structure_source,
    under_limits,
    warn_of_mistakes,
)
from tokendex.tokenizers import TokenIds, TokenizerLike, Vocabulary, resolve_vocabulary

if TYPE_CHECKING:
    from tokendex.frontends.grammar import Syntax
    from tokendex.frontends.schema import SchemaOptions

Compiler = Callable[[Source, Vocabulary, Limits | None], tuple[Index, int]]
_BYTES_PER_EOS = 64  # An index keeps its vocabulary, and a client may name every token as an EOS.


class Found(NamedTuple):
    index: Index  # type: ignore[assignment]  # It hides the method of tuples.
    name: str  # Of its entry.
    outcome: int
    saved_ns: int = 0  # Of compiling.
    store_error: Exception | None = None


class IndexCache:
    """Compiles each index once, and keeps it in memory, on disk and, if there is one, in a shared store.

    No fault of the cache fails a request: it goes to the `tokendex.cache` logger, once for each cause.
    A setting that is left out comes from its `TOKENDEX_*` variable, or else has its default.

    Args:
        directory: Where the files go. By default, the user's own cache directory.
        max_size: The bound on disk, in bytes or as text such as "500M". By default 1 GiB.
        max_memory: The bound in memory. By default 256 MiB.
        read_only: Write nothing to the directory or to the shared store.
        shared: A `redis://` or `diskcache://` URL, or an object with `get(name)` and `put(name, data)`.
        shared_timeout: The seconds that the shared store has to answer. By default 0.5.
        lock_timeout: The seconds to wait for another's compile before taking over. By default 30.
        log: A file to which look-ups are appended, for `tokendex check --log`.
        disable: Keep nothing, and compile on every call.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str] | None = None,
        *,
        max_size: int | str | None = None,
        max_memory: int | str | None = None,
        read_only: bool | None = None,
        shared: str | Store | None = None,
        shared_timeout: float | None = None,
        lock_timeout: float | None = None,
        log: str | os.PathLike[str] | None = None,
        disable: bool | None = None,
    ) -> None:
        self._open(
            read_settings(
                directory=directory,
                max_size=max_size,
                max_memory=max_memory,
                read_only=read_only,
                shared=shared,
                shared_timeout=shared_timeout,
                lock_timeout=lock_timeout,
                log=log,
                disable=disable,
            )
        )

    def get_index(
        self,
        regex: RegexLike,
        tokenizer: TokenizerLike,
        *,
        eos_token_ids: TokenIds | None = None,
        limits: Limits | None = None,
    ) -> Index:
        """The index of a regex: what `compile_index` gives, compiled only if no tier holds it."""
        return self._get(regex_source(regex), tokenizer, eos_token_ids, limits)

    def get_json_index(
        self,
        schema: Any,
        tokenizer: TokenizerLike,
        *,
        eos_token_ids: TokenIds | None = None,
        limits: Limits | None = None,
        **options: Unpack[SchemaOptions],
    ) -> Index:
        """The index of a JSON Schema: what `compile_json_index` gives. A hit does not translate it."""
        source = schema_source(schema, **options)
        return self._get(source, tokenizer, eos_token_ids, limits)

    def get_grammar_index(
        self,
        grammar: str,
        tokenizer: TokenizerLike,
        syntax: Syntax = "gbnf",
        *,
        eos_token_ids: TokenIds | None = None,
        limits: Limits | None = None,
    ) -> Index:
        """The index of a grammar: what `compile_grammar_index` gives. A hit does not read it."""
        return self._get(grammar_source(grammar, syntax), tokenizer, eos_token_ids, limits)

    def get_structure_index(
        self,
        structure: Any,
        tokenizer: TokenizerLike,
        *,
        eos_token_ids: TokenIds | None = None,
        limits: Limits | None = None,
        **options: Unpack[SchemaOptions],
    ) -> Index:
        """The index of a structural tag: what `compile_structure_index` gives. Each tool is compiled once."""
        source = structure_source(structure, **options)
        return self._get(source, tokenizer, eos_token_ids, limits)

    aget_index = awaitable(get_index)
    aget_json_index = awaitable(get_json_index)
    aget_grammar_index = awaitable(get_grammar_index)
    aget_structure_index = awaitable(get_structure_index)

    @property
    def stats(self) -> Stats:
        """How this object's look-ups in this process have ended so far."""
        return self._counters.stats

    def clear(self) -> None:
        """Empty memory, and remove tokendex's own files from the directory. A shared store is left alone."""
        self._memory.clear()
        self._parts.clear()
        self._refusals.clear()
        if self._disk is not None and not self._settings.read_only:
            self._counters.flush()
            try:
                self._disk.store.clear(also=COUNTER_FILES)
            except OSError as error:
                directory = self._disk.store.directory
                warn_once((directory, "clear"), f"Cannot clear the cache at {directory}: {reason(error)}.")

    def __repr__(self) -> str:
        place = repr(self._disk.store.directory) if self._disk else "with no directory"
        return f"<IndexCache {place}{f', shared {self._shared.label}' if self._shared else ''}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return IndexCache._with_settings, (self._settings,)

    def __deepcopy__(self, memo: object) -> IndexCache:
        """A cache is a service, like an open file: the copies of what holds it go on sharing it."""
        return self

    @staticmethod
    def _with_settings(settings: Settings) -> IndexCache:
        cache = object.__new__(IndexCache)
        cache._open(settings)
        return cache

    def _open(self, settings: Settings) -> None:
        directory = None if settings.disable else settings.directory or default_directory()
        store = None
        if directory is not None:
            private = settings.directory is None
            store = FileStore(directory, settings.max_size, read_only=settings.read_only, private=private)
        max_memory = 0 if settings.disable else settings.max_memory
        self._settings = settings
        self._counters = counters = Counters(store)
        self._memory: Memory[Found] = Memory(max_memory)
        self._refusals = Refusals(max_memory)
        self._disk = self._pieces = self._shared = None
        if store is not None:
            store.on_eviction = counters.count_evictions
            self._disk = Disk(store, counters.count_fault)
            self._pieces = SharedPieces(self._disk)
        if settings.shared is not None and not settings.disable:
            self._shared = SharedStore(
                settings.shared, settings.shared_timeout, counters.count_fault, read_only=settings.read_only
            )
        self._parts = PartStore(self._disk, max_memory)
        self._flight = SingleFlight(
            0 if settings.disable else settings.lock_timeout,
            None if store is None or store.read_only else store.claim,
        )
        weakref.finalize(self, counters.flush)
        if self._pieces is not None:
            weakref.finalize(self, self._pieces.save)

    def _get(
        self,
        source: Source,
        tokenizer: TokenizerLike,
        eos_token_ids: TokenIds | None = None,
        limits: Limits | None = None,
    ) -> Index:
        vocabulary = resolve_vocabulary(tokenizer, eos_token_ids, store=self._disk)
        found = self._look_up(source, vocabulary, limits)
        if found.outcome != MEMORY:
            warn_of_mistakes(source, likely_mistakes(found.index))
        return found.index if limits is None else under_limits(found.index, limits)

    def _look_up(
        self,
        source: Source,
        vocabulary: Vocabulary,
        limits: Limits | None,
        title: str = "",
        compiler: Compiler | None = None,
    ) -> Found:
        # The key is the source and the vocabulary. Limits never change an index, so they are no part of it.
        found = self._read_memory(source, vocabulary) or self._read_disk(source, vocabulary)
        if found is None:
            name = index_name(source, vocabulary)
            # Of all who want this entry, one goes on. The others wait, and then find what it has kept.
            with self._flight.turn(name, partial(self._read_again, name, source, vocabulary)) as kept:
                found = (
                    kept
                    or self._read_shared(source, vocabulary)
                    or self._compile_and_keep(name, source, vocabulary, limits, title, compiler)
                )
        self._counters.count(found.outcome, found.name, found.saved_ns)
        if self._settings.log is not None:
            log_look_up(self._settings.log, found.outcome, found.name, source, vocabulary)
        return found

    def _read_memory(self, source: Source, vocabulary: Vocabulary) -> Found | None:
        return self._memory.get((source, vocabulary.fingerprint))

    def _read_disk(self, source: Source, vocabulary: Vocabulary, names: Sequence[str] = ()) -> Found | None:
        if self._disk is None or self._pieces is None:
            return None
        self._pieces.load(vocabulary)
        for name in names or index_names(source, vocabulary):
            if loaded := self._disk.load(name, vocabulary):
                index, compile_ns = loaded
                self._write_memory(name, source, vocabulary, index)
                return Found(index, name, DISK, compile_ns)
        return None

    def _read_again(self, name: str, source: Source, vocabulary: Vocabulary) -> Found | None:
        return self._read_memory(source, vocabulary) or self._read_disk(source, vocabulary, [name])

    def _read_shared(self, source: Source, vocabulary: Vocabulary) -> Found | None:
        if (fetched := self._fetch(source, vocabulary)) is None:
            return None
        name, data, index, compile_ns = fetched
        error = self._keep(SHARED, name, data, source, vocabulary, index)
        return Found(index, name, SHARED, compile_ns, error)

    def _fetch(self, source: Source, vocabulary: Vocabulary) -> tuple[str, bytes, Index, int] | None:
        if self._shared is None:
            return None
        for name in index_names(source, vocabulary):
            try:
                if (data := self._shared.get(name)) is not None:
                    return name, data, *load_entry(name, data, vocabulary, foreign=True)
            except Exception as error:
                self._shared.report_damage(name, reason(error))
        return None

    def _compile_and_keep(
        self,
        name: str,
        source: Source,
        vocabulary: Vocabulary,
        limits: Limits | None,
        title: str,
        compiler: Compiler | None,
    ) -> Found:
        index, compile_ns = self._compile(source, vocabulary, limits, compiler)
        if self._settings.disable:
            return Found(index, name, MISS)
        parts, pieces = KeyParts.of(source, vocabulary, title), engine_of(index).work_ahead(MISS_WORK)
        data = pack_entry(parts, index.to_bytes(), compile_ns, limits, pieces)
        error = self._keep(MISS, name, data, source, vocabulary, index)
        if self._shared is not None:
            self._shared.put(name, data)
        if self._pieces is not None:
            self._pieces.save_at_times()
        return Found(index, name, MISS, store_error=error)

    def _compile(
        self, source: Source, vocabulary: Vocabulary, limits: Limits | None, compiler: Compiler | None
    ) -> tuple[Index, int]:
        self._refusals.repeat(source, vocabulary, limits)
        compiler, start = compiler or partial(compile_timed, parts=self._parts.get), time.perf_counter_ns()
        try:
            index, compile_ns = compiler(source, vocabulary, limits)
        except Exception as error:
            self._counters.count_compile(time.perf_counter_ns() - start, failed=True)
            self._refusals.add(source, vocabulary, limits, error)
            raise
        self._counters.count_compile(compile_ns)
        return index, compile_ns

    def _keep(
        self, outcome: int, name: str, data: bytes, source: Source, vocabulary: Vocabulary, index: Index
    ) -> Exception | None:
        if self._settings.log is not None:  # Once it is in memory, a waiting thread would log a hit first.
            log_look_up(self._settings.log, outcome, name, source, vocabulary)
        self._write_memory(name, source, vocabulary, index)
        return self._write_disk(name, data, vocabulary)

    def _write_memory(self, name: str, source: Source, vocabulary: Vocabulary, index: Index) -> None:
        size = most_bytes(index) + len(source.text) + _BYTES_PER_EOS * len(vocabulary.eos_token_ids)
        self._memory.put((source, vocabulary.fingerprint), Found(index, name, MEMORY), size)

    def _write_disk(self, name: str, data: bytes, vocabulary: Vocabulary) -> Exception | None:
        if self._disk is not None and not self._settings.read_only:
            self._counters.mark_used()  # The write may evict, so the disk must first learn what is in use.
            try:
                self._disk.write_entry(name, data, vocabulary)
            except (OSError, MemoryError) as error:
                self._disk.report_write(error)
                return error
        return None


# `get_source_index(cache, source, tokenizer, eos_token_ids=None, limits=None)` is `get_index` for any source,
# for our other packages. A wrapper would add a call to every hit.
get_source_index = IndexCache._get

_defaults: dict[str | None, IndexCache] = {}


def default_cache() -> IndexCache:
    """The cache behind `get_index`. It reads its variables anew only when TOKENDEX_CACHE_DIR changes."""
    directory = os.environ.get(DIRECTORY_VARIABLE)
    cache = _defaults.get(directory)
    if cache is None:
        cache = _defaults.setdefault(directory, IndexCache())
        for former in set(_defaults) - {directory}:
            _defaults.pop(former, None)
    return cache


def get_index(
    regex: RegexLike,
    tokenizer: TokenizerLike,
    *,
    eos_token_ids: TokenIds | None = None,
    limits: Limits | None = None,
) -> Index:
    """The index of a regex on a tokenizer's vocabulary: from memory, then from disk, or else compiled."""
    return default_cache()._get(regex_source(regex), tokenizer, eos_token_ids, limits)


def get_json_index(
    schema: Any,
    tokenizer: TokenizerLike,
    *,
    eos_token_ids: TokenIds | None = None,
    limits: Limits | None = None,
    **options: Unpack[SchemaOptions],
) -> Index:
    """`get_index` for a JSON Schema: a dict, a boolean, JSON text, or a Pydantic model or type."""
    source = schema_source(schema, **options)
    return default_cache()._get(source, tokenizer, eos_token_ids, limits)


def get_grammar_index(
    grammar: str,
    tokenizer: TokenizerLike,
    syntax: Syntax = "gbnf",
    *,
    eos_token_ids: TokenIds | None = None,
    limits: Limits | None = None,
) -> Index:
    """`get_index` for a context-free grammar, written in GBNF or in Lark."""
    return default_cache()._get(grammar_source(grammar, syntax), tokenizer, eos_token_ids, limits)


def get_structure_index(
    structure: Any,
    tokenizer: TokenizerLike,
    *,
    eos_token_ids: TokenIds | None = None,
    limits: Limits | None = None,
    **options: Unpack[SchemaOptions],
) -> Index:
    """`get_index` for a structural tag, as a dict or JSON text. The options are for each schema in it."""
    source = structure_source(structure, **options)
    return default_cache()._get(source, tokenizer, eos_token_ids, limits)


aget_index = awaitable(get_index)
aget_json_index = awaitable(get_json_index)
aget_grammar_index = awaitable(get_grammar_index)
aget_structure_index = awaitable(get_structure_index)
