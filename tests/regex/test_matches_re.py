"""`re.fullmatch` is the oracle."""

import itertools
import random
import re
import warnings

import pytest

from tests.oracles import BYTE_EOS, BYTES, accepts, random_pattern, walk
from tokendex import PatternError, compile_index
from tokendex.frontends.expression import charsets
from tokendex.frontends.regex.unicode import category, every_code_point, ignoring_case


def strings(alphabet, longest):
    return ["".join(s) for n in range(longest + 1) for s in itertools.product(alphabet, repeat=n)]


def assert_agrees(pattern, texts):
    expected = list(filter(re.compile(pattern).fullmatch, texts))
    try:
        index = compile_index(pattern, BYTES)
    except PatternError as error:
        assert "matches no text" in str(error), pattern
        assert not expected, pattern
    else:
        assert [text for text in texts if accepts(index, text)] == expected, pattern


def patterns_of_size(size):
    if size == 1:
        return ["a", "é", ".", "^", "$"]
    unary = ["(?:{})*", "(?:{})?", "(?:{}){{2}}", "(?={})", "(?!{})"]
    found = [form.format(inner) for form in unary for inner in patterns_of_size(size - 1)]
    for left in range(1, size - 1):
        for a, b in itertools.product(patterns_of_size(left), patterns_of_size(size - 1 - left)):
            found += [a + b, f"(?:{a}|{b})"]
    return found


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_every_small_pattern_agrees_on_every_small_string(size):
    texts = strings("aé\n", 4)
    for pattern in patterns_of_size(size):
        assert_agrees(pattern, texts)


@pytest.mark.parametrize("seed", range(3))
def test_random_patterns_with_assertions_agree(seed):
    rng, texts = random.Random(seed), strings("ab\n", 5)
    atoms = ["a", "b", "[ab]", ".", "\n", "[^a]", "", "(?s:.)"]
    assertions = ["^", "$", r"\A", r"\Z", r"(?a:\b)", r"(?a:\B)", "(?m:^)", "(?m:$)", "(?<=a)", "(?<![b\n])"]
    for _ in range(150):
        assert_agrees(random_pattern(rng, atoms, 3, assertions=rng.sample(assertions, 2)), texts)


def test_random_counted_repeats_agree():
    rng, texts = random.Random(0), strings("ab", 8)
    for _ in range(120):
        assert_agrees(random_pattern(rng, ["a", "b", "[ab]", "a{0,3}", "[ab]{0,2}"], 2), texts)


def test_many_branches_that_begin_alike_agree():
    rng, texts = random.Random(0), strings("abé", 5)
    parts = ["a", "a", "b", "b", "é", "[ab]", "a*", "b{0,2}", "(?!b)", "$", "(?<=a)"]
    for _ in range(150):
        branches = ["".join(rng.choices(parts, k=rng.randint(0, 4))) for _ in range(rng.randint(4, 20))]
        assert_agrees(rng.choice(["{}", "(?:{})+", "a?(?:{})b"]).format("|".join(branches)), texts)
    long = ["a" * 2000 + end for end in ("", "a", "b", "ab", "é")]
    assert_agrees("|".join(long), [text + end for text in long for end in ("", "b")])


def test_repeats_of_longer_bodies_agree():
    rng, texts = random.Random(0), strings("abé", 6)
    for _ in range(100):
        atoms = ["a", "ab", "é[ab]", "b[^a]*a", "(?:aé|bb){1,3}"]
        assert_agrees(random_pattern(rng, atoms, 2, assertions=rng.choice([(), ["$"]])), texts)


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        ("[a-z]{3,1000000}!", ["aa!", "aaa!", "a" * 5000 + "!"]),
        (".{1,300} - .{1,300}", [f"{'a' * m} - {'b' * n}" for m in (0, 300, 301) for n in (0, 300, 301)]),
        (r"\w{1,100000}", ["", "é" * 3000, "é-"]),
        ("(?:(?:x{10}y){20}z){30}", [(("x" * 10 + "y") * 20 + "z") * n for n in (29, 30, 31)]),
    ],
    ids=range(4),
)
def test_large_counts_agree(pattern, texts):
    assert_agrees(pattern, texts)


def test_random_syntax_is_read_as_re_reads_it():
    pieces = [
        *"ab1()[]{}|*+?.^$\\-,# \n:",
        "(?",
        "(?:",
        "(?i)",
        "(?x)",
        "(?#",
        "(?P<n>",
        "{1,2}",
        "[^",
        "(?-i:",
    ]
    pieces += [r"\d", r"\b", r"\x61", r"\0", r"\141", r"\u0061", r"\N{DIGIT ONE}", "(?a)", "(?u)", "{,}"]
    rng, texts = random.Random(0), strings("aA1-{ ", 2)
    for _ in range(6000):
        pattern = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        with warnings.catch_warnings(action="ignore"):
            try:
                re.compile(pattern)
            except (re.error, ValueError):
                with pytest.raises(PatternError) as caught:
                    compile_index(pattern, BYTES)
                assert 0 <= caught.value.position <= len(pattern), pattern
                continue
            if not re.search(r"[*+?}]\+|\\[1-9]|\(\?\(", pattern):  # Refused by name.
                assert_agrees(pattern, [*texts, pattern, "a\n", "]", "}", "#"])


@pytest.mark.parametrize(
    "pattern",
    [
        "(?:a|b)(?i:(?:a|b))(?:a|b)",
        "[a-b1](?i:[a-b1])[a-b1-]",
        "(?:ab|b)(?:ab|b)+(?:ab|1)",
        "(?:a b)(?x:(?:a b))",
        "(?=a.)(?=a.)?(?=a.b)...",
        "a|bb|ab|ab1*|1|1a{2}|A|",
        "(?i)1|ab|ba|(?-i:b|a|A1|aa)",
        "(?x)a|b b|a # |1\n|1 1",
    ],
)
def test_a_part_that_comes_again_is_read_under_the_flags_of_its_place(pattern):
    assert_agrees(pattern, strings("abA1 ", 5))


def test_a_group_that_comes_again_cannot_bring_its_name_again():
    with pytest.raises(PatternError, match="name is malformed or taken"):
        compile_index("(?:(?P<n>a))(?:(?P<n>a))", BYTES)


def characters_of(index):
    """Every one-character text that the index accepts."""
    found, pending = set(), [(index.initial_state, b"")]
    endings = {}
    for state, data in pending:
        if state not in endings:
            tokens = index.allowed_tokens(state).tolist()
            endings[state] = [(index.next_state(state, byte), bytes([byte])) for byte in tokens]
        for following, byte in endings[state]:
            if index.is_accepting(following):
                found.add((data + byte).decode())
            else:
                pending.append((following, data + byte))
    return found


EVERY_CHARACTER = "".join(map(chr, itertools.chain(range(0xD800), range(0xE000, 0x110000))))


@pytest.mark.parametrize(
    "pattern",
    [
        *(
            r"\w",
            r"\d",
            r"\s",
            r"[^\W\d_]",
            r"(?a)\w",
            r"[~-\U00010001]",
            r"[\u07ff-\u0841\U0010ffc1-\U0010fffe]",
        ),
        *(
            "(?i)k",
            "(?i)s",
            "(?i)İ",
            "(?i)ı",
            "(?i)ǅ",
            "(?i)[a-z]",
            "(?i)[ς-σµ]",
            "(?ai)[k-sé]",
            "(?i)\U00010400",
        ),
        *(r"(?i)[\U00010400-\U00010410x]", r"(?i)[^\W\u0345]", r"[\ud000-\ue100]"),
    ],
)
def test_a_class_holds_the_characters_that_re_gives_it(pattern):
    assert characters_of(compile_index(pattern, BYTES)) == set(re.findall(pattern, EVERY_CHARACTER))


@pytest.mark.parametrize(
    "data",
    [
        b"\xc0\x80",
        b"\xe0\x9f\xbf",
        b"\xed\xa0\x80",
        b"\xf0\x8f\xbf\xbf",
        b"\xf4\x90\x80\x80",
        b"\x80",
        b"\xff",
    ],
)
def test_malformed_utf8_is_never_allowed(data):
    assert walk(compile_index("(?s).*", BYTES), data) is None


def test_ignoring_case_in_any_class_agrees_and_warns_of_nothing():
    rng, texts = random.Random(0), [*map(chr, range(32, 128)), "é", "É"]
    for _ in range(400):
        members = rng.choices([*"[]^&~|--ak+", r"\-", r"\x41", r"\d", r"\\", r"\N{HYPHEN-MINUS}", "é"], k=4)
        pattern = f"(?i)[{''.join(members)}]"
        re.purge()
        with warnings.catch_warnings(action="always", record=True) as pythons_doubts:
            try:
                expected = list(filter(re.compile(pattern).fullmatch, texts))
            except re.error:
                continue
        if not expected:
            continue
        try:
            with warnings.catch_warnings(action="error"):
                index = compile_index(pattern, BYTES)
        except PatternError:  # It looks like another dialect's set operation.
            assert pythons_doubts, pattern
        else:
            assert [text for text in texts if accepts(index, text)] == expected, pattern


def test_a_text_cannot_end_inside_a_character():
    index = compile_index("(?s).*", BYTES)
    assert walk(index, b"\xc3") is not None
    assert walk(index, [0xC3, BYTE_EOS]) is None


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        (r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$", strings("0-.1", 4)),
        (
            r"^(?!\.)(?!.*\.\.)([a-z_'+\-\.]*)[a-z_+-]@([a-z][a-z\-]*\.)+[a-z]{2,}$",
            [t + "@x.yz" for t in strings("a.", 5)],
        ),
        (r"(?:(?!ab).)*ab", strings("abc", 5)),
        (r"(?:(?=.{0,3}c)(?!.*bb)[a-c])+", strings("abc", 6)),
        (r"(?:a(?=b(?!c))|[bc]){2,}", strings("abc", 5)),
        (r"(?:(?=a)|b){3}a?", strings("ab", 4)),
        (r"[aé ]*\bé\b[aé ]*", strings("aé ", 4)),
        (r"(?m)(?:^a*$\n?)+", strings("ab\n", 4)),
        (r"(?:(?<!^)B|[a ])+(?<=\b)", strings("aB ", 4)),
        (r"a$\n", strings("a\n", 3)),
        (r"(?:a?){30}a{30}", ["a" * n for n in range(58, 61)]),
        (r"(?:[ab]{1,3} ?){1,3}", strings("a ", 10)),
        ("(?x) a {2} # \\\n not yet\n [ #] \\ ", ["aa  ", "aa# ", "aa", "a a  "]),
    ],
)
def test_known_hard_patterns_agree(pattern, texts):
    assert_agrees(pattern, texts)


@pytest.mark.parametrize("flags", [re.I, re.S, re.M, re.X, re.A, re.I | re.A | re.X])
@pytest.mark.parametrize("text", [r"é k.\w", "(?s)k$\n^ .", "(?i)k #"])
def test_a_compiled_pattern_keeps_its_flags(text, flags):
    assert_agrees(re.compile(text, flags), [*strings("éÉkK \n", 4), "é k\né", "É K é", "é k a", "k #"])


@pytest.mark.parametrize("letter", "dsw")
def test_a_category_has_every_code_point_that_re_gives_it(letter):
    runs = re.finditer(rf"\{letter}+", every_code_point())
    assert category(letter, False) == tuple(bound for run in runs for bound in run.span())


@pytest.mark.parametrize("source", ["i", "I", "k", "S", "[a-z]", "[!-~]", r"[^\x80-\U0010ffff]", "[0-9]"])
def test_a_set_of_ascii_gets_every_other_case_that_re_gives_it(source):
    text = every_code_point(0x20000)
    chars = charsets.of(re.findall(source, text))
    assert ignoring_case(chars, source, False) == charsets.of(re.findall(source, text, re.IGNORECASE))
