"""`show` with a tokenizer alone prints what it learns from the chat template."""

from tests.cli.support import refusal, tokendex
from tests.structures.templates import TEMPLATES
from tests.structures.test_learning import tokenizer_with


def test_it_prints_the_format_and_a_sample_turn(project):
    tokenizer_with(chat_template=TEMPLATES["json in tags"][1]).save_pretrained("model")
    printed = tokendex("show", "--tokenizer", "model").out
    assert '<run>{"name": "NAME", "arguments": ARGUMENTS}</run>' in printed
    assert '\n  <run>{"name": "get_time", "arguments": {"place": "Lima"}}</run>\n' in printed
    report = tokendex("show", "--tokenizer", "model", "--json").json
    assert (report["reasoning"], report["thought"]) == (True, "<mull>TEXT</mull>")
    assert report["end_of_turn"] == ["<|done|>", "</s>"]


def test_a_tokenizer_with_no_template_is_refused(project):
    message = refusal("show", "--tokenizer", "one/tokenizer.json")
    assert "has no chat template" in message and "give a --regex" in message
