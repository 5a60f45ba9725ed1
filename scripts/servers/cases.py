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
        "city": {"type": "string", "maxLength": 8},
        "tags": {"type": "array", "items": {"enum": ["old", "big"]}, "minItems": 2, "uniqueItems": True},
    },
    "required": ["city", "tags"],
    "additionalProperties": False,
}
PLACE = {"type": "object", "properties": {"city": {"enum": ["Paris", "Oslo"]}}, "required": ["city"]}
# The model is pushed to write digits, so it is still within the string when its tokens run out.
AMOUNT = {"type": "object", "properties": {"n": {"type": "string", "pattern": "^[0-9]+$"}}, "required": ["n"]}
PHONE = "[0-9]{3}-[0-9]{4}"
FULL_STOP, FOUR, EOS = 30, 36, 2  # The ids of ".", "4" and the end of a turn.
ROOM = 100  # Tokens enough for each answer that must be whole, with its white space.
# Its cost is in Python, which holds the GIL.
COSTLY = {
    "type": "object",
    "allOf": [
        {"oneOf": [{"required": keys} for keys in ([f"a{n}"], [f"b{n}"], [f"c{n}", f"a{(7 * n + 3) % 40}"])]}
        for n in range(40)
    ],
}


class Client:
    def __init__(self, running, closes):
        self.running, self.server = running, running.server
        self.closes = closes  # Whether the operator has answers closed within `max_tokens`.
        self.api = openai.OpenAI(base_url=f"{running.url}/v1", api_key="none", max_retries=0)

    def chat(self, max_tokens=ROOM, **request):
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


def tool_fields(parameters, is_named):
    return {
        "tools": [
            {"type": "function", "function": {"name": "weather", "parameters": parameters, "strict": True}}
        ],
        "tool_choice": {"type": "function", "function": {"name": "weather"}} if is_named else "required",
        "parallel_tool_calls": False,
    }


def json_schema(client):
    text = client.finished(response_format=schema_format(CITY))
    jsonschema.validate(json.loads(text), CITY)
    return text


def json_mode(client):
    (answer,) = client.chat(response_format={"type": "json_object"}, max_tokens=12).choices
    text = answer.message.content
    assert text.startswith("{"), text
    if client.closes or answer.finish_reason == "stop":
        json.loads(text)
    return text


def schema_beside_json_object(client):
    text = client.finished(response_format={"type": "json_object", "schema": PLACE})
    jsonschema.validate(json.loads(text), PLACE)
    return text


def ignored_field(client):
    return client.refusal(extra_body={"guided_json": PLACE})


def envelope_as_schema(client):
    return client.refusal(response_format=schema_format({"name": "answer", "schema": PLACE}))


def matching(client, kind, spec, pattern, **more):
    text = client.finished(extra_body=client.constraint(kind, spec) | more)
    assert re.fullmatch(pattern, text), text
    return text


def regex(client):
    return matching(client, "regex", PHONE, PHONE)


def choice(client):
    return matching(client, "choice", ["old", "very new"], "old|very new")


def gbnf(client):
    grammar = 'root ::= root "+" [0-9] | [0-9] "+" [0-9]'
    return matching(client, "grammar", grammar, r"\d(\+\d)+", logit_bias={EOS: 100})


def lark(client):
    return matching(client, "grammar", 'start: "(" WORD ")"\nWORD: /[a-z]{1,9}/', r"\([a-z]+\)")


def tool_call(client, parameters, is_named):
    (answer,) = client.chat(**tool_fields(parameters, is_named), logit_bias={EOS: 100}).choices
    assert answer.message.tool_calls and answer.finish_reason in ("tool_calls", "stop"), answer
    for call in answer.message.tool_calls:
        assert call.function.name == "weather"
        jsonschema.validate(json.loads(call.function.arguments), PLACE)
    return [call.function.arguments for call in answer.message.tool_calls]


def required_tool(client):
    return tool_call(client, PLACE, False)


def named_tool(client):
    return tool_call(client, PLACE, True)


def wrapped_parameters(client):
    return tool_call(client, {"name": "weather", "parameters": PLACE}, False)


def endings(create, **request):
    """The text and the finish reason of a whole reply, and of a stream."""
    for choices in (
        create(**request).choices,
        [c for chunk in create(**request, stream=True) for c in chunk.choices],
    ):
        parts = [getattr(choice, "message", None) or getattr(choice, "delta", choice) for choice in choices]
        texts = [getattr(part, "text", None) or getattr(part, "content", None) or "" for part in parts]
        texts += [
            call.function.arguments or ""
            for part in parts
            for call in getattr(part, "tool_calls", None) or ()
        ]
        (reason,) = {choice.finish_reason for choice in choices} - {None}
        yield "".join(texts), reason


def cut(client, create, **request):
    """It ends with `length`, whether or not the operator's budget closes it."""
    found = list(endings(create, **request, temperature=0, logit_bias={FOUR: 100}))
    for text, reason in found:
        assert reason == "length" and "<|im_end|>" not in text, found
        if client.closes or "tools" not in request:  # A server's parser may drop an open call, or close it.
            assert "44" in text and text.rstrip().endswith("}") == client.closes, found
    return found


def cut_answer(client):
    return cut(client, client.chat, response_format=schema_format(AMOUNT), max_tokens=14)


def cut_completion(client):
    request = {"model": MODEL, "prompt": "As JSON:", "extra_body": {"response_format": schema_format(AMOUNT)}}
    return cut(client, client.api.completions.create, **request, max_tokens=14)


def cut_call(client):
    return cut(client, client.chat, **tool_fields(AMOUNT, False), max_tokens=44)


def cut_named_call(client):
    return cut(client, client.chat, **tool_fields(AMOUNT, True), max_tokens=44)


def cut_text(client):
    found = list(endings(client.chat, temperature=0, logit_bias={FOUR: 100}, max_tokens=11))
    assert found == [("4" * 11, "length")] * 2, found
    return found


def sampled(client):
    """A draft leaves the temperature its say. After the first digit, a greedy check would write one text."""
    request = {"extra_body": client.constraint("regex", "1[0-9]{8}"), "temperature": 2, "n": 4}
    texts = {answer.message.content for answer in client.chat(**request).choices}
    assert len(texts) > 2, texts
    return texts


def stop_string(client):
    found = [
        ending
        for stop in "-!"
        for ending in endings(
            client.chat,
            extra_body=client.constraint("regex", "1-2(!3)?"),
            stop=[stop],
            logit_bias={EOS: -100},
        )
    ]
    assert found == [("1", "length")] * 2 + [("1-2", "stop")] * 2, found
    return found


def one_token(client):
    """As a proxy asks of a prefill server."""
    request = {"extra_body": client.constraint("regex", "(44)?"), "logit_bias": {FOUR: 100}}
    (answer,) = client.chat(**request, max_tokens=1).choices
    assert (answer.message.content, answer.finish_reason) == ("4", "length"), answer
    return answer.message.content


def three_answers(client):
    choices = client.chat(response_format=schema_format(PLACE), n=3).choices
    assert len(choices) == 3
    for answer in choices:
        jsonschema.validate(json.loads(answer.message.content), PLACE)
    return [answer.message.content for answer in choices]


def streamed(client):
    chunks = client.chat(response_format=schema_format(PLACE), stream=True)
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
    start = time.monotonic()
    client.chat(max_tokens=1)
    alone = time.monotonic() - start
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
    beside = f"{served} others served, in {took / served:.2f} s each against {alone:.2f} s alone"
    return f"{took:.1f} s, {beside}, slowest call {slowest:.2f} s: {refusal.result()}"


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


def processor_cut(client):
    arguments = {"tokendex_regex": "[0-9]+!", "tokendex_max_new_tokens": 4}
    found = list(endings(client.chat, extra_body={"vllm_xargs": arguments}, logit_bias={FOUR: 100}))
    assert found == [("44!", "length")] * 2, found
    return found


def processor_costly_schema(client):
    return costly_schema(client, extra_body={"vllm_xargs": {"tokendex_schema": json.dumps(COSTLY)}})


# These are sent at once, and again after a restart that turns the budget on.
BATCH = [
    *(json_schema, json_mode, regex, free, choice, gbnf, lark, free),
    *(required_tool, named_tool, three_answers, bad_schema, streamed, stop_token, too_few_tokens, free),
    *(
        schema_beside_json_object,
        ignored_field,
        envelope_as_schema,
        wrapped_parameters,
        stop_string,
        one_token,
    ),
    *(cut_answer, cut_completion, cut_call, cut_named_call, cut_text, sampled),
]
ALONE = {
    "vllm": [costly_schema, beam_search, processor, processor_cut, processor_costly_schema, free],
    "sglang": [costly_schema, free],
}
