"""Many short requests of every kind at once, good and bad, beside a watch on the server's memory."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openai
from cases import schema_format
from launch import MODEL

REQUESTS, WARM_UP, CLIENTS = 500, 150, 16
MOST_GROWTH = 24  # MiB over all its processes after the warm-up, or 70 KiB a request.
BAD_SCHEMAS = [
    {"$ref": "#/$defs/absent"},
    {"type": "string", "pattern": "("},
    {"type": "integer", "enum": ["a"]},
]


def complete(client, constraint, max_tokens=24, **request):
    return client.api.completions.create(
        model=MODEL, prompt="JSON:", max_tokens=max_tokens, temperature=0, extra_body=constraint, **request
    )


def whole(client, constraint):
    (answer,) = complete(client, constraint).choices
    assert answer.finish_reason == "stop", answer
    return answer.text


def new_schema(client, number):
    schema = {"type": "integer", "minimum": number, "maximum": number + 9}
    jsonschema.validate(json.loads(whole(client, {"response_format": schema_format(schema)})), schema)


def new_stop_tokens(client, number):
    text = whole(client, client.constraint("regex", "[0-9]{2}") | {"stop_token_ids": [1000 + number]})
    assert re.match("[0-9]{2}", text), text


def free_text(client, number):
    (answer,) = complete(client, {"ignore_eos": True}, 1 + number % 4).choices
    assert answer.finish_reason == "length", answer


def bad_schema(client, number):
    schema = BAD_SCHEMAS[number % len(BAD_SCHEMAS)] | {"maxLength": number}
    try:
        answer = complete(client, {"response_format": schema_format(schema)})
    except openai.BadRequestError as error:
        assert "tokendex: " in error.message, error.message
    else:
        raise AssertionError(f"It was served: {answer}")


def hang_up(client, number):
    """After the first token, or while the request is still compiled or queued."""
    constraint = client.constraint("regex", f"[a-z ]{{{500 + number}}}")
    try:
        with complete(client, constraint, 200, stream=True, timeout=0.02 if number % 2 else 600) as chunks:
            next(chunks)
    except Exception as error:
        if "Timeout" not in type(error).__name__:  # Within a stream, it is the HTTP library's own.
            raise


KINDS = [new_schema, new_stop_tokens, free_text, bad_schema, hang_up]


def soak(client):
    def send(number):
        try:
            KINDS[number % len(KINDS)](client, number)
        except Exception as error:
            return f"{KINDS[number % len(KINDS)].__name__} {number}: {error!r:.200}"

    failures, sizes = [], []
    for numbers in range(WARM_UP), range(WARM_UP, REQUESTS):
        with ThreadPoolExecutor(CLIENTS) as pool:
            failures += filter(None, pool.map(send, numbers))
        sizes.append(client.running.mebibytes())
    assert not failures and sizes[1] - sizes[0] < MOST_GROWTH, (len(failures), failures[:3], sizes)
    return f"{REQUESTS} requests, none failed; {sizes[0]:.0f} MiB after {WARM_UP}, {sizes[1]:.0f} at the end"
