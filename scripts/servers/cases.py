"""The requests that are sent. Each function sends one, and asserts what must hold of its answer."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openai
from launch import MODEL

CITY = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "tags": {"type": "array", "items": {"enum": ["old", "big"]}, "minItems": 2, "uniqueItems": True},
    },
    "required": ["city", "tags"],
    "additionalProperties": False,
}
PLACE = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PLACE, "strict": True}}]
PHONE = "[0-9]{3}-[0-9]{4}"
FULL_STOP = 30  # The id of ".".
# Its cost is in Python, which holds the GIL.
COSTLY = {
    "type": "object",
    "allOf": [
        {"oneOf": [{"required": keys} for keys in ([f"a{n}"], [f"b{n}"], [f"c{n}", f"a{(7 * n + 3) % 40}"])]}
        for n in range(40)
    ],
}


class Client:
    def __init__(self, server, url):
        self.server = server
        self.api = openai.OpenAI(base_url=url, api_key="none", max_retries=0)

    def chat(self, max_tokens=24, **request):
        messages = [{"role": "user", "content": "Tell me of Paris."}]
        return self.api.chat.completions.create(
            model=MODEL, messages=messages, max_tokens=max_tokens, **{"temperature": 0.8} | request
        )

    def finished(self, **request):
        (choice,) = self.chat(**request).choices
        assert choice.finish_reason == "stop", choice
        return choice.message.content

    def refusal(self, **request):
        try:
            answer = self.chat(**request)
        except openai.BadRequestError as error:
            assert "tokendex: " in error.message, error.message
            return error.message
        raise AssertionError(f"It was served: {answer}")

    def constraint(self, kind, spec):
        """What OpenAI's API has no field for. Each server has its own."""
        if self.server == "vllm":
            return {"structured_outputs": {kind: spec}}
        return (
            {"ebnf": spec} if kind == "grammar" else {"regex": "|".join(spec) if kind == "choice" else spec}
        )


def schema_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def json_schema(client):
    text = client.finished(response_format=schema_format(CITY))
    jsonschema.validate(json.loads(text), CITY)
    return text


def json_mode(client):
    text = client.finished(response_format={"type": "json_object"}, max_tokens=12)
    assert isinstance(json.loads(text), dict), text
    return text


def matching(client, kind, spec, pattern, max_tokens=12, **more):
    text = client.finished(extra_body=client.constraint(kind, spec) | more, max_tokens=max_tokens)
    assert re.fullmatch(pattern, text), text
    return text


def regex(client):
    return matching(client, "regex", PHONE, PHONE)


def choice(client):
    return matching(client, "choice", ["old", "very new"], "old|very new")


def gbnf(client):
    return matching(client, "grammar", 'root ::= root "+" [0-9] | [0-9] "+" [0-9]', r"\d(\+\d)+")


def lark(client):
    return matching(client, "grammar", 'start: "(" WORD ")"\nWORD: /[a-z]+/', r"\([a-z]+\)")


def tool_call(client, tool_choice):
    (answer,) = client.chat(tools=TOOLS, tool_choice=tool_choice, max_tokens=40).choices
    assert answer.message.tool_calls, answer
    for call in answer.message.tool_calls:
        assert call.function.name == "weather"
        jsonschema.validate(json.loads(call.function.arguments), PLACE)
    return [call.function.arguments for call in answer.message.tool_calls]


def required_tool(client):
    return tool_call(client, "required")


def named_tool(client):
    return tool_call(client, {"type": "function", "function": {"name": "weather"}})


def three_answers(client):
    choices = client.chat(response_format=schema_format(PLACE), n=3, max_tokens=10).choices
    assert len(choices) == 3
    for answer in choices:
        jsonschema.validate(json.loads(answer.message.content), PLACE)
    return [answer.message.content for answer in choices]


def streamed(client):
    chunks = client.chat(response_format=schema_format(PLACE), stream=True, max_tokens=10)
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)
    jsonschema.validate(json.loads(text), PLACE)
    return text


def stop_token(client):
    """The model is pushed to stop at once, and may do so only after the match."""
    more = {"stop_token_ids": [FULL_STOP], "logit_bias": {FULL_STOP: 100}}
    return matching(client, "regex", "[a-z.]{3}[0-9]", r"[a-z.]{3}[0-9]\.?", **more)


def too_few_tokens(client):
    (answer,) = client.chat(extra_body=client.constraint("regex", PHONE), max_tokens=3).choices
    assert answer.finish_reason == "length" and answer.message.content.isdigit(), answer
    return answer.message.content


def free(client):
    text = client.chat(max_tokens=8).choices[0].message.content
    assert text
    return text


def bad_schema(client):
    return client.refusal(response_format=schema_format({"$ref": "#/$defs/absent"}))


def costly_schema(client, **request):
    """The server answers others all through a compile that ends at its limit."""
    with ThreadPoolExecutor(1) as pool:
        start, slowest, served = time.monotonic(), 0, 0
        refusal = pool.submit(client.refusal, **request or {"response_format": schema_format(COSTLY)})
        while not refusal.done():
            before = time.monotonic()
            client.api.models.list()
            slowest = max(slowest, time.monotonic() - before)
            client.chat(max_tokens=1)
            served += not refusal.done()
        took = time.monotonic() - start
    assert "Limits(" not in refusal.result() and served and slowest < max(0.5, took / 3), (
        served,
        slowest,
        took,
    )
    return f"{took:.1f} s, {served} others served, slowest call {slowest:.2f} s: {refusal.result()}"


def beam_search(client):
    body = {"use_beam_search": True}
    client.refusal(extra_body=body | {"vllm_xargs": {"tokendex_regex": PHONE}})
    return client.refusal(extra_body=body, response_format=schema_format(PLACE))


def processor(client):
    arguments = {"vllm_xargs": {"tokendex_regex": "[a-z.]{3}[0-9]"}}
    body = arguments | {"stop_token_ids": [FULL_STOP], "logit_bias": {FULL_STOP: 100}}
    text = client.finished(extra_body=body)
    assert re.fullmatch(r"[a-z.]{3}[0-9]\.?", text), text
    return text


def processor_costly_schema(client):
    return costly_schema(client, extra_body={"vllm_xargs": {"tokendex_schema": json.dumps(COSTLY)}})


# These are sent at once, and again after a restart.
BATCH = [
    *(json_schema, json_mode, regex, free, choice, gbnf, lark, free),
    *(required_tool, named_tool, three_answers, bad_schema, streamed, stop_token, too_few_tokens, free),
]
ALONE = {
    "vllm": [costly_schema, beam_search, processor, processor_costly_schema, free],
    "sglang": [costly_schema, free],
}
