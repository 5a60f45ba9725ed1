"""The vocabulary and the requests that the benchmarks share.

A file of requests has a JSON object on each line, and may be gzipped. Each has a "name", and either a
"schema" with "tests" of {"valid", "data"}, as in MaskBench, or "samples" of text and one of a "regex",
a "structure", or a "grammar" with its "syntax".
"""

from __future__ import annotations

import functools
import gzip
import json
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

WORKLOAD = Path(__file__).with_name("workload.jsonl")
TEKKEN_FILE = Path(str(files("mistral_common") / "data" / "tekken_240911.json"))
WARM_UP = "[a-z]+ [^,]*, [0-9]+"  # Run first, so that no pattern pays for preparing the vocabulary.
KINDS = "schema", "regex", "grammar", "structure"


class Line(NamedTuple):
    name: str
    kind: str
    source: str  # As a client would send it, so a schema or a structure is JSON text.
    texts: list[str]  # Valid outputs.
    syntax: str = "gbnf"  # Of a grammar.


@functools.cache
def tekken() -> Any:
    """Mistral's tokenizer of 131,072 tokens."""
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    return Tekkenizer.from_file(TEKKEN_FILE)


def encode(text: str) -> list[int]:
    return list(tekken().encode(text, bos=False, eos=False))


def read_lines(path: Path = WORKLOAD, kind: str | None = None) -> Iterator[Line]:
    """The lines that have a valid text, of one kind or of all."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as rows:
        for number, row in enumerate(rows, 1):
            if not row.strip():
                continue
            try:
                line = _parse(json.loads(row))
            except (ValueError, KeyError, TypeError) as error:
                raise SystemExit(
                    f"Line {number} of {path} is no request: {error!r}. benchmarks/inputs.py has the layout."
                ) from None
            if line.texts and kind in (None, line.kind):
                yield line


def _parse(row: dict[str, Any]) -> Line:
    kind = next((kind for kind in KINDS if kind in row), "schema")
    source = row[kind] if kind in ("regex", "grammar") else json.dumps(row[kind])
    documents = [test["data"] for test in row.get("tests", ()) if test["valid"]]
    texts = row.get("samples") or [json.dumps(document, ensure_ascii=False) for document in documents]
    return Line(row["name"], kind, source, [text for text in texts if text], row.get("syntax", "gbnf"))
