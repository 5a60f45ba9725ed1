"""What a run of whole_requests.py measured: its file, and its tables."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Timing(NamedTuple):
    """One request, in nanoseconds."""

    ready: int  # From the source's text to a matcher.
    steps: list[int]
    cpu: int = 0  # Of all threads, with an equal share of what the process does as it exits.

    @property
    def total(self) -> int:
        return self.ready + sum(self.steps)


class Run(NamedTuple):
    """One engine's pass over the lines."""

    engine: str
    phase: str
    timings: dict[str, Timing]  # By the key of each line that it served.
    stored: int  # The bytes in its folder afterwards.

    @property
    def label(self) -> str:
        return f"{self.engine}, {self.phase}"

    def requests_ms(self, keys: Iterable[str]) -> list[float]:
        return [self.timings[key].total / 1e6 for key in keys]

    def first_tokens_ms(self, keys: Iterable[str]) -> list[float]:
        return [(self.timings[key].ready + self.timings[key].steps[0]) / 1e6 for key in keys]

    def steps_us(self, keys: Iterable[str]) -> list[float]:
        return [step / 1e3 for key in keys for step in self.timings[key].steps]


class Figures(NamedTuple):
    file: str
    vocabulary_size: int
    versions: dict[str, str]
    names: dict[str, str]  # Of all the lines, by key.
    runs: list[Run]

    def save(self, path: Path) -> None:
        fields = self._asdict() | {"runs": [run._asdict() for run in self.runs]}
        path.write_text(json.dumps(fields), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Figures:
        fields = json.loads(path.read_bytes())
        for run in fields["runs"]:
            run["timings"] = {key: Timing(*timing) for key, timing in run["timings"].items()}
        return cls(**fields | {"runs": [Run(**run) for run in fields["runs"]]})

    def comparable(self) -> tuple[list[Run], list[str]]:
        """The runs that served anything, and the lines that they all served."""
        runs = [run for run in self.runs if run.timings]
        keys = [key for key in self.names if all(key in run.timings for run in runs)]
        if not runs or not keys:
            raise SystemExit("No line was served by every engine. Choose fewer with --peers.")
        return runs, keys


def p99(values: Sequence[float]) -> float:
    return float(np.percentile(values, 99))


def number(value: float) -> str:
    """Two significant digits, or the whole number."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def report(figures: Figures) -> str:
    """The tables, in Markdown."""
    runs, keys = figures.comparable()
    versions = ", ".join(f"{engine} {version}" for engine, version in figures.versions.items())
    paragraphs = [
        f"{len(figures.names)} lines of {figures.file}, on {figures.vocabulary_size:,} tokens: {versions}.",
        *(f"{run.label} served no line." for run in figures.runs if not run.timings),
        f"Times, on the {len(keys)} lines that every engine served:",
        table([_times(run, keys) for run in runs]),
    ]
    ours = [run for run in runs if run.engine == "tokendex"]
    if ratios := [_ratios(figures, run, peer) for run in ours for peer in runs if peer not in ours]:
        paragraphs += [
            "The peer's time over ours, on the lines that both served. `typical` is the geometric mean of\n"
            "the lines' ratios, and `total` the ratio of their sums. A peer wins a line if it is faster.",
            table(ratios),
        ]
    return "\n\n".join(paragraphs)


def _times(run: Run, keys: list[str]) -> dict[str, Any]:
    requests, steps = run.requests_ms(keys), run.steps_us(keys)
    return {
        "": run.label,
        "served": len(run.timings),
        "request, median ms": number(statistics.median(requests)),
        "p99 ms": number(p99(requests)),
        "mean ms": number(statistics.fmean(requests)),
        "CPU, mean ms": number(statistics.fmean(run.timings[key].cpu for key in keys) / 1e6),
        "first token, median ms": number(statistics.median(run.first_tokens_ms(keys))),
        "step, median µs": number(statistics.median(steps)),
        "mean µs": number(statistics.fmean(steps)),
        "p99 µs": number(p99(steps)),
        "KiB a line": number(run.stored / len(run.timings) / 1024) if run.stored else "",
    }


def _ratios(figures: Figures, ours: Run, peer: Run) -> dict[str, Any]:
    keys = [key for key in ours.timings if key in peer.timings]
    leads = {key: peer.timings[key].total / ours.timings[key].total for key in keys}
    worst = min(keys, key=leads.__getitem__)
    firsts = zip(peer.first_tokens_ms(keys), ours.first_tokens_ms(keys), strict=True)
    our_steps, peer_steps = ours.steps_us(keys), peer.steps_us(keys)
    return {
        "ours": ours.phase,
        "peer": peer.label,
        "lines": len(keys),
        "request, typical": number(statistics.geometric_mean(leads.values())),
        "total": number(sum(peer.requests_ms(keys)) / sum(ours.requests_ms(keys))),
        "first token, typical": number(statistics.geometric_mean(theirs / own for theirs, own in firsts)),
        "step, mean": number(sum(peer_steps) / sum(our_steps)),
        "p99": number(p99(peer_steps) / p99(our_steps)),
        "peer wins": sum(lead < 1 for lead in leads.values()),
        "on steps alone": sum(sum(peer.timings[key].steps) < sum(ours.timings[key].steps) for key in keys),
        "our worst line": f"{number(leads[worst])} {figures.names[worst]}",
    }


def table(rows: list[dict[str, Any]]) -> str:
    cells = [list(rows[0]), *([str(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
