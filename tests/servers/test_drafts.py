"""The drafts of a batch, whichever server asks for them."""

import itertools
import random
import sys
import threading

from tests.servers.support import ORDER, PEOPLE, order, tokenizer
from tokendex import Drafter, get_json_index
from tokendex.generation import Constraint, Generation
from tokendex.index import draft_batch
from tokendex.servers.drafts import _worthwhile, draft_requests


def test_a_drafts_length_gives_the_most_tokens_for_the_time():
    rng = random.Random(0)
    for _ in range(500):
        chances, cost = sorted((rng.random() for _ in range(8)), reverse=True), 4 * rng.random() ** 3
        gains = itertools.accumulate(chances, initial=1)
        rates = [tokens / (1 + cost * (1 + length)) for length, tokens in enumerate(gains)]
        assert _worthwhile(chances, cost) == rates.index(max(rates))


def test_each_row_gets_the_draft_that_it_would_alone_and_less_of_it_in_a_dear_batch():
    index, rows = get_json_index(ORDER, tokenizer()), []
    for person, written in itertools.product(PEOPLE, range(1, 12)):
        (prompt, answer), generation = order(*person), Generation(Constraint(index))
        assert generation.advance_all(answer[:written])
        rows += [(each, prompt + answer[:written], 8) for each in (generation, None)]
    drafter = Drafter(index, tokenizer())
    alone = [drafter.propose(each and each.matcher, context, most) for each, context, most in rows]
    assert draft_requests(index.vocabulary, rows) == alone
    dear = draft_requests(index.vocabulary, rows, 0.03)
    assert 0 < sum(map(len, dear)) < sum(map(len, alone))


def test_other_threads_run_while_a_batch_is_drafted():
    """With so long a switch interval, the other thread gets the GIL only if the call gives it up."""
    index, (prompt, _) = get_json_index(ORDER, tokenizer()), order(*PEOPLE[0])
    rows, go, has_run = [(index.matcher(), prompt, 8)] * 64, threading.Event(), []
    draft_batch(index.vocabulary, rows, 0.1)
    other, interval = threading.Thread(target=lambda: has_run.append(go.wait())), sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start(), go.set()
        assert not has_run
        assert any(draft_batch(index.vocabulary, rows, 0.1) and has_run for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
