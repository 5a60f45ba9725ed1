"""The look-up logs that `warm` and `check` read."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from functools import partial

from tokendex.cache import Disk, KeyParts, LookUp, read_log, reason
from tokendex.cli.inputs.files import InputError
from tokendex.cli.inputs.plan import Job, Loader, PatternSpec, TokenizerSpec, every_pair
from tokendex.cli.output import one_line, shortened
from tokendex.errors import FormatError, TokendexError
from tokendex.index import Source, compiler_revision
from tokendex.tokenizers import Vocabulary, identity_of, with_label


def read_look_ups(path: str) -> tuple[list[LookUp], str | None]:
    """Those that can be read, and what is wrong with the log."""
    try:
        with open(path, "rb") as lines:
            look_ups, unreadable = read_log(lines)
    except OSError as error:
        return [], f"Cannot read {path}: {reason(error)}. Was TOKENDEX_LOG set for the run?"
    if unreadable:
        return look_ups, f"{path}, line {unreadable[0]}: this is not a look-up that tokendex logged."
    return look_ups, None if look_ups else f"{path} holds no look-ups. Was TOKENDEX_LOG set for the run?"


def logged_jobs(paths: Iterable[str], given: list[TokenizerSpec], loader: Loader, disk: Disk) -> list[Job]:
    """Each source of the logs: for the given tokenizers or, with none, for the vocabulary that was logged."""
    by_vocabulary: dict[str, dict[Source, KeyParts]] = {}
    for path in paths:
        look_ups, error = read_look_ups(path)
        if error:
            loader.fail(error)
        for _, parts in look_ups:
            by_vocabulary.setdefault("" if given else parts.fingerprint, {})[parts.source] = parts
    jobs = []
    for asked in by_vocabulary.values():
        if given:
            jobs += every_pair(_sources(asked.values(), loader), loader.vocabularies(given))
            continue
        parts = next(iter(asked.values()))
        tokenizer = TokenizerSpec(parts.tokenizer, parts.tokenizer)
        vocabulary = loader.attempt(partial(_logged_vocabulary, parts, tokenizer, disk), tokenizer.explain)
        jobs += every_pair(_sources(asked.values(), loader), [(tokenizer, vocabulary)])
    return jobs


def _sources(asked: Iterable[KeyParts], loader: Loader) -> list[tuple[PatternSpec, Source | None]]:
    patterns: dict[Source | None, PatternSpec] = {}  # Two sources of another compiler may now be one.
    for parts in asked:
        pattern = PatternSpec(parts.source.kind, shortened(parts.source.text), {})
        patterns[loader.attempt(partial(_present_source, parts), pattern.explain)] = pattern
    return [(pattern, source) for source, pattern in patterns.items()]


def _present_source(parts: KeyParts) -> Source:
    if parts.compiler == compiler_revision():
        return parts.source
    from tokendex.migrations.entries import described_again

    return described_again(parts.source)


def _logged_vocabulary(parts: KeyParts, tokenizer: TokenizerSpec, disk: Disk) -> Vocabulary:
    """The cache's own copy, or else the tokenizer of that name if it has not changed."""
    with contextlib.suppress(FormatError, OSError):
        return with_label(disk.find_vocabulary(parts.fingerprint), parts.tokenizer)
    try:
        loaded = tokenizer.load(disk)
        if loaded.fingerprint == parts.fingerprint:
            return loaded
        changed = [
            part for part, digest in identity_of(loaded).digests.items() if digest != parts.digests[part]
        ]
        cause = f"The tokenizer of that name differs in its {' and '.join(changed) or 'fingerprint'}."
    except TokendexError as error:
        cause = one_line(str(error))
    raise InputError(
        f"The cache lacks the log's vocabulary {parts.tokenizer!r}. Name it with --tokenizer, and with "
        f"--revision and --eos as the run had them. {cause}"
    )
