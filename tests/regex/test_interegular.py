import os
import random
import subprocess
import sys

import interegular
import pytest

from tests.oracles import BYTES, accepts, random_pattern
from tests.regex.test_matches_re import strings
from tokendex import PatternError, compile_index


def test_an_fsm_and_its_regex_accept_what_interegular_accepts():
    rng, texts = random.Random(0), strings("abé😀", 4)
    for _ in range(60):
        pattern = random_pattern(rng, ["a", "é", "[ab]", "[^a]", "."], 2)
        fsm = interegular.parse_pattern(pattern).to_fsm()
        expected = [fsm.accepts(text) for text in texts]
        for source in fsm, pattern:
            index = compile_index(source, BYTES)
            assert [accepts(index, text) for text in texts] == expected, pattern


def test_fsm_algebra_carries_over():
    words, keyword = (interegular.parse_pattern(text).to_fsm() for text in ("[a-z]+", "if|else"))
    index = compile_index(words - keyword, BYTES)
    assert [accepts(index, text) for text in ("i", "if", "iff", "else")] == [True, False, True, False]
    with pytest.raises(PatternError, match="matches no text"):
        compile_index(keyword - words, BYTES)


def test_an_fsm_has_one_source_under_every_hash_seed():
    script = (
        "import interegular; from tokendex.index import regex_source\n"
        "print(regex_source(interegular.parse_pattern('(cat|dog|[^x]ird)s?[0-9]+').to_fsm()))"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "123"
    }
    assert len(outputs) == 1


def test_an_fsm_over_other_symbols_is_refused():
    alphabet = interegular.fsm.Alphabet({"C3": 0})
    with pytest.raises(PatternError, match="'C3' is not one character"):
        compile_index(interegular.FSM(alphabet, {0, 1}, 0, {1}, {0: {0: 1}}), BYTES)
