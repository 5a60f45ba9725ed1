"""Lark grammars against the `lark` package, whose Earley parser can also do without a lexer."""

import itertools
import random
import re

import lark
import pytest

from tests.grammar.support import TOKENS, accepts
from tokendex import GrammarError, compile_grammar_index
from tokendex.frontends.grammar.lark.common import LIBRARIES

ATOMS = [
    '"a"',
    '"b"',
    '"ab"',
    '"A"i',
    '"a".."b"',
    "/a+/",
    "/b?a/",
    "/a.*?b/",
    "T",
    "U",
    "x",
    "x",
    "y",
    "start",
]
ATOMS += ['pair{x, "b"}', "pair{T, pair{y, U}}"]
TERMINALS = ['"a"+', '"b" "a"?', '"a".."b" ~2', "/[ab]b*/", '"b" /.+?/ "b"', "/(?!b)[ab]+/", '["b"] "a"']


def parses(parser, text):
    try:
        parser.parse(text)
    except lark.UnexpectedInput:
        return False
    return True


def earley(grammar):
    return lark.Lark(grammar, parser="earley", lexer="dynamic_complete", ambiguity="forest")


def texts_over(alphabet, longest):
    return ["".join(text) for size in range(longest + 1) for text in itertools.product(alphabet, repeat=size)]


def random_grammar(rng):
    def part(depth):
        atom = rng.choice(ATOMS) if depth == 0 or rng.random() < 0.8 else f"({options(depth - 1)})"
        return rng.choice(["{}"] * 5 + ["{}?", "{}*", "{}+", "[{}]", "{}~2", "{} ~ 0..2"]).format(atom)

    def options(depth, ending=""):
        bar = " | " if not ending else rng.choice([" | ", f"{ending}\n  // More.\n  | "])
        return bar.join(
            " ".join(part(depth) for _ in range(rng.randint(1, 2))) for _ in range(rng.randint(1, 2))
        )

    lines = [f"{head}: {options(1, ' -> alias')}" for head in ("start", "?x", "!y.2")]
    lines += [f"{head}: {rng.choice(TERMINALS)}" for head in ("T", "U.-1")] + [
        "pair{one, two}: one two | two"
    ]
    lines += [line for line in ('%ignore " "', '%extend x: "b"', '%override T: "bb"') if rng.random() < 0.4]
    return "\n".join(lines)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_random_grammars_accept_what_the_package_does(seed):
    rng, texts, accepted = random.Random(seed), texts_over("ab", 4) + texts_over("ab ", 3), 0
    for _ in range(25):
        grammar = random_grammar(rng)
        try:
            parser = earley(grammar)
        except lark.GrammarError as error:
            assert "defined twice" in str(error)  # It does not take two options that expand alike.
            continue
        expected = [text for text in texts if parses(parser, text)]
        try:
            index = compile_grammar_index(grammar, TOKENS, "lark")
        except GrammarError as error:
            assert "has no text" in str(error) and not expected, grammar
            continue
        assert [text for text in texts if accepts(index, text)] == expected, grammar
        accepted += len(expected)
    assert accepted > 100


ALPHABETS = {"STRING": '"\\a\n', "INNER": '"\\a\n', "COMMENT": "/*\n", "FLOAT": "1.e-", "NUMBER": "1.e-"}


@pytest.mark.parametrize(
    ("library", "name"), [(each, name) for each in LIBRARIES for name in LIBRARIES[each]]
)
def test_an_imported_terminal_is_the_package_s(library, name):
    quote = '"\\""' * name.endswith("INNER")
    grammar = f"start: T\nT: {quote} {name} {quote}\n%import {library}.{name}"
    (terminal,) = lark.Lark(grammar).terminals
    pattern, index = re.compile(terminal.pattern.to_regexp()), compile_grammar_index(grammar, TOKENS, "lark")
    texts = texts_over(ALPHABETS.get(name.rpartition("_")[2], "1.e\n"), 6 if "_" in name else 4)
    for text in texts + texts_over("aAfFgG_09+-#/ \t\f\r\n\xa0é", 2) + ["--a", "//a", "#a\n", "1E+2", "+1.5"]:
        assert accepts(index, text) == (bool(found := pattern.match(text)) and found[0] == text), text


def test_a_terminal_may_match_more_than_its_regex_prefers():
    """The stated difference: the package tries only prefixes of the preferred match."""
    grammar = "start: /a|ab/"
    assert accepts(compile_grammar_index(grammar, TOKENS, "lark"), "ab") and not parses(earley(grammar), "ab")


def test_the_package_s_grammar_of_grammars_reads_a_grammar():
    with open(f"{lark.__path__[0]}/grammars/lark.lark", encoding="utf-8") as file:
        grammar = file.read()
    index = compile_grammar_index(grammar, TOKENS, "lark")
    text = random_grammar(random.Random(0)).replace("%extend", "%override")
    assert accepts(index, text) and not accepts(index, text + "\nrule: (")
