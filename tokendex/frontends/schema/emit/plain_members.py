"""The members of an object with no logic, as most are: no key depends on another, and none is counted."""

from tokendex.frontends.expression import NOTHING, Expr
from tokendex.frontends.schema.emit.additional_properties import Extras
from tokendex.frontends.schema.emit.context import Context, Write
from tokendex.frontends.schema.emit.key_order import has_several_orders, required_order
from tokendex.frontends.schema.logic import FALSE, TRUE, Demands, Formula
from tokendex.frontends.schema.values import OBJECT


def write_plain(
    context: Context, demands: Demands, keys: list[str], extras: Extras | None, write: Write
) -> Expr:
    """The inside of the objects. With no `extras`, they have only the listed keys."""
    syntax, required = context.syntax, demands.required
    order = required_order(syntax, demands)
    is_unordered = has_several_orders(syntax, keys, order, extras)
    values = context.logic.members(demands, keys)
    if FALSE in values and FALSE in context.logic.members(demands, required):
        return NOTHING
    context.builder.spend(30 + 5 * len(keys))
    if not is_unordered:
        return _in_order(context, demands, dict(zip(keys, values, strict=True)), extras, write)
    texts = dict(zip(keys, map(write, values), strict=True))
    if NOTHING in texts.values():
        texts = {key: text for key, text in texts.items() if text != NOTHING}
        if not texts.keys() >= required.keys():
            return NOTHING
    return syntax.in_any_order(texts, required, extras.needs(TRUE)[-1].member if extras else None, order)


def _in_order(
    context: Context, demands: Demands, values: dict[str, Formula], extras: Extras | None, write: Write
) -> Expr:
    """From the last key back: what can come next is a trie of listed keys, an extra one, or the ending."""
    builder, syntax = context.builder, context.syntax
    listed, ending = NOTHING, syntax.closer(OBJECT)
    extra = extras.at_the_end(extras.needs(TRUE)[-1]) if extras else NOTHING
    for key, value in reversed(values.items()):
        after = syntax.after_element(ending, listed if extra == NOTHING else builder.choice((listed, extra)))
        member = syntax.keyed(key, syntax.after_key(key, write(value), after))
        if key in demands.required:
            if member == NOTHING:
                return NOTHING
            listed, extra, ending = member, NOTHING, NOTHING
        elif member != NOTHING:
            listed = member if listed == NOTHING else builder.with_word(listed, member)
    return builder.choice((listed, extra, ending))
