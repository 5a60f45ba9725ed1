"""Which keys of an object must come before which, where the others may stand anywhere."""

from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from tokendex.frontends.schema.emit.additional_properties import Extras
from tokendex.frontends.schema.emit.syntax import Syntax
from tokendex.frontends.schema.logic import Demands, Kind, Listing

Precedences = list[tuple[str, str]]  # A required key, and one that comes only after it.


def required_order(syntax: Syntax, demands: Demands) -> Precedences:
    """The required keys of each 'properties' keep their order, unless two of those lists disagree."""
    if syntax.key_order != "required" or len(demands.required) < 2:
        return []
    pairs: Precedences = []
    lists = 0
    for mark in demands.marks:
        if mark.kind == Kind.LISTS and mark.args[1] == Listing.PROPERTIES:
            pairs += pairwise(filter(demands.required.__contains__, mark.args[0]))
            lists += 1
    if lists > 1:
        pairs = list(dict.fromkeys(pairs))
        sorter = TopologicalSorter[str]()
        for earlier, later in pairs:
            sorter.add(later, earlier)
        try:
            sorter.prepare()
        except CycleError:
            return []
    return pairs


def has_several_orders(syntax: Syntax, keys: list[str], order: Precedences, extras: Extras | None) -> bool:
    if not syntax.keys_move or not keys:
        return False
    return order != list(pairwise(keys)) or (extras is not None and extras.are_possible())
