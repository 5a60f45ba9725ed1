"""An index's automaton read a character at a time, for people."""

from __future__ import annotations

from tokendex.frontends.expression import CHARACTERS, CharSet, charsets
from tokendex.index import Index, engine_of

_MOST_SPANS = 6  # Beyond ASCII, in a description.
_Spans = list[tuple[int, int, int]]  # (first value, last + 1, state)


class Characters:
    def __init__(self, index: Index) -> None:
        self._core = engine_of(index)
        self._continuations: dict[tuple[int, int], _Spans] = {}

    def edges(self, state: int) -> dict[int, CharSet]:
        """Each state that one character leads to, with the characters that do."""
        spans: dict[int, list[tuple[int, int]]] = {}
        for first, stop, target in self._core.byte_runs(state):
            if first < 0x80:
                spans.setdefault(target, []).append((first, stop))
                continue
            for lead in range(first, stop):
                more = 1 + (lead >= 0xE0) + (lead >= 0xF0)
                base = (lead & 0x3F >> more) << 6 * more
                for low, high, end in self._continued(target, more):
                    spans.setdefault(end, []).append((base + low, base + high))
        return {target: charsets.from_spans(each) for target, each in spans.items()}

    def _continued(self, state: int, more: int) -> _Spans:
        """Where the values of this many continuation bytes lead."""
        if not more:
            return [(0, 1, state)]
        if (state, more) not in self._continuations:
            spans: _Spans = []
            for first, stop, target in self._core.byte_runs(state):
                for byte in range(first, stop):
                    base = (byte & 0x3F) << 6 * (more - 1)
                    for low, high, end in self._continued(target, more - 1):
                        start = spans.pop()[0] if spans and spans[-1][1:] == (base + low, end) else base + low
                        spans.append((start, base + high, end))
            self._continuations[state, more] = spans
        return self._continuations[state, more]


def describe_characters(chars: CharSet) -> str:
    """The set as a regex writes it, cut short with "…" if it is long."""
    if chars == CHARACTERS:
        return "(?s:.)"
    if len(chars) == 2 and chars[1] - chars[0] == 1:
        return _written(chars[0], ".^$*+?{}[]\\|()")
    listed, left_out = _members(chars), "^" + _members(charsets.difference(CHARACTERS, chars))
    members = min(listed, left_out, key=lambda text: (text.endswith("…"), len(text)))
    return members if members in (r"\w", r"\d", r"\s") else f"[{members}]"


def _members(chars: CharSet) -> str:
    from tokendex.frontends.regex import category

    parts = []
    for letter in "wds":
        members = category(letter, False)
        if len(chars) > 8 and charsets.intersection(chars, members) == members:
            parts.append("\\" + letter)
            chars = charsets.difference(chars, members)
    shown = len(charsets.intersection(chars, (0, 0x80))) + 2 * _MOST_SPANS
    for first, stop in charsets.spans(chars[:shown]):
        ends = [_written(code, "[]^-\\") for code in sorted({first, stop - 1})]
        parts.append(("-" if stop - first > 2 else "").join(ends))
    return "".join(parts) + "…" * (len(chars) > shown)


def _written(code: int, special: str) -> str:
    char = chr(code)
    if char in special:
        return "\\" + char
    return char if char.isprintable() else char.encode("unicode_escape").decode()
