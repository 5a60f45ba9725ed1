"""The documents that a schema reaches by relative references, for a caller that has them in files."""

import os
import shlex
from collections.abc import Callable, Collection, Mapping
from urllib.parse import unquote

from tokendex.errors import SchemaError
from tokendex.frontends.schema.keywords import APPLICATORS
from tokendex.frontends.schema.logic import Place, schema_error
from tokendex.frontends.schema.options import named_documents
from tokendex.frontends.schema.read.document import Document, Location
from tokendex.frontends.schema.read.references import Resolver
from tokendex.frontends.schema.uris import document_name, is_relative_path


class Neighbours(Resolver):
    def __init__(
        self,
        text: str,
        path: str,
        files: Mapping[str, str],
        ignored: Collection[str],
        read: Callable[[str], str],
    ) -> None:
        files = named_documents(files)
        super().__init__(text, {name: read(file) for name, file in files.items()}, ignored)
        self._paths, self._read = {"": path, **files}, read
        self._errors: list[SchemaError] = []  # For the documents that are missing so far.

    def documents(self) -> dict[str, str]:
        """Their texts. A fault within one of them is left for the compile to name."""
        count = -1
        while count < len(self._texts):  # A document that came late may have an `$id` that was missed.
            count, self._errors = len(self._texts), []
            self._visit_all()
        if self._errors:
            raise self._errors[0]
        return self._texts

    def _visit_all(self) -> None:
        pending, seen = [self._main.root], {self._main.root}
        for location in pending:
            found = list(location.document.dynamic_anchors.get(location.resource, {}).values())
            for keyword in filter(APPLICATORS.__contains__, location.keywords):
                try:
                    found += self.subschemas(location, keyword)
                except SchemaError:
                    continue
            pending += [each for each in dict.fromkeys(found) if each not in seen]
            seen.update(found)

    def _missing(self, place: Place, cause: str, name: str) -> SchemaError:
        problem = "there is no such file" if is_relative_path(name) else "tokendex fetches nothing"
        flag = f"--documents {shlex.quote(f'{name}=FILE')}"
        remedy = f"Correct the reference, or name a file for it: {flag}, or 'documents' in a manifest"
        self._errors.append(schema_error(place, f"{cause}, and {problem}", remedy=remedy))
        return self._errors[-1]

    def _beside(self, document: Document, reference: str) -> Location | None:
        name = document_name(reference, document.name)
        if name not in self._texts and is_relative_path(reference):
            path = os.path.join(os.path.dirname(self._paths[document.name]), unquote(reference))
            if os.path.isfile(path):
                self._paths[name], self._texts[name] = path, self._read(path)
        return self._open(name)
