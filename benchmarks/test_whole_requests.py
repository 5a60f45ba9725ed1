"""whole_requests.py from end to end on a few lines, and its arithmetic on made-up timings."""

import gzip
import json
import re
from xml.etree import ElementTree

import pytest
from answer_figures import AnswerFigures
from figures import Figures, Run, Timing, report
from inputs import KINDS, encode, read_lines
from whole_requests import main, median_run

LINES = [
    {"name": "flag", "schema": {"type": "boolean"}, "tests": [{"valid": True, "data": True}]},
    {"name": "digits", "regex": "[0-9]+", "samples": ["123", "45"]},
    {"name": "pair", "grammar": 'start: "a" "b"', "syntax": "lark", "samples": ["ab"]},
    {
        "name": "hello",
        "structure": {"type": "structural_tag", "format": {"type": "const_string", "value": "hello"}},
        "samples": ["hello"],
    },
    {"name": "no pattern", "regex": "(", "samples": ["("]},
    {"name": "no match", "regex": "a", "samples": ["b"]},
    {"name": "no text", "schema": {"type": "null"}, "tests": [{"valid": False, "data": 1}]},
]


def test_a_run_serves_what_it_can_and_its_saved_figures_give_the_same_report(tmp_path, capsys):
    file, saved, chart = tmp_path / "a&b.jsonl.gz", tmp_path / "figures.json", tmp_path / "chart.svg"
    file.write_bytes(gzip.compress("\n".join(map(json.dumps, LINES)).encode()))
    main([str(file), "--peers", "--save", str(saved)])
    printed, figures = capsys.readouterr().out, Figures.load(saved)

    assert [run.phase for run in figures.runs] == ["miss", "hit", "warmed"]
    texts = {"flag": "true", "digits": "123", "pair": "ab", "hello": "hello"}
    for run in figures.runs:
        steps = {figures.names[key]: len(timing.steps) for key, timing in run.timings.items()}
        assert steps == {name: len(encode(text)) for name, text in texts.items()}
        assert all(timing.cpu > 0 for timing in run.timings.values())

    seconds = {"orders": {"tokendex": [1.0, 2.0], "no constraint": [4.0, 5.0]}}
    AnswerFigures("llama.cpp", seconds, {}).save(answers := tmp_path / "answers.json")
    main(["--load", str(saved), "--answers", str(answers), "--chart", str(chart)])
    texts = list(ElementTree.parse(chart).getroot().itertext())
    assert texts.index("1.5") < texts.index("4.5") < texts.index("A whole request, ms")
    assert capsys.readouterr().out == printed
    assert {run.label for run in figures.runs} < set(ElementTree.parse(chart).getroot().itertext())


def test_ratios_and_wins_count_only_the_lines_that_both_served():
    ours = Run("tokendex", "miss", {key: Timing(3000, [1000]) for key in "012"}, 0)
    peer = Run("peer", "compiling", {"0": Timing(0, [2000]), "1": Timing(30000, [2000])}, 0)
    tables = report(Figures("file", 8, {}, {"0": "slow", "1": "fast", "2": "hard"}, [ours, peer]))
    cells = re.split(r" *\| *", tables.splitlines()[-1])[1:-1]
    assert cells == ["miss", "peer, compiling", "2", "2.0", "4.2", "2.0", "2.0", "2.0", "1", "0", "0.50 slow"]


def test_rounds_keep_each_lines_median_request():
    rounds = [Run("peer", "compiling", {"0": Timing(ready, [1])}, 0) for ready in (9, 1, 5)]
    rounds[0].timings["served once"] = Timing(1, [1])
    assert median_run(rounds).timings == {"0": Timing(5, [1])}


def test_the_default_workload_has_every_kind():
    assert {line.kind for line in read_lines()} == set(KINDS)


def test_a_bad_line_is_named(tmp_path):
    (file := tmp_path / "bad.jsonl").write_text(json.dumps(LINES[0]) + '\n{"name": "no source"}')
    with pytest.raises(SystemExit, match="Line 2 of"):
        main([str(file)])
