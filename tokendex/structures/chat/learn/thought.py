"""The markers of a thought, and whether the generation prompt opens one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tokendex.structures.chat.description import LINE_FEEDS, Reasoning, Thought
from tokendex.structures.chat.learn.markers import (
    marker_of,
    markers_in,
    shared_start,
    through_first_marker,
    trailing_space,
    without_end,
)
from tokendex.structures.chat.learn.template import (
    CONTENT,
    FOLLOWING,
    IDS,
    KEYS,
    THOUGHT,
    TOOL,
    Misfit,
    Template,
    marked_call,
)
from tokendex.structures.chat.messages import MessageForm
from tokendex.structures.chat.turn import Turn

_KEYS = ("reasoning_content", "thinking", "reasoning", "tool_plan")
_MOST_PAIRS = 20
_split_at_value = re.compile("|".join([CONTENT, TOOL, *IDS, *KEYS])).split


class Thinking(NamedTuple):
    thought: Thought | None
    reasoning: Reasoning
    messages: MessageForm


def thought_keys(template: Template) -> tuple[str, ...]:
    return tuple(filter(template.mentions, _KEYS)) or _KEYS[:1]


def lead(rendering: str) -> str:
    """What comes before the content or the first call's values."""
    return _split_at_value(rendering, maxsplit=1)[0]


def learn_thought(template: Template, form: MessageForm, declared: tuple[str, str] | None) -> Thinking:
    """`declared` has the opening and the close that a response template gives."""
    for each in form, form._replace(thought_keys=()):
        if found := _from_renderings(template, each):
            break
    if declared and not (found and found.thought and declared[1].strip() in found.thought.close):
        return Thinking(*_from_pair(template, *declared), found.messages if found else form)
    pair = None if found else next(_pairs(template, form), None)
    return found or (Thinking(*_from_pair(template, *pair), form) if pair else Thinking(None, False, form))


def _from_renderings(template: Template, form: MessageForm) -> Thinking | None:
    before, afters, closes, plain = "", [], [], ""
    for turn in Turn("", CONTENT), Turn("", "", [marked_call()]):
        rendering = template.turn(form, Turn(THOUGHT, turn.content, turn.tool_calls))
        start, shown, after = lead(rendering).partition(THOUGHT)
        if shown and not re.search(r"""thinking['"]: ['"]$""", start):  # A list that is only printed.
            before, plain = start, lead(template.turn(form, turn))
            afters.append(after)
            # The close is what stands before the turn that has no thought, unless that has an empty one.
            rest = template.beyond_prompt(plain).lstrip("\n")
            if after.endswith(rest) and (close := without_end(after, rest)).strip():
                closes.append(close)
    if not afters:
        return None
    usual = shared_start(*afters) if len(afters) > 1 else through_first_marker(afters[0])
    if not (close := min(closes, key=len, default=usual)).strip():
        return None
    prompt = template.prompt
    opening, unmatched = template.beyond_prompt(before), prompt[len(shared_start(prompt, before)) :]
    reasoning: Reasoning = not unmatched.strip()
    if not opening.strip():
        reasoning = False if marker_of(close) in unmatched else "open"
        opening = prompt[len(shared_start(prompt, plain)) :]
        if not reasoning or not opening.strip():
            opening = [before.strip().rpartition("\n")[2], *markers_in(before)][-1] or close
    has_one_text = not template.turn(form, Turn(THOUGHT, CONTENT, [marked_call()]))
    return Thinking(_thought(opening, close), reasoning, form._replace(has_one_text=has_one_text))


def _thought(opening: str, close: str) -> Thought:
    opens = opening.strip(), opening.rstrip()
    # A word that is spaced, as a recipient is, keeps its space.
    opens = opens[::-1] if opens[0][:1].isalnum() else opens
    gaps = (*LINE_FEEDS * (not close.strip()[-1].isalnum()), trailing_space(close))
    return Thought(tuple(dict.fromkeys(opens)), close.strip(), tuple(filter(None, dict.fromkeys(gaps))))


def _pairs(template: Template, form: MessageForm) -> Iterator[tuple[str, str]]:
    """Tags of the template's own text that it treats as a thought's, though it renders none."""
    answer = template.turn(form, Turn("", CONTENT))
    without_thinking = ""
    with suppress(Misfit):
        without_thinking = template.render([], add_generation_prompt=True, enable_thinking=False)
    closes = [marker for marker in dict.fromkeys(markers_in(template.text)) if marker[1] == "/"]
    for close in closes[:_MOST_PAIRS]:
        opening = close.replace("/", "", 1)
        is_opened = template.prompt.rstrip().endswith(opening) and close not in answer.partition(CONTENT)[2]
        empty = re.compile(rf"{re.escape(opening)}\s*{re.escape(close)}")
        if is_opened or any(map(empty.search, (template.prompt, without_thinking, lead(answer)))):
            yield opening, close
        past = Turn("", f"{opening}{THOUGHT}{close}{CONTENT}")
        rendering = template.turn(form, past, {"role": "user", "content": FOLLOWING})
        if CONTENT in rendering and THOUGHT not in rendering:
            yield opening, close


def _from_pair(template: Template, opening: str, close: str) -> tuple[Thought, Reasoning]:
    opened, closed = template.prompt.rfind(opening.strip()), template.prompt.rfind(close.strip())
    return _thought(opening, close), "open" if opened > closed else closed < 0
