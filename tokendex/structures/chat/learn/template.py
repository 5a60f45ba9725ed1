"""A chat template, as something to put questions to."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any

from tokendex.errors import TokenizerError
from tokendex.structures.chat.learn.markers import shared_start
from tokendex.structures.chat.learn.sandbox import Excess, rendered
from tokendex.structures.chat.messages import MessageForm, with_parts
from tokendex.structures.chat.named import NAMED
from tokendex.structures.chat.turn import ToolCall, Turn

NAME_A_FORMAT = f"Pass a named format ({', '.join(NAMED)}), and show the model its tools in the prompt"

# Marked values, which no template holds by itself. Mistral's templates want ids of nine characters.
QUESTION, FOLLOWING, THOUGHT, CONTENT = "zqquestion", "zqfollowing", "zqthought", "zqcontent"
TOOL, IDS, KEYS, VALUE = "zqtool", ("zqidfirst", "zqidother"), ("zqkeya", "zqkeyb"), "zqvalue"


def tool(name: str, types: Mapping[str, Any]) -> dict[str, Any]:
    properties = {key: {**schema, "description": "A parameter."} for key, schema in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)[:1]}
    function = {"name": name, "description": "A tool.", "parameters": parameters}
    return {"type": "function", "function": function}


def marked_call(value: object = VALUE, id: str = IDS[0]) -> ToolCall:
    return ToolCall(TOOL, {KEYS[0]: value}, id)


_MARKED_TOOLS = [tool(TOOL, {key: {"type": "string"} for key in KEYS})]


class Misfit(Exception):
    """Why one way of reading the template fails."""


class Template:
    def __init__(self, text: str, variables: Mapping[str, Any], tools: list[Any] = _MARKED_TOOLS) -> None:
        self.text, self.variables, self._tools = text, variables, tools
        self._footer, errors = "", list[Misfit]()
        for self.has_parts, self._has_system in product((False, True), repeat=2):
            try:
                self.prompt = self.render([], add_generation_prompt=True)
            except Misfit as error:
                errors.append(error)
            else:
                self._drop_footer()
                return
        remedy = f"Pass the variables that it needs as keywords. Or else: {NAME_A_FORMAT}"
        raise TokenizerError(
            "The chat template fails to render",
            detail=str(errors[0]).removesuffix("."),
            remedy=remedy,
            lacks="variables",
        ) from errors[0].__cause__

    def _drop_footer(self) -> None:
        """Some templates put an instruction after the last message, whichever that is."""
        with suppress(Misfit):
            asked, answered = self.render([]), self.render([{"role": "assistant", "content": CONTENT}])
            header = self.prompt.removeprefix(asked)
            at = answered.find(header) if header != self.prompt else -1
            if at > 0 and asked[at:].strip() and answered.endswith(asked[at:]):
                self._footer, self.prompt = asked[at:], asked[:at] + header

    def mentions(self, word: str) -> bool:
        return bool(re.search(rf"\b{word}\b", self.text))

    def render(self, messages: list[dict[str, Any]], **variables: Any) -> str:
        """What follows a user's question, with these messages after it."""
        system = [{"role": "system", "content": "Help."}] * self._has_system
        chat = [*system, {"role": "user", "content": QUESTION}, *messages]
        given = {"tools": self._tools, **self.variables, **variables}
        try:
            text = rendered(self.text, list(map(with_parts, chat)) if self.has_parts else chat, given)
        except Excess as error:
            cause = "The chat template goes past a limit"
            raise TokenizerError(cause, detail=str(error), remedy=NAME_A_FORMAT) from None
        except Exception as error:  # A template is a program, and may raise anything.
            raise Misfit(f"{type(error).__name__}: {' '.join(str(error).split()):.200}") from error
        _, question, rest = text.rpartition(QUESTION)
        if not question:
            raise Misfit("It leaves out a user's message")
        return rest.removesuffix(self._footer)

    def turn(self, form: MessageForm, turn: Turn, *following: dict[str, Any]) -> str:
        """The same for an assistant's turn, or "" if the template refuses it."""
        try:
            return self.render([form.message(turn), *following])
        except Misfit:
            return ""

    def beyond_prompt(self, rendering: str) -> str:
        """A prompt may go on with what a past turn lacks, such as the opening of a thought."""
        if rendering.startswith(self.prompt):
            return rendering[len(self.prompt) :]
        return rendering[len(shared_start(self.prompt, rendering)) :]
