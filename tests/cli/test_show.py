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
    assert (report["states"], report["first_tokens"], report["tokens"]) == (5, 3, 259)
    assert len(set(report["samples"])) == 3
    assert all(re.fullmatch("[a-c]{2}-é", sample) for sample in report["samples"])
    assert re.match(r"states +5\nsize +\d+ B\n.*\nsample +[a-c]{2}-é\n", show("--regex", "[a-c]{2}-é").out)


def test_the_program_follows_the_report_or_is_a_field_of_it(project):
    program = show("--regex", "a[b-z]{2,30}", "--program", "--json").json["program"]
    assert program.startswith("start 0\nrule 1\n  0: 'a' -> 1\n  1: call 2{2,30} -> 3\n")
    plain = show("--regex", "a[b-z]{2,30}").out
    assert show("--regex", "a[b-z]{2,30}", "--program").out == f"{plain}\n{program}"
    assert "takes a FILE" in show("--regex", "a", "--program", "--dot").err


def test_a_schema_shows_its_narrowings_and_valid_samples(project):
    schema = {"type": "array", "items": {"type": "string", "maxLength": 10**6}, "minItems": 1}
    Path("list.json").write_text(json.dumps(schema))
    assert re.search("note +'maxLength' at #/items", show("--schema", "list.json", "--max-length", 9).out)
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


@pytest.mark.parametrize(("text", "verdict"), [('["é","é"]', "mismatch"), ('["é","è"]', "match")])
def test_a_repeated_item_is_told_from_one_that_is_alike(project, text, verdict):
    schema = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
    assert show(*schema_file(schema), "--text", text, "--json").json["text"]["verdict"] == verdict


def test_the_graph_has_characters_and_whole_words_on_its_edges(project):
    pattern = r'(?:yes|naïve "\\")[^\n😀]*|\d'
    (graph,) = pydot.graph_from_dot_data(show("--regex", pattern, "--dot").out)
    labels = {edge.get_label() for edge in graph.get_edges()}
    assert labels == {None, '"yes"', r'"naïve␣\"\\\\\""', r'"[^\\n😀]"', r'"\\d"'}
    assert sum(node.get_shape() == "doublecircle" for node in graph.get_nodes()) == 2
    assert "states" in show("--regex", pattern, "--dot", "graph.dot").out
    assert Path("graph.dot").read_text(encoding="utf-8") == show("--regex", pattern, "--dot").out


def edges_of(*arguments):
    (graph,) = pydot.graph_from_dot_data(show(*arguments, "--dot").out)
    names = {node.get_name(): "more" for node in graph.get_nodes() if node.get_label() == '"more"'}
    return {
        (
            int(edge.get_source()),
            names.get(to := edge.get_destination()) or int(to),
            label[1:-1],
            edge.get_style(),
        )
        for edge in graph.get_edges()
        if (label := edge.get_label())
    }


def test_a_short_count_is_drawn_in_full_and_a_long_one_as_a_loop(project):
    assert edges_of("--regex", "[ab]{2}-[0-9]{6000}x") == {
        (0, 1, "[ab]", None),
        (1, 2, "[ab]", None),
        (2, 3, "-", None),
        (3, 3, "[0-9]", "dashed"),
        (3, 4, "after 6,000 rounds", "dotted"),
        (4, 5, "x", None),
    }


def test_a_loop_with_no_count_is_a_plain_edge(project):
    assert edges_of("--regex", "(?:ab)*") == {(0, 0, "ab", None)}


def test_the_graph_shows_characters_that_the_tokenizer_lacks(project):
    done = tokendex("show", "--tokenizer", "google-t5/t5-small", "--regex", "a|{b", "--dot")
    assert '{b"' in done.out


@pytest.mark.slow
def test_a_huge_graph_is_cut_short(project):
    lines = show(
        "--regex", "".join(f"[{chr(0x4E00 + code)}x]" for code in range(6000)), "--dot"
    ).out.splitlines()
    assert len(lines) < 5100
    assert 'label="more"' in lines[-2]


def schema_file(schema):
    Path("schema.json").write_text(json.dumps(schema))
    return "--schema", "schema.json", "--whitespace", ""


def test_a_count_adds_no_states_and_its_bound_is_explained(project):
    def notes(count):
        items = {"type": "string", "maxLength": count}
        return schema_file({"type": "array", "items": items, "minItems": 2, "maxItems": count})

    small, large = (show(*notes(count), "--json").json for count in (500, 50_000))
    assert (large["states"], large["notes"]) == (small["states"], [])
    assert [len(json.loads(sample)) >= 2 for sample in large["samples"]] == [True] * 3
    edges = edges_of(*notes(500))
    assert len(edges) < 100
    assert "after 500 rounds" in {label for _, _, label, _ in edges}
    trace = show(*notes(500), "--text", '["' + "a" * 501, "--json").json["text"]
    assert (trace["verdict"], trace["position"], trace["next_characters"]) == ("mismatch", 502, '"')


def test_a_recursive_schema_is_drawn_once_and_followed_to_any_depth(project):
    schema = {"type": "array", "items": {"$ref": "#"}}
    arguments = schema_file(schema)
    report = show(*arguments, "--text", "[" * 300 + "]" * 300, "--json").json
    assert (report["text"]["verdict"], report["notes"], len(report["samples"])) == ("match", [], 3)
    for sample in report["samples"]:
        jsonschema.validate(json.loads(sample), schema)
    edges = edges_of(*arguments)
    assert len(edges) < 10
    assert {(1, 1, r"\\[", "dashed"), (1, "more", "", "dotted")} <= edges


def test_a_match_that_is_too_long_to_print_has_no_samples(project):
    arguments = schema_file({"type": "string", "minLength": 10**9})
    report = show(*arguments, "--text", '"abc"', "--json").json
    assert (report["samples"], report["text"]["verdict"], report["text"]["position"]) == ([], "mismatch", 4)
    edges = edges_of(*arguments)
    assert len(edges) < 30
    assert (1, "more", "", "dotted") in edges


def test_bad_input_gets_one_line(project):
    one = "show", "--tokenizer", "one/tokenizer.json"
    assert "position 0" in refusal(*one, "--regex", "(")
    assert "Give one" in refusal(*one, "--regex", "a", "--regex", "b")
    assert "FILE" in refusal(*one, "--regex", "a", "--dot", "--json")
    assert "Cannot write the graph" in refusal(*one, "--regex", "a", "--dot", "absent/graph.dot")
