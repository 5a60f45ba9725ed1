"""Try each form of message and each style of arguments, until a description fits the template."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from tokendex.errors import TokenizerError, UsageError, excerpt
from tokendex.structures.chat.description import Description, spelt_out
from tokendex.structures.chat.learn.check import check
from tokendex.structures.chat.learn.declared import Declared, read_response_template
from tokendex.structures.chat.learn.ids import GIVE_THE_FORM, given_id_form, shown_id_form
from tokendex.structures.chat.learn.layout import Layout
from tokendex.structures.chat.learn.sources import Source
from tokendex.structures.chat.learn.styles import likely_styles, with_arguments_masked
from tokendex.structures.chat.learn.template import (
    IDS,
    KEYS,
    NAME_A_FORMAT,
    THOUGHT,
    TOOL,
    VALUE,
    Misfit,
    Template,
    marked_call,
)
from tokendex.structures.chat.learn.thought import Thinking, learn_thought, thought_keys
from tokendex.structures.chat.messages import MessageForm
from tokendex.structures.chat.named import NAMED
from tokendex.structures.chat.turn import ToolCall, Turn


class Learnt(NamedTuple):
    description: Description
    messages: MessageForm
    sample: str


def learn(source: Source, call_id: object = None) -> Learnt:
    return _learnt(*_key(source), given_id_form(call_id))


def learn_only_thought(source: Source) -> Thinking:
    """The template need not know tools."""
    return _only_thought(*_key(source))


def _key(source: Source) -> tuple[str, str, Declared]:
    text, variables, response_template = source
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
    return text, settings, read_response_template(response_template)


@lru_cache(maxsize=64)
def _only_thought(text: str, variables: str, declared: Declared) -> Thinking:
    template = Template(text, json.loads(variables))
    return learn_thought(template, _usual_form(template), declared.thought)


def _usual_form(template: Template) -> MessageForm:
    return MessageForm(thought_keys=thought_keys(template), has_parts=template.has_parts)


@lru_cache(maxsize=64)
def _learnt(text: str, variables: str, declared: Declared, id_form: str) -> Learnt:
    template, reasons = Template(text, json.loads(variables)), []
    for form in _message_forms(template, _usual_form(template)._replace(id_form=id_form), declared):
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


def _message_forms(template: Template, usual: MessageForm, declared: Declared) -> list[MessageForm]:
    """Those in which the template writes a call, one for each way in which it does."""
    forms: dict[str, MessageForm] = {}
    errors, nameless, has_rendered = [], [], False
    for no_thought in None, "", THOUGHT:
        for no_content, has_text in product(("", None), (False, True)):
            form = usual._replace(has_text_arguments=has_text, no_content=no_content, no_thought=no_thought)
            try:
                rendering = template.render([form.message(Turn("", "", [marked_call()]))])
            except Misfit as error:
                errors.append(str(error))
                continue
            has_rendered = True
            if KEYS[0] in rendering and TOOL in rendering:
                forms.setdefault(rendering, form)
            elif KEYS[0] in rendering:
                nameless.append(form)
        # Where a template spells a dict out, that is its style, though it may let any text through.
        spelt = [each for text, each in forms.items() if not each.has_text_arguments and _spells_out(text)]
        if forms:
            return spelt or list(forms.values())
    if nameless and not usual.id_form and (shown := shown_id_form(template, nameless[0])):
        return _message_forms(template, usual._replace(id_form=shown), declared)
    if nameless:
        remedy = f"{GIVE_THE_FORM}. Or else: {NAME_A_FORMAT}"
        raise TokenizerError("The chat template writes a call with no name", remedy=remedy, lacks="call_id")
    if declared.call:
        return [usual._replace(call_text=declared.call)]
    if not has_rendered:
        cause = "The chat template fails to render a tool call"
        raise TokenizerError(cause, detail=errors[0].removesuffix("."), remedy=NAME_A_FORMAT)
    raise TokenizerError("The chat template writes no tool call", remedy=NAME_A_FORMAT)


def _spells_out(rendering: str) -> bool:
    return VALUE in rendering and str(marked_call().arguments) not in rendering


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
