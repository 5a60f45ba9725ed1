"""GBNF as llama.cpp reads it, and what XGrammar adds and prints."""

import itertools
import random

import pytest

from tests.grammar.support import CALL, EOS, STOP, THINK, TOKENS, WORD, accepts, check, check_refusal
from tokendex import Vocabulary, compile_grammar_index

PRINTED = r"""
root ::= (("\"" rest) | ("[" items{0, -1} "]"))
rest ::= (("\"") | ([^\0-\x1f\"\\] rest) | ("\\" [\"n] rest)) (=([ \n]* [,}\]:]))
items ::= ("" | ([+\-] digits_1{1, 2}))
digits_1 ::= (([0-9]))
"""


@pytest.mark.parametrize(
    ("grammar", "accepted", "rejected"),
    [
        ('root ::= "a" | | "b"', ["a", "b", ""], ["ab"]),
        ('root ::=\n "a" | # one\n "b"\n | ( "c"\n "d" )', ["a", "b", "cd"], [""]),
        ('root ::= "a"{2} "b"{1,} "c"{ 0 , 1 } "d"{0}', ["aab", "aabbc"], ["ab", "aabcc", "aabd"]),
        ('root ::= "a"{2}+? ()', ["", "aa", "aaaa"], ["a", "aaa"]),
        (r'root ::= "\x41\u00e9\U0001F600\ud83d\ude00\t\"\\\[\e\0"', ['Aé😀😀\t"\\[\x1b\0'], []),
        ('root ::= "a#\nb"', ["a#\nb"], ["a"]),
        (r"root ::= [a-] [-a] [a\-c] [\]-a^]", ["---]", "aac^", "aaa_"], ["aab]", "aaab"]),
        ("root ::= [^] []? [^a-c😀]", ["\nd"], ["\na", "a😀", "d"]),
        ('root ::= 1st.. b-c_d.*\n1st ::= "1"\nb-c_d ::= "b"', ["1é\nb", "1xxbyy"], ["1xb"]),
        ('root ::= a.b\na.b ::= "x"', ["x"], ["xx"]),
        ('root ::= Token ("b")\nToken ::= "a"', ["ab"], ["a"]),
        ('root ::= "a" | "b" loop\nloop ::= "c" loop', ["a"], ["b", "bc"]),
        (PRINTED, ['"a\\n"', "[]", "[+1-23]"], ['"a', '"\n"', "[+123]"]),
        ('root ::= a "!"\na[lazy, capture="a]"] ::= any "x"\nany ::= "" | [a-z] any', ["abx!"], ["axx!"]),
        ('root ::= a "!"\na[max_chars=2] ::= [a-zé]* "1"', ["é1!"], ["ab1!"]),
        (r'root ::= Regex("^a.\\d$") "!"', ["a\n1!"], ["a1!", "ab٣!"]),
        ('root ::= Regex("a.", flags="i")', ["Ab"], ["a\n"]),
        ('root ::= Regex(".+", json_string=true)', ["é"], ['"', "\\n", "\n"]),
        ('root ::= Substring("ab", "c", "d")', ["", "abc", "cd"], ["a", "abd"]),
        ('root ::= "a<|call|>b"', ["a<|call|>b", ("a", CALL, "b")], [("a", STOP, "b")]),
        ("root ::= .*", ["<|call|>"], [(CALL,)]),
        (f"root ::= <|call|> <[{STOP}]>", [(CALL, STOP)], [("<|call|>", STOP), (CALL, "[STOP]")]),
        (
            f"root ::= Token({WORD}, {CALL}) </think>",
            [(WORD, THINK), "word</think>", (CALL, THINK)],
            ["word"],
        ),
        ("root ::= <|call|> !<|call|>+", [(CALL, "a<|call|>")], [(CALL,), (CALL, CALL), (CALL, STOP)]),
        ('root ::= !</think>* </think> "a"', [("x", THINK, "a")], [(THINK, THINK, "a"), "</think></think>a"]),
        (f'root ::= "" | one root\none ::= ExcludeToken({WORD})', ["", "wor"], ["a word"]),
        (
            'root ::= TagDispatch(("<|call|>", a), excludes=("!!",))\na ::= "1"',
            ["", "x<|call", ("x", CALL, "1!", CALL, "1"), "<|call|>1"],
            ["<|call|>2", (CALL,), "a!!", (STOP,)],
        ),
        (
            f"root ::= TokenTagDispatch(({CALL}, a), loop_after_dispatch=false, excludes=({WORD}))"
            '\na ::= "1"',
            ["x", ("x", CALL, "1")],
            [(CALL, "1x"), (WORD,)],
        ),
    ],
)
def test_a_grammar_accepts_its_texts(grammar, accepted, rejected):
    check(grammar, "gbnf", accepted, rejected)


def test_a_hex_escape_takes_two_digits_and_a_note_says_so():
    (note,) = check(r'root ::= "\x41B"', "gbnf", ["AB"], ["\u041b"]).notes
    assert note.startswith("At line 1, column 11: ") and "XGrammar" in note


def test_an_eos_in_a_rule_that_is_also_used_where_the_match_goes_on():
    index = check('root ::= end | end "b" | "c" end end\nend ::= "a" <eos>', "gbnf", ["a"], ["ab", "ca", ""])
    matcher = index.matcher()
    assert matcher.advance(ord("a")) and not matcher.is_accepting() and matcher.advance(EOS)


def dispatches(text, triggers, excluded, loops):
    """Each trigger's content is its own number."""
    for stop in range(1, len(text) + 1):
        if text[:stop].endswith(tuple(excluded)):
            return False
        if ended := [trigger for trigger in triggers if text[:stop].endswith(trigger)]:
            rest = text[stop + 1 :]
            is_content = text[stop : stop + 1] == str(triggers.index(max(ended, key=len)))
            return is_content and (dispatches(rest, triggers, excluded, loops) if loops else not rest)
    return True


def test_the_first_trigger_in_free_text_decides():
    rng = random.Random(0)
    texts = ["".join(text) for size in range(6) for text in itertools.product("ab01", repeat=size)]
    for _ in range(40):
        words = rng.sample(["a", "b", "aa", "ab", "ba", "aab", "aba", "bab", "bb"], 3)
        triggers, excluded, loops = words[:2], words[2:][: rng.randint(0, 1)], rng.random() < 0.5
        if any(one in other[:-1] for one, other in itertools.permutations(triggers)):
            continue
        tags = "".join(f'("{trigger}", r{number}), ' for number, trigger in enumerate(triggers))
        excludes = "".join(f'"{word}"' for word in excluded)
        macro = f"TagDispatch({tags}excludes=({excludes}), loop_after_dispatch={str(loops).lower()})"
        index = compile_grammar_index(f'root ::= {macro}\nr0 ::= "0"\nr1 ::= "1"', TOKENS)
        for text in texts:
            assert accepts(index, text) == dispatches(text, triggers, excluded, loops), (macro, text)


def test_substrings_are_the_runs_of_their_chunks():
    rng = random.Random(0)
    texts = ["".join(text) for size in range(7) for text in itertools.product("ab", repeat=size)]
    for _ in range(40):
        chunks = rng.choices(["a", "b", "a", "b", "ab", ""], k=rng.randint(0, 12))
        runs = {"".join(chunks[start:stop]) for start in range(13) for stop in range(13)}
        arguments = ", ".join(f'"{chunk}"' for chunk in chunks)
        index = compile_grammar_index(f"root ::= Substring({arguments})", TOKENS)
        assert [text for text in texts if accepts(index, text) != (text in runs)] == [], chunks


@pytest.mark.parametrize(
    ("grammar", "line", "column", "mention"),
    [
        ("", 1, 1, "is empty"),
        ("# Nothing.\n", 1, 1, "is empty"),
        ('\nstart ::= "a"', 2, 1, "no start rule, 'root'"),
        ('root ::= "a" My_item\nmy-item ::= "b"', 1, 14, "Write 'my-item'"),
        ('root ::= "a" (=gone)', 1, 16, "'gone' is not defined"),
        ('root ::= "a" x\nx ::= "b" x', 2, 1, "no text, because 'x'"),
        ("root ::= []", 1, 1, "no text"),
        ('root ::= <eos> "a"', 1, 1, "after an EOS"),
        ('root ::= "a"\nroot ::= "b"', 2, 1, "defined twice"),
        ('root ::= "a\nx ::= "b"', 1, 10, "string is never closed"),
        ("root ::= [a\nx ::= [b]", 1, 10, "'[' is never closed"),
        ('root ::= ("a"\nx ::= "b"', 1, 10, "'(' is never closed"),
        ('root ::= "a")', 1, 13, "')' is unexpected"),
        ("root ::= 'a'", 1, 10, "double quotes"),
        ('start: "a"', 1, 1, 'syntax="lark"'),
        ("root ::= * x", 1, 10, "nothing to repeat"),
        ('root ::= "a"{3,2}', 1, 13, "above its most"),
        ('root ::= "a"{99999999999}', 1, 13, "out of range"),
        (r"root ::= [\d]", 1, 11, r"no escape \d"),
        (r'root ::= "\u12"', 1, 11, "unfinished"),
        (r'root ::= "\ud800"', 1, 10, "surrogate"),
        ("root ::= [z-a]", 1, 10, "backwards"),
        ('root ::= "a" (="b") "b"', 1, 14, "lookahead"),
        ("root ::= <|gone|>", 1, 10, "no token '<|gone|>'"),
        ("root ::= Token(999)", 1, 10, "no token 999"),
        ("root ::= <[200]>", 1, 10, "neither special nor whole"),
        ("root[max_tokens=3] ::= .*", 1, 6, "'max_tokens' cannot be enforced"),
        ("root[temperature=0.7] ::= .*", 1, 6, "'temperature' cannot be enforced"),
        ('root[lazy] ::= "(" root? ")"', 1, 20, "Recursion"),
        ("root[lazy] ::= .* <eos>", 1, 19, "A special token"),
        (r'root ::= Regex("(a)\\1")', 1, 10, "back reference"),
        ('root ::= Regex("a", flags="m")', 1, 10, "flag"),
        ("root ::= TagDispatch(stop_eos=true)", 1, 10, "no argument 'stop_eos'"),
        ('root ::= TagDispatch(("a", "b"))', 1, 10, "wrong kind"),
    ],
)
def test_an_error_names_its_place_and_cause(grammar, line, column, mention):
    check_refusal(grammar, "gbnf", line, column, mention)


@pytest.mark.parametrize(
    ("grammar", "syntax"), [('root ::= !<[97]>{2} "."', "gbnf"), ('start: <[^97]>~2 "."', "lark")]
)
def test_other_tokens_are_counted_whatever_their_length(grammar, syntax):
    vocabulary = Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>", b"aa"], 256)
    matcher = compile_grammar_index(grammar, vocabulary, syntax).matcher()
    counts = [matcher.validate(ids) for ids in ([257, 98, 46, 256], [97], [98, 46, 256], [98, 98, 98])]
    assert counts == [4, 0, 2, 2]
