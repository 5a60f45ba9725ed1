"""Text that arrives in chunks, for readers that are generators: each yields when it needs more.

A reader decides nothing while more text could change the decision, so the chunks' edges never matter. It
keeps only what is undecided, which is at most a marker or a call's head, so its time is linear.
"""

import re
from collections.abc import Callable, Collection, Generator
from functools import lru_cache
from typing import NamedTuple, TypeAlias, TypeVar

from tokendex.structures.chat.description import (
    ANY_ID,
    DIGITS,
    ID,
    NAME,
    NUMBER,
    Characters,
    Spelling,
    Texts,
    split_at_holes,
)

T = TypeVar("T")
Reading: TypeAlias = Generator[None, None, T]


class Malformed(Exception):
    """What began as a call is none, or is cut."""


class Match(NamedTuple):
    end: int
    name: str = ""
    id: str = ""


class _Stops(NamedTuple):
    search: Callable[[str, int], re.Match[str] | None]
    beginnings: frozenset[str]
    longest: int


@lru_cache(maxsize=256)
def _stops(texts: Texts) -> _Stops:
    pattern = "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
    beginnings = frozenset(text[:size] for text in texts for size in range(1, len(text)))
    return _Stops(re.compile(pattern).search, beginnings, max(map(len, texts), default=0))


class Stream:
    def __init__(self, ids: Characters = ANY_ID) -> None:
        self.is_over = False
        self.taken: list[str] = []  # For whoever clears it, what has been read since.
        self._text, self._at = "", 0
        self._runs = {ID: ids, NUMBER: DIGITS}
        self._ran_out = False

    def add(self, text: str) -> None:
        self._text, self._at = self._text[self._at :] + text, 0

    def take(self, count: int) -> str:
        text = self._text[self._at : self._at + count]
        self._at += len(text)
        self.taken.append(text)
        return text

    def character(self) -> Reading[str]:
        while self._at == len(self._text) and not self.is_over:
            yield
        return self.take(1)

    def until(self, texts: Texts, keep: Callable[[str], object]) -> Reading[str]:
        """Give `keep` the text before the first of these, and return that one unread, or "" at the end."""
        stops = _stops(texts)
        while True:
            text, found = self._text, stops.search(self._text, self._at)
            stop = found.start() if found else len(text)
            tails = () if self.is_over else range(max(self._at, len(text) - stops.longest + 1), stop + 1)
            begun = next((at for at in tails if text[at:] in stops.beginnings), None)
            if before := self.take((stop if begun is None else begun) - self._at):
                keep(before)
            if begun is None and (found or self.is_over):
                return found[0] if found else ""
            yield

    def through(self, texts: Texts) -> Reading[tuple[str, str]]:
        """The text before the first of these, and that one, which must come."""
        parts: list[str] = []
        if not (stop := (yield from self.until(texts, parts.append))):
            raise Malformed
        return "".join(parts), self.take(len(stop))

    def ahead(self, spelling: Spelling, names: Collection[str] = ()) -> Reading[Match | None]:
        """The longest way in which it comes next. Nothing is read."""
        while True:
            self._ran_out, ways = False, [Match(self._at)]
            for texts in spelling:
                ways = [end for way in ways for text in texts for end in self._ends(way, text, names)]
            if self.is_over or not self._ran_out:
                return max(ways, default=None)
            yield

    def skip(self, spelling: Spelling, names: Collection[str] = ()) -> Reading[Match | None]:
        if found := (yield from self.ahead(spelling, names)):
            self.take(found.end - self._at)
        return found

    def _ends(self, start: Match, text: str, names: Collection[str]) -> list[Match]:
        ways = [start]
        for part in filter(None, split_at_holes(text)):
            ways = [end for way in ways for end in self._step(way, part, names)]
        return ways

    def _step(self, way: Match, part: str, names: Collection[str]) -> list[Match]:
        end, name, id = way
        if part == NAME:
            return [Match(end + len(n), n, id) for n in ([name] if name else names) if self._has(n, end)]
        if (run := self._runs.get(part)) is None:
            return [Match(end + len(part), name, id)] if self._has(part, end) else []
        found = re.compile(f"{run.chars}{{0,{run.most}}}").match(self._text, end)
        assert found
        self._ran_out |= found.end() == len(self._text) and len(found[0]) < run.most
        return [Match(found.end(), name, found[0] if part == ID else id)] * (len(found[0]) >= run.least)

    def _has(self, literal: str, at: int) -> bool:
        there = self._text[at : at + len(literal)]
        self._ran_out |= len(there) < len(literal) and literal.startswith(there)
        return there == literal
