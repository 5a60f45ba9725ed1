"""`tokendex warm`, with options and with a manifest."""

import multiprocessing
import os
import pty
import re
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path

import pytest

from tests import families
from tests.cache.support import PHONE, entry_files, flip_a_bit, is_right
from tests.cli.support import MANIFEST, edit_manifest, refusal, tokendex
from tokendex import IndexCache, Vocabulary
from tokendex.index import regex_source

ONE = "one/tokenizer.json"


def test_it_prints_hit_or_compiled_with_the_time_and_the_size(project):
    arguments = ["warm", "--tokenizer", "openai-community/gpt2", "--regex", PHONE, "--cache-dir", "here"]
    for outcome in "compiled", "hit":
        done = tokendex(*arguments)
        line = rf"{outcome} +[\d.]+ m?s +[\d.]+ (Ki)?B  {re.escape(PHONE)} for openai-community/gpt2\n"
        assert (done.status, done.err) == (0, "")
        assert re.fullmatch(line, done.out)
    server = IndexCache("here")
    server.get_index(PHONE, families.tokenizer("gpt2"))
    assert server.stats.disk_hits == 1
    assert not (project / "cache").exists()


def test_workers_compile_every_pattern_for_every_tokenizer_from_any_directory(project, monkeypatch):
    monkeypatch.chdir(project / "two")
    report = tokendex("warm", "../tokendex.toml", "--jobs", 2, "--json").json
    assert [(entry["name"], entry["tokenizer"], entry["outcome"]) for entry in report["entries"]] == [
        (name, tokenizer, "compiled")
        for tokenizer in ("./one/tokenizer.json", "two/tokenizer.json")
        for name in ("phone", "answer")
    ]
    server, vocabulary = IndexCache(), Vocabulary.from_tokenizer(project / ONE)
    assert is_right(server.get_index(PHONE, vocabulary), PHONE, vocabulary)
    assert server.stats.disk_hits == 1
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("way", ["manifest", "options"])
def test_it_makes_the_very_key_that_a_server_asks_for(project, way):
    Path("m.toml").write_text(f"""
        tokenizers = [{{ name = "{ONE}", revision = "main", eos_token_ids = [256, 257] }}]
        regex.answer = {{ pattern = "yes|no", leading_space = true }}
    """)
    options = ["--tokenizer", ONE, "--eos", 257, "--eos", 256, "--regex", "yes|no", "--leading-space"]
    assert tokendex("warm", *(["m.toml"] if way == "manifest" else options)).status == 0
    server = IndexCache()
    server._get(regex_source("yes|no", leading_space=True), ONE, [256, 257])
    assert server.stats.disk_hits == 1


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_bad_entry_does_not_stop_the_rest(project, jobs):
    edit_manifest('"]\n\n[regex]', "\", './absent']\n\n[regex]\nbroken = 'a(b'")
    done = tokendex("warm", "tokendex.toml", "--jobs", jobs)
    assert done.status == 2
    assert len(entry_files(project / "cache")) == 4
    absent, *broken = done.err.splitlines()
    assert "absent" in absent
    assert ["broken for" in line and "position" in line for line in broken] == [True, True]


def test_a_worker_that_dies_costs_one_entry(project):
    def kill_the_first_worker():
        while not (workers := multiprocessing.active_children()):
            time.sleep(0.005)
        workers[0].kill()

    threading.Thread(target=kill_the_first_worker, daemon=True).start()
    done = tokendex("warm", "tokendex.toml", "--jobs", 2, "--json")
    assert (done.status, done.json["compiled"], done.json["failed"]) == (1, 3, 1)
    assert "died" in done.err


def test_limits_are_named_and_can_be_raised(project):
    Path("m.toml").write_text(f"tokenizers = ['{ONE}']\nregex.a = '{'ab' * 25}'")
    assert "--max-states" in refusal("warm", "m.toml", "--max-states", 10)
    assert "--max-work" in refusal("warm", "m.toml", "--max-states", 100, "--max-work", 1)
    assert tokendex("warm", "m.toml", "--max-states", 100).status == 0


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("TOKENDEX_CACHE_DIR", "tokendex.toml", "Not a directory"),
        ("TOKENDEX_READ_ONLY", "1", "TOKENDEX_READ_ONLY"),
        ("TOKENDEX_DISABLE", "1", "TOKENDEX_DISABLE"),
        ("TOKENDEX_MAX_SIZE", "1k", "max_size"),
        ("TOKENDEX_MAX_SIZE", "6k", "TOKENDEX_MAX_SIZE"),
        ("TOKENDEX_SHARED", "diskcache://tokendex.toml", "diskcache://"),
    ],
)
def test_it_fails_if_it_cannot_store(project, monkeypatch, variable, value, cause):
    monkeypatch.setenv(variable, value)
    done = tokendex("warm", "tokendex.toml", "--jobs", 1)
    assert done.status == 1
    assert cause in done.err.splitlines()[-1]


def test_it_fills_the_shared_store_from_a_warm_disk(warmed, server, monkeypatch):
    monkeypatch.setenv("TOKENDEX_SHARED", server.url)
    assert tokendex("check", "tokendex.toml", "--cache-dir", "elsewhere").status == 1
    assert tokendex("warm", "tokendex.toml", "--json").json["hit"] == 4
    assert tokendex("check", "tokendex.toml", "--cache-dir", "elsewhere").status == 0
    server.stop()
    done = tokendex("warm", "tokendex.toml", "--json")
    assert done.status == 1
    assert server.password not in done.out + done.err


def test_it_mends_a_damaged_cache(warmed):
    for path in [entry_files(warmed)[0], *warmed.glob("*/*.vocabulary")]:
        flip_a_bit(path)
    assert tokendex("warm", "tokendex.toml", "--json").json["compiled"] == 1
    assert tokendex("verify").status == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_manifest_reads_the_same_however_it_is_saved(project, encoding, line_end):
    text = MANIFEST + "lines = '''\né\nb'''\n"
    Path("plain.toml").write_bytes(text.encode())
    Path("saved.toml").write_bytes(text.replace("\n", line_end).encode(encoding))
    plain, saved = (tokendex("check", name, "--json").json for name in ("plain.toml", "saved.toml"))
    assert saved == plain
    assert saved["missed"][2]["pattern"] == "é\nb"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tokenizers", "tokenisers", "unknown key 'tokenisers'. Did you mean 'tokenizers'?"),
        ("[regex]", "[regexes]", "unknown key 'regexes'. Did you mean 'regex'?"),
        ("'yes|no'", "{ pattern = 'a', leading-space = true }", "regex.answer has the unknown key 'leading-"),
        ("'yes|no'", "{ pattern = 'a', leading_space = 'no' }", "must be true or false, not 'no'"),
        ("'yes|no'", "{ leading_space = true }", "regex.answer needs the key 'pattern'"),
        ("'yes|no'", "12", "regex.answer must be a string or a table"),
        ("'yes|no'", r'"\d+"', "line 5"),
        ("'yes|no'", r'"\d+"', "single quotes"),
        ("'yes|no'", "'''yes", "line 5"),
        ("answer", "phone", "line 5"),
        ('"two/tokenizer.json"', "{ name = 'a', eos = 1 }", "tokenizer 2 has the unknown key 'eos'"),
        ('"two/tokenizer.json"', "{ name = 'a', eos_token_ids = ['x'] }", "a list of integers"),
        ("two/tokenizer.json", r"~\u0000", "NUL"),
        ("tokenizers", "[schema]\ntokenizers", "Move it to the top"),
        ("tokenizers", "# tokenizers", "lists no `tokenizers`"),
        (MANIFEST, "tokenizers = ['a']", "nothing under [regex], [schema], [grammar] or"),
        (MANIFEST, "tokenizers = 'a'", "must be a list"),
    ],
)
def test_a_faulty_manifest_is_refused_with_the_cause(project, old, new, message):
    edit_manifest(old, new)
    assert message in refusal("warm", "tokendex.toml")


def test_a_manifest_in_a_legacy_encoding_is_refused_with_its_line(project):
    Path("tokendex.toml").write_bytes((MANIFEST + "word = 'é'\n").encode("cp1252"))
    assert "line 6: this is not UTF-8" in refusal("warm", "tokendex.toml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["warm"], "--tokenizer"),
        (["warm", "--tokenizer", ONE], "--regex"),
        (["warm", "--tokenizer", ONE, "--regex", "a(b"], "position"),
        (["warm", "--tokenizer", "./absent", "--regex", "a"], "absent"),
        (["warm", "--tokenizer", "tokendex.toml", "--regex", "a"], "Cannot load a tokenizer"),
        (["warm", "--tokenizer", ONE, "--regex", "a", "--eos", "9999"], "9999"),
        (["warm", "--tokenizer", ONE, "--regex", "a", "--eos", "x"], "--eos"),
        (["warm", "--tokenizer", ONE, "--regex", "a", "--max-states", "0"], "max_states"),
        (["warm", "--tokenizer", ONE, "--regex", "a", "--max-depth", "0"], "applies only to --schema"),
        (["warm", "tokendex.toml", "--eos", "0"], "applies only to --tokenizer"),
        (["warm", "absent.toml"], "Cannot read absent.toml"),
        (["warm", "one"], "Cannot read one"),
        (["warm", "--regexp", "a"], "--regexp"),
        (["stats", "--cache-dir", ""], "--cache-dir"),
        (["wram"], "wram"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(project, arguments, message):
    assert message in refusal(*arguments)


def test_a_command_refuses_a_bad_variable(project, monkeypatch):
    monkeypatch.setenv("TOKENDEX_MAX_SIZE", "lots")
    assert "TOKENDEX_MAX_SIZE" in refusal("stats")


def test_a_pattern_stays_text_wherever_it_is_printed(project):
    options = ["--tokenizer", ONE, "--regex", "\x1b]0;x\x07|[red]a\r\n\x9b\u202e"]
    commands = [["check", *options], ["warm", *options], ["list"], ["warm", *options[:3], "\x1b[2J("]]
    for done in [tokendex(*command) for command in commands]:
        assert "\\x1b" in done.out + done.err
        assert all(line.isprintable() for line in (done.out + done.err).split("\n"))
    assert r"[red]a\r\n\x9b\u202e" in tokendex("list").out


def test_a_progress_bar_shows_on_a_terminal_only(warmed):
    command = [sys.executable, "-m", "tokendex", "warm", "tokendex.toml"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    ours, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"0/4" in os.read(ours, 10_000)
    os.close(ours), os.close(terminal)


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tokendex", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in done.stdout for name in ("warm", "check", "verify", "import"))
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    heavy = {"transformers", "torch", "tqdm", "platformdirs", "redis", "cloudpickle"}
    assert not loaded & heavy


def test_the_time_of_a_compile_leaves_out_its_worker_s_start(project):
    warmed = tokendex("warm", "tokendex.toml", "--jobs", 2, "--json").json["entries"]
    listed = tokendex("list", "--json").json["entries"]
    assert {e["key"]: e["seconds"] for e in warmed} == {e["key"]: e["compile_seconds"] for e in listed}


def test_no_worker_outlives_a_command_that_is_killed():
    script = """if True:
        import os
        from tokendex import Vocabulary
        from tokendex.cli.workers import Workers
        from tokendex.index import regex_source

        workers = Workers()
        workers.compile(regex_source("a"), Vocabulary([b"a", b"<eos>"], [1], [1]), None)
        os._exit(0)
    """
    # A worker holds the output open for as long as it lives.
    subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, timeout=120)
