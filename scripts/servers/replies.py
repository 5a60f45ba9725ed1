"""Greedy replies, mostly extractions: their text, their passes and their time on each kind of server."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jsonschema
from cases import CITY, PLACE, schema_format, tool_fields
from launch import MODEL

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
from answers import ORDER, ORDERS, order_chat

CROWD = 16
NAMES = ["Omar Aziz", "Eva Lind", "Raj Patel", "Mia Costa", "Jon Berg", "Ana Ruiz", "Kofi Mensah", "Yuki Ito"]
CITIES = ["Cairo", "Malmo", "Pune", "Porto", "Tromso", "Quito", "Accra", "Osaka", "Leeds", "Perth", "Turin"]
GOODS = ["wool socks", "oak chairs", "coffee mugs", "bike pumps", "phone cases", "hoses", "tea towels"]
WORDINGS = [
    "{name} from {city} asks for {count} {goods}, express.",
    "Please deliver {count} {goods} to {name} in {city} by standard post.",
    "Order for {city}: {count} {goods}. The customer is {name}, who chose express.",
]
# No text comes twice, so no cache of a server has met it.
CROWDS_ORDERS = [
    WORDINGS[n % 3].format(name=NAMES[n % 8], city=CITIES[n % 11], goods=GOODS[n % 7], count=2 + 3 * n)
    for n in range(CROWD + 1)
]
# Of the passes of a single request. SGLang leaves out the prompt's.
PASSES = {"vllm": ("vllm:iteration_tokens_total_count", 0), "sglang": ("sglang:spec_verify_calls_total", 1)}


class Timing(NamedTuple):
    """The means are for one reply."""

    texts: list
    tokens: float
    seconds: float
    cpu_seconds: float  # The server's. Other work on the machine hardly changes them.
    passes: float


def extract(client, text):
    start = time.perf_counter()
    reply = client.api.chat.completions.create(
        model=MODEL,
        messages=order_chat(text),
        max_tokens=120,
        temperature=0,
        response_format=schema_format(ORDER),
    )
    return reply.choices[0].message.content, reply.usage.completion_tokens, time.perf_counter() - start


def timed(client, orders, clients):
    counter, uncounted = PASSES[client.server]
    passes, cpu = client.running.counter(counter), client.running.cpu_seconds()
    with ThreadPoolExecutor(clients) as pool:
        texts, tokens, seconds = zip(*pool.map(extract, [client] * len(orders), orders), strict=True)
    cpu = client.running.cpu_seconds() - cpu
    passes = client.running.counter(counter) - passes + uncounted * len(orders)
    return Timing(list(texts), *(total / len(orders) for total in (sum(tokens), sum(seconds), cpu, passes)))


def timings(client):
    """By the number of clients. A first request compiles the schema, and caches the example's prefix."""
    extract(client, CROWDS_ORDERS[CROWD])
    return {1: timed(client, ORDERS, 1), CROWD: timed(client, CROWDS_ORDERS[:CROWD], CROWD)}


def other_replies(client):
    """Free text, text that quotes its prompt, a schema that no example shows, and a call."""
    quote = [{"role": "user", "content": f"Repeat this sentence exactly: {ORDERS[0]}"}]
    requests = [{}, {"messages": quote}, {"response_format": schema_format(CITY)}, tool_fields(PLACE, True)]

    def reply(request):
        usual = {"messages": [{"role": "user", "content": "Tell me of Paris."}], "temperature": 0}
        (choice,) = client.api.chat.completions.create(model=MODEL, max_tokens=56, **usual | request).choices
        calls = [call.function.arguments for call in choice.message.tool_calls or ()]
        return choice.message.content, calls, choice.finish_reason

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(reply, requests))


def tokens_a_pass(drafted):
    for text in drafted[1].texts + drafted[CROWD].texts:
        jsonschema.validate(json.loads(text), ORDER)
    rate = drafted[1].tokens / drafted[1].passes
    assert rate >= 2.5, rate
    return f"{rate:.2f}"


def counted_drafts(client):
    drafted, kept = (client.running.counter(f"tokendex_{name}_tokens_total") for name in ("drafted", "kept"))
    assert drafted > kept > 0, (drafted, kept)
    return f"{kept:.0f} of {drafted:.0f} drafted tokens were kept"


def same_replies(drafted, plain):
    differing = [pair for pair in zip(drafted, plain, strict=True) if pair[0] != pair[1]]
    assert not differing, (len(differing), differing)
    return f"{len(plain)} greedy replies, with drafts and without"


def speed(ours, stock):
    """By the server's CPU time, as it has one thread."""
    ratios = {clients: stock[clients].cpu_seconds / ours[clients].cpu_seconds for clients in ours}
    found = f"{ratios[1]:.2f} times the stock server's at 1 client, {ratios[CROWD]:.2f} at {CROWD}"
    assert ratios[1] >= 1.5 and ratios[CROWD] >= 1, found
    return found


def table(by_name):
    lines = [f"  {'a reply':28}{'clients':>8}{'tokens':>8}{'seconds':>9}{'CPU s':>8}"]
    for clients in 1, CROWD:
        for name, each in by_name.items():
            _, tokens, seconds, cpu, _ = each[clients]
            lines.append(f"  {name:28}{clients:8}{tokens:8.1f}{seconds:9.2f}{cpu:8.2f}")
    return "\n".join(lines)
