"""To compile all of the parsers' own regexes takes longer than several misses, and each needs few."""

import re


class LazyRegex:
    """Compiled when a text first has one of its signs. A dot in it matches any character.

    Each match begins with a sign if it is used with `match`, and holds one if it is used with `search`.
    """

    __slots__ = ("_compiled", "_signs", "source")

    def __init__(self, source: str, *signs: str) -> None:
        self.source, self._signs = source, signs or ("",)
        self._compiled: re.Pattern[str] | None = None

    @property
    def compiled(self) -> re.Pattern[str]:
        if self._compiled is None:
            self._compiled = re.compile(self.source, re.DOTALL)
        return self._compiled

    def match(self, text: str, position: int = 0) -> re.Match[str] | None:
        return self.compiled.match(text, position) if text.startswith(self._signs, position) else None

    def search(self, text: str) -> re.Match[str] | None:
        return self.compiled.search(text) if any(map(text.__contains__, self._signs)) else None
