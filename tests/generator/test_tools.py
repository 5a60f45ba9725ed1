"""A generator with tools. The model is scripted or random, and the template is the oracle of a message."""

import dataclasses
import datetime
import pickle
import re

import jsonschema
import pytest

from tests.generator import toys
from tests.generator.toys import ADA, PERSON, passes_of, random_model, scripted
from tokendex import CutError, Generator, TokendexError
from tokendex.structures import ChatFormat


def template(prompt="", end="<|end|>", tags=("<think>", "</think>")):
    return (
        "{{ tools | map(attribute='function.name') | join(' ') if tools }}{% for m in messages %}"
        "<|turn|>{{ m.role }}\n{% if m.reasoning_content %}" + "{{ m.reasoning_content }}".join(tags)
        + "{% endif %}{{ m.content }}{% for c in m.tool_calls %}<run>{{ c.function | tojson }}</run>"
        "{% endfor %}" + end + "{% endfor %}"
        "{% if add_generation_prompt %}<|turn|>assistant\n" + prompt + "{% endif %}"
    )  # fmt: skip


def weekday(day: datetime.date):
    return f"{day:%A}"


def note(text: str):
    return text


TOOLS, TEMPLATE = [weekday, note], template()
CALL = '<run>{"name": "weekday", "arguments": {"day": "2024-02-29"}}</run>'


def writing(text, template=TEMPLATE, **changes):
    return Generator(scripted(text, **changes), toys.tokenizer(template))


def test_a_turn_of_calls_runs_and_goes_back_to_the_template_as_it_was_written():
    text = f"<think>Hm.</think>Let me see.{CALL}{CALL}"
    answer = writing(text)("Go.", tools=iter(TOOLS))
    assert (answer.finish_reason, answer.value, answer.reasoning) == ("tool_calls", None, "Hm.")
    assert [call.run() for call in answer.tool_calls] == ["Thursday"] * 2 and answer.text == text
    assert (
        toys.tokenizer(TEMPLATE)
        .apply_chat_template([answer.message], tokenize=False)
        .endswith(f"{text}<|end|>")
    )
    assert pickle.loads(pickle.dumps(answer)) == answer
    assert len(writing(text)("Go.", tools=TOOLS, parallel_tool_calls=False).tool_calls) == 1


def test_a_turn_with_no_call_is_the_outputs_value():
    for output, text, value in (None, "Hello", "Hello"), (PERSON, f" {toys.CORPUS[0]}", ADA):
        answer = writing(text)("Go.", output, tools=TOOLS)
        assert (answer.finish_reason, answer.value, answer.tool_calls) == ("stop", value, [])
        assert answer.message == {"role": "assistant", "content": text.strip()}
    assert writing(CALL)("Go.", PERSON, tools=TOOLS).value is None


def test_a_cut_call_is_no_call_and_no_content():
    generate = writing(CALL * 2)
    size = len(generate("Go.", tools=TOOLS).token_ids)
    for budget, count in (size // 2 - 1, 0), (size - 2, 1), (size - 1, 2):
        answer = generate("Go.", tools=TOOLS, max_new_tokens=budget)
        assert (answer.finish_reason, len(answer.tool_calls), answer.message["content"]) == (
            "length",
            count,
            "",
        )
        with pytest.raises(CutError):
            answer.value  # noqa: B018


def test_a_stream_gives_each_call_once_it_is_whole():
    generate = writing(f"é {CALL}{CALL}")
    answers = list(generate.stream("Go.", tools=TOOLS, drafts=False))
    assert [len(each.tool_calls) for each in answers] == [each.text.count("</run>") for each in answers]
    assert {each.finish_reason for each in answers[:-1]} == {None}
    assert {each.message["content"].strip() for each in answers} == {"", "é"}
    drafted = generate("Go.", tools=TOOLS)
    assert drafted == answers[-1] and drafted.forward_passes < answers[-1].forward_passes / 2


def test_a_random_model_makes_valid_calls_alone_or_in_a_batch_and_with_or_without_drafts():
    generate = Generator(random_model(), toys.tokenizer(TEMPLATE))
    tools = [{"name": "add", "parameters": PERSON}]
    settings = {"tools": tools, "tool_choice": "add", "max_thinking_tokens": 3}
    prompts = ["Go.", "Ada is a nurse.", "See http://a.org"]
    answers = generate.batch(prompts, **settings)
    assert answers == [generate(prompt, drafts=False, **settings) for prompt in prompts]
    for answer in answers:
        (call,) = answer.tool_calls
        jsonschema.validate(call.arguments, PERSON)


@pytest.mark.parametrize("end", ["<|turn|>", "<|done|>"])
def test_the_templates_end_of_turn_ends_it_though_it_is_no_eos(end):
    call = '<run>{"name": "note", "arguments": {"text": "<|done|>"}}</run>'
    for text, reason in (call, "tool_calls"), ("Hello", "stop"):
        # The script knows no special token, so it spells this one out.
        answer = writing(f"{text}{end}More", template(end=end))("Go.", tools=TOOLS)
        assert (answer.text, answer.finish_reason) == (text, reason)


def test_the_end_of_turn_may_be_a_special_token():
    script = [*toys.encode("yes<|turn|>"), toys.EOS]
    model = toys.steered(lambda ids: {script[(ids[-1] == script[0]) + 2 * (ids[-2:] == script[:2])]: 0})
    answer = Generator(model, toys.tokenizer(template(end="<|turn|>")))("Go.", tools=TOOLS)
    assert (answer.value, answer.token_ids) == ("yes", script[:2])


def test_an_eos_may_be_what_closes_the_call():
    closed = TEMPLATE.replace("</run>", "<|end|>").replace(
        "%}<|end|>{% endfor %}{% if", "%}<|stop|>{% endfor %}{% if"
    )
    (call,) = writing(CALL.removesuffix("</run>"), closed)("Go.", tools=TOOLS).tool_calls
    assert call.run() == "Thursday"


@pytest.mark.parametrize("is_open", [False, True])
def test_a_long_thought_is_ended_in_time_for_the_call(is_open):
    text = "<think>" * (not is_open) + "so " * 200 + f"</think>{CALL}"
    generate = writing(text, template("<think>" * is_open), start="assistant\n" + "<think>" * is_open)
    if is_open:
        assert generate("Go.", tools=TOOLS, max_thinking_tokens=0).text == f"</think>{CALL}"
    for settings in {}, {"max_thinking_tokens": 5}:
        answer = generate("Go.", tools=TOOLS, **settings)
        assert answer.finish_reason == "tool_calls" and answer.reasoning.startswith("so")
    assert len(answer.reasoning) < 20


def test_a_thought_has_its_templates_own_tags_with_no_tools_too():
    @dataclasses.dataclass
    class Day:
        day: int

    answer = writing('<mull>Hm.</mull>{"day": 3}', template(tags=("<mull>", "</mull>")))("Go.", Day)
    assert (answer.reasoning, answer.value) == ("Hm.", Day(3))


@pytest.mark.parametrize("format", ["mistral", ChatFormat.named("mistral")])
def test_with_a_format_the_prompt_shows_the_tools_and_a_message_keeps_its_calls_as_text(format):
    text = '[TOOL_CALLS]note[ARGS]{"text": "a"}'
    answer = writing(text, toys.TEMPLATE)("Use note.", tools=[note], format=format)
    assert answer.tool_calls[0].run() == "a" and answer.message == {"role": "assistant", "content": text}
    assert "tool_calls" in writing(text)("Go.", tools=[note], format=format).message


@pytest.mark.parametrize(
    ("text", "output", "settings", "message"),
    [
        (toys.TEMPLATE, None, {"tools": TOOLS}, "format=.*writes no tool call.*named format"),
        (None, None, {"tools": TOOLS}, "no chat template"),
        (
            toys.TEMPLATE,
            None,
            {"tools": TOOLS, "format": "hermes"},
            "does not show the model the tool 'weekday'",
        ),
        (TEMPLATE, None, {"tools": TOOLS, "raw": True}, "does not show"),
        (TEMPLATE, re.compile("a"), {"tools": TOOLS}, "With tools, the output is a type"),
        (TEMPLATE, None, {"tools": TOOLS, "tool_choice": "sing"}, "sing"),
        (TEMPLATE, None, {"tools": note}, "must be a list"),
        (TEMPLATE, None, {"tools": [], "tool_choice": "required"}, "there are no tools"),
        (TEMPLATE, None, {"format": "json"}, "no format 'json'"),
        (TEMPLATE, None, {"tools": TOOLS, "template_variables": {"tools": []}}, "tools twice"),
    ],
    ids=range(10),
)
def test_what_cannot_work_is_refused_before_any_pass(text, output, settings, message):
    passes = passes_of(model := random_model())
    with pytest.raises(TokendexError, match=message):
        Generator(model, toys.tokenizer(text))("Go.", output, **settings)
    assert not passes
