"""The README's chart: the time to an answer, and under that the time of our own part, by request and step."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Sequence
from html import escape

from answer_figures import AnswerFigures
from figures import Figures, Run, number, p99

WIDTH, LABELS, PANEL, LONGEST_BAR, TOP, ROW = 840, 170, 335, 225, 36, 24
OURS, PEERS, INK, FAINT = "#d9480f", "#5c6670", "#1f2328", "#d8dce0"


def draw(figures: Figures, answers: Sequence[AnswerFigures] = ()) -> str:
    """An SVG document."""
    runs, keys = figures.comparable()
    names = list(dict.fromkeys(name for each in answers for name in each.seconds["orders"]))
    above = TOP + ROW * len(names) + 40 if answers else 0
    height = above + TOP + ROW * len(runs) + 48
    caption = (
        f"Median and, paler, p99. Logarithmic; shorter is better. {len(keys)} lines of {figures.file}, "
        f"each text served once, on {figures.vocabulary_size:,} tokens."
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">',
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        *_answers(answers, names),
        f'<g transform="translate(0 {above})">',
        *(_text(14, TOP + ROW * row + 16, run.label) for row, run in enumerate(runs)),
        *_panel(LABELS, "A whole request, ms", runs, [run.requests_ms(keys) for run in runs]),
        *_panel(LABELS + PANEL, "One step, µs", runs, [run.steps_us(keys) for run in runs]),
        "</g>",
        _text(14, height - 10, caption, f'font-size="11" fill="{PEERS}"'),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _answers(answers: Sequence[AnswerFigures], names: list[str]) -> Iterator[str]:
    """A panel for each runtime and precision, each on a linear scale of its own."""
    if not answers:
        return
    width = (WIDTH - LABELS) // len(answers)
    yield _text(14, TOP - 12, "Time to an answer, s", 'font-weight="bold"')
    yield from (_text(14, TOP + ROW * row + 16, name) for row, name in enumerate(names))
    for column, figures in enumerate(answers):
        left, means = LABELS + width * column, figures.means("orders")
        yield _text(left, TOP - 12, figures.label, 'font-weight="bold"')
        for name, mean in means.items():
            y, length = TOP + ROW * names.index(name), round((width - 60) * mean / max(means.values()))
            colour = OURS if name.startswith("tokendex") else PEERS
            yield f'<rect x="{left}" y="{y + 4}" height="16" fill="{colour}" width="{length}"/>'
            yield _text(left + length + 6, y + 16, number(mean), 'font-weight="bold"')
    caption = "An order extracted as JSON by SmolLM2-135M-Instruct, the prompt included. Shorter is better."
    yield _text(14, TOP + ROW * len(names) + 18, caption, f'font-size="11" fill="{PEERS}"')


def _panel(left: int, title: str, runs: list[Run], samples: list[list[float]]) -> Iterator[str]:
    medians, tails = list(map(statistics.median, samples)), list(map(p99, samples))
    # The axis begins at a power of ten, far enough down that the shortest bar shows.
    low, high = math.floor(math.log10(min(medians) / 1.5)), math.log10(max(tails))
    bottom, numbers = TOP + ROW * len(runs), left + LONGEST_BAR + 44

    def length(value: float) -> int:
        return round(LONGEST_BAR * (math.log10(value) - low) / (high - low))

    yield _text(left, TOP - 12, title, 'font-weight="bold"')
    yield _text(numbers, TOP - 2, "median", f'font-size="11" text-anchor="end" fill="{PEERS}"')
    yield _text(numbers + 8, TOP - 2, "p99", f'font-size="11" fill="{PEERS}"')
    for tick in (10**power for power in range(low, math.floor(high) + 1)):
        x = left + length(tick)
        yield f'<path d="M{x} {TOP}V{bottom}" stroke="{FAINT}"/>'
        yield _text(x, bottom + 14, f"{tick:,g}", f'font-size="11" text-anchor="middle" fill="{PEERS}"')
    for row, (run, median, tail) in enumerate(zip(runs, medians, tails, strict=True)):
        y = TOP + ROW * row
        bar = f'x="{left}" y="{y + 4}" height="16" fill="{OURS if run.engine == "tokendex" else PEERS}"'
        yield f'<rect {bar} width="{length(tail)}" opacity=".3"/>'
        yield f'<rect {bar} width="{length(median)}"/>'
        yield _text(numbers, y + 16, number(median), 'text-anchor="end" font-weight="bold"')
        yield _text(numbers + 8, y + 16, number(tail), f'fill="{PEERS}"')


def _text(x: int, y: int, content: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(content)}</text>'
