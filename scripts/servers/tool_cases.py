"""Requests for a server that runs our parsers. The small model knows no tools, so `logit_bias` steers it."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
from cases import AMOUNT, EOS, FOUR, PLACE, schema_format
from launch import DRAFTS, MODEL

# The tests' template, with special tokens around a thought too, so that one bias can close it.
TEMPLATE = (
    (Path(__file__).parents[2] / "tests/servers/tools.jinja")
    .read_text(encoding="utf-8")
    .replace("<think>", "<jupyter_code>")
    .replace("</think>", "<jupyter_output>")
)
CALL, END_OF_THOUGHT, BRACE = 8, 14, 107
SCHEMAS = {"weather": PLACE, "pay": AMOUNT}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": each}} for name, each in SCHEMAS.items()
]
THINKS = {"extra_body": {"chat_template_kwargs": {"thinking": "open"}}, "frequency_penalty": 2}


def turn(client, **request):
    """The thought, the content, the calls and the finish reason, which a stream must give too."""
    found = []
    for stream in False, True:
        answer = client.chat(**{"temperature": 0, "max_tokens": 60} | request, stream=stream)
        choices = [each for chunk in answer for each in chunk.choices] if stream else answer.choices
        parts = [(each.delta if stream else each.message).model_dump() for each in choices]
        calls = [call["function"] for part in parts for call in part["tool_calls"] or ()]
        for call in calls:
            jsonschema.validate(json.loads(call["arguments"]), SCHEMAS[call["name"]])
        thought = "".join(part.get("reasoning") or part.get("reasoning_content") or "" for part in parts)
        content = "".join(part["content"] or "" for part in parts)
        found.append((thought, content, calls, choices[-1].finish_reason))
    assert found[0] == found[1], found
    return found[0]


def one_call(client, **request):
    found = _, content, calls, reason = turn(client, tools=TOOLS[:1], **request)
    assert (content, len(calls), reason) == ("", 1, "tool_calls"), found
    return found


def auto_call(client):
    return one_call(client, parallel_tool_calls=False, logit_bias={CALL: 100})


def auto_answer(client):
    found = _, content, calls, reason = turn(client, tools=TOOLS, logit_bias={CALL: -100}, max_tokens=6)
    assert content and not calls and reason in ("stop", "length"), found
    return found


def required_call(client):
    return one_call(client, tool_choice="required", logit_bias={EOS: 100})


def named_call(client):
    choice = {"type": "function", "function": {"name": "weather"}}
    found = turn(client, tools=TOOLS, tool_choice=choice, logit_bias={CALL: 100})
    assert [call["name"] for call in found[2]] == ["weather"] and found[3] != "length", found
    return found


def no_call(client):
    found = turn(client, tools=TOOLS, tool_choice="none", max_tokens=6)
    assert found[1] and not found[2], found
    return found


def several_calls(client):
    found = turn(client, tools=TOOLS[:1], logit_bias={CALL: 100}, max_tokens=50)
    assert len(found[2]) > 1 and found[3] == "length", found
    return found


def cut_call(client):
    """The operator's budget would have closed it."""
    found = turn(
        client, tools=TOOLS[1:], tool_choice="required", logit_bias={CALL: 100, FOUR: 100}, max_tokens=30
    )
    assert "44" in found[1] and found[2:] == ([], "length"), found
    return found


def call_beside_format(client):
    bias = {CALL: 100}
    return one_call(client, response_format=schema_format(PLACE), parallel_tool_calls=False, logit_bias=bias)


def answered(client, **request):
    found = _, content, calls, reason = turn(client, response_format=schema_format(PLACE), **request)
    assert (calls, reason) == ([], "stop"), found
    jsonschema.validate(json.loads(content), PLACE)
    return found


def format_beside_tools(client):
    return answered(client, tools=TOOLS, logit_bias={BRACE: 100})


def skipped_thought(client):
    return answered(client, logit_bias={BRACE: 100})


def thought_and_format(client):
    found = answered(client, **THINKS, logit_bias={FOUR: 100, END_OF_THOUGHT: 85})
    assert found[0].startswith("4"), found
    return found


def thought_and_call(client):
    bias = {FOUR: 100, END_OF_THOUGHT: 85, EOS: 100}
    found = one_call(client, **THINKS, tool_choice="required", logit_bias=bias)
    assert found[0].startswith("4"), found
    return found


def second_turn(client):
    """The template takes back only ids of nine characters."""
    request = {"tools": TOOLS[:1], "tool_choice": "required", "logit_bias": {EOS: 100}}
    message = client.chat(**request, temperature=0).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Sunny."}
    messages = [{"role": "user", "content": "Hi"}, message.model_dump(exclude_none=True), result]
    assert client.api.chat.completions.create(
        model=MODEL, messages=messages, tools=TOOLS, max_tokens=1
    ).choices
    return result["tool_call_id"]


def responses_call(client):
    tools = [{"type": "function", **TOOLS[0]["function"]}]
    request = {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False, "temperature": 0}
    (call,) = client.api.responses.create(model=MODEL, input="Paris?", max_output_tokens=60, **request).output
    jsonschema.validate(json.loads(call.arguments), SCHEMAS[call.name])
    return call.arguments


def bad_tool(client):
    tool = {"type": "function", "function": {"name": "f", "parameters": {"$ref": "#/$defs/absent"}}}
    return client.refusal(tools=[tool])


def regex_beside_tools(client):
    return client.refusal(tools=TOOLS, extra_body=client.constraint("regex", "a"))


def counters(client):
    """Each request of these moves its own counters, whichever process it is that counts."""

    def scrape():
        names = "cache_misses", "cache_hits", "cut_answers", "refusals"
        return {name: client.running.counter(f"tokendex_{name}_total") for name in names}

    before = scrape()
    for _ in range(2):
        client.chat(max_tokens=2, extra_body=client.constraint("regex", "[0-9]{77}"))
    bad_tool(client), regex_beside_tools(client)
    rises = {name: count - before[name] for name, count in scrape().items()}
    assert [*rises.values()] == [1, 1, 2, 2], rises
    return rises


BATCH = [
    *(auto_call, auto_answer, required_call, named_call, no_call, several_calls, cut_call, second_turn),
    *(call_beside_format, format_beside_tools, skipped_thought, thought_and_format, thought_and_call),
    *(responses_call, bad_tool, regex_beside_tools),
]


def log_line(trial):
    lines = Path(f"build/servers/{trial.server}-parsers.log").read_text().splitlines()
    (line,) = (line for line in lines if "serves structured outputs" in line)
    assert "drafts, tool calls, thoughts" in line and str(trial.folder) in line, line
    return line


def try_parsers(trial):
    """With drafts, and with the operator's budget."""
    (template := trial.folder / "tools.jinja").write_text(TEMPLATE, encoding="utf-8")
    flags = ["--tool-call-parser", "tokendex", "--chat-template", template, *DRAFTS[trial.server]]
    with trial.client("parsers", flags, closes=True) as client:
        with ThreadPoolExecutor(len(BATCH)) as pool:
            list(pool.map(trial.check, BATCH, [client] * len(BATCH)))
        trial.check(counters, client)
        trial.check(log_line, trial)
