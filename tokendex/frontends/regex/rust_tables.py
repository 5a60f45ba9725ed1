"""The Unicode classes and case folding of Pydantic's engine, read from it so that both always agree."""

from collections.abc import Iterator
from functools import cache, lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from tokendex.frontends.expression import CHARACTERS, CharSet, charsets
from tokendex.frontends.regex.folding import as_class
from tokendex.frontends.regex.unicode import every_code_point

_LONGEST_PROBE = 1 << 14


def _runs(atom: str, text: str, flags: str = "") -> Iterator[tuple[int, int]]:
    """The stretches of the text that the atom matches. The engine says only whether a regex matches."""
    patterns = f"{flags}[{atom}]", f"{flags}[^{atom}]"
    breaks = [SchemaValidator(core_schema.str_schema(pattern=each)).isinstance_python for each in patterns]
    start, inside = 0, False
    while start < len(text):
        stop, step, is_broken = start, 1, breaks[inside]
        while stop < len(text) and not is_broken(text[stop : stop + step]):
            stop, step = min(stop + step, len(text)), min(2 * step, _LONGEST_PROBE)
        while stop < len(text) and (step := step // 2):
            if not is_broken(text[stop : stop + step]):
                stop += step
        if inside:
            yield start, stop
        start, inside = stop, not inside


@lru_cache(maxsize=1024)
def members(escape: str) -> CharSet | None:
    """The set of an escape such as `\\w` or `\\p{Greek}`, or None if the engine has no such class."""
    text = every_code_point()
    try:
        return charsets.from_spans(
            (first + start, first + stop)
            for first, last in charsets.spans(CHARACTERS)
            for start, stop in _runs(escape, text[first:last])
        )
    except SchemaError:
        return None


@cache
def _cased() -> str:
    return "".join(chr(code) for span in charsets.spans(members(r"\p{CWCM}") or ()) for code in range(*span))


@lru_cache(maxsize=4096)
def other_cases(chars: CharSet) -> CharSet:
    """The characters that have a case and fold as one of these does."""
    cased = _cased()
    return charsets.of("".join(cased[start:stop] for start, stop in _runs(as_class(chars), cased, "(?i)")))
