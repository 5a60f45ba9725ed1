"""What both back ends share, which needs neither server."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests.processors.serving import NAME, model_config
from tests.servers.support import WIDTH, allowed, tokenizer
from tokendex import Vocabulary, default_cache
from tokendex.errors import UsageError
from tokendex.servers.compiler import Compiler
from tokendex.servers.generation import ServedGeneration
from tokendex.servers.settings import CLOSE_VARIABLE, OPTIONS_VARIABLE, read_settings
from tokendex.servers.stops import stop_string_ends
from tokendex.servers.structural_tags import standard_tag
from tokendex.servers.vllm.installed import vllm_vocabulary

EOS = 256
BYTES = Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>"], EOS)
PAIR = {"properties": {"a": {"const": 1}, "b": {"const": 2}}, "required": ["a", "b"]}


def generation(kind, spec, stop_token_ids=None, whitespace=None):
    return ServedGeneration(
        Compiler(BYTES, len(BYTES), read_settings(), whitespace).compile(kind, spec, stop_token_ids)
    )


def accepts(generation, text):
    return generation.validate([*text, EOS]) == len(text) + 1


def mask(generation):
    row = np.empty(9, np.int32)
    generation.fill(row)
    return allowed(row)


def test_a_choice_is_literal():
    choice = generation("choice", json.dumps(["a.b", "(", ""]))
    assert [accepts(choice, text) for text in (b"a.b", b"(", b"", b"axb")] == [True, True, True, False]


@pytest.mark.parametrize(
    "grammar", ['# start: x\nroot\n  ::= "::="', 'start: "::="', '// a ::= b\nstart: "::="']
)
def test_a_grammars_syntax_is_told_from_its_rules(grammar):
    assert accepts(generation("grammar", grammar), b"::=")


def test_a_stop_token_comes_only_after_a_match_and_leads_into_no_dead_end():
    stopping = generation("regex", r"a\.|bc", {ord("."), -1, 10**6})
    assert mask(stopping) == [ord("b")]
    assert stopping.advance_all([*b"bc"]) and mask(stopping) == [ord("."), EOS]
    assert stopping.advance_all([*b".xyz"]) and stopping.terminated and stopping.taken == 3


def test_a_refused_run_of_tokens_changes_nothing():
    digits = generation("regex", "123")
    assert not digits.advance_all([*b"129"])
    assert accepts(digits, b"123")


@pytest.mark.parametrize(
    ("left", "sampled", "first"), [(9, b"", b"ab"), (3, b"", b"b"), (2, b"", b"ab"), (3, b"a", b"ab")]
)
def test_a_budget_holds_unless_too_few_tokens_are_left(closing, left, sampled, first):
    budgeted = generation("regex", "aaaa|bb")
    budgeted.begin(left, [*sampled])
    assert mask(budgeted) == [*first]


def test_one_token_is_no_budget_since_a_prefill_server_is_given_that(closing):
    prefill = generation("regex", "(ab)?")
    prefill.begin(1)
    assert mask(prefill) == [ord("a"), EOS]


@pytest.mark.parametrize(("text", "is_cut"), [(b"48", False), (b"48250", True)])
def test_an_answer_is_cut_if_the_budget_closed_it(closing, text, is_cut):
    number = generation("regex", "[0-9]+")
    number.begin(6)
    assert number.advance_all([*text, EOS]) and number.is_cut() == is_cut


@pytest.mark.parametrize(
    ("text", "fresh", "stop", "is_cut"),
    [
        (b"ab.;", 1, ";", False),
        (b"ab.", 1, "b.", False),
        (b"ab", 1, "b", True),
        (b"ab.", 3, "a", True),
        (b"ab.;ab", 6, ";", False),
    ],
)
def test_a_stop_string_cuts_unless_a_match_ends_at_it(text, fresh, stop, is_cut):
    words = generation("regex", r"ab\.(;ab\.)*")
    assert words.advance_all([*text])
    assert words.is_cut(stop_string_ends(BYTES, [*text], fresh, ["other", stop])) == is_cut


def test_a_stop_string_is_found_in_fresh_tokens_whatever_their_ids_and_gaps():
    pieces = Vocabulary([b"a!", b"?b", b"<eos>"], 2)
    assert stop_string_ends(pieces, [99, 0, 1], 1, ["!?", "\ud800"]) == [1]
    assert stop_string_ends(pieces, [0, 1], 1, ["?"]) == [1]
    assert stop_string_ends(Vocabulary([b"a!b", b""], 1), [0], 1, ["!"]) == []
    assert stop_string_ends(pieces, [0, 1, 0], 1, ["!?"]) is None


def test_the_servers_flags_leave_a_calls_spacing_alone():
    tag = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": PAIR}}
    assert accepts(generation("structural_tag", json.dumps(tag), whitespace=""), b'{"a": 1, "b": 2}')


def test_by_default_json_may_be_indented_and_an_optional_key_may_come_late():
    schema = {"properties": {"a": {"const": 1}, "b": {"const": 2}}, "required": ["b"]}
    assert accepts(generation("json", json.dumps(schema)), json.dumps({"b": 2, "a": 1}, indent=2).encode())


def test_by_default_there_is_no_budget():
    free = generation("regex", "aaaa|bb")
    free.begin(3)
    assert mask(free) == [*b"ab"]


def test_the_operators_options_reach_schemas_and_tools_and_win_over_the_servers_flags(monkeypatch):
    assert not accepts(generation("json", PAIR, whitespace=""), b'{"a": 1,"b":2}')
    monkeypatch.setenv(OPTIONS_VARIABLE, '{"key_order": "any", "whitespace": " ?"}')
    tag = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": PAIR}}
    for kind, spec in ("json", PAIR), ("structural_tag", tag):
        assert accepts(generation(kind, json.dumps(spec), whitespace=""), b'{"b": 2,"a":1}')


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (CLOSE_VARIABLE, "maybe"),
        *((OPTIONS_VARIABLE, text) for text in ("{", "[]", '{"key_order": 1}', '{"x": 1}')),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=name):
        read_settings()


@pytest.mark.parametrize(
    ("kind", "spec", "remedy"),
    [
        ("regex", "a" * 2_000_000, "Simplify it."),
        ("json", {"$ref": "place.json"}, 'under "$defs".'),
        ("json", {"type": "string", "pattern": r"(a)\1"}, "Drop that keyword"),
        (
            "json",
            {"type": "object", "properties": {"a": {}}, "minProperties": 2},
            '"additionalProperties": true',
        ),
        ("grammar", 'root ::= "a"\nother: "b"', "line 2"),
        ("structural_tag", "{}", '"format": ...}.'),
    ],
    ids=range(6),
)
def test_an_error_advises_only_what_a_client_can_do(kind, spec, remedy):
    with pytest.raises(UsageError, match=r"^tokendex: ") as caught:
        generation(kind, spec)
    message = str(caught.value)
    assert remedy in message
    assert not any(word in message for word in ("limits=", "ignore=", "documents=", "=True", "syntax=")), (
        message
    )


def test_tokens_that_the_model_lacks_are_left_out():
    wide = Vocabulary([b"<eos>", *[b"a"] * 32, b"b"], 0)
    row = np.empty(1, np.int32)
    ServedGeneration(Compiler(wide, 32, read_settings()).compile("regex", "a|b", None)).fill(row)
    assert allowed(row) == [*range(1, 32)]


@pytest.mark.parametrize("at_least_one", [False, True])
def test_sglangs_older_tags_may_demand_a_call_and_have_no_schema(at_least_one):
    structures = [{"begin": "<f>", "schema": None, "end": "</f>"}]
    tag = {"structures": structures, "triggers": ["<f>"], "at_least_one": at_least_one, "format": None}
    calls = generation("structural_tag", standard_tag(json.dumps(tag)))
    assert accepts(calls, b"<f>[1]</f>")
    assert accepts(calls, b"none") != at_least_one


@pytest.mark.slow
def test_what_the_command_warms_is_a_hit_for_a_server(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENDEX_CACHE_DIR", str(tmp_path / "cache"))
    (schema := tmp_path / "pair.json").write_text(json.dumps(PAIR, indent=1), encoding="utf-8")
    command = [sys.executable, "-m", "tokendex", "warm", "--tokenizer", NAME, "--schema", schema]
    subprocess.run(command, check=True)
    compiler = Compiler(vllm_vocabulary(model_config(2), tokenizer()), WIDTH, read_settings())
    compiler.compile("json", json.dumps(PAIR), {2})
    assert (default_cache().stats.disk_hits, default_cache().stats.misses) == (1, 0)
