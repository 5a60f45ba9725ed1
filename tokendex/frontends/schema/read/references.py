"""Where references lead, within the schema and among the documents that came with it. Nothing is fetched."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import unquote

from tokendex.errors import SchemaError
from tokendex.frontends.schema.keywords import REFERENCES
from tokendex.frontends.schema.logic import Formula, Place, malformed, schema_error
from tokendex.frontends.schema.read.document import RECURSIVE, Document, Location
from tokendex.frontends.schema.uris import document_name, is_absolute, is_relative_path, join

_DYNAMIC = re.compile(r'"\$(?:dynamic|recursive)(Anchor|Ref)":(true|"(?:[^"\\]|\\.)*+")')


class Resolver:
    def __init__(self, text: str, documents: Mapping[str, str], ignored: Collection[str]) -> None:
        """A document's text is parsed when a reference first needs it."""
        self._texts, self._ignored = dict(documents), ignored
        self._contested = _contested_anchors("".join((text, *documents.values())))
        self._main = Document(text, ignored, self._contested)
        self._documents: dict[str, Document] = {}
        self._resolved: dict[tuple[Location, str], Location] = {}
        self._named: dict[tuple[str, str], Location] = {}  # In the documents that were searched so far.
        self._searched = 0
        self.root = self._main.root
        if self._contested:
            self.root = self._main.enter(self.root, frozenset())

    def subschemas(self, location: Location, keyword: str) -> list[Location]:
        """The schemas that one of the location's keywords holds, or refers to."""
        if (found := location.subschemas.get(keyword)) is None:
            if keyword == "properties":
                found = location.properties()
            elif keyword == "additionalProperties" and location.value[keyword] is False:
                found = []  # It is common, and there is nothing to read in it.
            else:
                found = [self._target(location, keyword)] if keyword in REFERENCES else location.held(keyword)
            location.subschemas[keyword] = found
        return found

    def formulas(self) -> dict[str, Formula]:
        """Of the schemas that were read, by pointer."""
        return {
            location.pointer: location.formula
            for document in (self._main, *self._documents.values())
            for location in (*document.locations.values(), *document.scoped.values())
            if location.formula
        }

    def close(self) -> None:
        """Breaks the locations' cycles, so that they go at once and not at some later collection."""
        for document in self._main, *self._documents.values():
            for location in *document.locations.values(), *document.scoped.values():
                del location.document, location.resource, location.subschemas

    def _target(self, location: Location, keyword: str) -> Location:
        reference = location.value[keyword]
        if not isinstance(reference, str):
            raise malformed((keyword, location.pointer), "a URI", reference)
        if (key := (location.resource, reference)) not in self._resolved:
            self._resolved[key] = self._resolve(location, keyword, reference)
        target = self._resolved[key]
        if location.scope is None:
            return target
        if keyword != "$ref":
            name = RECURSIVE if keyword == "$recursiveRef" else unquote(reference.partition("#")[2])
            if target.document.dynamic_anchors.get(target.resource, {}).get(name) is target:
                target = dict(location.scope).get(name, target)
        return target.document.enter(target, location.scope)

    def _resolve(self, location: Location, keyword: str, reference: str) -> Location:
        uri, _, fragment = reference.partition("#")
        fragment = unquote(fragment)
        resource = next(filter(None, self._resources(location, uri)), None) if uri else location.resource
        if resource is None:
            name = document_name(_from_document(location, uri), location.document.name)
            raise self._missing((keyword, location.pointer), f"points to another document, {uri!r}", name)
        if fragment and not fragment.startswith("/"):
            target = resource.document.named.get((resource.uri, fragment))
        else:
            # Many schemas give each part an id, and still mean the whole document by "#".
            target = resource.follow(fragment) or (None if uri else location.document.root.follow(fragment))
        if target is None:
            holder = f"the document {resource.document.name!r}" if resource.document.name else "the schema"
            cause = f"names {reference!r}, which {holder} does not hold"
            raise schema_error((keyword, location.pointer), cause, remedy="Add it, or correct the reference")
        return target

    def _missing(self, place: Place, cause: str, name: str) -> SchemaError:
        return schema_error(
            place,
            f"{cause}, and tokendex fetches nothing",
            remedy=f"Pass it as documents={{{json.dumps(name, ensure_ascii=False)}: ...}}",
            client_remedy='Copy it into the schema, under "$defs"',
        )

    def _resources(self, location: Location, reference: str) -> Iterator[Location | None]:
        """What a reference may mean, best first. An `$id` on the web does not hide the files beside it."""
        uri, document = join(location.uri, reference), location.document
        yield document.named.get((uri, ""))
        if is_absolute(uri):
            yield self._open(document_name(uri))
        yield self._beside(document, _from_document(location, reference))
        yield self._main.named.get((uri, ""))
        yield self._named_elsewhere().get((uri, ""))

    def _named_elsewhere(self) -> Mapping[tuple[str, str], Location]:
        if self._searched < len(self._texts):
            for root in filter(None, map(self._open, list(self._texts)[self._searched :])):
                for key, location in root.document.named.items():
                    self._named.setdefault(key, location)
            self._searched = len(self._texts)
        return self._named

    def _beside(self, document: Document, reference: str) -> Location | None:
        return self._open(document_name(reference, document.name))

    def _open(self, name: str) -> Location | None:
        if name not in self._texts:
            return None
        if name not in self._documents:
            self._documents[name] = Document(
                self._texts[name], self._ignored, self._contested, name, self.root.draft
            )
        return self._documents[name].root


def _contested_anchors(texts: str) -> frozenset[str]:
    """The names that a dynamic reference asks for and that several anchors have. Only they need a scope."""
    if 'Anchor"' not in texts:
        return frozenset()
    anchors, asked = Counter[str](), {RECURSIVE}
    for kind, argument in _DYNAMIC.findall(texts):
        name = RECURSIVE if argument == "true" else json.loads(argument)
        if kind == "Anchor":
            anchors[name] += 1
        else:
            asked.add(unquote(name.partition("#")[2]))
    return frozenset(name for name in asked if anchors[name] > 1)


def _from_document(location: Location, reference: str) -> str:
    """The reference as its document's root would write it. A relative `$id` in between moves its base."""
    resource = location.resource
    while resource.outer is not None and is_relative_path(reference):
        if not is_relative_path(base := resource.identifier()):
            break
        reference, resource = posixpath.join(posixpath.dirname(base), reference), resource.outer.resource
    return reference
