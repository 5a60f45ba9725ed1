"""Time whole answers of SmolLM2-135M-Instruct, prompt included, beside no constraint and the peers.

    .venv/bin/python benchmarks/answers.py --dtype float32 --save float32.json
    .venv-llama/bin/python benchmarks/answers.py --gguf model.gguf --save llama.json
    .venv/bin/python benchmarks/answers.py --load float32.json llama.json
    .venv/bin/python benchmarks/answers.py --memory
    .venv/bin/python benchmarks/answers.py --dtype bfloat16 --differences

Decoding is greedy, all take turns in one process, and each begins an answer with an empty cache. Those with
no constraint write as many tokens as tokendex did. A peer that is not installed is left out. Guidance pins an
older llguidance, so install it into a folder of its own and put that on PYTHONPATH.

  orders   extract an order as JSON, after one example. A draft can know much of that.
  story    one long free string, where drafts can win little and must lose under 5%.
"""

from __future__ import annotations

import argparse
import json
import resource
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from answer_figures import FREE, NO_DRAFTS, OURS, AnswerFigures, report
from contenders import MODEL, LlamaModel, TransformersModel


def record(**properties: Any) -> dict[str, Any]:
    required = [name for name in properties if name != "gift_note"]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


TEXT = {"type": "string"}
ORDER = record(
    customer_name=TEXT,
    delivery_city=TEXT,
    item=record(product=TEXT, quantity={"type": "integer"}),
    gift_note=TEXT,
    shipping={"enum": ["standard", "express"]},
)
EXAMPLE = {
    "customer_name": "Mara Olsen",
    "delivery_city": "Bergen",
    "item": {"product": "desk lamp", "quantity": 3},
    "shipping": "express",
}
ORDERS = [
    "Send 12 notebooks to Ivo Petrov in Sofia, standard shipping.",
    "Lena Fischer of Graz ordered 2 rain jackets by express.",
    "Tom Reyes needs 40 paper cups in Austin. Standard is fine.",
    "An express order: 1 cast iron pan for Aiko Mori, Kyoto.",
    "Nadia Haddad in Lyon would like 6 wine glasses, standard.",
    "Ship 25 tennis balls by express to Sam Okoro in Lagos.",
]
PEOPLE = [
    *("Ada, 36, is a nurse in Berlin.", "Make up a sailor.", "Bo is an old smith."),
    *("Make up a singer from Peru.", "Li, 22, studies law in Taipei.", "Think of a famous painter."),
]
STORY = "Write a long story about a lighthouse keeper, as JSON."


def order_chat(text: str) -> list[dict[str, str]]:
    request = "Extract the order as JSON.\n"
    return [
        {"role": "user", "content": request + "Mara Olsen in Bergen wants 3 desk lamps by express."},
        {"role": "assistant", "content": json.dumps(EXAMPLE, indent=2)},
        {"role": "user", "content": request + text},
    ]


def measure(model: Any, options: argparse.Namespace) -> AnswerFigures:
    clock = time.process_time if options.cpu_time else time.perf_counter
    story = record(story={"type": "string", "minLength": 2000})
    tasks = {
        "orders": (ORDER, [order_chat(text) for text in ORDERS[: options.count]], 120),
        "story": (story, [[{"role": "user", "content": STORY}]], options.story_tokens),
    }
    figures = AnswerFigures(model.label, {}, {})
    for task, (schema, chats, budget) in tasks.items():
        peers = model.peers(schema) if task == "orders" and not options.no_peers else {}
        others: dict[str, Callable[[list[int], int], Any]] = {FREE: model.free, **peers}
        ours = {
            name: lambda prompt, most, schema=schema, drafts=name == OURS: model.generate(
                prompt, schema, max_new_tokens=most, temperature=0, drafts=drafts
            )
            for name in (OURS, NO_DRAFTS)
        }
        for write in (ours | others).values():
            write(model.ids(chats[0])[-6:], 2)  # What a process does only once is not timed.
        seconds = figures.seconds[task] = {name: [] for name in ours | others}
        counts = figures.counts[task] = dict.fromkeys(["tokens", "passes", "differing"], 0)
        for prompt in map(model.ids, chats * options.rounds):
            results = {}
            for name, write in (ours | others).items():
                most = len(results[OURS].token_ids) if name in (FREE, "prompt lookup") else budget
                start = clock()
                results[name] = write(prompt, most)
                seconds[name].append(clock() - start)
            counts["tokens"] += len(results[OURS].token_ids)
            counts["passes"] += results[OURS].forward_passes
            counts["differing"] += results[OURS].token_ids != results[NO_DRAFTS].token_ids
    return figures


def differences(model: Any) -> None:
    """A model that makes something up is near a tie more often than one that extracts."""
    person = record(name=TEXT, age={"type": "integer"}, job=TEXT, city=TEXT)
    people = [[{"role": "user", "content": f"{text} Describe that person as JSON."}] for text in PEOPLE]
    for task, schema, chats in ("orders", ORDER, list(map(order_chat, ORDERS))), ("people", person, people):
        pairs = [
            [
                model.generate(chat, schema, max_new_tokens=70, temperature=0, drafts=on)
                for on in (True, False)
            ]
            for chat in chats
        ]
        differing = sum(first.token_ids != second.token_ids for first, second in pairs)
        print(f"{model.label}, {task}: drafts change {differing} of {len(pairs)} greedy answers")


def memory(generate: Any, calls: int) -> None:
    """Prompts, seeds and outputs vary, and some streams are abandoned."""
    outputs = [ORDER, None, *(record(**{f"key{number}": TEXT}) for number in range(20))]
    for call in range(1, calls + 1):
        prompt, output = f"{ORDERS[call % len(ORDERS)]} {call}", outputs[call % len(outputs)]
        settings = {"max_new_tokens": 4, "temperature": 1, "seed": call, "raw": call % 3 == 0}
        generate(prompt, output, **settings) if call % 5 else next(
            generate.stream(prompt, output, **settings)
        )
        if call % max(calls // 5, 1) == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            print(f"after {call:,} calls, the peak is {peak:,} KiB")


def small_generator() -> Any:
    """Few random weights, beside which a leak shows."""
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    from tokendex import Generator

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    return Generator(LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)), tokenizer)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--gguf", type=Path, help="run this file on llama.cpp, in place of transformers")
    parser.add_argument("--dtype", default="float32", help="for transformers (default: float32)")
    parser.add_argument("--device", default="cpu", help="for transformers (default: cpu)")
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument("--count", type=int, default=3, choices=range(1, len(ORDERS) + 1), help="orders")
    parser.add_argument("--story-tokens", type=int, default=150, help="default: 150")
    parser.add_argument("--rounds", type=int, default=1, help="repeat every answer")
    parser.add_argument("--no-peers", action="store_true", help="time only tokendex and no constraint")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with --threads 1")
    parser.add_argument("--memory", type=int, nargs="?", const=1000, metavar="CALLS", help="watch it instead")
    parser.add_argument("--differences", action="store_true", help="count the answers that drafts change")
    parser.add_argument("--save", type=Path, metavar="JSON", help="write every timing")
    parser.add_argument("--load", type=Path, nargs="+", metavar="JSON", help="report, and measure nothing")
    options = parser.parse_args(arguments)

    if options.load:
        print("\n\n".join(report(AnswerFigures.load(path)) for path in options.load))
    elif options.memory:
        generate = LlamaModel(options.gguf, options.threads).generate if options.gguf else small_generator()
        memory(generate, options.memory)
    else:
        if options.gguf:
            model = LlamaModel(options.gguf, options.threads)
        else:
            model = TransformersModel(options.dtype, options.device, options.threads)
        if options.differences:
            return differences(model)
        figures = measure(model, options)
        if options.save:
            figures.save(options.save)
        print(report(figures))


if __name__ == "__main__":
    main()
