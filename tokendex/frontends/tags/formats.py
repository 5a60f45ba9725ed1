"""From a structure's canonical text to an expression. Each type of format has a method of its name."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tokendex.frontends.expression import (
    EMPTY,
    NOTHING,
    Builder,
    Expr,
    SpecialTokens,
    text_before,
    text_without,
)
from tokendex.frontends.tags.contents import Contents, LinkSchema, as_arguments
from tokendex.frontends.tags.fields import NO_TAG, Value, structure_error
from tokendex.frontends.tags.tokens import Tokens

_WORK_OF_FORMAT = 10
_CONTENTS = frozenset({"json_schema", "qwen_xml_parameter", "regex", "grammar"})
_COUNTS = {"optional": (0, 1), "plus": (1, None), "star": (0, None)}


class _Ends(NamedTuple):
    """Those of the tag around a format, at which its free text stops."""

    texts: Sequence[str] = ()
    tokens: Sequence[int] = ()


class _Tag(NamedTuple):
    begin: Value  # A string, or a token's format.
    rest: Expr


def translate(
    builder: Builder, text: str, options: Mapping[str, object], specials: SpecialTokens, link: LinkSchema
) -> tuple[Expr, tuple[str, ...]]:
    builder.spend(len(text) // 64)
    contents = Contents(builder, options, specials, link)
    try:
        root = _Formats(builder, specials, contents).structure(Value(json.loads(text), "#"))
    except RecursionError:
        raise structure_error("#", "nests its formats hundreds deep", remedy="Flatten it") from None
    return root, tuple(contents.notes)


class _Formats:
    def __init__(self, builder: Builder, specials: SpecialTokens, contents: Contents) -> None:
        self._builder, self._specials, self._contents = builder, specials, contents
        self._tokens = Tokens(builder, specials)
        self._string_ends: dict[str, tuple[Expr, _Ends]] = {}

    def structure(self, root: Value) -> Expr:
        if root.raw.get("type", "structural_tag") != "structural_tag" or not (
            root.has("format") or root.has("structures")
        ):
            raise structure_error("#", "is no structural tag", **NO_TAG)
        if root.has("format"):
            return self._format(root.with_fields({"format"}, "a structural tag").field("format"), _Ends())
        tags = []
        root.with_fields({"structures", "triggers"}, "the older form")
        for item in root.field("structures").items():
            item.with_fields({"begin", "schema", "end"}, "one of the older form's structures")
            end, _ = self._end(item.field("end"))
            begin, schema = item.field("begin"), self._contents.schema(item.field("schema"))
            tags.append(_Tag(begin, self._builder.concat(schema, end)))
        return _dispatched(self._builder, self._by_trigger(root.field("triggers"), tags), (), loops=True)

    def _format(self, format: Value, ends: _Ends) -> Expr:
        self._builder.spend(_WORK_OF_FORMAT)
        kind = format.format_type()
        texts: Expr
        if kind in _CONTENTS:
            texts = getattr(self._contents, kind)(format)
        elif kind in _COUNTS:
            texts = self._builder.repeat(self._format(format.field("content"), ends), *_COUNTS[kind])
        else:
            texts = getattr(self, f"_{kind}")(format, ends)
        return texts

    def _const_string(self, format: Value, ends: _Ends) -> Expr:
        return self._specials.literal(self._builder, format.field("value").text())

    def _any_text(self, format: Value, ends: _Ends) -> Expr:
        if format.has("max_tokens"):
            cause = "has 'max_tokens', which cannot be enforced on text"
            format.fail(cause, "Use 'max_chars', or the type any_tokens")
        most = format.field("max_chars").count() if format.has("max_chars") else None
        return _free_text(self._builder, self._excludes(format, ends), most)

    def _excludes(self, format: Value, ends: _Ends) -> set[str]:
        tokens = [*self._tokens.all_ids(format.field("exclude_tokens", [])), *ends.tokens]
        return {*format.field("excludes", []).words(), *ends.texts, *self._tokens.texts(tokens, format)}

    def _token(self, format: Value, ends: _Ends) -> Expr:
        return self._tokens.any_of(self._tokens.ids(format.field("token")))

    def _exclude_token(self, format: Value, ends: _Ends) -> Expr:
        return self._specials.any_but(
            self._builder, [*self._tokens.all_ids(format.field("exclude_tokens", [])), *ends.tokens]
        )

    def _any_tokens(self, format: Value, ends: _Ends) -> Expr:
        most = format.field("max_tokens").count() if format.has("max_tokens") else None
        return self._builder.repeat(self._exclude_token(format, ends), 0, most)

    def _elements(self, format: Value, ends: _Ends) -> list[Expr]:
        return [self._format(each, ends) for each in format.field("elements").items(may_be_empty=False)]

    def _sequence(self, format: Value, ends: _Ends) -> Expr:
        return self._builder.sequence(self._elements(format, ends))

    def _or(self, format: Value, ends: _Ends) -> Expr:
        return self._builder.choice(self._elements(format, ends))

    def _repeat(self, format: Value, ends: _Ends) -> Expr:
        least, most = format.field("min").count(), format.field("max").count(-1)
        if 0 <= most < least:
            format.fail("has a 'max' below its 'min'", "Raise it, or write -1 for no bound")
        return self._builder.repeat(
            self._format(format.field("content"), ends), least, None if most < 0 else most
        )

    def _tag(self, format: Value, ends: _Ends) -> Expr:
        return self._any_tag([self._read_tag(format, ends)])

    def _read_tag(self, format: Value, outer: _Ends) -> _Tag:
        end, ends = self._end(format.field("end"))
        content = self._format(as_arguments(format.field("content")), ends if any(ends) else outer)
        return _Tag(format.field("begin"), self._builder.concat(content, end))

    def _end(self, end: Value) -> tuple[Expr, _Ends]:
        if type(end.raw) is dict:
            ids = self._named_by(end)
            return self._tokens.any_of(ids), _Ends((), ids)
        if type(end.raw) is str and end.raw in self._string_ends:
            return self._string_ends[end.raw]
        texts = [each.text() for each in (end.items(may_be_empty=False) if type(end.raw) is list else [end])]
        found = (
            self._specials.literals(self._builder, [(text, EMPTY) for text in texts]),
            _Ends([*filter(None, texts)]),
        )
        if type(end.raw) is str:
            self._string_ends[end.raw] = found
        return found

    def _named_by(self, token: Value) -> list[int]:
        token.format_type("token")
        return self._tokens.ids(token.field("token"))

    def _tags(self, format: Value, ends: _Ends) -> list[_Tag]:
        tags = format.field("tags").items(may_be_empty=False)
        return [self._read_tag(tag, ends) for tag in tags if tag.format_type("tag")]

    def _any_tag(self, tags: Sequence[_Tag]) -> Expr:
        builder, literals = self._builder, []
        by_token: dict[Expr, list[Expr]] = {}
        for begin, rest in tags:
            if type(begin.raw) is dict:
                by_token.setdefault(self._tokens.any_of(self._named_by(begin)), []).append(rest)
            else:
                literals.append((begin.text(), rest))
        whole = [builder.concat(token, builder.choice(rests)) for token, rests in by_token.items()]
        return builder.choice([self._specials.literals(builder, literals), *whole])

    def _tags_with_separator(self, format: Value, ends: _Ends) -> Expr:
        builder, tags = self._builder, self._any_tag(self._tags(format, ends))
        more = builder.repeat(
            self._specials.literal(builder, format.field("separator").text(), tags), 0, None
        )
        some = tags if format.field("stop_after_first", False).flag() else builder.concat(tags, more)
        return some if format.field("at_least_one", False).flag() else builder.optional(some)

    def _triggered_tags(self, format: Value, ends: _Ends) -> Expr:
        return self._triggered(
            format, self._by_trigger(format.field("triggers"), self._tags(format, ends)), ends
        )

    def _by_trigger(self, triggers: Value, tags: Sequence[_Tag]) -> dict[str, Expr]:
        groups: dict[str, list[_Tag]] = {trigger: [] for trigger in triggers.words()}
        self._builder.spend(len(groups) * len(tags) // 8)
        for tag in tags:
            if len(own := list(filter(tag.begin.text().startswith, groups))) != 1:
                cause = f"starts with {len(own) or 'none'} of the triggers"
                tag.begin.fail(cause, "Give each tag exactly one trigger that its 'begin' starts with")
            groups[own[0]].append(tag)
        return {trigger: self._any_tag(group) for trigger, group in groups.items()}

    def _token_triggered_tags(self, format: Value, ends: _Ends) -> Expr:
        triggers = self._tokens.all_ids(format.field("trigger_tokens"))
        groups: dict[str, list[_Tag]] = {self._text_of(token, format): [] for token in triggers}
        for tag in self._tags(format, ends):
            if (token := self._named_by(tag.begin)[0]) not in triggers:
                tag.begin.fail("is none of the 'trigger_tokens'", "Add it to them")
            groups[self._text_of(token, format)].append(tag)
        return self._triggered(format, {text: self._any_tag(group) for text, group in groups.items()}, ends)

    def _text_of(self, trigger: int, place: Value) -> str:
        return "".join(self._tokens.texts([trigger], place))

    def _triggered(self, format: Value, starts: Mapping[str, Expr], ends: _Ends) -> Expr:
        builder, loops = self._builder, not format.field("stop_after_first", False).flag()
        texts = _dispatched(builder, starts, self._excludes(format, ends), loops=loops)
        if not format.field("at_least_one", False).flag():
            return texts
        return builder.concat(builder.choice(starts.values()), texts if loops else EMPTY)

    def _token_dispatch(self, format: Value, ends: _Ends) -> Expr:
        return self._dispatch(format, ends, by_token=True)

    def _dispatch(self, format: Value, ends: _Ends, *, by_token: bool = False) -> Expr:
        """Unlike other free text, theirs stops only at their own excludes."""
        starts: dict[str, Expr] = {}
        for rule in format.field("rules").items():
            if len(pair := list(rule.items())) != 2:
                rule.expect("a trigger and a format")
            content = self._format(pair[1], ends)
            if by_token:
                ids = self._tokens.ids(pair[0])
                trigger = self._text_of(ids[0], pair[0])
                texts = self._builder.concat(self._tokens.any_of(ids), content)
            else:
                trigger = pair[0].text(may_be_empty=False)
                texts = self._specials.literal(self._builder, trigger, content)
            starts[trigger] = self._builder.choice((starts.get(trigger, NOTHING), texts))
        excludes = self._excludes(format, _Ends())
        return _dispatched(self._builder, starts, excludes, loops=format.field("loop", True).flag())


def _free_text(builder: Builder, excludes: Collection[str], most: int | None = None) -> Expr:
    """It is a rule of its own, so the indexes that have it share its costly partial masks."""
    return builder.rule(text_without(builder, excludes, 0, most))


def _dispatched(builder: Builder, starts: Mapping[str, Expr], excludes: Collection[str], loops: bool) -> Expr:
    """Free text in which a trigger starts its texts in `starts`. Unless it loops, it ends after one."""
    words = {*starts, *excludes} - {""}
    calls = builder.choice(
        [
            builder.concat(builder.rule(text_before(builder, trigger, words)), texts)
            for trigger, texts in starts.items()
            if not any(word in trigger[:-1] for word in words)  # That word would come first.
        ]
    )
    rest = _free_text(builder, words)
    return builder.concat(builder.repeat(calls, 0, None), rest) if loops else builder.choice((calls, rest))
