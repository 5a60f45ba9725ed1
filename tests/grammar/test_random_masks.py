"""Random grammars, in both syntaxes, against their texts as a naive fixed point finds them."""

import random

import pytest

from tests.engine.support import allowed
from tokendex import GrammarError, Vocabulary, compile_grammar_index

LONGEST = 5
TEXTS = [b"a", b"\xc3", b"\xa9", "é".encode(), b"aa", "aé".encode(), b"a\xc3", b"\xa9a", b"\xa9\xc3", b"b"]
SPECIAL, EOS = len(TEXTS), len(TEXTS) + 1
VOCABULARY = Vocabulary([*TEXTS, b"<s>", b"<end>"], EOS, [SPECIAL, EOS])
# What each matches, and how each syntax writes it. S and E are the two tokens, which no others can spell.
LEAVES = [
    (["a"], '"a"', '"a"'),
    (["é"], '"\\xe9"', "E"),
    (["aé"], '"aé"', '"aé"'),
    (["a", "é"], "[aé]", "/[aé]/"),
    ([""], '""', "()"),
    (["S"], "<s>", f"<[{SPECIAL}]>"),
    (["E"], f"Token({EOS})", "<end>"),
    (["aE"], '"a<end>"', '"a<end>"'),
]
COUNTS = {(0, 1): "?", (0, None): "*", (1, None): "+", (2, 3): "{2,3}", (0, 2): "{0,2}", (2, None): "{2,}"}


def random_body(rng, weights, depth):
    kind = rng.choice(["leaf", "leaf", "rule", *["|", " ", " ", "repeat"] * depth])
    if kind == "leaf":
        return kind, rng.choices(LEAVES, weights)[0]
    if kind == "rule":
        return kind, rng.randrange(3)
    if kind == "repeat":
        return kind, random_body(rng, weights, depth - 1), rng.choice(list(COUNTS))
    return kind, *(random_body(rng, weights, depth - 1) for _ in range(rng.randint(2, 3)))


def written(body, syntax):
    kind, *parts = body
    if kind == "leaf":
        return parts[0][1 if syntax == "gbnf" else 2]
    if kind == "rule":
        return ["root" if syntax == "gbnf" else "start", "x", "y"][parts[0]]
    if kind == "repeat":
        return f"({written(parts[0], syntax)}){COUNTS[parts[1]]}"
    return f"({kind.join(written(part, syntax) for part in parts)})"


def source(bodies, syntax):
    sign = "::=" if syntax == "gbnf" else ":"
    lines = [f"{written(('rule', n), syntax)}{sign} {written(body, syntax)}" for n, body in enumerate(bodies)]
    return "\n".join(lines + ['E: "é"'] * (syntax == "lark"))


def short_texts(bodies):
    """The first rule's. A longer one is cut after LONGEST symbols, but keeps the E that it ends with."""

    def cut(text):
        return text if len(text) <= LONGEST + 1 else text[:LONGEST] + ("E" if text[-1] == "E" else "a")

    def joined(heads, tails):
        return {cut(head + tail) for head in heads for tail in tails if not (tail and head.endswith("E"))}

    def texts(body):
        kind, *parts = body
        if kind in ("leaf", "rule"):
            return set(parts[0][0]) if kind == "leaf" else rules[parts[0]]
        if kind == "|":
            return set().union(*map(texts, parts))
        found = {""}
        if kind == " ":
            for part in parts:
                found = joined(found, texts(part))
            return found
        once, (least, most), union = texts(parts[0]), parts[1], set()
        for count in range((most or LONGEST + 3) + 1):
            if count >= least and found <= union:
                break
            union |= found if count >= least else set()
            found = joined(found, once)
        return union

    rules, before = [set() for _ in bodies], None
    while before != (before := list(map(len, rules))):
        rules[:] = map(texts, bodies)
    return {text.encode() for text in rules[0]}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_masks_equal_those_of_a_naive_recogniser(seed):
    rng, syntax, masks = random.Random(seed), ["gbnf", "lark"][seed % 2], 0
    pieces = [*TEXTS, b"S"]
    for _ in range(250):
        weights = [6, 4, 2, 2, 1, *rng.choice([(0, 0, 0), (0, 2, 1), (1, 1, 1)])]
        bodies = [random_body(rng, weights, 2) for _ in range(3)]
        grammar, texts = source(bodies, syntax), short_texts(bodies)
        if not texts:
            with pytest.raises(GrammarError, match=r"has no text.* line \d|cannot spell"):
                compile_grammar_index(grammar, VOCABULARY, syntax)
            continue
        starts = {text[:length] for text in texts for length in range(len(text) + 1)}
        pending, seen = [(b"", compile_grammar_index(grammar, VOCABULARY, syntax).matcher())], set()
        for prefix, matcher in pending:
            expected = [token for token, piece in enumerate(pieces) if prefix + piece in starts]
            ends = prefix in texts or prefix + b"E" in texts
            assert allowed(matcher, VOCABULARY) == expected + [EOS] * ends, (grammar, prefix)
            masks += 1
            for token in expected:
                text = prefix + pieces[token]
                if len(text.decode(errors="replace")) <= LONGEST - 2 and text not in seen:
                    seen.add(text)
                    pending.append((text, matcher.copy()))
                    assert pending[-1][1].advance(token)
    assert masks > 800
