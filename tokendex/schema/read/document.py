"""The subschemas of one document: their drafts, their base URIs, and where their references lead."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from tokendex.errors import SchemaError
from tokendex.schema.extensions import NUMERAL
from tokendex.schema.logic import Formula, malformed, refusal

UNDECLARED = 9999  # Stands for 2020-12 together with the older spellings.
_DRAFTS = {
    **{f"http://json-schema.org/draft-0{draft}/schema": draft for draft in (3, 4, 6, 7)},
    "https://json-schema.org/draft/2019-09/schema": 2019,
    "https://json-schema.org/draft/2020-12/schema": 2020,
}
_SCHEME = re.compile("[A-Za-z][A-Za-z0-9+.-]*://")
_INDEX = re.compile("0|[1-9][0-9]{0,9}")

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_HOLD_MAPS = {"properties", "patternProperties", "dependencies", "dependentSchemas"}
_HOLD_DEFINITIONS = {"$defs", "definitions"}
_HOLD_SCHEMAS = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames", NUMERAL),
}
_FIRST_DRAFT = {
    **dict.fromkeys(["const", "contains", "propertyNames"], 6),
    **dict.fromkeys(["if", "then", "else"], 7),
    **dict.fromkeys(["dependentRequired", "dependentSchemas", "minContains", "maxContains"], 2019),
    **dict.fromkeys(["unevaluatedItems", "unevaluatedProperties", "$recursiveRef"], 2019),
    **dict.fromkeys(["prefixItems", "$dynamicRef"], 2020),
}
_LATER = {
    draft: frozenset(keyword for keyword, first in _FIRST_DRAFT.items() if first > draft)
    for draft in (*_DRAFTS.values(), UNDECLARED)
}
APPLICATORS = frozenset({*REFERENCES, *_HOLD_MAPS, *_HOLD_SCHEMAS})  # The keywords that have subschemas.


class Location:
    """A value of the document that may be read as a schema."""

    __slots__ = ("children", "draft", "formula", "keywords", "parts", "pointer", "resource", "uri", "value")

    def __init__(self, value: Any, pointer: str, outer: Location | None) -> None:
        self.value, self.pointer = value, pointer
        self.draft: int = outer.draft if outer else UNDECLARED
        self.uri: str = outer.uri if outer else ""
        self.resource: Location = outer.resource if outer else self  # What "#" stands for here.
        self.children: dict[tuple[str | int, ...], Location] = {}
        self.keywords: dict[str, Any] = {}  # Those in force.
        self.parts: dict[str, Formula] = {}  # What each keyword demands.
        self.formula: Formula | None = None


class Document:
    def __init__(self, schema: object, ignored: Collection[str]) -> None:
        self._ignored = frozenset(ignored)
        self._skipped = (
            {draft: later | self._ignored for draft, later in _LATER.items()} if ignored else _LATER
        )
        self._resolved: dict[tuple[Location, str], Location] = {}
        self._marked: dict[tuple[str, object], list[Location]] = {}
        self._locations: dict[str, Location] = {}
        self.root = self._locate(schema, "#", None)

    def _locate(self, value: Any, pointer: str, outer: Location | None) -> Location:
        location = self._locations[pointer] = Location(value, pointer, outer)
        if not isinstance(value, dict):
            return location
        if "$schema" in value and isinstance(uri := value["$schema"], str):
            location.draft = _DRAFTS.get(uri.removesuffix("#"), location.draft)
        keywords = value
        if location.draft < 2019 and "$ref" in value and "$ref" not in self._ignored:
            keywords = {"$ref": value["$ref"]}
        if not (skipped := self._skipped[location.draft]).isdisjoint(keywords):
            keywords = {keyword: argument for keyword, argument in keywords.items() if keyword not in skipped}
        location.keywords = keywords
        name = (value if outer is None else keywords).get("id" if location.draft < 6 else "$id")
        if isinstance(name, str) and (uri := name.partition("#")[0]):
            location.uri, location.resource = _join(location.uri, uri), location
        return location

    def child(self, location: Location, *path: str | int) -> Location:
        """The location at a path that exists."""
        child = location.children.get(path)
        if child is None:
            value, pointer = location.value, location.pointer
            for step in path:
                value, name = value[step], str(step)
                if "~" in name or "/" in name:
                    name = name.replace("~", "~0").replace("/", "~1")
                pointer = f"{pointer}/{name}"
            child = location.children[path] = self._locations.get(pointer) or self._locate(
                value, pointer, location
            )
        return child

    def subschemas(self, location: Location, keyword: str) -> list[Location]:
        """The schemas that one of the location's keywords holds, or refers to."""
        if keyword in REFERENCES:
            return [self._target(location, keyword)]
        argument = location.value[keyword]
        if keyword in _HOLD_SCHEMAS:
            if isinstance(argument, list):
                return [self.child(location, keyword, index) for index in range(len(argument))]
            return [self.child(location, keyword)]
        if keyword in _HOLD_MAPS and isinstance(argument, dict):
            if keyword == "dependencies":
                argument = [name for name in argument if type(argument[name]) is not list]
            return [self.child(location, keyword, name) for name in argument]
        return []

    def pointers(self) -> dict[Formula, str]:
        """For each formula that was read, the first schema that has it."""
        read = reversed(self._locations.values())
        return {location.formula: location.pointer for location in read if location.formula}

    def keywords_of_later_drafts(self, location: Location) -> list[str]:
        later = _LATER[location.draft]
        return [] if later.isdisjoint(location.value) else [word for word in location.value if word in later]

    def _walk(self) -> Iterator[Location]:
        pending = [self.root]
        for location in pending:
            if isinstance(location.value, dict):
                yield location
                for keyword, argument in location.value.items():
                    if keyword in _HOLD_DEFINITIONS and isinstance(argument, dict):
                        pending += [self.child(location, keyword, name) for name in argument]
                    elif keyword not in REFERENCES:
                        pending += self.subschemas(location, keyword)

    @cached_property
    def _everything(self) -> list[Location]:
        return list(self._walk())

    @cached_property
    def _named(self) -> dict[tuple[str, str], Location]:
        """By URI and anchor. Most documents refer by pointer alone, and never need this."""
        named: dict[tuple[str, str], Location] = {}
        for location in self._everything:
            if location.resource is location:
                named.setdefault((location.uri, ""), location)
            for keyword in "$anchor", "$dynamicAnchor":
                if isinstance(anchor := location.value.get(keyword), str):
                    named.setdefault((location.uri, anchor), location)
        for location in self._everything:
            for keyword in ("$id", "id") if location.draft in (4, UNDECLARED) else ("$id",):
                if isinstance(name := location.keywords.get(keyword), str):
                    uri, _, anchor = name.partition("#")
                    if location.resource is not location:
                        uri = _join(location.uri, uri)
                    named.setdefault(
                        (location.uri if location.resource is location else uri, anchor), location
                    )
        return named

    def _target(self, location: Location, keyword: str) -> Location:
        if (keyword, "target") not in location.children:
            reference = location.value[keyword]
            if not isinstance(reference, str):
                raise malformed((keyword, location.pointer), "a URI", reference)
            if (key := (location.resource, reference)) not in self._resolved:
                self._resolved[key] = self._resolve(location, keyword, reference)
            target = self._resolved[key]
            if keyword != "$ref":
                target = self._outermost(location, keyword, target)
            location.children[keyword, "target"] = target
        return location.children[keyword, "target"]

    def _resolve(self, location: Location, keyword: str, reference: str) -> Location:
        uri, _, fragment = reference.partition("#")
        fragment = unquote(fragment)
        resource = self._named.get((_join(location.uri, uri), "")) if uri else location.resource
        if resource is None:
            raise SchemaError(
                f"'{keyword}' at {location.pointer} names another document, {reference!r}, and tokendex "
                "opens no URL or file. Copy that schema into '$defs'."
            )
        if fragment and not fragment.startswith("/"):
            target = self._named.get((resource.uri, fragment))
        else:
            # Many schemas give each part an id, and still mean the whole document by "#".
            target = self._follow(resource, fragment) or (None if uri else self._follow(self.root, fragment))
        if target is None:
            raise SchemaError(
                f"'{keyword}' at {location.pointer} names {reference!r}, which the schema does not hold. "
                "Add it, or correct the reference."
            )
        return target

    def _follow(self, location: Location, pointer: str) -> Location | None:
        for escaped in pointer.split("/")[1:]:
            step = escaped.replace("~1", "/").replace("~0", "~")
            if isinstance(location.value, dict) and step in location.value:
                location = self.child(location, step)
            elif (
                isinstance(location.value, list)
                and _INDEX.fullmatch(step)
                and int(step) < len(location.value)
            ):
                location = self.child(location, int(step))
            else:
                return None
        return location

    def _outermost(self, location: Location, keyword: str, target: Location) -> Location:
        """Where a dynamic reference leads, if that is the same by whatever way it is reached."""
        marker, mark = "$recursiveAnchor", True
        if keyword == "$dynamicRef":
            marker, mark = "$dynamicAnchor", location.value[keyword].partition("#")[2]
        if target.keywords.get(marker) != mark:
            return target
        if (marker, mark) not in self._marked:
            self._marked[marker, mark] = [
                other for other in self._everything if other.keywords.get(marker) == mark
            ]
        rivals = self._marked[marker, mark]
        for rival in rivals:
            if rival is self.root or (rival.resource is self.root and keyword == "$dynamicRef"):
                return rival
        if len(rivals) > 1:
            cause = ", as its target depends on the way by which it is reached"
            raise refusal((keyword, location.pointer), cause, "use a '$ref'")
        return target


def _join(base: str, reference: str) -> str:
    scheme = _SCHEME.match(base)
    try:
        if scheme is None or urlsplit(reference).scheme:
            return urljoin(base, reference)
        # `urljoin` resolves only under the schemes that it knows.
        return scheme[0] + urljoin("http://" + base[scheme.end() :], reference).removeprefix("http://")
    except ValueError:
        return reference
