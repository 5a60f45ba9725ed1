"""Try each form of message and each style of arguments, until a description fits the template."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from tokendex.errors import TokenizerError, UsageError, excerpt
from tokendex.structures.chat.description import Description, spelt_out
from tokendex.structures.chat.learn.check import check
from tokendex.structures.chat.learn.declared import Declared, read_response_template
from tokendex.structures.chat.learn.layout import Layout
from tokendex.structures.chat.learn.styles import likely_styles, with_arguments_masked
from tokendex.structures.chat.learn.template import (
    IDS,
    KEYS,
    NAME_A_FORMAT,
    THOUGHT,
    TOOL,
    Misfit,
    Template,
    marked_call,
)
from tokendex.structures.chat.learn.thought import learn_thought, thought_keys
from tokendex.structures.chat.messages import MessageForm
from tokendex.structures.chat.named import NAMED
from tokendex.structures.chat.turn import ToolCall, Turn


class Learnt(NamedTuple):
    description: Description
    messages: MessageForm
    sample: str


def learn(text: object, variables: Mapping[str, Any], response_template: object = None) -> Learnt:
    if not isinstance(text, str):
        raise UsageError(
            f"A chat template is a str, not {excerpt(text)}",
            remedy="Pass its text, or give a tokenizer to ChatFormat.from_tokenizer",
        )
    if taken := variables.keys() & {"messages", "tools", "add_generation_prompt", "chat_template"}:
        raise UsageError(f"tokendex gives the template {min(taken)!r} itself", remedy="Leave that out")
    try:
        settings = json.dumps(dict(sorted(variables.items())))
    except (TypeError, ValueError) as error:
        raise UsageError(f"A template's variables are JSON values: {error}", remedy="Convert it") from None
    return _learnt(text, settings, read_response_template(response_template))


@lru_cache(maxsize=64)
def _learnt(text: str, variables: str, declared: Declared) -> Learnt:
    template, reasons = Template(text, json.loads(variables)), []
    for form in _message_forms(template):
        thinking = learn_thought(template, form, declared.thought)
        one_call = template.turn(form, Turn("", "", [marked_call()]))

        def render(arguments: dict[str, Any], form: MessageForm = form) -> str:
            return template.turn(form, Turn("", "", [ToolCall(TOOL, arguments, IDS[0])]))

        for style in likely_styles(render):
            try:
                with_arguments_masked(one_call, style)
                learnt = Layout(template, thinking, style).description()
            except Misfit as error:
                reasons.append(str(error))
                continue
            learnt = learnt._replace(ends=tuple(dict.fromkeys(learnt.ends + declared.ends)))
            for description in *_widened(learnt), learnt:
                try:
                    return Learnt(
                        description, thinking.messages, check(template, description, thinking.messages)
                    )
                except Misfit as error:
                    reasons += [str(error)] * (description is learnt)
        reasons.append("")
    unknown = (
        f"It writes arguments in no style that can be enforced: {template.beyond_prompt(one_call)!r:.300}"
    )
    raise TokenizerError(
        "No format fits the chat template", detail=next(filter(None, reasons), unknown), remedy=NAME_A_FORMAT
    )


def _message_forms(template: Template) -> list[MessageForm]:
    """Those in which the template writes a call, one for each way in which it does."""
    forms: dict[str, MessageForm] = {}
    keys, errors, renderings = thought_keys(template), [], []
    for no_thought in None, "", THOUGHT:
        for no_content, has_text in product(("", None), (False, True)):
            form = MessageForm(has_text, no_content, no_thought, keys)
            try:
                renderings.append(template.render([form.message(Turn("", "", [marked_call()]))]))
            except Misfit as error:
                errors.append(str(error))
                continue
            if TOOL in renderings[-1] and KEYS[0] in renderings[-1]:
                forms.setdefault(renderings[-1], form)
        if forms:
            return list(forms.values())
    if not renderings:
        cause = "The chat template fails to render a tool call"
        raise TokenizerError(cause, detail=errors[0].removesuffix("."), remedy=NAME_A_FORMAT)
    has_arguments = any(KEYS[0] in rendering for rendering in renderings)
    cause = f"The chat template writes {'a call with no name' if has_arguments else 'no tool call'}"
    raise TokenizerError(cause, remedy=NAME_A_FORMAT)


def _widened(learnt: Description) -> Iterator[Description]:
    """A template has one spelling of a call. A named format that has it knows the models' others."""
    (start,) = spelt_out((learnt.calls.open, *learnt.calls.head))
    for named in NAMED.values():
        calls = named.calls
        if calls.style == learnt.calls.style and start in spelt_out((calls.open, *calls.head)):
            if named.remark and not learnt.thought:
                continue
            unused = (*named.thought.open, named.thought.close) if named.thought else ()
            ends = learnt.ends + named.ends * bool(set(learnt.ends) & set(named.ends))
            markers = [each for each in named.markers if each not in unused] + list(learnt.markers)
            yield named._replace(
                calls=calls._replace(separator=None) if learnt.calls.separator is None else calls,
                markers=tuple(dict.fromkeys(markers)),
                ends=tuple(dict.fromkeys(ends)),
                thought=learnt.thought,
                reasoning=learnt.reasoning,
                last_tokens=None,
            )
