"""What a run of answers.py measured: its file, and its table."""

from __future__ import annotations

import json
import statistics
from pathlib import Path
from typing import NamedTuple

from figures import table

OURS, NO_DRAFTS, FREE = "tokendex", "tokendex, no drafts", "no constraint"


class AnswerFigures(NamedTuple):
    label: str  # The runtime and the precision.
    seconds: dict[str, dict[str, list[float]]]  # By task and contender, for each answer.
    counts: dict[str, dict[str, int]]  # By task: our tokens and passes, and the answers that drafts changed.

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(self._asdict()), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> AnswerFigures:
        return cls(**json.loads(path.read_bytes()))

    def means(self, task: str) -> dict[str, float]:
        return {name: statistics.fmean(seconds) for name, seconds in self.seconds[task].items()}


def report(figures: AnswerFigures) -> str:
    paragraphs = []
    for task, counts in figures.counts.items():
        means = figures.means(task)
        rows = [
            {
                "": name,
                "an answer, s": f"{mean:.2f}",
                "times as fast as no constraint": f"{means[FREE] / mean:.2f}",
            }
            for name, mean in means.items()
        ]
        paragraphs += [
            f"{figures.label}, {task}: {counts['tokens'] / counts['passes']:.2f} tokens a pass. With drafts "
            f"it takes {means[OURS] / means[NO_DRAFTS]:.0%} of the time, and {counts['differing']} of "
            f"{len(figures.seconds[task][OURS])} answers differ.",
            table(rows),
        ]
    return "\n\n".join(paragraphs)
