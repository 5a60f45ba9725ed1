"""interegular's finite-state machines as patterns, through a text that is the same in every process."""

import json
from collections.abc import Collection, Hashable, Mapping
from typing import Any, Protocol

from tokendex.errors import PatternError
from tokendex.frontends.expression import Builder, CharSet, Expr, charsets


class FSM(Protocol):
    """The part of `interegular.FSM` that is read."""

    @property
    def alphabet(self) -> Mapping[Any, Any]: ...
    @property
    def initial(self) -> Hashable: ...
    @property
    def finals(self) -> Collection[Any]: ...
    @property
    def map(self) -> Mapping[Any, Mapping[Any, Any]]: ...


def describe_fsm(fsm: FSM) -> str:
    """JSON that numbers the states as they are reached. interegular's own numbers vary between processes."""
    chars_of = _chars_by_key(fsm)
    order, number, rows = [fsm.initial], {fsm.initial: 0}, []
    for state in order:
        sets: dict[Hashable, list[CharSet]] = {}
        for key, target in fsm.map.get(state, {}).items():
            if chars_of.get(key):
                sets.setdefault(target, []).append(chars_of[key])
        edges = {charsets.union(*parts): target for target, parts in sets.items()}
        for _, target in sorted(edges.items()):
            if number.setdefault(target, len(order)) == len(order):
                order.append(target)
        rows.append(sorted((chars, number[target]) for chars, target in edges.items()))
    accepting = sorted(number[state] for state in fsm.finals if state in number)
    return json.dumps({"edges": rows, "accepting": accepting}, separators=(",", ":"))


def _chars_by_key(fsm: FSM) -> dict[Hashable, CharSet]:
    from interegular.fsm import anything_else

    listed = [symbol for symbol in fsm.alphabet if symbol is not anything_else]
    sets: dict[Hashable, list[CharSet]] = {}
    for symbol in listed:
        if not isinstance(symbol, str) or len(symbol) != 1:
            raise PatternError(
                f"The FSM's symbol {symbol!r} is not one character, so it cannot be enforced",
                remedy="Pass an FSM over characters, or the regex itself",
            )
        sets.setdefault(fsm.alphabet[symbol], []).append(charsets.of(symbol))
    if len(listed) < len(fsm.alphabet):
        sets.setdefault(fsm.alphabet[anything_else], []).append(charsets.complement(charsets.of(listed)))
    return {key: charsets.union(*parts) for key, parts in sets.items()}


def parse_fsm(builder: Builder, description: str) -> Expr:
    try:
        parsed = json.loads(description)
        edges = [[(tuple(chars), int(target)) for chars, target in row] for row in parsed["edges"]]
        return builder.machine(edges, frozenset(parsed["accepting"]))
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise PatternError(
            f"The stored form of an FSM is damaged ({error})", remedy="Pass the FSM again"
        ) from None
