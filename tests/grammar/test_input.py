"""Grammars as files hold them, damaged ones, and large ones."""

import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from tests.engine.support import allowed
from tests.grammar.support import TOKENS, accepts
from tokendex import GrammarError, IndexCache, LimitError, Limits, compile_grammar_index

SAMPLES = {
    "gbnf": r"""# Some of everything.
root ::= item ("," item){0,3} <eos>? | text
item[capture="x"] ::= "\x41\n"+ | [^a-c\]] . | "(" root ")" | Token(257, 97) | !<|call|>* word (="," | ")")
word[lazy, max_chars=9] ::= Regex("[a-z]+\\d", flags="i") | Substring("a", "b")
text ::= TagDispatch(("<f>", item), loop_after_dispatch=true, excludes=("zz",))
""",
    "lark": r"""%llguidance {"no_forcing": true}
?start.2: list{item, ","} [<eos>] -> all // Some of everything.
    | head %json {"type": "array", "maxItems": 2}
list{x, gap}: x (gap x)~0..3
item: "a"i | "0".."9"+ | "(" start ")" | <[257-258]> | <[^97]>* NAME{1,2} | INT
head[suffix="!"]: /.*?x/s | %regex {"substring_chars": "ab"}
NAME: /[a-z]+(?!b)/ & ~"if"
%extend NAME: "\u00e9"
%import common (INT, WS)
%declare _INDENT
%ignore WS
""",
}
ODD = [
    "\0",
    "\ud800",
    "é",
    "²",
    "\\",
    '"',
    "\n",
    "\u2028",
    "9" * 5000,
    "-1",
    "{",
    "]",
    "::=",
    "%ignore",
    "\\x",
    "#",
]


@pytest.mark.parametrize("syntax", SAMPLES)
def test_a_byte_order_mark_and_other_line_ends_hit_the_same_entry(syntax, tmp_path):
    cache, clean = IndexCache(tmp_path), SAMPLES[syntax]
    for text in clean, "\ufeff" + clean.replace("\n", "\r\n"), clean.replace("\n", "\r"):
        cache.get_grammar_index(text, TOKENS, syntax=syntax)
    assert cache.stats.misses == 1


@pytest.mark.parametrize("grammar", [None, b'root ::= "a"', Path("a.gbnf"), ["a"]])
def test_a_grammar_is_a_string(grammar):
    with pytest.raises(GrammarError, match="is a str"):
        compile_grammar_index(grammar, TOKENS)


def damaged(rng, text):
    pieces = re.findall(r"\w+|.", text, re.DOTALL)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(pieces) + 1), rng.randrange(len(pieces) + 1)
        new = rng.choice([[], [rng.choice(ODD)], pieces[other : other + 1], pieces[other : other + 6]])
        pieces[at : at + rng.choice([0, 1, 1, 4])] = new
    return "".join(pieces)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Likely mistake")
@pytest.mark.parametrize("syntax", SAMPLES)
def test_a_damaged_grammar_compiles_or_is_refused_at_a_place(syntax):
    rng, compiled = random.Random(0), 0
    for _ in range(2000):
        grammar = damaged(rng, SAMPLES[syntax])
        try:
            with suppress(LimitError):
                index = compile_grammar_index(grammar, TOKENS, syntax, limits=Limits(max_work=100_000))
                assert allowed(index.matcher(), TOKENS), grammar
                compiled += 1
        except GrammarError as error:
            assert error.line and error.column <= len(grammar.split("\n")[error.line - 1]) + 1, grammar
    assert compiled > 100


@pytest.mark.parametrize(
    ("syntax", "head"), [("gbnf", "root ::="), ("lark", "start:"), ("lark", "start: T\nT:")]
)
def test_no_nesting_is_too_deep(syntax, head):
    index = compile_grammar_index(head + '("a" ' * 5000 + ")?" * 5000, TOKENS, syntax)
    assert accepts(index, "a" * 5000) and not accepts(index, "a" * 5001)


def test_no_chain_of_rules_is_too_long():
    rules = [f'r{n} ::= r{n + 1} "a"' for n in range(3000)]
    index = compile_grammar_index("\n".join(["root ::= r0", *rules, 'r3000 ::= "b" | "(" r0 ")"']), TOKENS)
    assert accepts(index, "b" + "a" * 3000) and not accepts(index, "b" + "a" * 2999)


def test_rules_that_double_are_not_written_out():
    rules = [f"r{n} ::= r{n + 1}? r{n + 1}*" for n in range(40)]
    assert accepts(compile_grammar_index("\n".join(["root ::= r0", *rules, 'r40 ::= "a"']), TOKENS), "a")


def test_templates_without_end_pass_the_limits():
    with pytest.raises(LimitError, match="The grammar"):
        compile_grammar_index('start: t{"a"}\nt{x}: x | t{u{x}}\nu{x}: x x', TOKENS, "lark")


@pytest.mark.parametrize(
    ("grammar", "syntax"),
    [
        (
            'root ::= root "+" term | term\nterm ::= term "*" atom | atom\natom ::= [0-9]+ | "(" root ")"',
            "gbnf",
        ),
        ('root ::= term ("+" root)?\nterm ::= atom ("*" term)?\natom ::= [0-9] atom? | "(" root ")"', "gbnf"),
        ('start: sum\nsum: (sum /[+*]/)? atom\natom: /[0-9]+/ | "(" sum ")"\n%ignore " "', "lark"),
    ],
)
def test_a_long_and_deep_text_costs_no_more_at_each_step(grammar, syntax):
    matcher = compile_grammar_index(grammar, TOKENS, syntax).matcher()
    assert all(map(matcher.advance, b"(1+" * 10_000 + b"23*4+" * 10_000 + b"5" + b")" * 10_000))
    assert matcher.is_accepting()
