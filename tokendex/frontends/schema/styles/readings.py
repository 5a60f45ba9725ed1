"""Where a tag names no type, `3` is a string as much as a number, and the schema must tell which.

Parsers try the other types that the schema gives the value, and take it for a string last. So a string must
not look like a value of such a type, unless every value of that type is valid there too.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from tokendex.frontends.expression import Builder, Expr
from tokendex.frontends.regex import parse_ecma
from tokendex.frontends.schema.logic import FALSE, TRUE, Formula, Formulas, Kind, Logic
from tokendex.frontends.schema.styles.tags import Tags
from tokendex.frontends.schema.values import ANY_TYPE, ARRAY, BOOLEAN, NULL, NUMBER, OBJECT, STRING, TYPES

_SCALARS = {NULL: "null", BOOLEAN: "true|false", NUMBER: r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"}
_IN_PYTHON = {NULL: "None", BOOLEAN: "True|False"}
_IN_JSON = _SCALARS | {ARRAY: r"\[[^]*", OBJECT: r"\{[^]*"}
_IN_TAGS = _SCALARS | {ARRAY: "", OBJECT: ""}  # An empty one has no text, and no string holds a tag.


def _union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


def lookalikes(builder: Builder, types: int, tags: Tags) -> Expr:
    """The strings that could be read as a value of one of these types."""
    spellings = [*(_IN_TAGS if tags.before_item else _IN_JSON).items()]
    spellings += _IN_PYTHON.items() if tags.has_python_words else ()
    patterns = [each for domain, each in spellings if types & domain]
    return parse_ecma(builder, rf"[ \t\n\r]*(?:{'|'.join(patterns)})[ \t\n\r]*")


def rival_types(formulas: Formulas, logic: Logic, formula: Formula) -> int:
    """The types that a parser may take the value for, of which some values are not valid."""
    named = _union(
        atom.args[0] if atom.kind == Kind.READ_AS else atom.types % ANY_TYPE
        for atom in formulas.atoms(formula)
    )
    rivals = 0
    for domain in TYPES:
        if domain != STRING and (named | formula.types) & domain:
            projection = logic.project(formula, domain)
            # A parser that wants an integer takes no other number.
            is_free = projection is TRUE or projection.kind == Kind.INTEGER
            if not is_free and (named & domain or projection is not FALSE):
                rivals |= domain
    return rivals


def with_readings(formulas: Formulas, logic: Logic, projection: Formula) -> Formula:
    """A projection on objects, in which each branch knows the types that the others give its keys."""
    demands = logic.demands(projection)
    if not demands.rest:
        return projection
    values: dict[str, list[Formula]] = {}
    for atom in formulas.atoms(projection):
        if atom.kind == Kind.MEMBER:
            values.setdefault(atom.args[0], []).append(atom.args[1])
    types = {
        key: _union(value.types % ANY_TYPE for value in each) & logic.member(demands, key).types
        for key, each in values.items()
        if len(each) > 1
    }

    def change(atom: Formula) -> Formula:
        if (
            atom.kind != Kind.MEMBER
            or not atom.args[1].types & STRING
            or not types.get(atom.args[0], 0) & ~STRING
        ):
            return atom
        mark = formulas.atom(Kind.READ_AS, 0, types[atom.args[0]])
        return formulas.atom(Kind.MEMBER, OBJECT, atom.args[0], formulas.all((atom.args[1], mark)))

    return formulas.substitute(projection, change)
