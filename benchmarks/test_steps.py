"""The benchmarks of steps run, on short answers. Their figures are no part of a test."""

import grammar_steps
import pytest
import steps


def rows(capsys):
    return capsys.readouterr().out.splitlines()[2:]


def test_each_case_has_a_row(capsys):
    steps.main(["--size", "100"])
    assert len(rows(capsys)) == 25


def test_an_unknown_case_is_refused():
    with pytest.raises(SystemExit, match="2"):
        steps.main(["no such case"])


def test_each_grammar_takes_its_text(capsys):
    assert grammar_steps.main(["--rounds", "1", "--peers"]) == 0
    assert [row.split()[1] for row in rows(capsys)][1:] == ["sql.lark", "sql.gbnf", "python.lark"]
