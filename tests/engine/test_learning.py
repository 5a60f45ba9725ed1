"""What an index or its vocabulary has learnt never changes an answer."""

import multiprocessing
import pickle
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests import families
from tests.engine.support import row_for, warmed, with_memo
from tokendex import compile_index, compile_json_index
from tokendex.index import tokens_in
from tokendex.tokenizers import token_table

TEXT = {"type": "string", "minLength": 1, "maxLength": 30}
SOURCES = {
    "regex": (compile_index, r"[A-Z][a-z ]{1,40}: (?:\w+ ){2,30}.{0,9}"),
    "schema": (
        compile_json_index,
        {
            "type": "object",
            "properties": {"name": TEXT, "tags": {"items": TEXT, "maxItems": 3}, "kid": {"$ref": "#"}},
            "required": ["name"],
            "additionalProperties": {"type": "string", "pattern": "^[a-z][a-z0-9_]*$"},
        },
    ),
}


def fresh_vocabulary():
    """Equal to GPT-2's, with nothing learnt."""
    vocabulary = pickle.loads(pickle.dumps(families.vocabulary("gpt2")))
    assert token_table(vocabulary).mask_cache.learnt == 0
    return vocabulary


def masks_of(index, seed):
    rng, row, masks = random.Random(seed), row_for(index.vocabulary), []
    matcher = index.matcher(rng.choice([None, None, 25]))
    while len(masks) < 40 and not matcher.is_finished():
        matcher.fill_bitmask(row)
        masks.append(row.tobytes())
        choices = tokens_in(row)
        assert matcher.advance(rng.choice(choices[: rng.choice([2, 60, None])]))
    return masks


@pytest.fixture(params=SOURCES, scope="module")
def case(request):
    """A way to compile it, and the masks of eight walks, each on a cold index of a cold vocabulary."""
    function, source = SOURCES[request.param]

    def compiled(vocabulary=None):
        return function(source, vocabulary or fresh_vocabulary())

    return compiled, [masks_of(compiled(), seed) for seed in range(8)]


def walks(index):
    return [masks_of(index, seed) for seed in range(8)]


def test_a_used_index_agrees_with_a_cold_one_and_stores_the_same_bytes(case):
    compiled, expected = case
    index = compiled()
    before = index.to_bytes()
    assert walks(index) == walks(index) == expected
    assert index.to_bytes() == before


def test_a_warmed_index_agrees_and_seldom_walks_the_vocabulary(case):
    compiled, expected = case
    cold, vocabulary = compiled(), fresh_vocabulary()
    assert walks(cold) == walks(warmed(compiled(), vocabulary)) == expected
    assert token_table(vocabulary).mask_cache.learnt < token_table(cold.vocabulary).mask_cache.learnt


def test_stored_shared_masks_serve_another_process_s_index(case):
    compiled, expected = case
    first, second = fresh_vocabulary(), fresh_vocabulary()
    walks(compiled(first))
    token_table(second).mask_cache.load(token_table(first).mask_cache.store())
    assert walks(compiled(second)) == expected
    assert token_table(second).mask_cache.learnt == 0 < token_table(first).mask_cache.learnt


def test_a_string_s_body_is_worked_out_once_for_all_schemas():
    vocabulary, learnt = fresh_vocabulary(), []
    for key, most in ("a", 10), ("another", 5000):
        schema = {"properties": {key: {"type": "string", "maxLength": most}}, "required": [key]}
        matcher = compile_json_index(schema, vocabulary).matcher()
        assert all(map(matcher.advance, families.tokenizer("gpt2").encode(f'{{"{key}":"')))
        matcher.fill_bitmask(row_for(vocabulary))
        learnt.append(token_table(vocabulary).mask_cache.learnt)
    assert learnt == [1, 1]


@pytest.mark.parametrize("memo_bytes", [0, 50_000, None])
def test_eight_threads_on_one_index_agree_whatever_its_memo_holds(case, memo_bytes):
    compiled, expected = case
    index = with_memo(compiled(), memo_bytes)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda seed: masks_of(index, seed), range(8))) == expected


def test_a_memo_stays_within_its_size(case):
    roomy, small = (with_memo(case[0](), memo_bytes) for memo_bytes in (10**9, 50_000))
    walks(roomy), walks(small)
    assert small._core.learnt_bytes <= 50_000 < roomy._core.learnt_bytes


@pytest.mark.parametrize("pattern", ["(?:[^,]{1,30},?){1,5}", ".{1,50}.{1,50}"])
def test_a_memo_has_room_for_rules_that_can_end_anywhere(pattern):
    index = compile_index(pattern, families.vocabulary("tekken"))
    ample = with_memo(index, 10**9)
    for each in index, ample:
        matcher = each.matcher()
        for token in 1097, 1098, 1044, 1099:
            matcher.fill_bitmask(row_for(index.vocabulary))
            assert matcher.advance(token)
    assert index._core.learnt_bytes == ample._core.learnt_bytes > 10**6


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_that_is_forked_at_any_moment_works(case):
    compiled, expected = case
    index, stop = with_memo(compiled(), 0), threading.Event()

    def keep_walking():
        while not stop.is_set():
            masks_of(index, 2)

    def in_child():
        sys.exit(masks_of(index, 0) != expected[0])

    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_walking) for _ in range(2)]
        try:
            for _ in range(8):
                child = multiprocessing.get_context("fork").Process(target=in_child)
                child.start()
                child.join(60)
                child.kill()
                assert child.exitcode == 0
        finally:
            stop.set()
    assert [each.result() for each in busy] == [None, None]


EXIT = """
import threading, time, tokendex
vocabulary = tokendex.Vocabulary([bytes([byte]) for byte in range(256)] + [None], 256)
def compile_for_ever():
    while True:
        tokendex.compile_index("(?=[01]*1[01]{9}$).*", vocabulary)
threading.Thread(target=compile_for_ever, daemon=True).start()
time.sleep(0.2)
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
slow = Slow()
"""


def test_a_process_can_exit_while_a_daemon_thread_compiles():
    done = subprocess.run([sys.executable, "-c", EXIT], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_threads_that_share_one_matcher_by_mistake_do_no_harm():
    vocabulary = fresh_vocabulary()
    matcher = with_memo(compile_index("[a-z ]*", vocabulary), 0).matcher()

    def use(_):
        row = row_for(vocabulary)
        for _ in range(50):
            matcher.fill_bitmask(row)
            assert matcher.advance(tokens_in(row)[0])
        return row

    with ThreadPoolExecutor(4) as pool:
        assert len(np.unique(list(pool.map(use, range(4))), axis=0)) == 1


def test_a_warmed_index_walks_for_no_key_however_many_must_come_before_it():
    properties = {key: {"type": "integer"} for key in ["first", "other", "second", "third", "last"]}
    schema = {"properties": properties, "required": ["first", "second", "third", "last"]}
    index = warmed(compile_json_index(schema, vocabulary := fresh_vocabulary()), vocabulary)
    matcher, row = index.matcher(), row_for(vocabulary)
    for token in families.tokenizer("gpt2").encode(
        '{"first": 1, "second": 2, "third": 3, "other": 4, "last": 5}'
    ):
        matcher.fill_bitmask(row)
        assert matcher.advance(token)
    assert index._core.learnt_bytes == 0
