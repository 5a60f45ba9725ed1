"""Arguments that have a tag each, such as `<parameter=days>3</parameter>`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tokendex.structures.chat.parse.brackets import json_value, python_value
from tokendex.structures.chat.parse.doubts import Doubt, settle
from tokendex.structures.chat.parse.stream import Malformed, Reading, Stream
from tokendex.structures.chat.parse.value_types import FREE_TEXT, ValueTypes, type_name

_MOST_DEPTH = 200  # Each level is a generator that every chunk passes through.


class Elements:
    def __init__(self, stream: Stream, marks: Mapping[str, Any]) -> None:
        self._stream, self._marks = stream, marks
        openings: dict[str, str] = marks["openings"]
        self._names_types = openings["string"] != openings["number"]
        self._type_of = {opening: name for name, opening in openings.items()}
        gaps = ("", "\n") if marks["has_key_tag"] else ("",)
        self._after_keys = {marks["after_key"] + gap + each: each for gap in gaps for each in self._type_of}
        self._unescaped = {escape: char for char, escape in marks["escapes"].items()}
        self._doubts: list[Doubt] = []

    def arguments(self, schema: object) -> Reading[dict[str, Any]]:
        arguments = yield from self._members(ValueTypes(schema, schema), 0)
        settle(arguments, self._doubts, schema)
        return arguments

    def _members(self, types: ValueTypes, depth: int) -> Reading[dict[str, Any]]:
        members: dict[str, Any] = {}
        while found := (yield from self._key()):
            key, opening = found
            members[key] = yield from self._value(members, key, opening, types.member(key), depth)
        return members

    def _key(self) -> Reading[tuple[str, str] | None]:
        """The next member's key and the opening of its value, if a member is next."""
        stream, before = self._stream, self._marks["before_key"]
        if self._marks["marker"] and (yield from stream.ahead((("", "\n"), (f"{before}/",)))):
            return None
        if not (yield from stream.skip((("", "\n"), (before,)))):
            return None
        key, after = yield from stream.through(tuple(self._after_keys))
        if self._unescaped:
            key = re.sub("|".join(self._unescaped), lambda found: self._unescaped[found[0]], key)
        return key, self._after_keys[after]

    def _value(
        self, holder: Any, place: int | str, opening: str, types: ValueTypes, depth: int
    ) -> Reading[Any]:
        kind = self._type_of[opening] if self._names_types else None
        if depth > _MOST_DEPTH:
            raise Malformed
        value = None
        if self._marks["before_item"] and kind in (None, "array", "object"):
            value = yield from self._children(kind, types, depth + 1)
        key = place if isinstance(place, str) else "item"
        closing = self._marks["closing"] + f"{key}>" * bool(self._marks["marker"])
        text, _ = yield from self._stream.through((closing,))
        if value is not None:
            if text:
                raise Malformed
            return value
        if self._marks["is_padded"]:
            text = text.removeprefix("\n").removesuffix("\n")
        names = types.names()
        value = self._typed(text, kind, names)
        if kind is None and "string" in names and not isinstance(value, str):
            self._doubts.append(Doubt(holder, place, text))
        return value

    def _children(self, kind: str | None, types: ValueTypes, depth: int) -> Reading[Any]:
        """An array or an object of nested tags, or None where the value is text."""
        stream, before = self._stream, self._marks["before_item"]
        if kind == "array" or (kind is None and "array" in types.names()):
            items: list[Any] = []
            while (yield from stream.ahead(((before,), tuple(self._type_of)))):
                stream.take(len(before))
                _, opening = yield from stream.through(tuple(self._type_of))
                items.append(
                    (yield from self._value(items, len(items), opening, types.item(len(items)), depth))
                )
            if items or kind:
                return items
        members = yield from self._members(types, depth)
        return members if members or kind else None

    def _typed(self, text: str, kind: str | None, names: frozenset[str]) -> Any:
        if kind not in (None, "string"):
            return self._literal(text)
        if kind is None and names - {"string", FREE_TEXT}:
            if self._marks["before_item"] and not text and names & {"array", "object"}:
                return [] if "array" in names else {}
            with suppress(Malformed):
                value = self._literal(text)
                if not isinstance(value, str) and (type_name(value) in names or "string" not in names):
                    return value
        before, after = self._marks.get("wrapper") or ("", "")
        is_wrapped = FREE_TEXT in names and text.startswith(before) and text[len(before) :].endswith(after)
        return text[len(before) : len(text) - len(after)] if is_wrapped else text

    def _literal(self, text: str) -> Any:
        return python_value(text) if self._marks["has_python_words"] else json_value(text)
