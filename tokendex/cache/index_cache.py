"""A request: the public doors, and `Tiers.look_up`, to which they all lead."""

from __future__ import annotations

import copy
import os
import time
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from tokendex.cache.counters import COUNTER_FILES, DISK, MEMORY, MISS, SHARED, Counters, Stats
from tokendex.cache.disk import Disk
from tokendex.cache.entry import KeyParts, lacks_masks, load_entry, pack_entry
from tokendex.cache.faults import causes, reason, warn_once
from tokendex.cache.filenames import INDEX
from tokendex.cache.first_masks import add_first_masks
from tokendex.cache.log import log_look_up
from tokendex.cache.parts import PartStore
from tokendex.cache.settings import DIRECTORY_VARIABLE, Settings, default_directory, read_settings
from tokendex.cache.shared_masks import SharedMasks
from tokendex.cache.stores import Store
from tokendex.cache.stores.files import FileStore
from tokendex.cache.stores.locks import Claim, SingleFlight
from tokendex.cache.stores.memory import Memory
from tokendex.cache.stores.shared import SharedStore
from tokendex.concurrency import awaitable
from tokendex.errors import TokendexError
from tokendex.frontends.expression import Limits
from tokendex.index import (
    Index,
    Key,
    PartCache,
    RegexLike,
    Source,
    compile_source,
    grammar_source,
    likely_mistakes,
    most_bytes,
    regex_source,
    schema_source,
    structure_source,
    under_limits,
    warn_of_mistakes,
)
from tokendex.tokenizers import TokenIds, TokenizerLike, Vocabulary, resolve_vocabulary, token_table

if TYPE_CHECKING:
    from tokendex.frontends.grammar import Syntax
    from tokendex.frontends.schema import SchemaOptions

Compiler = Callable[[Source, Vocabulary, Limits | None], tuple[Index, int]]
_Bare = Memory[tuple[str, weakref.ref[Vocabulary]]]  # The names of entries that have no partial masks.
_BYTES_PER_EOS = 64  # An index keeps its vocabulary, and a client may name every token as an EOS.
# These tell of the caller's stack, the machine or what is installed, and not of the source.
_PASSING_CAUSES = RecursionError, MemoryError, ImportError, OSError, Warning
_REFUSALS_SHARE_OF_MEMORY, _BYTES_PER_REFUSAL = 16, 1024
_MOST_BARE_ENTRIES = 1024


class Found(NamedTuple):
    index: Index  # type: ignore[assignment]  # It hides the method of tuples.
    key: Key
    name: str  # Of its entry, which may be an earlier compiler's.
    outcome: int
    compile_ns: int = 0
    entry: bytes = b""  # Unless memory gave it, or the cache writes nothing.
    store_error: Exception | None = None


class Tiers:
    """What lies behind an `IndexCache`. The commands use it directly, to look at each tier by itself."""

    def __init__(self, settings: Settings) -> None:
        directory = None if settings.disable else settings.directory or default_directory()
        store = None
        if directory is not None:
            private = settings.directory is None
            store = FileStore(directory, settings.max_size, read_only=settings.read_only, private=private)
        max_memory = 0 if settings.disable else settings.max_memory
        self.settings = settings
        self.counters = counters = Counters(store)
        self.memory: Memory[Found] = Memory(max_memory)
        self.refusals: Memory[TokendexError] = Memory(max_memory // _REFUSALS_SHARE_OF_MEMORY)
        self.disk = self.masks = self.shared = None
        if store is not None:
            store.on_eviction = counters.count_evictions
            self.disk = Disk(store, counters.count_fault)
            self.masks = SharedMasks(self.disk)
        if settings.shared is not None and not settings.disable:
            self.shared = SharedStore(
                settings.shared, settings.shared_timeout, counters.count_fault, read_only=settings.read_only
            )
        self.parts = PartStore(self.disk, max_memory)
        self._flight = SingleFlight(
            0 if settings.disable else settings.lock_timeout,
            None if store is None or store.read_only else store.claim,
        )
        self._may_write = not (settings.disable or settings.read_only)
        self._bare: _Bare = Memory(_MOST_BARE_ENTRIES)
        counters.at_exit = weakref.finalize(self, _leave, counters, store, self._bare, self.masks)

    def look_up(
        self,
        source: Source,
        vocabulary: Vocabulary,
        limits: Limits | None,
        title: str = "",
        compiler: Compiler | None = None,
    ) -> Found:
        """Memory, disk, the shared store, the compile, and the write."""
        found = self.memory.get((source, vocabulary.fingerprint))
        if found is None:
            key = source.key(vocabulary.fingerprint)
            found = self.read_disk(key, vocabulary)
        if found is None:

            def make(claim: Claim | None) -> Found:
                found = self.read_shared(key, vocabulary)
                found = found or self._compile(key, vocabulary, limits, title, compiler)
                self._log(found, vocabulary)  # Once it is held, a waiting thread would log a hit first.
                self._hold(found)
                return self._write(found, claim) if self._may_write else found

            # Of all who want this entry, one makes it. The others wait, and then find what it has kept.
            found = self._flight.run(key.digest + INDEX, partial(self._read_again, key, vocabulary), make)
        self.counters.count(found.outcome, found.name, 0 if found.outcome == MISS else found.compile_ns)
        self._log(found, vocabulary)
        return found

    def read_disk(self, key: Key, vocabulary: Vocabulary, *, earlier: bool = True) -> Found | None:
        if self.disk is None or self.masks is None:
            return None
        if token_table(vocabulary) not in self.masks.served:
            self.masks.load(vocabulary)
        for name in _names(key, earlier):
            try:
                if (data := self.disk.store.get(name)) is None:
                    continue
                index, compile_ns = load_entry(name, data, vocabulary)
            except Exception as error:
                self.disk.report_read(name, error)
            else:
                self._hold(found := Found(index, key, name, DISK, compile_ns, data))
                return found
        return None

    def _read_again(self, key: Key, vocabulary: Vocabulary) -> Found | None:
        found = self.memory.get((key.source, key.fingerprint))
        return found or self.read_disk(key, vocabulary, earlier=False)

    def read_shared(self, key: Key, vocabulary: Vocabulary) -> Found | None:
        if self.shared is None:
            return None
        for name in _names(key):
            try:
                if (data := self.shared.get(name)) is not None:
                    index, compile_ns = load_entry(name, data, vocabulary, foreign=True)
                    return Found(index, key, name, SHARED, compile_ns, data)
            except Exception as error:
                self.shared.report_damage(name, reason(error))
        return None

    def _compile(
        self, key: Key, vocabulary: Vocabulary, limits: Limits | None, title: str, compiler: Compiler | None
    ) -> Found:
        """A refusal can take seconds, so it is kept: as a copy, whose traceback holds no compile's memory."""
        attempt = key.digest, repr(limits)  # The compile has yet to check that they are limits.
        if (refusal := self.refusals.get(attempt)) is not None:
            raise copy.copy(refusal)
        compiler, start = compiler or partial(compile_timed, parts=self.parts.get), time.perf_counter_ns()
        try:
            index, compile_ns = compiler(key.source, vocabulary, limits)
        except Exception as error:
            self.counters.count_compile(time.perf_counter_ns() - start, failed=True)
            is_passing = any(isinstance(each, _PASSING_CAUSES) for each in causes(error))
            if isinstance(error, TokendexError) and not is_passing:
                self.refusals.put(attempt, copy.copy(error), len(str(error)) + _BYTES_PER_REFUSAL)
            raise
        self.counters.count_compile(compile_ns)
        entry = b""
        if self._may_write:
            entry = pack_entry(KeyParts.of(key, vocabulary, title), index.to_bytes(), compile_ns, limits)
        return Found(index, key, key.digest + INDEX, MISS, compile_ns, entry)

    def _hold(self, found: Found) -> None:
        index, key, name = found[:3]
        size = most_bytes(index) + len(key.source.text) + _BYTES_PER_EOS * len(index.vocabulary.eos_token_ids)
        self.memory.put((key.source, key.fingerprint), Found(index, key, name, MEMORY), size)
        if self._may_write and lacks_masks(found.entry):
            self._bare.put(name, (name, weakref.ref(index.vocabulary)), 1)

    def _write(self, found: Found, claim: Claim | None) -> Found:
        """To the disk and, after a compile, to the shared store. The index serves without this step."""
        if self.disk is not None:
            self.counters.mark_used()  # The write may evict, so the disk must first learn what is in use.
            try:
                self.disk.write_entry(found.name, found.entry, found.index.vocabulary, claim)
            except (OSError, MemoryError) as error:
                self.disk.report_write(error)
                found = found._replace(store_error=error)
        if found.outcome == MISS and self.shared is not None:
            self.shared.put(found.name, found.entry)
        if found.outcome == MISS and self.masks is not None and time.monotonic() >= self.masks.next_save:
            self.masks.save()
        return found

    def _log(self, found: Found, vocabulary: Vocabulary) -> None:
        if self.settings.log is not None:
            log_look_up(self.settings.log, found.outcome, found.name, found.key, vocabulary)

    def clear(self) -> None:
        for tier in self.memory, self.parts, self.refusals:
            tier.clear()
        if self.disk is not None and not self.settings.read_only:
            self.counters.flush()
            try:
                self.disk.store.clear(also=COUNTER_FILES)
            except OSError as error:
                directory = self.disk.store.directory
                warn_once((directory, "clear"), f"Cannot clear the cache at {directory}: {reason(error)}.")


def _leave(counters: Counters, store: FileStore | None, bare: _Bare, masks: SharedMasks | None) -> None:
    if store is not None and masks is not None:
        counters.mark_used()  # These writes may evict.
        add_first_masks(store, bare.values())
        masks.save()
    counters.flush()


def _names(key: Key, earlier: bool = True) -> Iterator[str]:
    """Each name under which an entry may serve the key, the present one first."""
    yield key.digest + INDEX
    if earlier and key.source.kind in ("regex", "fsm"):
        from tokendex.migrations.entries import earlier_keys

        yield from (each.digest + INDEX for each in earlier_keys(key))


def compile_timed(
    source: Source, vocabulary: Vocabulary, limits: Limits | None, parts: PartCache | None = None
) -> tuple[Index, int]:
    start = time.perf_counter_ns()
    index = compile_source(source, vocabulary, limits, parts)
    return index, time.perf_counter_ns() - start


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
        self._tiers = Tiers(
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
        return self._tiers.counters.stats

    def clear(self) -> None:
        """Empty memory, and remove tokendex's own files from the directory. A shared store is left alone."""
        self._tiers.clear()

    def __repr__(self) -> str:
        disk, shared = self._tiers.disk, self._tiers.shared
        place = repr(disk.store.directory) if disk else "with no directory"
        return f"<IndexCache {place}{f', shared {shared.label}' if shared else ''}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return IndexCache._with_settings, (self._tiers.settings,)

    def __deepcopy__(self, memo: object) -> IndexCache:
        """A cache is a service, like an open file: the copies of what holds it go on sharing it."""
        return self

    @staticmethod
    def _with_settings(settings: Settings) -> IndexCache:
        cache = object.__new__(IndexCache)
        cache._tiers = Tiers(settings)
        return cache

    def _get(
        self,
        source: Source,
        tokenizer: TokenizerLike,
        eos_token_ids: TokenIds | None = None,
        limits: Limits | None = None,
    ) -> Index:
        vocabulary = resolve_vocabulary(tokenizer, eos_token_ids, store=self._tiers.disk)
        found = self._tiers.look_up(source, vocabulary, limits)
        if found.outcome != MEMORY and (mistakes := likely_mistakes(found.index)):
            warn_of_mistakes(source, mistakes)
        return found.index if limits is None else under_limits(found.index, limits)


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
