"""Measure tokendex beside its peers on 131,072 tokens, in one run, and draw the README's chart.

    scripts/install peers
    .venv/bin/python benchmarks/peers.py --chart docs/peers.svg

Each engine works in a process of its own, with its vocabulary ready. What it stored is loaded in another.
A figure is the median of the rounds, and a ratio is the geometric mean over the patterns that both finish.
"""

import argparse
import json
import multiprocessing
import signal
import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from engines import ENGINES
from inputs import TEKKEN_FILE, WARM_UP, WORKLOAD, tekken, workload

# A longer compile counts as this, and a longer walk is left out. Both favour the peer.
CAP_SECONDS, WALK_SECONDS = 10, 5
SLOW = {"XGrammar", "outlines-core"}  # They take minutes, so they run once.
MEASURES = {
    "compile": "Cold compile, to the first mask (ms)",
    "restart": "With a warm cache, to the first mask (ms)",
    "step": "One step: mask and advance (µs)",
    "size": "Stored index (KiB)",
}


def to_first_mask(engine, make, *arguments):
    start = time.perf_counter()
    compiled = make(*arguments)
    engine.first_mask(compiled)
    return compiled, (time.perf_counter() - start) * 1e3


def time_out(*_):
    raise TimeoutError


def compiling(name, setup, cases):
    engine, figures = ENGINES[name](*setup), {}
    for case, (regex, samples) in {"warm-up": (WARM_UP, []), **cases}.items():
        signal.signal(signal.SIGALRM, signal.SIG_DFL)  # Only ending the process stops native code.
        signal.alarm(CAP_SECONDS)
        compiled, figures["compile", case] = to_first_mask(engine, engine.compile, regex)
        signal.alarm(0)
        if samples:
            signal.signal(signal.SIGALRM, time_out)
            try:
                signal.alarm(WALK_SECONDS)
                start = time.perf_counter()
                for tokens in samples:
                    engine.walk(compiled, tokens)
                elapsed = time.perf_counter() - start
                if all(engine.allows_all(compiled, tokens) for tokens in samples):
                    figures["step", case] = elapsed * 1e6 / sum(map(len, samples))
            except (ValueError, TimeoutError):  # The first is how some peers refuse a token.
                if name == "tokendex":
                    raise
            signal.alarm(0)
        if engine.stores:
            figures["size", case] = engine.store(case, regex, compiled) / 1024
        else:
            figures["restart", case] = figures["compile", case]
        del compiled
    return figures


def loading(name, setup, cases):
    engine = ENGINES[name](*setup)
    regexes = {"warm-up": WARM_UP} | {case: regex for case, (regex, _) in cases.items()}
    loaded = {case: to_first_mask(engine, engine.load, case, regex) for case, regex in regexes.items()}
    return {("restart", case): milliseconds for case, (_, milliseconds) in loaded.items()}


def run(name, setup, cases):
    """Each figure of one round. outlines-core can pass the cap, so it gets a process for each pattern."""
    parts = [{case: cases[case]} for case in cases] if name == "outlines-core" else [cases]
    for part in parts:
        for phase in [compiling, loading] if ENGINES[name].stores else [compiling]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                try:
                    yield from process.submit(phase, name, setup, part).result().items()
                except BrokenProcessPool:
                    if part is cases:
                        raise
                    yield from (((what, *part), CAP_SECONDS * 1e3) for what in ("compile", "restart"))


def measure(names, cases, rounds):
    """(measure, engine) -> pattern -> figure."""
    tokenizer, seen = tekken(), defaultdict(lambda: defaultdict(list))
    special = tokenizer.num_special_tokens
    tokens = [b""] * special + [tokenizer.id_to_byte_piece(t) for t in range(special, tokenizer.n_words)]
    splitter = json.loads(TEKKEN_FILE.read_bytes())["config"]["pattern"]
    for name in [name for name in names if name not in SLOW] * rounds + [
        name for name in names if name in SLOW
    ]:
        with tempfile.TemporaryDirectory() as folder:
            setup = tokens, special, tokenizer.eos_id, splitter, Path(folder)
            for (what, case), figure in run(name, setup, cases):
                seen[what, name][case].append(figure)
    return {
        key: {case: statistics.median(row[case]) for case in cases if case in row}
        for key, row in seen.items()
    }


def lead(table, what, name):
    ours = table[what, "tokendex"]
    return statistics.geometric_mean(figure / ours[case] for case, figure in table[what, name].items())


def report(table, names, cases):
    for what, title in MEASURES.items():
        print(f"\n{title}\n{'':14}" + "".join(f"{case[:13]:>14}" for case in [*cases, "mean", "× tokendex"]))
        for name in names:
            if row := table.get((what, name)):
                figures = [
                    *map(row.get, cases),
                    statistics.geometric_mean(row.values()),
                    lead(table, what, name),
                ]
                print(f"{name:14}" + "".join(f"{'none':>14}" if f is None else f"{f:14.2f}" for f in figures))


def draw(table, names, path):
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tokendex", "font.size": 9})
    figure, panels = pyplot.subplots(2, 2, figsize=(9, 3.9), layout="constrained")
    for panel, (what, title) in zip(panels.flat, MEASURES.items(), strict=True):
        shown = [name for name in names if table.get((what, name))]
        means = [statistics.geometric_mean(table[what, name].values()) for name in shown]
        colours = ["#d9480f" if name == "tokendex" else "#868e96" for name in shown]
        bars = panel.barh(shown, means, color=colours, log=True)
        panel.bar_label(bars, [f"{mean:,.0f}" if mean >= 10 else f"{mean:.2g}" for mean in means], padding=3)
        panel.set(xlim=(min(means) / 3, max(means) * 3), ylim=(len(names) - 0.4, -0.6))
        panel.set_title(title, loc="left", fontsize=10, fontweight="bold")
        panel.xaxis.set_visible(False)
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
    figure.supxlabel(
        "Lower is better. Logarithmic bars; geometric means over the patterns; 131,072 tokens.", size=8
    )
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", nargs="*", choices=list(ENGINES)[1:], default=list(ENGINES)[1:])
    parser.add_argument("--workload", type=Path, default=WORKLOAD)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", type=Path, nargs="*", default=[], help="files to draw the chart in")
    options = parser.parse_args()
    names, cases = ["tokendex", *options.peers], workload(options.workload)
    table = measure(names, cases, options.rounds)
    report(table, names, cases)
    for path in options.chart:
        draw(table, names, path)


if __name__ == "__main__":
    main()
