"""The tool parser and the reasoning parser, as far as both servers share them.

A plan gives a turn's structure and its reader from one format. The structure holds the thought too, so it
applies from the first token, and a model that skips its thought is still constrained.
"""

from __future__ import annotations

import contextlib
import functools
import json
import re
import secrets
import string
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from tokendex.errors import TokendexError, TokenizerError, UsageError, reworded
from tokendex.servers.compiler import ANSWER_TURN, CALLING_TURN, Kind, as_format, marked
from tokendex.servers.metrics import counting_refusals
from tokendex.servers.remedies import for_client, for_operator
from tokendex.servers.settings import read_settings
from tokendex.structures import (
    ChatFormat,
    ToolCall,
    answer_turn,
    frames_answers,
    is_in_thought,
    thought_format,
    tool_calls,
)

NAME = "tokendex"
_NOT_VARIABLES = {"messages", "tools", "add_generation_prompt", "chat_template", "tokenizer", "cls"}
_END_TOKENS = 32  # Enough to hold a tag and the white space after it.
_ID_CHARACTERS = string.ascii_letters + string.digits


class Asked(NamedTuple):
    """What a chat request says of its turn."""

    template: str | None
    variables: Mapping[str, Any]
    prompt: str | Sequence[int] = ""
    continues: bool = False  # The prompt ends within the assistant's message.
    constraint: tuple[Kind, str] | None = None
    tools: Sequence[Any] = ()
    tool_choice: object = "auto"
    parallel_tool_calls: bool | None = None


class Plan(NamedTuple):
    form: ChatFormat
    reasoning: Any
    tools: Sequence[Any] = ()  # Those that it may call.
    structure: str | None = None  # In place of the request's own constraint.
    stop_token_ids: Sequence[int] = ()


def check_names(tool_parser: str | None, reasoning_parser: str | None) -> None:
    """Of a server that names us at least once."""
    if other := {tool_parser, reasoning_parser} - {NAME, None, ""}:
        raise UsageError(
            f"tokendex reads a turn's thought and its calls together, so it cannot work beside the parser "
            f"{other.pop()!r}",
            remedy="Name tokendex in both --tool-call-parser and --reasoning-parser, or in neither",
        )


class Planner:
    """One for a server. Any number of threads may share it."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._any_order = read_settings().schema_options.get("key_order") is None
        self._learnt = functools.lru_cache(maxsize=64)(self._learn)

    def check(self, template: str | None, variables: Mapping[str, Any], with_tools: bool) -> None:
        """As the server starts."""
        try:
            if self.format(template, variables, with_tools) is None:
                raise TokenizerError("The chat template shows no thought", remedy="Leave out that flag")
        except TokendexError as error:
            flag = "--tool-call-parser" if with_tools else "--reasoning-parser"
            raise reworded(error, outer=f"{flag} tokendex") from None

    def format(
        self, template: str | None, variables: Mapping[str, Any], with_tools: bool
    ) -> ChatFormat | None:
        """Without tools, None where a turn is only its answer. A first call takes some renderings."""
        used = {
            name: value
            for name, value in variables.items()
            if name == "call_id" or (name not in _NOT_VARIABLES and name in _words(template or ""))
        }
        found = self._learnt(template, json.dumps(used, sort_keys=True, default=str), with_tools)
        if isinstance(found, TokendexError):
            raise reworded(found)
        return found

    def _learn(self, template: str | None, text: str, with_tools: bool) -> ChatFormat | TokendexError | None:
        variables, source = json.loads(text), SimpleNamespace(chat_template=template)
        for name, default in ("special_tokens_map", {}), ("response_template", None):
            setattr(source, name, getattr(self._tokenizer, name, default))
        try:
            form = ChatFormat.from_tokenizer(source, **variables)
            return form if with_tools or form.end_of_thought or frames_answers(form) else None
        except TokendexError as error:
            if with_tools:
                return reworded(error, remedy=for_operator(error))
        with contextlib.suppress(TokendexError):
            return thought_format(source, variables)
        return None

    @counting_refusals()
    def plan(self, asked: Asked) -> Plan | None:
        """None where the request stays as it is, and its text is the content.

        A bad request raises a `UsageError` whose message is for the client.
        """
        try:
            return self._plan(asked)
        except TokendexError as error:
            raise UsageError(for_client(error)) from None

    def _plan(self, asked: Asked) -> Plan | None:
        may_call = bool(asked.tools) and asked.tool_choice != "none"
        # Under "none" the prompt may show the tools, so something must keep a call out.
        with_tools = may_call or (bool(asked.tools) and asked.constraint is None)
        if (form := self.format(asked.template, asked.variables, with_tools)) is None:
            return None
        reasoning = self._reasoning(form, asked)
        if not with_tools and asked.constraint is None:
            return Plan(form, reasoning)
        if asked.continues and frames_answers(form):
            raise UsageError(
                "This model's turn is several messages, so one that is begun cannot be constrained",
                remedy="End the messages with a user's or a tool's, or drop the tools and the format",
            )
        if with_tools:
            structure = marked(self._calls(form, reasoning, asked), CALLING_TURN)
        elif asked.constraint and (reasoning or frames_answers(form)):
            is_framed = asked.constraint[0] != "structural_tag"  # Which writes the model's markers itself.
            structure = marked(
                answer_turn(form, as_format(*asked.constraint), reasoning, is_framed), ANSWER_TURN
            )
        else:
            return None
        return Plan(form, reasoning, asked.tools if may_call else (), structure, self._ends(form))

    def _reasoning(self, form: ChatFormat, asked: Asked) -> Any:
        if form.end_of_thought is None:
            return False
        if not isinstance(prompt := asked.prompt, str):
            ids = prompt if asked.continues else prompt[-_END_TOKENS:]
            prompt = self._tokenizer.decode([token for token in ids if token >= 0], skip_special_tokens=False)
        if asked.continues:
            return is_in_thought(form, prompt) and "open"
        return form.reasoning_after(prompt)

    def _calls(self, form: ChatFormat, reasoning: Any, asked: Asked) -> dict[str, Any]:
        kind, answer = asked.constraint or ("json", None)
        if kind != "json":
            raise UsageError(
                f"Beside tools, an answer can have only a JSON Schema, since a {kind} could spell a call",
                remedy="Pass a schema as the response format, or make tool_choice 'none'",
            )
        return tool_calls(
            asked.tools,
            form,
            tool_choice=asked.tool_choice,
            parallel_tool_calls=asked.parallel_tool_calls,
            reasoning=reasoning,
            any_order=self._any_order,
            answer=answer,
        )

    def _ends(self, form: ChatFormat) -> list[int]:
        """The end-of-turn tokens, of which a model's configuration may lack some."""
        tokenizer = self._tokenizer
        ids = {end: tokenizer.convert_tokens_to_ids(end) for end in form.end_of_turn}
        return [
            id for end, id in ids.items() if id is not None and tokenizer.convert_ids_to_tokens(id) == end
        ]


@functools.lru_cache(maxsize=8)
def _words(template: str) -> frozenset[str]:
    """A variable that is none of these changes no rendering, so it need not have the format learnt again."""
    return frozenset(re.findall(r"\w+", template))


class Call(NamedTuple):
    number: int
    id: str
    name: str
    arguments: str


class Part(NamedTuple):
    """What some text adds to a reply."""

    reasoning: str
    content: str
    calls: list[Call]


class Reader:
    """Of one reply, whole or in chunks. With no plan, all is content."""

    def __init__(self, plan: Plan | None) -> None:
        self._parser = plan and plan.form.parser(plan.tools or None, reasoning=plan.reasoning)
        self._count, self._is_over = 0, False

    @property
    def is_thinking(self) -> bool:
        return self._parser is not None and self._parser.is_thinking

    def read(self, text: str, is_last: bool) -> Part:
        if self._parser is None or self._is_over:
            return Part("", text, [])
        turns = [self._parser.feed(text), *([self._parser.finish()] if is_last else [])]
        self._is_over = is_last
        return Part(
            "".join(turn.reasoning for turn in turns),
            "".join(turn.content for turn in turns),
            [self._numbered(call) for turn in turns for call in turn.tool_calls],
        )

    def _numbered(self, call: ToolCall) -> Call:
        """An id that holds the name is the template's own. Any other is new, and of a form that all take."""
        is_own = call.name in call.id and not call.id.isalnum()
        id = call.id if is_own else "".join(secrets.choice(_ID_CHARACTERS) for _ in range(9))
        self._count += 1
        return Call(self._count - 1, id, call.name, json.dumps(call.arguments, ensure_ascii=False))
