"""Requests with tools and thoughts, for the parsers of both servers."""

import json
from pathlib import Path

from tests.servers.support import AMOUNT, EOS, PLACE, WIDTH, tokenizer
from tokendex import Vocabulary
from tokendex.servers.compiler import Compiler
from tokendex.servers.settings import read_settings

TEMPLATE_PATH = Path(__file__).with_name("tools.jinja")
TEMPLATE = TEMPLATE_PATH.read_text(encoding="utf-8")
MESSAGES = [{"role": "user", "content": "Hi"}]
TOOLS = [
    {"type": "function", "function": {"name": "find", "parameters": PLACE}},
    {"type": "function", "function": {"name": "pay", "parameters": AMOUNT}},
]
NAMED = {"type": "function", "function": {"name": "pay"}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "answer", "schema": AMOUNT}}
OSLO, SEVEN = ("find", {"city": "Oslo"}), ("pay", {"n": 7})


def written(name, arguments):
    return f'<issue_start>{{"name": "{name}", "arguments": {json.dumps(arguments)}}}<issue_closed>'


def thinking(mode):
    return {"chat_template_kwargs": {"thinking": mode}}


FIND, PAY, BAD = written(*OSLO), written(*SEVEN), written("pay", {"n": "7"})
# A request's fields, a text that it allows with its thought, content and calls, and texts that it forbids.
TURNS = {
    "auto calls": (
        {"tools": TOOLS},
        f"Wait.{FIND}{PAY}",
        ("", "Wait.", [OSLO, SEVEN]),
        [BAD, written("no", {})],
    ),
    "auto answers": (
        {"tools": TOOLS},
        "<think>Hm.</think>No < yes.",
        ("Hm.", "No < yes.", []),
        ["<think>Hm."],
    ),
    "required": (
        {"tools": TOOLS, "tool_choice": "required"},
        f"<think>Hm.</think>{FIND}",
        ("Hm.", "", [OSLO]),
        ["No.", BAD],
    ),
    "named": ({"tools": TOOLS, "tool_choice": NAMED}, PAY, ("", "", [SEVEN]), [FIND, PAY * 2]),
    "one call": ({"tools": TOOLS, "parallel_tool_calls": False}, FIND, ("", "", [OSLO]), [FIND + PAY]),
    "an open thought": (
        {"tools": TOOLS} | thinking("open"),
        f"Hm.</think>{PAY}",
        ("Hm.", "", [SEVEN]),
        ["Hm."],
    ),
    "no thought": ({"tools": TOOLS} | thinking("off"), PAY, ("", "", [SEVEN]), [f"<think>Hm.</think>{PAY}"]),
    "calls beside a format": (
        {"tools": TOOLS, "response_format": FORMAT},
        FIND,
        ("", "", [OSLO]),
        ["No.", BAD],
    ),
    "a format beside tools": (
        {"tools": TOOLS, "response_format": FORMAT},
        '{"n": 1}',
        ("", '{"n": 1}', []),
        ['{"n": "1"}'],
    ),
    "a thought before a format": (
        {"response_format": FORMAT},
        '<think>Hm.</think>\n\n{"n": 1}',
        ("Hm.", '{"n": 1}', []),
        ["No.", "<think>Hm.</think>No."],
    ),
    "a skipped thought": ({"response_format": FORMAT}, '{"n": 1}', ("", '{"n": 1}', []), ["{}"]),
    "a format alone": (
        {"response_format": {"type": "json_object"}} | thinking("off"),
        '{"a": "<think>"}',
        ("", '{"a": "<think>"}', []),
        ["<think></think>{}"],
    ),
    "no constraint": (thinking("open"), "Hm.</think>Yes.", ("Hm.", "Yes.", []), []),
}


def compiled(kind, spec, stop_token_ids=()):
    compiler = Compiler(Vocabulary.from_tokenizer(tokenizer()), WIDTH, read_settings())
    return compiler.compile(kind, spec, stop_token_ids)


def allows(constraint, text):
    """`constraint` is a kind and a text, or None."""
    tokens = [*tokenizer().encode(text), EOS]
    return not constraint or compiled(*constraint).constraint.index.matcher().validate(tokens) == len(tokens)


def chunks(text, skip_special_tokens):
    """Each token with its text, as a server's detokeniser gives it."""
    decode = tokenizer().decode
    return [
        (decode([token], skip_special_tokens=skip_special_tokens), token)
        for token in tokenizer().encode(text)
    ]


def joined(parts):
    """The thought, the content and the calls of a message, or of a stream's deltas. Each is a dict."""
    calls = [call["function"] for part in parts for call in part.get("tool_calls") or ()]
    return (
        "".join(part.get("reasoning") or part.get("reasoning_content") or "" for part in parts),
        "".join(part.get("content") or "" for part in parts),
        [(call["name"], json.loads(call["arguments"])) for call in calls],
    )
