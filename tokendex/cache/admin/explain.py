"""Why a key missed: the nearest entry that is there, and the parts in which the two differ."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable

from tokendex.cache.entry import TOKENIZER_PARTS, KeyParts

# Without a title in common, another pattern is near only if it is this much alike.
_LEAST_LIKENESS = 0.6
_COMPARED_CHARACTERS = 2000
_COMPARED_ENTRIES = 200


def changed_parts(wanted: KeyParts, stored: KeyParts) -> list[str]:
    same_pattern = (wanted.source.kind, wanted.source.text) == (stored.source.kind, stored.source.text)
    same = {
        "pattern": same_pattern,
        "options": wanted.source.options == stored.source.options,
        **{part: wanted.digests[part] == stored.digests[part] for part in TOKENIZER_PARTS},
        "compiler": wanted.compiler == stored.compiler,
        # Whether the version counts at all follows from the pattern.
        "Unicode version": wanted.unicode_version == stored.unicode_version or not same_pattern,
    }
    return [part for part, is_same in same.items() if not is_same]


class Neighbours:
    """The entries that are there, most recently used first, grouped so that a miss is compared with few."""

    def __init__(self, entries: Iterable[KeyParts]) -> None:
        self._groups: defaultdict[tuple[str, ...], list[KeyParts]] = defaultdict(list)
        for entry in entries:
            for group in _groups_of(entry):
                if len(self._groups[group]) < _COMPARED_ENTRIES:
                    self._groups[group].append(entry)

    def nearest(self, wanted: KeyParts) -> KeyParts | None:
        entries = (entry for group in _groups_of(wanted) for entry in self._groups[group])
        ranked = [(rank, entry) for entry in entries if (rank := _rank(wanted, entry)) is not None]
        return min(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _groups_of(parts: KeyParts) -> list[tuple[str, ...]]:
    return [("pattern", parts.source.text), ("title", parts.title), ("tokenizer", parts.fingerprint)]


def _rank(wanted: KeyParts, stored: KeyParts) -> tuple[float, ...] | None:
    changed = changed_parts(wanted, stored)
    same_title = bool(wanted.title) and wanted.title == stored.title
    same_tokenizer = wanted.fingerprint == stored.fingerprint or wanted.tokenizer == stored.tokenizer
    likeness = 1.0
    if "pattern" in changed and not same_title:
        # An entry with another title is another pattern of the manifest, however alike the two look.
        if wanted.fingerprint != stored.fingerprint or (wanted.title and stored.title):
            return None
        likeness = _likeness(wanted.source.text, stored.source.text)
    if not changed or likeness < _LEAST_LIKENESS:
        return None
    return likeness < 1, not same_tokenizer, "vocabulary" in changed, len(changed), not same_title, -likeness


def _likeness(one: str, other: str) -> float:
    """From 0 to below 1. It compares words and marks, of which a schema has far fewer than letters."""
    first, second = (re.findall(r"\w{2,}|.", text[:_COMPARED_CHARACTERS]) for text in (one, other))
    matcher = difflib.SequenceMatcher(None, first, second)
    if matcher.real_quick_ratio() < _LEAST_LIKENESS or matcher.quick_ratio() < _LEAST_LIKENESS:
        return 0.0
    return min(matcher.ratio(), 0.99)
