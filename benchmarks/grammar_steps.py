"""Steps on large grammars, beside llguidance's on the same grammar and text.

Exits with 1 if our slowest step or our mean is the slower.
Each round is a new process with an empty cache, so each text is its grammar's first.
A step's time is its least over the rounds.
"""

import argparse
import multiprocessing
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from pathlib import Path

import numpy as np
from engines import ENGINES, Tokens
from figures import number, table
from inputs import WARM_UP, Line, encode, read_lines

FOLDER = Path(__file__).with_name("grammars")
PYTHON = '''\
import json
from collections import Counter, defaultdict
class Inventory(Base):
    <in>"""Counts the items of each warehouse."""
    def __init__(self, path, limit=100, *, strict=False):
        <in>self.counts = defaultdict(Counter)
        with open(path, encoding="utf-8") as lines:
            <in>for number, line in enumerate(lines, 1):
                <in>record = json.loads(line)  # One item is on each line, or none if it is blank.
                if not record or record["amount"] <= 0:
                    <in>raise ValueError(f"line {number} has no amount")
                <out>self.counts[record["place"]][record["name"]] += min(record["amount"], limit)
    <out><out><out>def scarce(self, threshold=0.25):
        <in>totals = {name: sum(each.values()) for name, each in self.counts.items() if each}
        return sorted((total / (1 + len(totals)), name) for name, total in totals.items())[:10]
<out><out>'''
# llguidance has no lookaround and no lazy repeat, so both engines get these terminals without them.
PLAIN_TERMINALS = {
    "STRING": r"""/([ubf]?r?|r[ubf])("([^"\\\n]|\\.)*"|'([^'\\\n]|\\.)*')/i""",
    "LONG_STRING": r"""/([ubf]?r?|r[ubf])("{3}("{0,2}([^"\\]|\\.))*"{3}|'{3}('{0,2}([^'\\]|\\.))*'{3})/is""",
}


def python_grammar():
    """Lark's own, in the syntax that both engines read, and with marks for the indents that it leaves out."""
    text = (files("lark") / "grammars" / "python.lark").read_text(encoding="utf-8")
    text = text.replace("%declare _INDENT _DEDENT", '_INDENT: "<in>"\n_DEDENT: "<out>"\nstart: file_input')
    for name, regex in PLAIN_TERMINALS.items():
        text = re.sub(rf"(?m)^{name}:.*", "", text) + f"\n{name}: {regex}"
    text = text.replace("/(?![1-9])/", "")
    text = re.sub(r"(?m)^(\w+)\.2:", r"\1:", text)  # Priorities.
    text = re.sub(r"(?m)^\w+\{\w+\}:.*", "", text)  # Templates, of which one is used.
    return re.sub(r"comprehension\{(\w+)\}", r"(\1 comp_fors [comp_if])", text)


def lines():
    queries = (FOLDER / "queries.sql").read_text(encoding="utf-8").strip()
    yield from (line for line in read_lines(kind="grammar") if "SELECT" in line.source)
    for syntax in "lark", "gbnf":
        source = (FOLDER / f"sql.{syntax}").read_text(encoding="utf-8")
        yield Line(f"sql.{syntax}", "grammar", source, [queries], syntax)
    yield Line("python.lark", "grammar", python_grammar(), [PYTHON], "lark")


def steps_ms(engine, line, tokens):
    fill, arguments, advance = engine.start(engine.compile(line), 0)
    times = []
    for token in tokens:
        start = time.thread_time()
        fill(*arguments)
        is_allowed = advance(token)
        times.append(1e3 * (time.thread_time() - start))
        if not is_allowed:
            raise RuntimeError(f"{type(engine).__name__} refused token {len(times)} of {line.name}.")
    return times


def serve(name, vocabulary, requests):
    with tempfile.TemporaryDirectory() as folder:
        engine = ENGINES[name](vocabulary, Path(folder))
        times = {line.name: steps_ms(engine, line, tokens) for line, tokens in requests}
        del engine  # Its cache writes as it goes.
    return times


def measure(names, rounds):
    """An engine's name -> a line's name -> the ms of each step. The engines take turns."""
    warm_up = Line("warm-up", "regex", WARM_UP, ["a b, 1"])
    requests = [(line, encode(line.texts[0])) for line in (warm_up, *lines())]
    vocabulary, runs = Tokens.of_tekken(), {name: [] for name in names}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in names * rounds:
            runs[name].append(pool.submit(serve, name, vocabulary, requests).result())
    return {
        name: {line.name: np.min([run[line.name] for run in own], axis=0) for line, _ in requests[1:]}
        for name, own in runs.items()
    }


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", nargs="*", default=["llguidance"], choices=list(ENGINES)[1:])
    options = parser.parse_args(arguments)
    peers = measure(["tokendex", *options.peers], options.rounds)
    ours = peers.pop("tokendex")
    rows = [
        {"grammar": line, "engine": name, "steps": len(times[line])}
        | {"median ms": number(np.median(times[line])), "mean": number(times[line].mean())}
        | {"slowest": number(times[line].max())}
        for line in ours
        for name, times in ({"tokendex": ours} | peers).items()
    ]
    print(table(rows))
    return int(
        any(of(ours[line]) > of(peer[line]) for peer in peers.values() for line in ours for of in (max, sum))
    )


if __name__ == "__main__":
    sys.exit(main())
