import json
import re
from pathlib import Path

import jsonschema
import pydot
import pytest

from tests.cli.support import refusal, tokendex


def show(*arguments):
    return tokendex("show", "--tokenizer", "one/tokenizer.json", *arguments)


def test_it_prints_the_figures_and_samples_that_match(project):
    report = show("--regex", "[a-c]{2}-é", "--json").json
    assert (report["states"], report["first_tokens"], report["tokens"]) == (6, 3, 259)
    assert len(set(report["samples"])) == 3
    assert all(re.fullmatch("[a-c]{2}-é", sample) for sample in report["samples"])
    assert re.match(r"states +6\nsize +\d+ B\n.*\nsample +[a-c]{2}-é\n", show("--regex", "[a-c]{2}-é").out)


def test_a_schema_shows_its_narrowings_and_valid_samples(project):
    schema = {"type": "array", "items": {"type": "string", "maxLength": 10**6}, "minItems": 1}
    Path("list.json").write_text(json.dumps(schema))
    assert re.search("narrowed +'maxLength' at #/items", show("--schema", "list.json", "--max-length", 9).out)
    samples = show("--schema", "list.json", "--max-length", 9, "--json").json["samples"]
    assert len(samples) == 3
    for sample in samples:
        jsonschema.validate(json.loads(sample), schema)


@pytest.mark.parametrize(
    ("text", "status", "ending"),
    [
        ("東京 1x", 1, "at position 4.\n  東京 1x\n        ^\nWhat could come next: [0-9], or the end\n"),
        ("東京", 1, "ends too soon.\n  東京\n      ^\nWhat could come next: [\\w␣]\n"),
        ("\x1b[31m", 1, "at position 0.\n  \\x1b[31m\n  ^\nWhat could come next: \\w\n"),
        ("a 12", 0, "The text matches.\nWhat could come next: the end\n"),
    ],
)
def test_text_is_marked_where_it_stops_matching(project, text, status, ending):
    done = show("--regex", r"\w+ [0-9]{1,2}", "--text", text)
    assert done.status == status
    assert done.out.endswith(ending)


@pytest.mark.parametrize("pattern", [".+", ".{9}", ".{3}"])
def test_text_that_the_tokenizer_cannot_spell_is_told_apart(project, pattern):
    done = tokendex(
        "show", "--tokenizer", "google-t5/t5-small", "--regex", pattern, "--text", "ab{c", "--json"
    )
    assert (done.status, done.json["text"]["verdict"], done.json["text"]["position"]) == (1, "unspellable", 2)


def test_the_graph_has_characters_and_whole_words_on_its_edges(project):
    pattern = r'(?:yes|naïve "\\")[^\n😀]*|\d'
    (graph,) = pydot.graph_from_dot_data(show("--regex", pattern, "--dot").out)
    labels = {edge.get_label() for edge in graph.get_edges()}
    assert labels == {None, '"yes"', r'"naïve␣\"\\\\\""', r'"[^\\n😀]"', r'"\\d"'}
    assert sum(node.get_shape() == "doublecircle" for node in graph.get_nodes()) == 2
    assert "states" in show("--regex", pattern, "--dot", "graph.dot").out
    assert Path("graph.dot").read_text(encoding="utf-8") == show("--regex", pattern, "--dot").out


def test_a_huge_graph_is_cut_short(project):
    lines = show("--regex", "[ab]{6000}", "--dot").out.splitlines()
    assert len(lines) < 5100
    assert 'label="more"' in lines[-2]


def test_bad_input_gets_one_line(project):
    one = "show", "--tokenizer", "one/tokenizer.json"
    assert "position 0" in refusal(*one, "--regex", "(")
    assert "Give one" in refusal(*one, "--regex", "a", "--regex", "b")
    assert "FILE" in refusal(*one, "--regex", "a", "--dot", "--json")
    assert "Cannot write the graph" in refusal(*one, "--regex", "a", "--dot", "absent/graph.dot")
