"""Digests of Python values and functions that are the same in every process."""

from __future__ import annotations

import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import os
import pathlib
import re
import sys
import types
import uuid
from collections.abc import Iterable
from typing import Any

import numpy as np

from tokendex.errors import TokenizerError
from tokendex.index import Index
from tokendex.tokenizers import Vocabulary, VocabularyStore, digest_parts, resolve_vocabulary

# Exact types only: a subclass may carry state that these forms would miss.
_TOLD_BY_REPR = {
    type(None), types.EllipsisType, bool, float, complex, range,
    decimal.Decimal, fractions.Fraction, uuid.UUID, datetime.date, datetime.timedelta, datetime.timezone,
    pathlib.PurePosixPath, pathlib.PureWindowsPath, pathlib.PosixPath, pathlib.WindowsPath,
}  # fmt: skip
_SCALARS = {str, bytes, int, *_TOLD_BY_REPR}
_SEQUENCES = {tuple, list}
_MAPPINGS = {dict, collections.OrderedDict, collections.Counter, types.MappingProxyType}
_HOLD_MORE_THAN_FIELDS = (list, tuple, dict, set, frozenset, str, bytes, int, float)
_TOKENIZER_LIBRARIES = {"transformers", "tokenizers", "tiktoken", "sentencepiece", "mistral_common"}


class Unstable(Exception):
    """A value has no form that is the same in every process. The message says which."""


class Digester:
    """Equal digests mean values of the same types with the same contents."""

    def __init__(self, store: VocabularyStore | None = None) -> None:
        self._store = store
        self._enclosing: list[int] = []

    def digest(self, value: Any) -> bytes:
        if (kind := type(value)) in _SCALARS:
            return digest_parts(kind.__name__.encode(), *self._parts(value))
        value = unmemoised(value)
        if id(value) in self._enclosing:
            return digest_parts(b"cycle %d" % self._enclosing.index(id(value)))
        value = self._vocabulary_if_tokenizer(value)
        self._enclosing.append(id(value))
        try:
            return digest_parts(_text(*_home(type(value))), *self._parts(value))
        except RecursionError:
            raise Unstable("a value that is nested too deeply") from None
        finally:
            self._enclosing.pop()

    def code(self, function: types.FunctionType) -> bytes:
        """A function's file, name and body. Its comments, layout and place in the file do not count."""
        return self.digest((_place(function.__globals__), function.__qualname__, function.__code__))

    def _vocabulary_if_tokenizer(self, value: Any) -> Any:
        libraries = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
        if libraries.isdisjoint(_TOKENIZER_LIBRARIES) or isinstance(value, enum.Enum | dict):
            return value
        if any(kind.__name__ == "ProcessorMixin" for kind in type(value).__mro__):
            return value  # It holds more than a tokenizer, such as the settings for images.
        try:
            return resolve_vocabulary(value, store=self._store)
        except TokenizerError as error:
            raise Unstable(f"an object of type {type(value).__qualname__} ({error})") from error

    def _each(self, values: Iterable[Any]) -> list[bytes]:
        return [self.digest(value) for value in values]

    def _parts(self, value: Any) -> list[bytes]:
        kind = type(value)
        if kind is str:
            return [_text(value)]
        if kind in (bytes, bytearray):
            return [bytes(value)]
        if kind is int:
            return [b"%x" % value]
        if kind in _TOLD_BY_REPR:
            return [_text(repr(value))]
        if kind in _SEQUENCES:
            return self._each(value)
        if kind in _MAPPINGS:  # Order counts: in a schema, it decides the output.
            return self._each(value.items())
        if kind in (set, frozenset):
            return sorted(self._each(value))
        if kind is np.ndarray or isinstance(value, np.generic):
            contents = self.digest(value.tolist()) if value.dtype.hasobject else value.tobytes()
            return [_text(repr(value.dtype), repr(value.shape)), contents]
        if isinstance(value, Index):
            return [value.to_bytes()]
        if isinstance(value, Vocabulary):
            return [_text(value.fingerprint)]
        return self._each(self._contents(value))

    def _contents(self, value: Any) -> Iterable[Any]:
        """The other values that a value is made of."""
        kind = type(value)
        if kind is types.CodeType:
            return [getattr(value, f"co_{field}") for field in _CODE_FIELDS]
        if kind is types.FunctionType:
            cells = [cell_contents(cell) for cell in value.__closure__ or ()]
            return self.code(value), value.__defaults__, value.__kwdefaults__, cells
        if kind is types.MethodType:
            return value.__func__, value.__self__
        if kind is types.BuiltinFunctionType:
            return value.__qualname__, value.__self__
        if kind is functools.partial:
            return value.func, value.args, value.keywords
        if kind is collections.defaultdict:
            return value.default_factory, dict(value)
        if kind in (datetime.datetime, datetime.time):
            return value.isoformat(), value.fold, repr(value.tzinfo)
        if kind is collections.deque:
            return value.maxlen, list(value)
        if kind is slice:
            return value.start, value.stop, value.step
        if kind is re.Pattern:
            return value.pattern, value.flags
        if isinstance(value, types.ModuleType):
            return [value.__name__]
        if isinstance(value, type):
            return _class_contents(value)
        if isinstance(value, enum.Enum):
            return value.name, value.value
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return *zip(kind._fields, value, strict=True), getattr(value, "__dict__", {})
        if dataclasses.is_dataclass(value) and not isinstance(value, _HOLD_MORE_THAN_FIELDS):
            fields = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
            return (fields | getattr(value, "__dict__", {})).items()
        if _is_pydantic_model(kind):
            return vars(value), value.__pydantic_extra__, value.__pydantic_private__, value.model_fields_set
        raise Unstable(f"an object of type {kind.__qualname__}")


_CODE_FIELDS = (
    "code", "consts", "names", "varnames", "freevars", "cellvars", "exceptiontable",
    "argcount", "posonlyargcount", "kwonlyargcount", "flags", "name",
)  # fmt: skip


def cell_contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable is not assigned yet.
        return ...


def unmemoised(value: Any) -> Any:
    """A function under `@cache` counts as the function that it memoises."""
    if isinstance(value, types.FunctionType):
        return getattr(value, "_tokendex_memoised", {}).get(value, value)
    return value


def is_found_by_name(kind: type) -> bool:
    found: Any = sys.modules.get(kind.__module__)
    for name in kind.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is kind


def _class_contents(kind: type) -> list[Any]:
    if _is_pydantic_model(kind):
        try:
            return [*_home(kind), kind.model_json_schema()]  # type: ignore[attr-defined]
        except Exception as error:
            raise Unstable(f"the model {kind.__qualname__}, which has no JSON Schema") from error
    if issubclass(kind, enum.Enum):
        return [*_home(kind), dict(kind.__members__)]
    if not is_found_by_name(kind) and kind not in vars(types).values():
        raise Unstable(f"the class {kind.__qualname__}, which its module does not hold under that name")
    # A dataclass, a named tuple or a TypedDict is often passed for the sake of its fields.
    fields = [inspect.get_annotations(base) for base in kind.__mro__]
    return [*_home(kind), re.sub(r" at 0x[0-9a-fA-F]+", "", repr(fields))]


def _home(kind: type) -> tuple[str, str]:
    """Where a class is defined. Every script is `__main__`, so a script counts by its file."""
    module = kind.__module__
    if module in ("__main__", "__mp_main__"):
        module = _place(getattr(sys.modules.get(module), "__dict__", {}))
    return module, kind.__qualname__


def _place(names: dict[str, Any]) -> str:
    """A module's file, if it has one: two projects may each have a `utils` with the same function in it."""
    file = names.get("__file__")
    return os.path.abspath(file) if isinstance(file, str) else str(names.get("__name__"))


def _is_pydantic_model(kind: type) -> bool:
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and issubclass(kind, pydantic.BaseModel)


def _text(*words: str) -> bytes:
    return " ".join(words).encode("utf-8", "surrogatepass")
