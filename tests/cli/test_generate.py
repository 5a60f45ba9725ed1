import json
import re
from pathlib import Path

import jsonschema
import pytest

from tests.cli.support import refusal, tokendex
from tests.generator import toys
from tokendex import Generator

ROWS = [
    {"id": "a", "prompt": "Adà\u2028"},
    {"messages": [{"role": "user", "content": "no"}]},
    "yes",
    {"prompt": [40, 41]},
]
RUN = (
    "generate",
    "--model",
    "model",
    "--regex",
    "[a-z]{4}",
    "--temperature",
    2,
    "--seed",
    3,
    "--input",
    "in.jsonl",
)
OUTPUT = Path("out.jsonl")


def lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def records(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    from transformers.utils import logging

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging, "_tqdm_active", False)
    monkeypatch.setenv("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    toys.random_model().save_pretrained("model")
    toys.tokenizer(toys.MAY_THINK).save_pretrained("model")
    Path("in.jsonl").write_text(lines(ROWS), encoding="utf-8")


def test_each_row_gets_the_generators_answer():
    done, generate = tokendex(*RUN), Generator("model")
    assert (done.status, done.err) == (0, "")
    prompts = [ROWS[0]["prompt"], ROWS[1]["messages"], ROWS[2], ROWS[3]["prompt"]]
    for number, (record, prompt) in enumerate(zip(records(done.out), prompts, strict=True)):
        answer = generate(prompt, re.compile("[a-z]{4}"), temperature=2, seed=3 + number)
        fields = {"text": answer.text, "value": answer.value, "finish_reason": "stop", "key": record["key"]}
        fields |= {"tokens": len(answer.token_ids), "forward_passes": answer.forward_passes}
        assert record == {"row": number + 1, **({} if number else {"id": "a"}), **fields}


def test_a_schema_gives_a_value_unless_the_answer_is_cut():
    Path("person.json").write_text(json.dumps(toys.PERSON))
    Path("schema.json").write_text('{"$ref": "person.json"}')
    command = "generate", "--model", "model", "--schema", "schema.json", "--prompt", "Ada", "--whitespace", ""
    command += "--variable", "enable_thinking=False", "--load", "dtype=float32"
    whole = tokendex(*command).json
    jsonschema.validate(whole["value"], toys.PERSON)
    assert whole["text"].lstrip().startswith('{"name":"')
    cut = tokendex(*command, "--max-new-tokens", 5, "--no-drafts").json
    assert (cut["finish_reason"], cut["forward_passes"], "value" in cut) == ("length", 5, False)


def test_an_enum_gives_its_members_value(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("job_types.py").write_text("import enum\nJob = enum.Enum('Job', {'A': 'nurse', 'B': 'pilot'})")
    command = "generate", "--model", "model", "--schema", "job_types:Job", "--prompt", "Ada"
    record = tokendex(*command, "--max-thinking-tokens", 0).json
    assert record["value"] == record["text"] in ("nurse", "pilot")


def test_a_validators_refusal_keeps_the_text(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("strict_types.py").write_text(
        "import typing, pydantic\nNever = typing.Annotated[bool, pydantic.AfterValidator(lambda _: 1 / 0)]"
    )
    done = tokendex("generate", "--model", "model", "--schema", "strict_types:Never", "--prompt", "Ada")
    assert (done.status, "value" in done.json) == (2, False)
    assert done.json["text"].strip() in ("true", "false")
    assert "ZeroDivisionError" in done.json["error"]


@pytest.mark.parametrize("size", [1, 3])
def test_a_bad_row_fails_alone_and_is_tried_again_once_mended(size):
    bad = [
        b"{oops",
        b'"caf\xe9"',
        b'{"id": 7, "question": "no"}',
        b'{"prompt": 5}',
        json.dumps("no " * 300).encode(),
    ]
    Path("in.jsonl").write_bytes(b"\n".join([b'"yes"', *bad, b'"no"', b'"so"']))
    done = tokendex(*RUN, "--output", OUTPUT, "--batch-size", size)
    first, *failed, _, _ = records(OUTPUT.read_text())
    assert (done.status, first["finish_reason"], failed[2]["id"]) == (2, "stop", 7)
    causes = "not JSON", "not UTF-8", '"prompt" or "messages"', "A prompt is", "context of 256"
    assert all(
        cause in record["error"] and cause in done.err for cause, record in zip(causes, failed, strict=True)
    )
    assert done.err.endswith("8 rows: 5 failed, 0 cut.\n")
    Path("in.jsonl").write_text(lines(["yes", *"abcde", "no", "so"]))
    assert tokendex(*RUN, "--output", OUTPUT).status == 0
    assert [record["row"] for record in records(OUTPUT.read_text())] == [1, 7, 8, 2, 3, 4, 5, 6]


def test_an_interrupted_run_goes_on_to_the_same_file(monkeypatch):
    expected, own, calls = tokendex(*RUN).out, Generator.__call__, []

    def interrupted_once(*args, **kwargs):
        calls.append(OUTPUT.read_text())
        if len(calls) == 3:
            raise KeyboardInterrupt
        return own(*args, **kwargs)

    monkeypatch.setattr(Generator, "__call__", interrupted_once)
    assert tokendex(*RUN, "--output", OUTPUT).status == 130
    assert [len(records(text)) for text in calls] == [0, 1, 2]
    for end in 3, 40, expected[len(calls[2]) :].index("\n"):
        OUTPUT.write_text(expected[: len(calls[2]) + end])
        assert tokendex(*RUN, "--output", OUTPUT).status == 0
        assert OUTPUT.read_text() == expected
    assert len(calls) == 3 + 2 + 2 + 1
    monkeypatch.setattr(Generator, "__init__", None)
    assert "4 of them from before" in tokendex(*RUN, "--output", OUTPUT).err


def test_a_file_of_anything_else_is_never_touched():
    tokendex(*RUN, "--output", OUTPUT)
    answers = OUTPUT.read_text()
    assert "another prompt, model, output or setting" in refusal(*RUN, "--output", OUTPUT, "--top-k", 3)
    assert "other than answers" in refusal(*RUN, "--output", "in.jsonl")
    Path("in.jsonl").write_text(lines(ROWS[1:]))
    assert "another prompt" in refusal(*RUN, "--output", OUTPUT)
    Path("notes").write_text("one line")
    assert "other than answers" in refusal(*RUN, "--output", "notes")
    assert (OUTPUT.read_text(), Path("notes").read_text()) == (answers, "one line")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_gives_the_same_answers(encoding):
    expected = tokendex(*RUN)
    Path("in.jsonl").write_bytes(lines(ROWS).replace("\n", "\r\n\r\n").encode(encoding))
    assert tokendex(*RUN) == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either a --prompt or an --input"),
        (["--input", "absent.jsonl"], "Cannot read"),
        (["--input", "model/config.json"], "one prompt on each line"),
        (["--prompt", "a", "--regex", "("], "--regex"),
        (["--input", "in.jsonl", "--regex", r"(a)\1"], "reference"),
        (["--prompt", "a", "--regex", "a", "--schema", "a.json"], "not both"),
        (["--prompt", "a", "--key-order", "any"], "--key-order applies only to --schema"),
        (["--input", "in.jsonl", "--top-p", 2], "top_p must be"),
        (["--prompt", "a", "--load", "dtype"], "NAME=VALUE"),
    ],
)
def test_bad_options_stop_the_run_with_one_line(arguments, cause):
    assert cause in refusal("generate", "--model", "model", *arguments)
