"""A description against renderings that it was not learnt from. Its structure and parser must take each."""

import re
from collections.abc import Iterator

from tokendex.errors import TokendexError
from tokendex.index import Index
from tokendex.structures.chat.description import Description
from tokendex.structures.chat.learn.template import Misfit, Template, tool
from tokendex.structures.chat.messages import MessageForm
from tokendex.structures.chat.parse import TurnParser
from tokendex.structures.chat.structure import Demands, turn_format
from tokendex.structures.chat.trial import accepts, byte_index
from tokendex.structures.chat.turn import ToolCall, Turn
from tokendex.structures.tools import read_tools

_STRING, _NUMBERS = {"type": "string"}, {"type": "array", "items": {"type": "integer"}}
_TYPES = {"place": _STRING, "hours": _NUMBERS, "limit": {"type": "number"}, "metric": {"type": "boolean"}}
_OPTIONS = {"type": "object", "properties": {"unit": _STRING, "days": _NUMBERS}}
_TOOLS = [tool("get_forecast", _TYPES | {"options": _OPTIONS}), tool("get_time", {"place": _STRING})]
_THOUGHT, _CONTENT = "A tool will know.", "Let me look."


def _calls(*calls: tuple[str, dict[str, object]]) -> list[ToolCall]:
    return [ToolCall(name, arguments, f"a1B2c3D4{n}") for n, (name, arguments) in enumerate(calls)]


def _turns(form: Description) -> Iterator[Turn]:
    one = _calls(("get_time", {"place": "Oslo"}))
    yield Turn("", "", one)
    yield Turn("", _CONTENT)
    yield Turn("", "", _calls(("get_time", {"place": "2024"})))
    typed = {"place": "São Paulo 北", "metric": False, "limit": -2.5, "hours": [6, 18]}
    yield Turn("", "", _calls(("get_forecast", typed)))
    yield Turn("", "", _calls(("get_forecast", {"place": "Oslo", "options": {"unit": "C", "days": [1]}})))
    if form.calls.style not in ("json", "python"):  # There a structure has escapes, whatever a template does.
        yield Turn("", "", _calls(("get_time", {"place": 'a "b" <c> &\nd\\'})))
    if form.preamble:
        yield Turn("", _CONTENT, one)
    if form.reasoning:
        yield Turn(_THOUGHT, _CONTENT)
    two = _calls(("get_forecast", {"place": "Oslo", "hours": [6, 18]}), ("get_time", {"place": "Lima"}))
    yield Turn(_THOUGHT, "", one if form.calls.separator is None else two)


def check(template: Template, form: Description, messages: MessageForm) -> str:
    """Raises `Misfit`, or else returns a sample turn."""
    template, tools = Template(template.text, template.variables, _TOOLS), read_tools(_TOOLS)
    demands = Demands(tools, tools, reasoning=form.reasoning)
    try:
        auto, required = (
            byte_index(turn_format(form, each)) for each in (demands, demands._replace(may_answer=False))
        )
    except TokendexError as error:
        raise Misfit(f"What was learnt cannot be enforced: {error.cause}") from None
    sample = ""
    for turn in _turns(form):
        if not (rendering := template.turn(messages, turn)) and sample:
            continue  # The template takes no such turn.
        text = _as_generated(template, form, rendering, turn)
        # Some templates drop content beside calls, or put it last. Some print a dict as Python does.
        if turn.content and turn.tool_calls and not re.search(f"(?s){_CONTENT}.*Oslo", text):
            continue
        if "{'unit'" in text and form.calls.style != "json":
            continue
        parser = TurnParser(form, tools, form.reasoning)
        if not _is_same(turn, text, [parser.feed(text), parser.finish()]):
            raise Misfit(f"What was learnt misreads {text!r:.300}")
        for index in [auto] if turn.content else [auto, required]:
            if not (sample := _allowed_part(index, form, text)):
                raise Misfit(f"What was learnt does not allow {text!r:.300}")
    return sample


def _as_generated(template: Template, form: Description, rendering: str, turn: Turn) -> str:
    """A past turn may lack the thought that the prompt opens, or have one that it has closed."""
    text, thought = template.beyond_prompt(rendering), form.thought
    follows_prompt = rendering.startswith(template.prompt)
    if thought is None or (follows_prompt and form.reasoning != "open"):
        return text
    is_closed = thought.close in re.split(f"get_|place|{_CONTENT}", text)[0]
    if form.reasoning != "open":
        return text.partition(thought.close)[2] if is_closed and not form.reasoning else text
    is_whole = is_closed or (thought.yields_to_calls and turn.tool_calls and not turn.content)
    return text if is_whole else thought.close + text


def _is_same(turn: Turn, text: str, parts: list[Turn]) -> bool:
    calls = [(call.name, call.arguments) for part in parts for call in part.tool_calls]
    return (
        calls == [(call.name, call.arguments) for call in turn.tool_calls]
        and "".join(part.content for part in parts).strip() == turn.content
        and (_THOUGHT not in text or "".join(part.reasoning for part in parts).strip() == turn.reasoning)
    )


def _allowed_part(index: Index, form: Description, text: str) -> str:
    """The longest start of the text that is a whole turn and is followed by an end token, or by nothing."""
    stops = [found.start() for end in form.ends for found in re.finditer(re.escape(end), text)]
    last_value = max(map(text.rfind, ("place", _CONTENT)))
    for stop in sorted({len(text), *stops}, reverse=True):
        if stop > last_value and accepts(index, text[:stop]):
            return text[:stop]
    return ""
