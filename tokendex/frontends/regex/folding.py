"""Unicode's simple case folding, by which ECMA-262 and Rust ignore case."""

from collections.abc import Callable

from tokendex.frontends.expression import CHARACTERS, QUOTED, Builder, CharSet, charsets

_LETTERS = (65, 91, 97, 123)
_FOLDING_TO_ASCII = "Kk\u212a", "Ss\u017f"
_BEYOND_ASCII = charsets.difference(
    charsets.intersection(CHARACTERS, (128, QUOTED)), charsets.of("\u212a\u017f")
)


def as_class(chars: CharSet, *, negated: bool = False) -> str:
    """A class that Python's and Rust's engines read alike."""
    ranges = "".join(rf"\U{start:08x}-\U{stop - 1:08x}" for start, stop in charsets.spans(chars))
    return f"[^{ranges}]" if negated else f"[{ranges}]"


def fold_ascii(chars: CharSet) -> CharSet:
    letters = charsets.spans(charsets.intersection(chars, _LETTERS))
    return charsets.union(chars, *[(start ^ 32, (stop - 1 ^ 32) + 1) for start, stop in letters])


def fold(builder: Builder, chars: CharSet, other_cases: Callable[[CharSet], CharSet]) -> CharSet:
    """The set with every case of its members. The table is asked only about those beyond ASCII."""
    builder.spend(15 + len(chars))
    found = [cases for cases in map(charsets.of, _FOLDING_TO_ASCII) if charsets.intersection(chars, cases)]
    if (beyond := charsets.intersection(chars, _BEYOND_ASCII)) not in ((), _BEYOND_ASCII):
        builder.spend_once(("cases", other_cases, beyond), 400 + 20 * len(beyond))
        found.append(other_cases(beyond))
    return charsets.union(fold_ascii(chars), *found)
