"""From a description to the structure of a turn."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from tokendex.errors import SchemaError
from tokendex.structures.chat.description import (
    DIGITS,
    ID,
    NAME,
    NO_TEXT,
    NUMBER,
    Calls,
    Description,
    Reasoning,
    Span,
    Spelling,
    Texts,
    split_at_holes,
)
from tokendex.structures.chat.free_form import frame_of
from tokendex.structures.chat.lookalikes import unlike_calls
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
from tokendex.structures.tools import Tool

_Part: TypeAlias = Format | str  # The empty string adds nothing to a sequence.


class Demands(NamedTuple):
    """What a turn may hold, in any format."""

    tools: Mapping[str, Tool]  # All that its parser will know.
    chosen: Iterable[str]
    may_answer: bool = True
    may_call: bool = True
    parallel: bool = True
    reasoning: Reasoning = False
    any_order: bool = True
    answer: object = None  # A schema, in place of free text.


def turn_format(form: Description, demands: Demands) -> Format:
    _check_names(form, demands.chosen)
    listed = _listed(form, demands) if demands.may_call else ""
    turn = _then(_thought(form, demands), _body(form, demands, listed))
    if demands.reasoning and listed and form.thought and form.thought.yields_to_calls:
        opening = "" if demands.reasoning == "open" else _one_of(form.thought.open)
        turn = either(turn, _then(opening, _free_text(form), _one_of(form.calls.open), listed))
    return sequence(turn) if isinstance(turn, str) else turn


def answer_format(form: Description, answer: Format, reasoning: Reasoning, is_framed: bool) -> Format:
    """Of a turn with no tools."""
    thought = _thought(form, Demands({}, (), may_call=False, reasoning=reasoning))
    return sequence(_then(thought, _framed(form, answer) if is_framed else answer))


def _then(*parts: _Part) -> _Part:
    some = [part for part in parts if part]
    return sequence(*some) if len(some) > 1 else some[0] if some else ""


def _one_of(options: Iterable[_Part]) -> _Part:
    if len(options := list(options)) == 1:
        return options[0]
    if not (some := [option for option in options if option]):
        return ""
    one = either(*some) if len(some) > 1 else some[0]
    return one if len(some) == len(options) else optional(one)


def _free_text(form: Description) -> Format:
    return any_text(*form.excludes())


def _thought(form: Description, demands: Demands) -> _Part:
    if (thought := form.thought) is None:
        return ""
    gap = _one_of((*thought.gaps, ""))
    rest = _then(_free_text(form), thought.close, gap)
    begun = rest if demands.reasoning == "open" else ""
    opens = thought.open if demands.reasoning else ()
    if form.remark:
        opens += (form.remark,) * (demands.may_answer and demands.may_call and demands.answer is None)
        return _then(begun, star(sequence(_one_of(opens), rest)) if opens else "")
    options = [_then(_one_of(opens), rest)] if opens else []
    return begun or _one_of([*options, *(_then(skip, gap) for skip in thought.skips), ""])


def _body(form: Description, demands: Demands, listed: _Part) -> _Part:
    if not demands.may_answer:
        return _then(_opening(form.calls), listed)
    answer = _answer(form, demands)
    if not listed:
        return answer
    opening, preamble = _opening(form.calls), form.preamble
    if preamble and demands.answer is None:
        if form.answer == Span() and preamble == Span(close=form.calls.open):  # One text serves both.
            return sequence(answer, optional(_then(_one_of(preamble.close), listed)))
        opening = _one_of([_then(_one_of(preamble.open), _free_text(form), _one_of(preamble.close)), opening])
    return either(answer, _then(opening, listed))


def _answer(form: Description, demands: Demands) -> _Part:
    words = form.excludes()
    if demands.answer is not None:
        schema = unlike_calls(demands.answer, _heads_like_answers(form), demands.tools)
        # A tokenizer may spell a text's first token with a space.
        text = sequence(optional(" "), json_schema(schema, excludes=words))
    elif starts := _starts_of_calls(form, demands):
        text = regex(f"(?!{starts})(?!.*(?:{'|'.join(map(_escaped, words))})).*")
    else:
        text = _free_text(form)
    return _framed(form, text)


def _framed(form: Description, text: Format) -> _Part:
    last = token(form.last_tokens[0]) if form.last_tokens else ""
    return _then(_one_of(form.answer.open), text, _one_of(form.answer.close), last)


def _heads_like_answers(form: Description) -> list[str]:
    """The starts of calls that an answer could have too."""
    return [] if all(map(str.strip, form.answer.open)) else form.unmarked_heads()


def _starts_of_calls(form: Description, demands: Demands) -> str:
    """A regex of what an answer cannot begin with, since the parser would read a call."""
    if form.like_calls:
        return "|".join(form.like_calls[: 1 + demands.may_call])
    if not (heads := _heads_like_answers(form)):
        return ""
    names = "|".join(_escaped(form.calls.written(name)) for name in demands.tools)
    bracket = r"\(" * (form.calls.style == "python")
    patterns = (_pattern(head, names, form.calls) for head in heads)
    return rf"\s*(?:{'|'.join(patterns)}){bracket}"


def _pattern(text: str, names: str, calls: Calls) -> str:
    holes = {NAME: f"(?:{names})", ID: calls.ids.pattern, NUMBER: DIGITS.pattern}
    return "".join(holes.get(part) or _escaped(part) for part in split_at_holes(text))


def _escaped(text: str) -> str:
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text)


def _opening(calls: Calls) -> _Part:
    return _then(_one_of((*calls.gaps, "")), _one_of(calls.open))


def _listed(form: Description, demands: Demands) -> _Part:
    """The calls, from the first one's head to the end of the turn."""
    calls = form.calls
    first, *others = (demands.reasoning and calls.thinking_head) or calls.head
    # What every tool's head begins with is written, and so compiled, once.
    shared = split_at_holes(first[0])[0] if len(first) == 1 else ""
    tags = _tags(calls, (tuple(text.removeprefix(shared) for text in first), *others), demands)
    many, gap = demands.parallel and calls.separator is not None, _one_of((*calls.gaps, ""))
    last = token(form.last_tokens[1]) if form.last_tokens else ""
    if calls.stand_alone and gap and many:
        # If a line feed after a call had to lead to another, a model that ends with one would invent a call.
        return _then(plus(sequence(_then(shared, separated(tags, "", many=False)), gap)), last)
    return _then(
        shared, separated(tags, (calls.separator or "") + shared, many=many), _one_of(calls.close), gap, last
    )


def _tags(calls: Calls, spelling: Spelling, demands: Demands) -> Iterator[Format]:
    head = _speller(spelling, calls)
    tail = _speller(calls.tail, calls)
    for name in demands.chosen:
        written = calls.written(name)
        parts = [*head(written), _arguments(calls, demands.tools[name], demands.any_order), *tail(written)]
        begin = parts[0] if type(parts[0]) is str else None
        end = parts[-1] if type(parts[-1]) is str else None
        match parts[begin is not None : None if end is None else -1]:
            case [dict() as content]:
                yield tag(begin or "", content, end or "")
            case several:
                yield tag(begin or "", sequence(*several), end or "")


def _speller(spelling: Spelling, calls: Calls) -> Callable[[str], list[_Part]]:
    """From a tool's name to the parts. Those that have no name are made once for all tools."""

    def part(texts: Texts, name: str) -> _Part:
        if ID in (joined := "".join(texts)) and not re.search(f"[<[{NAME}]", joined):
            # With no special token in it, one regex compiles sooner than its parts.
            return regex("|".join(_pattern(text, "", calls) for text in texts))
        return _one_of([_filled(text, name, calls) for text in texts])

    match spelling:
        case ((text,),) if ID not in text and NUMBER not in text:  # The usual case, made quick.
            return lambda name: [text.replace(NAME, name)]
    shared = [(texts, "" if NAME in "".join(texts) else part(texts, "")) for texts in spelling]
    return lambda name: [made or part(texts, name) for texts, made in shared]


def _filled(text: str, name: str, calls: Calls) -> _Part:
    if ID not in text and NUMBER not in text:
        return text.replace(NAME, name)
    holes: dict[str, _Part] = {NAME: name, ID: regex(calls.ids.pattern), NUMBER: regex(DIGITS.pattern)}
    return _then(*(holes.get(part, part) for part in split_at_holes(text)))


def _arguments(calls: Calls, tool: Tool, any_order: bool) -> Format:
    if tool.grammar is None:
        one_line = calls.style in ("json", "python") and not calls.is_indented
        return json_schema(tool.schema, style=calls.style, any_order=any_order, one_line=one_line)
    frame = frame_of(calls.style)
    text: Format = {"type": "grammar", "grammar": tool.grammar, "syntax": "lark"}
    text |= {"excludes": [frame.delimiter]} if frame.delimiter else {"escaped": True}
    return sequence(_one_of(frame.before), text, _one_of(frame.after))


def _check_names(form: Description, names: Iterable[str]) -> None:
    if not form.calls.not_in_names:
        return
    # Where a name comes first, as a recipient, one may begin a thought or an answer.
    first = form.calls.head[0][0] if form.calls.open == NO_TEXT else ""
    others: Texts = tuple(filter(str.strip, form.answer.open + (form.thought.open if form.thought else ())))
    forbidden = re.compile(form.calls.not_in_names)
    for name in names:
        if found := forbidden.search(name):
            cause = f"This format cannot write {found[0]!r} in the name {name!r:.80}"
            raise SchemaError(cause, remedy="Rename the tool")
        if others and first.replace(NAME, name).startswith(others):
            cause = f"In this format, the name {name!r:.80} begins a message that is no call"
            raise SchemaError(cause, remedy="Rename the tool")
