"""How each family of models writes a turn. Each function gives the format of a whole turn."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from tokendex.errors import SchemaError
from tokendex.structures.tags import (
    Format,
    any_text,
    either,
    json_schema,
    optional,
    plus,
    regex,
    separated,
    sequence,
    star,
    tag,
    token,
)

_THINK, _MISTRAL_THINK = ("<think>", "</think>"), ("[THINK]", "[/THINK]")
_MISTRAL_ID = "[a-zA-Z0-9]{9}"


class Turn(NamedTuple):
    """What a turn may hold, in any format."""

    schemas: Mapping[str, object]
    may_answer: bool
    may_call: bool
    parallel: bool
    reasoning: bool | Literal["open"]
    any_order: bool

    def arguments(self, name: str, style: str = "json") -> Format:
        return json_schema(
            self.schemas[name], style=style, any_order=self.any_order, one_line=style == "json"
        )

    def bare_names(self, delimiters: str) -> list[str]:
        """For a format that has no way to escape what would end a name."""
        for name in self.schemas:
            if found := re.search(delimiters, name):
                raise SchemaError(
                    f"This format cannot write {found[0]!r} in the name {name!r:.80}",
                    remedy="Rename the tool",
                )
        return list(self.schemas)


def hermes(turn: Turn) -> Format:
    calls = [
        tag(f'<tool_call>\n{{"name": {_quoted(name)}, "arguments": ', turn.arguments(name), "}\n</tool_call>")
        for name in turn.schemas
    ]
    return _text_then(turn, _on_lines(turn, calls), _THINK, "<tool_call>", "</tool_call>")


def qwen_xml(turn: Turn) -> Format:
    calls = [
        tag(
            f"<tool_call>\n<function={name}>\n", turn.arguments(name, "qwen_xml"), "</function>\n</tool_call>"
        )
        for name in turn.bare_names(r"[<>\r\n]")
    ]
    markers = "<tool_call>", "</tool_call>", "<function="  # Parsers take the last for a call even alone.
    return _text_then(turn, _on_lines(turn, calls), _THINK, *markers)


def mistral(turn: Turn) -> Format:
    call_id = sequence("[CALL_ID]", regex(_MISTRAL_ID))  # Only version 11 writes it.
    calls = [
        tag(f"[TOOL_CALLS]{name}", sequence(optional(call_id), "[ARGS]", turn.arguments(name)), "")
        for name in turn.bare_names(r"\[")
    ]
    return _text_then(turn, separated(calls, "", many=turn.parallel), _MISTRAL_THINK, "[TOOL_CALLS]")


def mistral_json(turn: Turn) -> Format:
    call_id = regex(f'(, "id": "{_MISTRAL_ID}")?')
    calls = [
        tag(f'{{"name": {_quoted(name)}, "arguments": ', sequence(turn.arguments(name), call_id), "}")
        for name in turn.schemas
    ]
    # SentencePiece puts a space before the text that follows a special token.
    listed = sequence("[TOOL_CALLS]", optional(" "), "[", separated(calls, ", ", many=turn.parallel), "]")
    return _text_then(turn, listed, _MISTRAL_THINK, "[TOOL_CALLS]")


def llama3(turn: Turn) -> Format:
    """A message is one call or none. Nothing else marks a call, so an answer cannot begin as one does."""
    calls = [
        tag(f'"name": {_quoted(name)}, "parameters": ', turn.arguments(name), "}") for name in turn.schemas
    ]
    call = sequence(optional("<|python_tag|>"), "{", optional('"type": "function", '), either(*calls))
    markers = "|".join(map(re.escape, ["<|python_tag|>", *_THINK]))
    like_a_call = r'\s*\{.*"(?:parameters|arguments)"\s*:'
    if turn.may_call:  # A model that begins a call in any way is led to a valid one.
        like_a_call += r'|\s+\{|\{(?!")|\{"(?:name|type|function|parameters|arguments)"'
    answer = regex(rf"(?!{like_a_call})(?!.*(?:{markers})).*")
    return _after_thought(turn, _answer_or(turn, answer, call), _THINK)


def harmony(turn: Turn) -> Format:
    """A turn is several messages, and its first call ends it. The prompt has the first one's role."""
    kind = optional(either(" json", " <|constrain|>json", "<|constrain|>json"))
    # The models call from both. Where no thought may begin, to begin one must not force a call.
    channel = either("<|channel|>commentary", *["<|channel|>analysis"] * bool(turn.reasoning))
    calls = [
        sequence(
            either(sequence(channel, f" to=functions.{name}"), sequence(f" to=functions.{name}", channel)),
            kind,
            "<|message|>",
            turn.arguments(name),
        )
        for name in turn.bare_names(r"[<\s]")
    ]
    text = any_text("<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|call|>", "<|return|>")
    rest = sequence(text, "<|end|><|start|>assistant")
    channels = ["analysis"] if turn.reasoning else []
    if turn.may_answer and turn.may_call:
        channels.append("commentary")  # What the model tells the user before a call.
    before = [rest] if turn.reasoning == "open" else []
    if channels:
        before.append(star(sequence(either(*(f"<|channel|>{each}<|message|>" for each in channels)), rest)))
    # An end that is spelt out would need an EOS after it, which OpenAI's parser refuses.
    call = sequence(either(*calls), token("<|call|>"))
    answer = sequence("<|channel|>final", kind, "<|message|>", text, token("<|return|>"))
    return sequence(*before, _answer_or(turn, answer, call))


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _on_lines(turn: Turn, calls: list[Format]) -> Format:
    """Templates differ in the line feeds around calls. If one after a call had to lead to another call, a
    model that ends its turn with one would be made to invent that call."""
    line_feeds = optional(either("\n", "\n\n"))
    call = sequence(separated(calls, "", many=False), line_feeds)
    some = plus(call) if turn.parallel else call
    return some if turn.may_answer else sequence(line_feeds, some)


def _answer_or(turn: Turn, answer: Format, call: Format) -> Format:
    return either(answer, call) if turn.may_answer and turn.may_call else call if turn.may_call else answer


def _text_then(turn: Turn, calls: Format, think: tuple[str, str], *markers: str) -> Format:
    """No marker of a call is free text, even in the thought, so a parser finds only real calls."""
    text = any_text(*markers, *think)
    body = calls if not turn.may_answer else sequence(text, optional(calls)) if turn.may_call else text
    return _after_thought(turn, body, think, *markers)


def _after_thought(turn: Turn, body: Format, think: tuple[str, str], *markers: str) -> Format:
    if not turn.reasoning:
        return body
    rest = any_text(*markers, *think), think[1], regex(r"\n{0,2}")
    return (
        sequence(*rest, body)
        if turn.reasoning == "open"
        else sequence(optional(sequence(think[0], *rest)), body)
    )


FORMATS = {write.__name__: write for write in (hermes, qwen_xml, llama3, mistral, mistral_json, harmony)}
