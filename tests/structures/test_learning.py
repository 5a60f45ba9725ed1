"""A format is learnt from a chat template, which is also the oracle: it writes what its model writes."""

import json
import re

import pytest
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

from tests.structures import templates
from tests.structures.templates import (
    DONE,
    TAGGED,
    TEMPLATES,
    TEXT,
    VARIABLES,
    each,
    learnt,
    rendered,
    template,
)
from tests.structures.turns import INTEGER, STRING, allows, called, index_of, tool
from tokendex.errors import SchemaError, TokendexError, TokenizerError, UsageError
from tokendex.structures import ChatFormat, ToolCall, Turn, tool_calls

TOOLS = [
    tool(
        "find",
        ["what"],
        what=STRING,
        most=INTEGER,
        exact={"type": "boolean"},
        ids={"type": "array", "items": INTEGER},
    ),
    tool("find_all"),
]
FIND = ("find", {"what": "1999", "ids": [4, 5], "exact": True, "most": 3})
FIND_ALL = ("find_all", {})
TEXT_OR_LINES = (
    "{% if f.arguments is string %}{{ f.arguments }}{% else %}"
    + templates.members("{{ k }}: {{ v }}", "\n")
    + "{% endif %}"
)
each_template = pytest.mark.parametrize("name", TEMPLATES)


def turn_of(*calls, reasoning="", content=""):
    return Turn(reasoning, content, [ToolCall(*call, f"abcdefgh{n}") for n, call in enumerate(calls)])


def generated(name, turn):
    """What the template writes after its prompt, and the part of that before the end token."""
    text, form = TEMPLATES[name][1], learnt(name)
    prompt = rendered(text, TOOLS, [], add_generation_prompt=True)
    whole = rendered(text, TOOLS, [form.message(turn)])
    if not whole.startswith(prompt):  # The model goes on from the prompt, where a past turn has no thought.
        closing = form.end_of_thought if form.reasoning == "open" else ""
        whole = prompt + closing + whole.rpartition("<|bot|>")[2].rpartition("</mull>")[2]
    ends = "|".join(map(re.escape, form._description.ends))
    written = whole.removeprefix(prompt)
    return written, re.sub(rf"(?:{ends})(?:<\|next\|><\|bot\|>)?\s*\Z", "", written)


@pytest.mark.slow
@each_template
def test_what_a_template_writes_is_allowed_and_read_back(name):
    form, style = learnt(name), TEMPLATES[name][0]
    assert form.summary()["style"] == style or type(form.summary()["style"]) is style
    auto, required = (index_of(TOOLS, form, tool_choice=choice) for choice in ("auto", "required"))
    thought = "Hm, 1 < 2." if form.reasoning and "lacks" not in name and "words" not in name else ""
    several = [FIND, FIND_ALL, FIND] if name != "a bare object" else [FIND_ALL]
    for calls in [FIND], several:
        whole, text = generated(name, turn_of(*calls, reasoning=thought))
        assert allows(auto, text) and allows(required, text)
        turn = form.parse(whole, TOOLS)
        assert (turn.reasoning, turn.content, called(turn)) == (thought, "", calls)
    whole, text = generated(name, turn_of(content="It is [1, 2].", reasoning="Hm." * bool(thought)))
    assert allows(auto, text) and not allows(required, text)
    assert form.parse(whole + "<|user|>More" * (whole != text), TOOLS).content == "It is [1, 2]."


@each_template
def test_a_call_that_is_not_valid_is_not_allowed(name):
    index = index_of(TOOLS, learnt(name), tool_choice="required")
    for call in (
        ("lose", {}),
        ("find", {}),
        ("find", {"what": "a", "who": "b"}),
        ("find", {"what": "a", "most": "b"}),
    ):
        assert not allows(index, generated(name, turn_of(call, reasoning="Hm."))[1]), call


@each_template
def test_the_template_takes_a_parsed_turn_back(name):
    form = learnt(name)
    turn = form.parse(generated(name, turn_of(FIND, reasoning="Hm."))[0], TOOLS)
    turn = Turn(turn.reasoning, "Let me see.", turn.tool_calls)
    result = {"role": "tool", "tool_call_id": turn.tool_calls[0].id, "content": "Found."}
    assert re.search("(?s)1999.*Found", rendered(TEMPLATES[name][1], TOOLS, [form.message(turn), result]))


@pytest.mark.parametrize(
    "name",
    [
        "json in tags",
        "recipients",
        "messages with recipients and tags",
        "sections within a message",
        "keys as tags",
    ],
)
def test_text_may_come_before_calls_unless_a_call_is_required(name):
    form, (whole, text) = learnt(name), generated(name, turn_of(FIND, content="Let me see."))
    assert allows(index_of(TOOLS, form), text)
    assert not allows(index_of(TOOLS, form, tool_choice="required"), text)
    turn = form.parse(whole, TOOLS)
    assert (turn.content, called(turn)) == ("Let me see.", [FIND])


def test_a_prompt_that_opens_a_thought_makes_the_turn_close_it():
    form, call = (
        learnt("a thought that a past turn lacks"),
        '<run>{"name": "find_all", "arguments": {}}</run>',
    )
    assert (form.reasoning, form.end_of_thought, form.end_of_turn) == ("open", "</mull>", (DONE, "</s>"))
    index = index_of(TOOLS, form)
    assert allows(index, f"Hm.\n</mull>\n\n{call}") and not allows(index, call) and not allows(index, "Hello")
    turn = form.parse(f"Hm.\n</mull>\n\n{call}", TOOLS)
    assert (turn.reasoning, called(turn)) == ("Hm.", [FIND_ALL])
    assert form.parse("Hello", TOOLS) == Turn("Hello") and form.parse("Hello", reasoning=False) == Turn(
        "", "Hello"
    )
    assert allows(index_of(TOOLS, form, reasoning=False), call)
    assert [form.reasoning_after(prompt) for prompt in ("<|bot|><mull>\n", "<|tool|>3")] == ["open", True]


def test_an_end_token_that_also_begins_a_call_forces_no_call():
    form = learnt("an end token that also begins a call")
    assert form.end_of_turn == ("</s>",) and allows(index_of(TOOLS, form), f"Hello{DONE}")
    assert form.parse(f"Hello{DONE}</s>", TOOLS) == Turn("", "Hello")


def test_variables_reach_the_template_and_the_result_is_kept_under_both(monkeypatch):
    text = template(
        templates.THINK + TEXT + TAGGED + DONE, prompt="{{ '<mull>' if deep else '<mull></mull>' }}"
    )
    forms = [ChatFormat.from_template(text, deep=deep) for deep in (True, False)]
    assert [form.reasoning for form in forms] == ["open", False]
    monkeypatch.setattr("transformers.utils.chat_template_utils.render_jinja_template", None)
    assert ChatFormat.from_template(text[:5] + text[5:], deep=True) == forms[0]


def test_a_thought_is_found_where_the_template_only_strips_it():
    text = template("{{ (m.content or '').split('</mull>')[-1] }}" + TAGGED + DONE)
    assert ChatFormat.from_template(text).parse("<mull>Hm.</mull>Hello") == Turn("Hm.", "Hello")


def test_a_thought_may_be_a_part_of_the_content():
    part = "{{ '[MULL]' + p.thinking + '[/MULL]' if p.thinking else p.text }}"
    parts = "{% for p in m.content %}" + part + "{% endfor %}"
    text = template(
        "{% if m.content is string %}" + TEXT + "{% else %}" + parts + "{% endif %}" + TAGGED + DONE
    )
    form = ChatFormat.from_template(text)
    turn = form.parse("[MULL]Hm.[/MULL]Hello")
    assert turn == Turn("Hm.", "Hello")
    assert rendered(text, TOOLS, [form.message(turn)]).endswith("[MULL]Hm.[/MULL]Hello" + DONE)


def test_a_template_that_a_named_format_fits_gets_its_other_spellings():
    call = each(" to=functions.NAME<|channel|>commentary json<|message|>JSON<|call|>")
    answer = "{% if not calls %}<|channel|>final<|message|>" + TEXT + "<|return|>{% endif %}"
    thought = templates.thought("<|channel|>analysis<|message|>", "<|end|><|start|>assistant")
    text = template(templates.ONLY_ONE + thought + call + answer, header="<|start|>assistant")
    written = "<|channel|>commentary to=functions.find_all <|constrain|>json<|message|>{}"
    form = ChatFormat.from_template(text)
    assert allows(index_of(TOOLS, form), written) and called(form.parse(written, TOOLS)) == [FIND_ALL]


@pytest.mark.parametrize("saved", [lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n")])
def test_a_template_is_read_as_editors_save_it(saved):
    text = template(TEXT + each(f"<run>¶{templates.OBJECT}¶</run>") + DONE).replace("¶", "\n") + "\n"
    assert ChatFormat.from_template(saved(text)) == ChatFormat.from_template(text)


def tokenizer_with(**fields):
    backend = Tokenizer(models.BPE({"a": 0, "b": 1, "</s>": 2}, []))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    vars(tokenizer).update(fields)
    return tokenizer


def test_a_tokenizer_gives_its_template_for_tools_and_its_tokens():
    text = TEMPLATES["a list with long ids"][1]
    form = ChatFormat.from_tokenizer(
        tokenizer_with(chat_template={"default": "{{ messages }}", "tool_use": text})
    )
    assert form.summary() == learnt("a list with long ids").summary() and form.end_of_turn == ("</s>",)


def test_a_response_template_tells_what_the_chat_template_does_not_show():
    fields = {"reasoning_content": {"open": "«", "close": "»"}, "content": {"close": [DONE, "<|halt|>"]}}
    text, declared = template(TEXT + TAGGED + DONE), {"start_anchor": "<|bot|>", "fields": fields}
    assert ChatFormat.from_tokenizer(tokenizer_with(chat_template=text)).reasoning is False
    form = ChatFormat.from_tokenizer(tokenizer_with(chat_template=text, response_template=declared))
    assert form.reasoning is True and form.parse("«Hm.»Hello<|halt|>!") == Turn("Hm.", "Hello")


def test_the_patterns_of_a_response_template_count_too():
    fields = {
        "thinking": {"open_pattern": r"^\s*«", "close_pattern": r"»\n*"},
        "content": {"close_pattern": r"\s*(?:<\|halt\|>|<\|quit\|>)"},
    }
    tokenizer = tokenizer_with(
        chat_template=template(TEXT + TAGGED + DONE), response_template={"fields": fields}
    )
    form = ChatFormat.from_tokenizer(tokenizer)
    assert form.parse("«Hm.»Hello<|quit|>!") == Turn("Hm.", "Hello") and "<|halt|>" in form.end_of_turn


NAMED_CALL = {"function": {"name": "{name}", "arguments": "{content}"}}


@pytest.mark.parametrize(
    "region",
    [
        {"open": "<run>", "content": "json", "transform": {"function": "{content}"}},
        {"open_pattern": r"\s*<run>(?P<name>\w+):", "content": "json", "transform": NAMED_CALL},
        {
            "open_pattern": r"<run=(?P<name>[^>]+)>",
            "content": "xml-inline",
            "content_args": {"tag_pattern": r"<in=(?P<key>\w+)>\s*(?P<value>.*?)</in>"},
            "transform": NAMED_CALL,
        },
    ],
)
def test_a_response_template_gives_the_calls_that_the_chat_template_lacks(region):
    fields = {"tool_calls": region | {"close": "</run>", "repeats": True}, "content": {"close": DONE}}
    declared = {"start_anchor": "<|bot|>", "fields": fields}
    tokenizer = tokenizer_with(chat_template=template(TEXT + DONE), response_template=declared)
    form, calls = ChatFormat.from_tokenizer(tokenizer), [("find", {"what": "a"}), FIND_ALL]
    text = form.message(turn_of(*calls))["content"]
    assert allows(index_of(TOOLS, form, tool_choice="required"), text)
    assert called(form.parse(text, TOOLS)) == calls
    if hasattr(PreTrainedTokenizerFast, "get_response_parser"):
        read = tokenizer.parse_response(text, prefix="")["tool_calls"]
        assert [(each["function"]["name"], each["function"]["arguments"]) for each in read] == calls


def test_an_id_that_holds_the_name_has_the_form_that_is_given_and_is_kept():
    text = template(TEXT + each("<|go|>{{ c.id }}<|with|>JSON<|gone|>") + DONE)
    form = ChatFormat.from_template(text, call_id="functions.NAME:INDEX")
    written = "<|go|>functions.find_all:17<|with|>{}<|gone|>"
    index, turn = index_of(TOOLS, form), form.parse(written, TOOLS)
    assert allows(index, written) and not allows(index, written.replace("_all", "_none"))
    assert turn.tool_calls == [ToolCall(*FIND_ALL, "functions.find_all:17")]
    assert rendered(text, TOOLS, [form.message(turn)]).endswith(written + DONE)
    with pytest.raises(UsageError, match="must hold NAME once"):
        ChatFormat.from_template(text, call_id="functions.{name}")


@pytest.mark.parametrize(
    "fussy",
    [
        lambda text: text.replace("{% if add_gen", "<|system|>Use <run> now.<|done|>{% if add_gen"),
        lambda text: "{{ raise_exception('System first') if messages[0].role != 'system' }}" + text,
        lambda text: re.sub(r"{{ m.content[^}]*}}", "{% for p in m.content %}{{ p.text }}{% endfor %}", text),
    ],
    ids=["an instruction after the last message", "a system message", "content in parts"],
)
def test_what_a_template_needs_around_a_turn_changes_no_format(fussy):
    text = template(TEXT + TAGGED + DONE)
    plain, other = (ChatFormat.from_template(each).summary() for each in (text, fussy(text)))
    assert other == plain


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (template(TEXT + DONE), "writes no tool call"),
        ("Qwen/Qwen3-8B", "fails to render.*leaves out a user's message"),
        ("{% if %}", "fails to render. TemplateSyntaxError"),
        (
            "{{ functions.all }}" + template(TAGGED),
            "fails to render.*'functions' is undefined.*Pass the variables",
        ),
        (template("{{ calls.append(1) }}"), "fails to render a tool call. SecurityError"),
        (template(TEXT + each("<run>{{ c.id }}JSON</run>") + DONE), "a call with no name.*call_id="),
        (template(TEXT + each(f"<run>NAME\n{TEXT_OR_LINES}</run>") + DONE), "No format fits"),
        ("{% set r = range(99999) %}" + "{% for _ in r %}" * 3 + "{% endfor %}" * 3, "200,000 steps"),
        (template("{{ 'a' * 200000 }}" + TAGGED), "100,000 characters"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "fails to render. RecursionError"),
        ("{{ lipsum.__globals__.keys() }}", "fails to render. SecurityError"),
        (template(TEXT + each("NAME" + templates.members(" --{{ k }} {{ v }}")) + DONE), "No format fits"),
        (
            template(TEXT + each("<run>NAME(" + templates.members('{{ k }}="{{ v }}"', ", ") + ")") + DONE),
            'No format fits.*misreads.*metric="False"',
        ),
        (
            template(
                TEXT + each("<do>NAME" + templates.members("<in={{ k }}>{{ v | e }}</in>") + "</do>") + DONE
            ),
            "No format fits",
        ),
        (
            template(TEXT + each("<run>{{ f.name | length }}" + templates.OBJECT + "</run>") + DONE),
            "No format fits",
        ),
        (
            template("{{ '' if calls else '<|say|>' }}" + TEXT + TAGGED + DONE, prompt="<|say|>"),
            "no call follows",
        ),
    ],
)
def test_a_template_that_cannot_be_learnt_is_refused_with_the_cause(text, message):
    with pytest.raises(TokenizerError, match=f"(?s){message}") as error:
        ChatFormat.from_template(text, **VARIABLES)
    assert "named format (hermes, " in error.value.remedy


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ChatFormat.from_tokenizer(tokenizer_with()), "has no chat template. Pass a named format"),
        (lambda: ChatFormat.from_tokenizer("./missing.gguf"), "no tokenizer at"),
        (lambda: ChatFormat.from_template(b"{{ messages }}"), "is a str"),
        (lambda: ChatFormat.from_template("", tools=[]), "gives the template 'tools' itself"),
        (lambda: ChatFormat.from_template("", today=json), "are JSON values"),
        (lambda: ChatFormat.named("glm"), "no format 'glm'.*from_tokenizer"),
    ],
)
def test_a_bad_source_is_named(call, message):
    with pytest.raises(TokendexError, match=message):
        call()


def test_what_a_format_cannot_write_is_refused():
    with pytest.raises(UsageError, match="shows no thought"):
        tool_calls(TOOLS, learnt("recipients"), reasoning=True)
    for name, tool_name in ("recipients", "all"), ("messages with recipients and tags", "self"):
        with pytest.raises(SchemaError, match="begins a message that is no call"):
            tool_calls([{"name": tool_name}], learnt(name))
    with pytest.raises(SchemaError, match="cannot write ' '"):
        tool_calls([{"name": "a b"}], learnt("bare python"))
