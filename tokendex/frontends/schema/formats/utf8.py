"""Automata for what depends on a text's bytes in UTF-8. No pattern of a usable size says these things."""

from collections.abc import Callable, Hashable, Iterable
from functools import cache
from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple, TypeVar

from tokendex.frontends.expression import Builder, Expr

MOST_COUNTED_BYTES = 1000  # Each count is a state.

_State = TypeVar("_State", bound=Hashable)
_Due = tuple[range, ...]  # What each byte may be that a character still lacks.
_WIDTHS = {1: (0, 0x80), 2: (0x80, 0x800), 3: (0x800, 0xD800, 0xE000, 0x10000), 4: (0x10000, 0x110000)}
_ANY = range(0x80, 0xC0)
_NARROWER = {
    0xE0: range(0xA0, 0xC0),
    0xED: range(0x80, 0xA0),
    0xF0: range(0x90, 0xC0),
    0xF4: range(0x80, 0x90),
}


class Machine(NamedTuple):
    rows: list[list[tuple[tuple[int, ...], int]]]  # Each state's edges: the bounds of a set, and a target.
    accepting: list[int]

    def build(self, builder: Builder, plane: int) -> Expr:
        rows = [[([bound + plane for bound in bounds], to) for bounds, to in row] for row in self.rows]
        return builder.machine(rows, self.accepting)


def of_bytes(least: int, most: int | None) -> Machine:
    """The texts that take so many bytes."""
    last = least if most is None else most
    rows = [
        [
            (bounds, min(count + width, last))
            for width, bounds in _WIDTHS.items()
            if most is None or count + width <= most
        ]
        for count in range(last + 1)
    ]
    return Machine(rows, list(range(least, last + 1)))


def _after_byte(due: _Due, byte: int) -> _Due | None:
    if due:
        return due[1:] if byte in due[0] else None
    if byte < 0x80:
        return ()
    more = (byte >= 0xE0) + (byte >= 0xF0)
    return (_NARROWER.get(byte, _ANY), *[_ANY] * more) if 0xC2 <= byte <= 0xF4 else None


@cache
def base64_text(last_two: str) -> Machine:
    """Padded Base64 of valid UTF-8. The alphabets differ in their last two digits."""
    alphabet = ascii_uppercase + ascii_lowercase + digits + last_two
    # A state is what is due after each way to finish the byte that is begun, and how many '=' may end the
    # text here. With no way, it is inside the padding.
    State = tuple[tuple[_Due | None, ...], int]

    @cache
    def begun(due: _Due, count: int, bits: int) -> State:
        ways = tuple(_after_byte(due, bits << 8 - count | rest) for rest in range(1 << 8 - count))
        return ways, {0: 0, 2: 1, 4: 2}.get(count, -1) if not due and not bits else -1

    def moves(state: State) -> Iterable[tuple[str, State]]:
        ways, padding = state
        if padding > 0:
            yield "=", ((), padding - 1)
        for value, digit in enumerate(alphabet if ways else ""):
            if len(ways) == 256:
                if any(way is not None for way in ways[4 * value : 4 * value + 4]):
                    yield digit, (ways[4 * value : 4 * value + 4], -1)
                continue
            count = 7 - len(ways).bit_length()  # Of the digit's bits, so many are the next byte's.
            if (due := ways[value >> count]) is not None:
                yield digit, begun(due, count, value & (1 << count) - 1)

    return explored(begun((), 0, 0), moves, lambda state: not state[1])


def explored(
    start: _State, moves: Callable[[_State], Iterable[tuple[str, _State]]], is_final: Callable[[_State], bool]
) -> Machine:
    states, numbers, rows = [start], {start: 0}, []
    for state in states:
        targets: dict[int, set[int]] = {}
        for char, target in moves(state):
            if numbers.setdefault(target, len(states)) == len(states):
                states.append(target)
            targets.setdefault(numbers[target], set()).symmetric_difference_update((ord(char), ord(char) + 1))
        rows.append([(tuple(sorted(bounds)), target) for target, bounds in targets.items()])
    return Machine(rows, [number for number, state in enumerate(states) if is_final(state)])
