"""The subschemas of one document: their drafts, their base URIs and their names."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Collection
from copy import copy
from decimal import Decimal
from typing import Any

from tokendex.concurrency import cached_property
from tokendex.frontends.schema.keywords import HOLD_DEFINITIONS, HOLD_MAPS, HOLD_SCHEMAS
from tokendex.frontends.schema.logic import Formula, schema_error
from tokendex.frontends.schema.uris import is_absolute, join

UNDECLARED = 9999  # Stands for 2020-12 together with the older spellings.
RECURSIVE = "#"  # The name of a `$recursiveAnchor`. No `$dynamicAnchor` can have it.
_DRAFTS = {
    **{f"http://json-schema.org/draft-0{draft}/schema": draft for draft in (3, 4, 6, 7)},
    "https://json-schema.org/draft/2019-09/schema": 2019,
    "https://json-schema.org/draft/2020-12/schema": 2020,
}
_INDEX = re.compile("0|[1-9][0-9]{0,9}")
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
_decode = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal).decode

# For each dynamic anchor's name, the schema that has it in the outermost resource on the way here.
Scope = frozenset[tuple[str, "Location"]]


def _escaped(step: str) -> str:
    return step.replace("~", "~0").replace("/", "~1")


class Location:
    """A value of a document that may be read as a schema.

    Where references are dynamic, a schema's meaning depends on its scope, so it has a location for each.
    """

    __slots__ = (
        *("document", "draft", "formula", "keywords", "outer", "parts"),
        *("pointer", "resource", "scope", "subschemas", "uri", "value"),
    )

    def __init__(self, value: Any, pointer: str, document: Document, outer: Location | None) -> None:
        self.value, self.pointer, self.document = value, pointer, document
        self.outer = outer
        self.draft: int = outer.draft if outer else document.draft
        self.uri: str = outer.uri if outer else document.uri
        self.resource: Location = outer.resource if outer else self  # What "#" stands for here.
        self.scope: Scope | None = None
        self.subschemas: dict[str, list[Location]] = {}  # By keyword, once they are resolved.
        self.keywords: dict[str, Any] = {}  # Those in force.
        self.parts: dict[str, Formula] = {}  # What each keyword demands.
        self.formula: Formula | None = None

    def child(self, *path: str | int) -> Location:
        """The location at a path that exists."""
        value, pointer = self.value, self.pointer
        for step in path:
            value, pointer = value[step], f"{pointer}/{_escaped(str(step))}"
        return self._below(value, pointer)

    def _below(self, value: Any, pointer: str) -> Location:
        document = self.document
        location = document.locations.get(pointer) or document.locate(value, pointer, self)
        return location if self.scope is None else document.enter(location, self.scope)

    def held(self, keyword: str) -> list[Location]:
        """The schemas that one of its keywords holds."""
        argument, pointer = self.value[keyword], f"{self.pointer}/{keyword}"
        if keyword in HOLD_SCHEMAS:
            if isinstance(argument, list):
                return [self._below(value, f"{pointer}/{index}") for index, value in enumerate(argument)]
            return [self._below(argument, pointer)]
        if keyword in HOLD_MAPS and isinstance(argument, dict):
            if keyword == "dependencies":
                argument = [name for name in argument if type(argument[name]) is not list]
            return [self.child(keyword, name) for name in argument]
        return []

    def properties(self) -> list[Location]:
        """As `held` does. But most have only a `type`, and the first of those stands for its equals."""
        if type(argument := self.value["properties"]) is not dict:
            return []
        found, by_type = [], self.document.by_type[self.draft]
        for key, value in argument.items():
            names = value.get("type") if type(value) is dict and len(value) == 1 else None
            if type(names) is not str:
                names = tuple(map(str, names)) if type(names) is list else None
            if (location := by_type.get(names)) is None:
                location = self._below(value, f"{self.pointer}/properties/{_escaped(key)}")
                if names:
                    by_type[names] = location
            found.append(location)
        return found

    def follow(self, pointer: str) -> Location | None:
        location = self
        for escaped in pointer.split("/")[1:]:
            step, value = escaped.replace("~1", "/").replace("~0", "~"), location.value
            if isinstance(value, dict) and step in value:
                location = location.child(step)
            elif isinstance(value, list) and _INDEX.fullmatch(step) and int(step) < len(value):
                location = location.child(int(step))
            else:
                return None
        return location

    def identifier(self) -> str:
        """What its `$id` says before any "#"."""
        source = self.value if self.outer is None else self.keywords
        name = source.get("id" if self.draft < 6 else "$id")
        return name.partition("#")[0] if isinstance(name, str) else ""

    def names_draft(self) -> bool:
        """Whether it or a schema around it does, even by a URI that is not quite the draft's own."""
        location: Location | None = self
        while location is not None:
            value = location.value
            if isinstance(value, dict) and "json-schema.org/draft" in str(value.get("$schema")):
                return True
            location = location.outer
        return False

    def keywords_of_later_drafts(self) -> list[str]:
        later = _LATER[self.draft]
        return [] if later.isdisjoint(self.value) else [word for word in self.value if word in later]


class Document:
    def __init__(
        self,
        text: str,
        ignored: Collection[str],
        contested: Collection[str],
        name: str = "",
        draft: int = UNDECLARED,
    ) -> None:
        """The schema itself has no name. The draft holds unless the document declares one.

        A scope holds only the dynamic anchors whose names are `contested`.
        """
        self.name, self.draft, self._contested = name, draft, contested
        self.uri = name if name and is_absolute(name) else ""
        self.by_type: defaultdict[int, dict[object, Location]] = defaultdict(dict)  # For each draft.
        self.locations: dict[str, Location] = {}  # By pointer, with no scope.
        self.scoped: dict[tuple[Location, Scope], Location] = {}
        self._scopes: dict[tuple[Location, Scope], Scope] = {}  # Within a resource, by that outside it.
        self._ignored = frozenset(ignored)
        self._skipped = {each: later | self._ignored for each, later in _LATER.items()} if ignored else _LATER
        try:
            value = _decode(text)
        except (ValueError, ArithmeticError) as error:
            raise schema_error(("", f"{name}#"), f"is not JSON: {error}", remedy="Mend its text") from None
        self.root = self.locate(value, f"{name}#", None)

    def locate(self, value: Any, pointer: str, outer: Location | None) -> Location:
        location = self.locations[pointer] = Location(value, pointer, self, outer)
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
        if ("$id" in value or "id" in value) and (uri := location.identifier()):
            location.uri, location.resource = join(location.uri, uri), location
        return location

    def enter(self, location: Location, scope: Scope) -> Location:
        """A location with no scope, as it is reached from within one."""
        if anchors := self.dynamic_anchors.get(location.resource):
            if (key := (location.resource, scope)) not in self._scopes:
                own = {name: anchor for name, anchor in anchors.items() if name in self._contested}
                inner = frozenset((own | dict(scope)).items())
                self._scopes[key] = inner if len(inner) > len(scope) else scope
            scope = self._scopes[key]
        if (location, scope) not in self.scoped:
            entered = self.scoped[location, scope] = copy(location)
            entered.scope, entered.subschemas, entered.parts = scope, {}, {}
        return self.scoped[location, scope]

    @cached_property
    def _everything(self) -> list[Location]:
        found = [self.root]
        for location in found:
            for keyword, argument in location.value.items() if isinstance(location.value, dict) else ():
                if keyword in HOLD_DEFINITIONS and isinstance(argument, dict):
                    found += [location.child(keyword, name) for name in argument]
                else:
                    found += location.held(keyword)
        return [location for location in found if isinstance(location.value, dict)]

    @cached_property
    def dynamic_anchors(self) -> dict[Location, dict[str, Location]]:
        """By resource and name."""
        anchors: dict[Location, dict[str, Location]] = {}
        for location in self._everything:
            if isinstance(name := location.keywords.get("$dynamicAnchor"), str):
                anchors.setdefault(location.resource, {}).setdefault(name, location)
            if location.keywords.get("$recursiveAnchor") is True and location.resource is location:
                anchors.setdefault(location, {})[RECURSIVE] = location
        return anchors

    @cached_property
    def named(self) -> dict[tuple[str, str], Location]:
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
                    uri = location.uri if location.resource is location else join(location.uri, uri)
                    named.setdefault((uri, anchor), location)
        return named
