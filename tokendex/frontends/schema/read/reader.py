"""From a schema's keywords to a formula. Only what the root reaches is read."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import filterfalse
from typing import Any

from tokendex.errors import SchemaError
from tokendex.frontends.schema.formats import FORMATS
from tokendex.frontends.schema.formats.utf8 import MOST_COUNTED_BYTES
from tokendex.frontends.schema.keywords import (
    APPLICATORS,
    BYTES,
    CONSTRAINTS,
    NOTE,
    NUMERAL,
    REFERENCES,
    SPELT,
)
from tokendex.frontends.schema.logic import (
    FALSE,
    TRUE,
    Formula,
    Formulas,
    Kind,
    Listing,
    Notes,
    Place,
    as_written,
    malformed,
    schema_error,
)
from tokendex.frontends.schema.read.document import Location
from tokendex.frontends.schema.read.mistakes import (
    USUAL_KEYS,
    check_example,
    check_properties,
    check_root,
    check_spelling,
    check_wrapper,
)
from tokendex.frontends.schema.read.references import Resolver
from tokendex.frontends.schema.read.unevaluated import Unevaluated
from tokendex.frontends.schema.values import (
    ANY_TYPE,
    ARRAY,
    CONTAINERS,
    NULL,
    NUMBER,
    OBJECT,
    STRING,
    TYPE_NAMES,
    is_number,
    leaves,
    types_of,
)

_EXPECTED_TYPES = f"one of {', '.join(TYPE_NAMES)}, or a list of them"
_BRANCHING = {"anyOf", "oneOf", "if"}  # Their keys come after those that the schema lists itself.
_COUNTED = {"Length": STRING, "Items": ARRAY, "Properties": OBJECT}


class Reader:
    def __init__(
        self,
        resolver: Resolver,
        formulas: Formulas,
        notes: Notes,
        options: Mapping[str, Any],
        contradict: Callable[[Formula, Formula], bool],
    ) -> None:
        """`contradict` says whether a format and a pattern surely have no text in common."""
        self._contradict = contradict
        self._resolver, self._formulas, self._notes, self._options = resolver, formulas, notes, options
        self._referrers: dict[Location, Place] = {}  # The latest reference to each schema.
        self._location, self._keyword = resolver.root, ""  # What is being read.

    def read(self) -> Formula:
        """Read depth first, so that a schema that is begun and not finished marks a recursion."""
        root = self._resolver.root
        check_wrapper(root)
        begun: set[Location] = set()
        pending = [root]
        while pending:
            location = pending.pop()
            if location.formula is not None:
                continue
            keywords = location.keywords
            if location not in begun:
                self._formulas.spend(6 + 2 * len(keywords) + len(location.scope or ()) // 2)
                if not APPLICATORS.isdisjoint(keywords):
                    begun.add(location)
                    pending.append(location)
                    for keyword in reversed(keywords):
                        if keyword in APPLICATORS:
                            inner = self._resolver.subschemas(location, keyword)
                            if keyword in REFERENCES:
                                self._referrers[inner[0]] = keyword, location.pointer
                            pending += filterfalse(begun.__contains__, reversed(inner))
                    continue
            location.formula = self._read_keywords(location)
        formula = self._formula(root)
        if formula is not FALSE:
            check_root(root, formula)
        return formula

    def _formula(self, location: Location) -> Formula:
        if location.formula is not None:
            return location.formula
        recursion = self._formulas.atom(Kind.RECUR, ANY_TYPE, location)
        if not recursion.places:
            # In a dynamic scope, a recursion can come back to a schema by way of the one that holds it.
            recursion.places = (self._referrers.get(location) or next(reversed(self._referrers.values())),)
        return recursion

    def _read_keywords(self, location: Location) -> Formula:
        if not isinstance(location.value, dict):
            if isinstance(location.value, bool):
                return TRUE if location.value else FALSE
            raise _no_schema(location)
        if location.draft < 4:
            remedy = "Port the schema to draft 4 or later"
            raise schema_error(("$schema", location.pointer), f"names draft {location.draft}", remedy=remedy)
        keywords, parts = location.keywords, location.parts
        if keywords is not location.value:
            self._note_skipped(location)
        self._location, part = location, TRUE
        has_branches = not _BRANCHING.isdisjoint(keywords)
        for keyword in sorted(keywords, key=_BRANCHING.__contains__) if has_branches else keywords:
            if keyword in _RULES:
                self._keyword = keyword
                part = parts[keyword] = _RULES[keyword](self, keywords[keyword])
        formula = part if len(parts) < 2 else self._formulas.all(parts.values())
        if not USUAL_KEYS.issuperset(location.value):
            check_spelling(location, self._notes)
            if formula is TRUE:
                check_example(location, self._notes)
            elif location.value.get("nullable") is True and "nullable" not in self._options["ignore"]:
                return self._nullable(location, formula)
        return formula

    def _note_skipped(self, location: Location) -> None:
        later = location.keywords_of_later_drafts()
        for keyword in location.value:
            if keyword in location.keywords or keyword in self._options["ignore"]:
                continue
            if keyword in later:
                text = "the draft that '$schema' names has no such keyword, so it constrains nothing"
                self._notes.add(f"{text}; name a later draft", [(keyword, location.pointer)])
            elif keyword in CONSTRAINTS and keyword != "type":  # That one mostly repeats the target's.
                text = "up to draft 7, a keyword beside a '$ref' constrains nothing"
                self._notes.add(f"{text}; move the '$ref' into an 'allOf'", [(keyword, location.pointer)])

    def _nullable(self, location: Location, formula: Formula) -> Formula:
        """By default as its author means it. `_type` has read it as OpenAPI 3.0.3 does, if that was asked."""
        option, place = self._options["nullable"], [("nullable", location.pointer)]
        if option is None and not (location.names_draft() or self._resolver.root.names_draft()):
            if not isinstance(types := location.keywords.get("type"), list) or "null" not in types:
                text = "null is allowed, though a validator of plain JSON Schema ignores this keyword"
                self._notes.add(text, place, "pass nullable=False to ignore it too")
            return self._formulas.any((formula, self._formulas.of_type(NULL)))
        if formula.types & NULL:
            return formula
        if option:
            text = (
                "it only adds null to a 'type' beside it, and another keyword forbids null; add null to the "
                "'enum', or use an 'anyOf' with {\"type\": \"null\"}"
            )
        else:
            text = "this is OpenAPI's keyword and not JSON Schema's, so null is not allowed"
        self._notes.add(text, place, "" if option else "pass nullable=True")
        return formula

    @property
    def pointer(self) -> str:
        """Of the schema that is being read."""
        return self._location.pointer

    def _atom(self, kind: int, domain: int, *args: Any) -> Formula:
        atom = self._formulas.atom(kind, domain, *args)
        if atom is not TRUE:
            atom.add_place((self._keyword, self._location.pointer))
        return atom

    def _require(self, holds: object, expected: str) -> None:
        if not holds:
            raise malformed((self._keyword, self.pointer), expected, self._location.keywords[self._keyword])

    def _schemas(self) -> list[Formula]:
        return [each.formula or self._formula(each) for each in self._location.subschemas[self._keyword]]

    def _schema(self, keyword: str = "") -> Formula:
        """The one schema that a keyword holds, or TRUE if it is not there."""
        keyword = keyword or self._keyword
        if keyword not in self._location.keywords:
            return TRUE
        if isinstance(argument := self._location.keywords[keyword], list):
            raise malformed((keyword, self._location.pointer), "one schema", argument)
        return self._formula(self._location.subschemas[keyword][0])

    def _count(self, keyword: str) -> int | None:
        if keyword not in self._location.keywords:
            return None
        count = self._location.keywords[keyword]
        if not is_number(count) or count < 0 or count != int(count):
            raise malformed((keyword, self._location.pointer), "an integer from 0 up", count)
        return int(count)

    def _names(self, argument: Any) -> tuple[str, ...]:
        self._require(isinstance(argument, list) and set(map(type, argument)) <= {str}, "a list of keys")
        return tuple(argument)

    def _key_patterns(self, location: Location) -> list[Formula]:
        patterns = location.keywords.get("patternProperties")
        if not isinstance(patterns, dict):
            return []
        atoms = [self._formulas.atom(Kind.PATTERN, STRING, pattern) for pattern in patterns]
        for atom in atoms:
            if ("patternProperties", location.pointer) not in atom.places[-1:]:
                atom.add_place(("patternProperties", location.pointer))
        return atoms

    # The rules. Each takes its keyword's argument.

    def _type(self, argument: Any) -> Formula:
        mask, names = 0, argument if type(argument) is list else (argument,)
        for name in names:
            if type(name) is not str or name not in TYPE_NAMES:
                raise malformed(("type", self.pointer), _EXPECTED_TYPES, argument)
            mask |= TYPE_NAMES[name]
        if self._options["nullable"] and self._location.keywords.get("nullable") is True:
            mask |= NULL
        formulas = self._formulas
        if "integer" not in names or "number" in names:
            return formulas.of_type(mask)
        return formulas.all(
            (formulas.of_type(mask), formulas.atom(Kind.INTEGER, NUMBER, self._location.draft >= 6))
        )

    def _enum(self, argument: Any) -> Formula:
        values = [argument] if self._keyword == "const" else argument
        self._require(isinstance(values, list), "a list")
        if types_of(values) & (NUMBER | CONTAINERS):
            numbers = [leaf for leaf in leaves(values) if type(leaf) in (int, Decimal)]
            self._require(all(map(is_number, numbers)), "of finite numbers, with at most 1,000 digits")
        return self._formulas.enum(values)

    def _reference(self, _: object) -> Formula:
        target = self._formula(self._location.subschemas[self._keyword][0])
        if self._keyword == "$recursiveRef" and self._location.draft != 2019:
            return self._disputed(target)
        return target

    def _disputed(self, formula: Formula) -> Formula:
        """A keyword that some validators obey and others skip: enforce it, but never rely on its failing."""
        return self._formulas.any((formula, self._atom(Kind.UNSURE, ANY_TYPE)))

    def _combine(self, argument: Any) -> Formula:
        self._require(isinstance(argument, list) and argument, "a list of schemas")
        formulas = self._formulas
        return {"allOf": formulas.all, "anyOf": formulas.any, "oneOf": formulas.one}[self._keyword](
            self._schemas()
        )

    def _not(self, _: object) -> Formula:
        return self._formulas.negate(self._schema())

    def _if(self, _: object) -> Formula:
        formulas, condition = self._formulas, self._schema()
        marks = [part.args[0] for part in condition.operands(Kind.ALL) if part.kind == Kind.LISTS]
        tested = [formulas.atom(Kind.LISTS, OBJECT, keys, Listing.MENTION) for keys in marks]
        then = formulas.any((formulas.negate(condition), self._schema("then")))
        return formulas.all((*tested, then, formulas.any((condition, self._schema("else")))))

    def _bound(self, argument: Any) -> Formula:
        kind, name = (Kind.ABOVE, "Minimum") if "inimum" in self._keyword else (Kind.BELOW, "Maximum")
        exclusive = self._keyword.startswith("exclusive")
        if exclusive and isinstance(argument, bool):
            return TRUE
        if (
            isinstance(argument, Decimal)
            and argument.is_infinite()
            and (argument < 0) == (kind == Kind.ABOVE)
        ):
            return TRUE
        self._require(is_number(argument), "a finite number with at most 1,000 digits")
        exclusive = exclusive or self._location.keywords.get(f"exclusive{name}") is True
        return self._atom(kind, NUMBER, Fraction(argument), exclusive)

    def _multiple(self, argument: Any) -> Formula:
        self._require(is_number(argument) and argument > 0, "a number above 0")
        return self._atom(Kind.MULTIPLE, NUMBER, Fraction(argument))

    def _size(self, _: object) -> Formula:
        kind = Kind.AT_LEAST if self._keyword.startswith("min") else Kind.AT_MOST
        return self._atom(kind, _COUNTED[self._keyword[3:]], self._count(self._keyword))

    def _pattern(self, argument: Any) -> Formula:
        self._require(isinstance(argument, str), "a string")
        if self._keyword == SPELT:
            return self._atom(Kind.SPELT, NUMBER, argument)
        return self._atom(Kind.PATTERN, STRING, argument)

    def _format(self, argument: Any) -> Formula:
        self._require(isinstance(argument, str), "a string")
        if argument not in FORMATS:
            return TRUE
        form = self._atom(Kind.FORMAT, STRING, argument, FORMATS[argument].since <= self._location.draft)
        if isinstance(text := self._location.keywords.get("pattern"), str):
            pattern = self._formulas.atom(Kind.PATTERN, STRING, text)
            if not pattern.places:
                pattern.add_place(("pattern", self.pointer))
            if self._contradict(form, pattern):
                cause = "no text of this format matches the 'pattern' beside it, so only that is enforced"
                self._notes.add(f"{cause}; remove the 'format'", [(self._keyword, self.pointer)])
                return TRUE
        return form

    def _bytes(self, argument: Any) -> Formula:
        least, most = argument if isinstance(argument, list) and len(argument) == 2 else (None, None)
        counts = [least] if most is None else [least, most]
        is_sound = all(type(count) is int and 0 <= count <= MOST_COUNTED_BYTES for count in counts)
        self._require(is_sound, f"two counts of at most {MOST_COUNTED_BYTES}")
        return self._atom(Kind.BYTES, STRING, least, most)

    def _numeral(self, _: object) -> Formula:
        return self._atom(Kind.NUMERAL, STRING, self._schema())

    def _note(self, argument: Any) -> Formula:
        for text in argument if isinstance(argument, list) else [argument]:
            self._notes.add_own(text, self._location.pointer)
        return TRUE

    def _items(self, argument: Any) -> Formula:
        formulas, keywords = self._formulas, self._location.keywords
        if not isinstance(argument, list):
            self._require(self._keyword == "items", "a list of schemas")
            prefix = keywords.get("prefixItems")
            return self._atom(
                Kind.REST, ARRAY, len(prefix) if isinstance(prefix, list) else 0, self._schema()
            )
        parts = [formulas.atom(Kind.ITEM, ARRAY, *item) for item in enumerate(self._schemas())]
        if self._keyword == "items":
            parts.append(self._atom(Kind.REST, ARRAY, len(argument), self._schema("additionalItems")))
        return formulas.all(parts)

    def _contains(self, _: object) -> Formula:
        least, most = self._count("minContains"), self._count("maxContains")
        return self._atom(Kind.CONTAINS, ARRAY, 0, self._schema(), 1 if least is None else least, most)

    def _unique(self, argument: Any) -> Formula:
        self._require(isinstance(argument, bool), "true or false")
        return self._atom(Kind.UNIQUE, ARRAY) if argument else TRUE

    def _properties(self, argument: Any) -> Formula:
        self._require(isinstance(argument, dict), "an object of schemas")
        check_properties(self._location, self._notes)
        formulas, keys = self._formulas, tuple(argument)
        mark = self._atom(Kind.LISTS, OBJECT, keys, Listing.PROPERTIES)
        members = formulas.listing(mark, Kind.MEMBER, zip(keys, self._schemas(), strict=True))
        flagged = [
            key for key, each in argument.items() if type(each) is dict and each.get("required") is True
        ]
        if not flagged or "required" in self._options["ignore"]:
            return members
        return formulas.all((members, *[formulas.atom(Kind.HAS, OBJECT, key) for key in flagged]))

    def _required(self, argument: Any) -> Formula:
        if isinstance(argument, bool) and self._keyword == "required":  # A flag, which `_properties` reads.
            return TRUE
        if not (keys := self._names(argument)):
            return TRUE
        mark = self._formulas.atom(Kind.LISTS, OBJECT, keys, Listing.MENTION)
        return self._formulas.listing(mark, Kind.HAS, zip(dict.fromkeys(keys)))

    def _each(self, keys: Formula, value: Formula) -> Formula:
        formulas, each = self._formulas, self._atom(Kind.EACH, OBJECT, keys, value)
        return each if value is FALSE else formulas.all((formulas.atom(Kind.ADMITS, OBJECT, keys), each))

    def _pattern_properties(self, argument: Any) -> Formula:
        self._require(isinstance(argument, dict), "an object of schemas")
        return self._formulas.all(map(self._each, self._key_patterns(self._location), self._schemas()))

    def _additional_properties(self, argument: Any) -> Formula:
        formulas, listed = self._formulas, self._location.keywords.get("properties")
        known = formulas.enum(listed if isinstance(listed, dict) else ())
        if patterns := self._key_patterns(self._location):
            known = formulas.any((known, *patterns))
        return self._each(formulas.negate(known), FALSE if argument is False else self._schema())

    def _property_names(self, _: object) -> Formula:
        return self._each(self._formulas.negate(self._schema()), FALSE)

    def _dependencies(self, argument: Any) -> Formula:
        self._require(isinstance(argument, dict), "an object")
        formulas, parts = self._formulas, list[Formula]()
        for key, demand in argument.items():
            if self._keyword == "dependentRequired" or (
                self._keyword == "dependencies" and type(demand) is list
            ):
                demand = self._required(demand)
            else:
                demand = self._formula(self._location.child(self._keyword, key))
            absent = formulas.any(
                (formulas.of_type(ANY_TYPE - OBJECT), formulas.atom(Kind.MEMBER, OBJECT, key, FALSE))
            )
            parts += (
                formulas.atom(Kind.LISTS, OBJECT, (key,), Listing.MENTION),
                formulas.any((absent, demand)),
            )
        if self._keyword == "dependencies" and self._location.draft >= 2019:
            return self._disputed(formulas.all(parts))
        return formulas.all(parts)

    def _unevaluated(self, _: object) -> Formula:
        rewrite = Unevaluated.items if self._keyword == "unevaluatedItems" else Unevaluated.properties
        unevaluated = Unevaluated(self._resolver, self._formulas, self._formula, self._key_patterns)
        return rewrite(unevaluated, self._location, self._schema())


def _no_schema(location: Location) -> SchemaError:
    value, (above, _, key) = location.value, location.pointer.rpartition("/")
    remedy = "Correct the schema"
    if above.endswith("/properties") and key in CONSTRAINTS:
        remedy = f"If '{key}' is meant as a keyword, move it out of 'properties'"
    elif isinstance(value, str) and value in TYPE_NAMES:
        remedy = f'Write {{"type": "{value}"}}'
    cause = f"must be an object or a boolean, not {as_written(value)}"
    return schema_error(("", location.pointer), cause, remedy=remedy)


_RULES: dict[str, Callable[[Reader, Any], Formula]] = {
    "type": Reader._type,
    **dict.fromkeys(["enum", "const"], Reader._enum),
    **dict.fromkeys(REFERENCES, Reader._reference),
    **dict.fromkeys(["allOf", "anyOf", "oneOf"], Reader._combine),
    "not": Reader._not,
    "if": Reader._if,
    **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], Reader._bound),
    "multipleOf": Reader._multiple,
    **{end + counted: Reader._size for end in ("min", "max") for counted in _COUNTED},
    **dict.fromkeys(["pattern", SPELT], Reader._pattern),
    "format": Reader._format,
    BYTES: Reader._bytes,
    NUMERAL: Reader._numeral,
    NOTE: Reader._note,
    **dict.fromkeys(["items", "prefixItems"], Reader._items),
    "contains": Reader._contains,
    "uniqueItems": Reader._unique,
    "properties": Reader._properties,
    "required": Reader._required,
    "patternProperties": Reader._pattern_properties,
    "additionalProperties": Reader._additional_properties,
    "propertyNames": Reader._property_names,
    **dict.fromkeys(["dependencies", "dependentRequired", "dependentSchemas"], Reader._dependencies),
    **dict.fromkeys(["unevaluatedProperties", "unevaluatedItems"], Reader._unevaluated),
}
