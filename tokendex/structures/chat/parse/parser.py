"""A turn, as it streams."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from tokendex.errors import UsageError, excerpt
from tokendex.structures.chat.description import (
    DIGITS,
    LINE_FEEDS,
    NAME,
    NUMBER,
    Description,
    Reasoning,
    Spelling,
    Texts,
    Thought,
    spelt_out,
    split_at_holes,
)
from tokendex.structures.chat.free_form import frame_of
from tokendex.structures.chat.parse.arguments import read_arguments
from tokendex.structures.chat.parse.stream import Malformed, Reading, Stream
from tokendex.structures.chat.turn import ToolCall, Turn
from tokendex.structures.custom_tools import INPUT
from tokendex.structures.tools import Tool

_PADDING: Texts = ("", *LINE_FEEDS)
_UNNAMED = Tool("", True)  # Some formats name the tool after its arguments.


def _literal_starts(spelling: Spelling) -> Texts:
    return tuple(dict.fromkeys(split_at_holes(text)[0] for text in spelt_out(spelling)))


class TurnParser:
    """Reads one turn. What is no thought and no whole call of a known tool is content, as it was written."""

    def __init__(self, form: Description, tools: Mapping[str, Tool], reasoning: Reasoning) -> None:
        calls = form.calls
        self._form, self._stream = form, Stream(calls.ids)
        self._tools = {calls.written(name): tool for name, tool in tools.items()}
        self._gap, self._head = ("", *calls.gaps), calls.thinking_head or calls.head
        self._first = (self._gap, calls.open, *self._head)
        self._ends = tuple(
            close if close.strip() else close + end for close in ("", *form.answer.close) for end in form.ends
        ) + tuple(filter(str.strip, form.answer.close))
        self._reasoning: list[str] = []
        self._content: list[str] = []
        self._calls: list[ToolCall] = []
        self._count, self._has_ended = 0, False
        self.is_thinking = reasoning == "open"  # Whether what has been fed ends inside a thought.
        self._reader = self._turn()

    def feed(self, text: str) -> Turn:
        """The new reasoning, the new content, and the calls that this text completes."""
        if not isinstance(text, str):
            raise UsageError(f"A parser reads text, not {excerpt(text)}", remedy="Decode the tokens first")
        if self._stream.is_over:
            raise UsageError("This parser has finished", remedy="Make a new one for each turn")
        if not self._has_ended:
            self._stream.add(text)
        return self._read()

    def finish(self) -> Turn:
        """What was held back, since it could have been the start of a marker or a call."""
        self._stream.is_over = True
        return self._read()

    def _read(self) -> Turn:
        self._has_ended = next(self._reader, True) is True
        turn = Turn("".join(self._reasoning), "".join(self._content), self._calls.copy())
        for news in self._reasoning, self._content, self._calls:
            news.clear()
        return turn

    def _turn(self) -> Reading[None]:
        form, stream = self._form, self._stream
        if form.thought and not (yield from self._thoughts(form.thought)):
            return
        self.is_thinking = False
        opens = form.answer.open + (form.preamble.open if form.preamble else ())
        if (yield from stream.ahead(self._first, self._tools)):
            goes_on = yield from self._list(self._first)
        else:
            goes_on = True
            yield from stream.skip((opens,))
        later = (self._gap, form.preamble.close, *self._head) if form.preamble else ((),)
        stops = self._ends + _literal_starts(later)
        while goes_on and (yield from stream.until(stops, self._content.append)):
            if (yield from stream.ahead(later, self._tools)):
                goes_on = yield from self._list(later)
            elif goes_on := not (yield from stream.ahead((self._ends,))):
                self._content.append(stream.take(1))

    def _thoughts(self, thought: Thought) -> Reading[bool]:
        """All that comes before the answer or the calls. It tells whether the turn goes on."""
        form, stream = self._form, self._stream
        if self.is_thinking:
            yield from stream.skip((thought.open,))  # Some prompts have it and others do not.
            if not form.unmarked_heads() and (yield from stream.ahead(self._first, self._tools)):
                return True  # As a past turn has it.
        elif (yield from stream.skip((thought.skips, ("", *thought.gaps)))):
            return True
        closes = tuple(padding + thought.close for padding in _PADDING)
        stops = closes + form.ends + _literal_starts(self._first) * thought.yields_to_calls
        while True:
            if self.is_thinking or (yield from stream.skip((thought.open,))):
                self.is_thinking, keep = True, self._reasoning.append
            elif form.remark and (yield from stream.skip(((form.remark,),))):
                keep = self._content.append
            else:
                return True
            yield from stream.skip((_PADDING,))
            while (stop := (yield from stream.until(stops, keep))) not in closes:
                if not stop or stop in form.ends:
                    return False
                if (yield from stream.ahead(self._first, self._tools)):
                    return True
                keep(stream.take(1))
            self.is_thinking = False
            yield from stream.skip((closes, ("", *thought.gaps)))

    def _list(self, head: Spelling) -> Reading[bool]:
        """The calls, of which the first has this head. It tells whether the turn goes on."""
        calls, stream = self._form.calls, self._stream
        following = (self._gap if calls.stand_alone else (calls.separator or "",), *self._head)
        while True:
            stream.taken.clear()
            try:
                self._calls.append((yield from self._call(head)))
            except Malformed:
                return self._give_up()
            head = following
            if calls.separator is None or not (yield from stream.ahead(head, self._tools)):
                yield from stream.skip((calls.close, self._gap))
                return True

    def _give_up(self) -> bool:
        text = "".join(self._stream.taken)
        ends = [at for end in self._form.ends if (at := text.find(end)) >= 0]
        self._content.append(text[: min(ends, default=None)])
        return not ends

    def _call(self, head: Spelling) -> Reading[ToolCall]:
        calls, stream = self._form.calls, self._stream
        begun = yield from stream.skip(head, self._tools)
        assert begun
        arguments = yield from self._arguments(self._tools.get(begun.name, _UNNAMED))
        # After the last tag of an argument, a line feed may come.
        tail = (("", "\n"), *calls.tail) if calls.tail else ()
        if not (ended := (yield from stream.skip(tail, [begun.name] if begun.name else self._tools))):
            raise Malformed
        tool = self._tools[begun.name or ended.name]
        self._count += 1
        id = begun.id or ended.id or self._id_with(tool.name) or self._new_id()
        return ToolCall(tool.name, arguments, id, tool.function)

    def _arguments(self, tool: Tool) -> Reading[Any]:
        calls, stream = self._form.calls, self._stream
        if tool.grammar is None or not (frame := frame_of(calls.style)).delimiter:
            return (yield from read_arguments(stream, calls.style, tool.schema))
        if not (yield from stream.skip((frame.before,))):
            raise Malformed
        return {INPUT: (yield from stream.through(frame.after))[0]}

    def _id_with(self, name: str) -> str:
        """The id as it was written, where the name is a part of it."""
        pattern = re.escape(self._form.calls.id_form).replace(NUMBER, DIGITS.pattern)
        found = re.search(pattern.replace(NAME, re.escape(name)), "".join(self._stream.taken))
        return found[0] if found else ""

    def _new_id(self) -> str:
        """Nine letters and digits, which every template takes. The same turn gets the same ids."""
        text = f"{self._count} {''.join(self._stream.taken)}"
        return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:9]
