"""From what a user passes as a prompt to its tokens, and to what they say of the text that follows."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from tokendex.errors import TokendexError, UsageError, excerpt
from tokendex.generation.arguments import Tokens, token_array
from tokendex.generation.generator.settings import Settings
from tokendex.generation.runtimes.base import Runtime
from tokendex.structures import thought_tags
from tokendex.tokenizers import Vocabulary, token_table

PromptLike: TypeAlias = "str | Sequence[Mapping[str, Any]] | Tokens"

# For a raw prompt, and for a template that renders no thought.
_USUAL_TAGS = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<seed:think>", "</seed:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
]
_BEGINS_WITH_ITS_TAG = re.compile(r"\W[^<\[]*")
_ROLES = "system", "user", "assistant", "tool"
_END_TOKENS = 32  # Enough to hold a tag and the white space after it.


class Thought(NamedTuple):
    opening: str
    closing: str
    is_open: bool  # The prompt has begun it. Otherwise the model may, with its first token.


class Prompt(NamedTuple):
    ids: list[int]
    thought: Thought | None
    opens_turn: bool  # What follows is a text of its own, and does not go on with the prompt's.
    ends_in_space: bool
    # Whether the text may end inside a token, as "http:" does inside "://". The model then writes the last
    # token again, or a longer one.
    may_heal: bool


def read_prompt(runtime: Runtime, given: Any, settings: Settings) -> Prompt:
    if isinstance(given, str) and runtime.template and not settings.raw:
        given = [{"role": "user", "content": given}]
    is_chat = isinstance(given, list | tuple) and any(isinstance(item, Mapping) for item in given)
    if is_chat or isinstance(given, str):
        text = _rendered(runtime, given, settings) if is_chat else given
        ids = runtime.encode(checked_text(text, "prompt"), is_whole=not is_chat)
    else:
        ids = _token_ids(given)
    _check_fit(runtime, ids)
    if runtime.decoder_start:
        return Prompt(ids, None, opens_turn=True, ends_in_space=False, may_heal=False)
    end = spell(runtime.vocabulary, ids[-_END_TOKENS:]).decode(errors="replace")
    thought = _thought(end.rstrip(), None if isinstance(given, str) else _own_tags(runtime, settings))
    may_heal = (
        isinstance(given, str)
        and len(ids) > 1
        and not thought
        and bool(spell(runtime.vocabulary, ids[-1:], False))
    )
    return Prompt(ids, thought, is_chat, end[-1:].isspace(), may_heal)


def spell(vocabulary: Vocabulary, ids: Iterable[int], with_special: bool = True) -> bytes:
    """A model may have more tokens than its tokenizer. Those spell nothing."""
    table = token_table(vocabulary)
    known = (
        token for token in ids if token < len(vocabulary) and (with_special or token not in table.special)
    )
    return b"".join([table.spelling(token) or b"" for token in known])


def checked_text(text: str, noun: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UsageError(
            f"The {noun} holds {text[error.start]!r}, which is no character", remedy="Read its text as UTF-8"
        ) from None
    return text


def _rendered(runtime: Runtime, messages: Any, settings: Settings) -> str:
    if not runtime.template:
        raise UsageError("This model has no chat template, so it takes no messages", remedy="Pass a str")
    for message in messages:
        is_message = isinstance(message, Mapping) and "role" in message and len(message) > 1
        # A template would write nothing, or "None", for the user's words.
        if not is_message or (message["role"] == "user" and message.get("content") is None):
            raise UsageError(
                f"{excerpt(message)} is not a message",
                remedy='Write each as {"role": "user", "content": "..."}',
            )
        # Many templates leave out a message whose role they do not know.
        role = unicodedata.normalize("NFKC", str(message["role"])).strip(" .").lower()
        if role != message["role"] and role in _ROLES:
            raise UsageError(f"A message has the role {message['role']!r}", remedy=f"Write {role!r}")
    try:
        return runtime.render(list(messages), settings.template_variables)
    except UsageError:
        raise
    except Exception as error:  # A template is a program, which can raise anything.
        raise UsageError(
            "The model's chat template refuses these messages",
            detail=f"{type(error).__name__}: {error}".removesuffix("."),
            remedy="Check their roles and contents, and the template_variables",
        ) from error


def _token_ids(given: Any) -> list[int]:
    try:
        ids = None if isinstance(given, bytes | Mapping) else token_array(given)
    except UsageError:
        ids = None
    if ids is None or ids.size != ids.shape[-1]:  # A tokenizer's tensor has one row.
        raise UsageError(
            f"A prompt is a str, a list of messages or a list of token ids; got {excerpt(given)}",
            remedy="For several prompts, call batch",
        )
    return [int(token) for token in ids.flat]


def _check_fit(runtime: Runtime, ids: list[int]) -> None:
    if not ids:
        raise UsageError("The prompt is empty", remedy="Give the model at least one token to go on from")
    if not 0 <= min(ids) <= max(ids) < runtime.size:
        raise UsageError(
            f"The prompt's token ids go from {min(ids)} to {max(ids)}, and the model's from 0 to "
            f"{runtime.size - 1}",
            remedy="Check that the tokenizer and the model belong together",
        )
    if runtime.context and len(ids) + (not runtime.decoder_start) > runtime.context:
        raise UsageError(
            f"The prompt's {len(ids):,} tokens leave no room for an answer in the model's context of "
            f"{runtime.context:,}",
            remedy=", or ".join(filter(None, ["Shorten it", runtime.longer_context])),
        )


def _own_tags(runtime: Runtime, settings: Settings) -> tuple[str, str] | None:
    """Those of a thought in the model's template. Some only mention them, and render none."""
    if not runtime.template:
        return None
    variables = {name: value for name, value in settings.template_variables.items() if name != "tools"}
    with suppress(TokendexError):  # It may need more than a short chat, or variables that are no JSON.
        if tags := thought_tags(runtime.template_source, variables):
            return tags
    return next((tags for tags in _USUAL_TAGS if tags[1] in runtime.template), None)


def _thought(end: str, own: tuple[str, str] | None) -> Thought | None:
    for opening, closing in [own, *_USUAL_TAGS] if own else _USUAL_TAGS:
        if end.endswith(opening) and opening != closing:
            return Thought(opening, closing, is_open=True)
    # A thought that is a message of its own begins as an answer does, so its first token tells nothing.
    if own and _BEGINS_WITH_ITS_TAG.fullmatch(own[0]) and not end.endswith(own[1]):
        return Thought(*own, is_open=False)
    return None
