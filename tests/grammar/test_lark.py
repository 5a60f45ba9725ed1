"""What llguidance adds to Lark, and Lark's errors."""

import pytest

from tests.engine.support import built
from tests.grammar.support import CALL, STOP, THINK, TOKENS, WORD, accepts, check, check_refusal
from tokendex import compile_grammar_index
from tokendex.frontends.expression import Builder, SpecialTokens
from tokendex.frontends.grammar import translate_grammar

NUMBER = '{"type": "object", "properties": {"n": {"type": "integer", "maximum": 5}}, "required": ["n"]}'
TOOLS = f"""
start: (call)* TEXT
head[lazy, capture]: TEXT "<f"
call: head "=a>" %json {NUMBER} "</f>"
TEXT: /(.|\\n)*/
"""


@pytest.mark.parametrize(
    ("grammar", "accepted", "rejected"),
    [
        ('start: WORD "s"\nWORD: /[a-z]+/', ["cats", "ss"], ["cat", "s"]),
        ('start: my-rule{2} "b"{,1} "c"{1,} # note\nmy-rule: "a" ""', ["aac", "aabcc"], ["ac", "aabbc"]),
        ('start: "a" \\\n "b"', ["ab"], ["a"]),
        (r'start: "\x41\u00e9\ud83d\ude00\d\"\\"', ['Aé😀\\d"\\'], []),
        (r"start: /\x{41}(?<name>\/)\z/ /[\x{e9}]/i / a b /x", ["A/Éab"], ["A/eab"]),
        ('start: /a(?!b)/ "b" /(?<!b)c$/ "d"', ["abcd"], []),
        (r'start: /<.*?>|\d+/ "!"', ["<a>!", "12!"], ["<a>b>!"]),
        ('start: TWO\nTWO: ONE ONE | /b+/\nONE: "<" ANY ">"\nANY: /.+?/', ["<ab><>>", "bb"], ["<a>b><c>"]),
        ("start: N T\n%import common.INT -> N\n%import common (WS, WS)\nT: WS", ["12 "], ["12"]),
        ('start: "a"\n%declare _INDENT _DEDENT\n', ["a"], [""]),
        (
            'start: A "b"\nA: "a" "a"\n%ignore " " | C_COMMENT\n%import common.C_COMMENT',
            [" aa/**/b "],
            ["a ab"],
        ),
        ('%llguidance {"ignore_once": true}\n%ignore / {1,2}/\nstart: "a" "" "b"', ["a  b"], ["a   b"]),
        ('start: list{"a"}\nlist{x}: x | x list{"b"}', ["a", "abb"], ["aa"]),
        ('start: twice{once, "a"}\ntwice{f, x}: f{x} f{x}\nonce{x}: "(" x ")"', ["(a)(a)"], ["(a)"]),
        ("start: T\nT: /[ab]+/ & ~/.*aa.*/ | /c/", ["aba", "c"], ["baa", ""]),
        ('start: x "!"\nx[suffix=END]: /.*/\nEND: "</x>"', ["a</x>!"], ["a</x></x>!", "a!"]),
        (TOOLS, ['so<f=a>{"n": 5}</f>.', "no"], []),
        (TOOLS.replace("* TEXT", "+"), ['<f=a>{"n":1}</f>'], ['<f=a>{"n":6}</f>', '<fx<f=a>{"n":1}</f>']),
        (f'start: "a" %json {NUMBER}\n%ignore "_"', ['a_{"n":1}_'], ['a{_"n":1}']),
        (
            'start: %json {"type": "array", "x-guidance": {"whitespace_flexible": false}}',
            ["[1,2]"],
            ["[1, 2]"],
        ),
        ('start: %regex {"substring_words": "to be, or"}', ["", " be,"], ["b", "to or"]),
        ('start: Q "."\nQ: %regex {"substring_chars": "abc"}', ["bc."], ["ac."]),
        (f"start: <|call|> <[{STOP}-{WORD}, 97]>", [(CALL, STOP), (CALL, THINK), (CALL, "a")], [(CALL, "b")]),
        (f"start: <[^{CALL}]>* <|call|> <[*]>+", [("a", CALL, "b")], [(CALL,), (CALL, CALL)]),
        ('start: T "a"\nT: "[STOP]"+', [(STOP, "[STOP]a")], ["a"]),
    ],
)
def test_a_grammar_accepts_its_texts(grammar, accepted, rejected):
    check(grammar, "lark", accepted, rejected)


def test_a_note_says_where_a_special_token_cannot_stand_for_its_text():
    index = check('start: x\nx[lazy]: /.*/ "<|call|>"', "lark", ["a<|call|>"], [("a", CALL)])
    assert [note for note in index.notes if "line 2" in note and "<|call|>" in note]


@pytest.mark.filterwarnings("ignore:Likely mistake")
def test_a_schema_s_notes_name_its_place():
    index = compile_grammar_index('start: "a"\n | %json {"type": "string", "nullable": true}', TOKENS, "lark")
    assert index.notes and all("At line 2, column 4: " in note for note in index.notes)


def test_a_schema_takes_the_options_of_its_structure():
    builder, grammar = Builder(), 'start: %json {"$ref": "list.json"}'
    options = {"whitespace": "", "documents": {"list.json": '{"type": "array"}'}}
    root, _ = translate_grammar(builder, grammar, "lark", SpecialTokens.of(TOKENS), options)
    index = built(builder, root, TOKENS)
    assert accepts(index, "[1,2]") and not accepts(index, "[1, 2]")


@pytest.mark.parametrize(
    ("grammar", "line", "column", "mention"),
    [
        ("// Nothing.\n", 1, 1, "is empty"),
        ('\nroot: "a"\n%ignore " "', 2, 1, "no start rule, 'start'"),
        ('start: "a" item', 1, 12, "'item' is not defined"),
        ("start: A\nA: B", 2, 4, "'B' is not defined"),
        ('start: "a" start\n%ignore " "', 1, 1, "no text, because 'start'"),
        ('start: "a" T\nT: "a" & "b"', 2, 1, "no text, because 'T'"),
        ('start: "a"\nstart: "b"', 2, 1, "defined twice"),
        ('root ::= "a"', 1, 6, 'syntax="gbnf"'),
        ('start: "a"\n  "b"', 2, 3, "Begin the line with a rule"),
        ('start: "a', 1, 8, "string is never closed"),
        ("start: /a\nx: /b/", 1, 8, "regex is never closed"),
        ('start: ("a"\n)', 1, 8, "'(' is never closed"),
        ('start: "b".."a"', 1, 8, "range is malformed"),
        ('start: "a"~3..2', 1, 11, "above its most"),
        (r"start: /(a)\1/", 1, 8, "back reference"),
        ("start: /[[:alpha:]]/", 1, 8, "POSIX class"),
        ("start: /[a&&]/", 1, 8, "differ"),
        ("start: /a/l", 1, 8, "locale"),
        ('start: A\nA: "a" A?', 2, 8, "uses itself"),
        ('start: A\nA: x\nx: "a"', 2, 4, "uses the rule 'x'"),
        ("start: A\nA: <|call|>", 2, 4, "holds a token"),
        ('start: "a" & "a"', 1, 1, "& or ~"),
        ("start: _INDENT\n%declare _INDENT", 1, 8, "%declare"),
        ('start: t{"a"}\nt{x, y}: x y', 1, 8, "wrong number of arguments"),
        ("start: t\nt{x}: x", 1, 8, "wrong number of arguments"),
        ('start: "a"\n%override x: "b"', 2, 11, "to override"),
        ("%import python.NAME", 1, 1, "another grammar"),
        ("%import common.NAME", 1, 1, "no terminal 'NAME'"),
        ("start[max_tokens=5]: /a*/", 1, 7, "'max_tokens' cannot be enforced"),
        ('start[stop="."]: /a*/', 1, 7, "suffix="),
        ("start: @other", 1, 8, "another grammar"),
        ('start: %lark { start: "a" }', 1, 8, "%lark"),
        ('start: %int_ranges {"min": 1, "max": 9}', 1, 8, "%int_ranges"),
        ("start: x::0", 1, 9, "parameter"),
        ('%llguidance {"allow_invalid_utf8": true}', 1, 1, "'allow_invalid_utf8'"),
        ('start: %regex {"type": "number"}', 1, 8, "unknown form"),
        ('start: %json {\n"type": }', 2, 9, "JSON is malformed"),
        ('start: %json {"properties": {"a": {"$ref": "b.json"}}}', 1, 8, "#/properties/a"),
        ('start: %json {"x-guidance": {"key_separator": "="}}', 1, 8, "'key_separator'"),
    ],
)
def test_an_error_names_its_place_and_cause(grammar, line, column, mention):
    check_refusal(grammar, "lark", line, column, mention)
