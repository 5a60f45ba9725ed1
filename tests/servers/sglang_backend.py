"""The back end under SGLang's own classes. Run by `scripts/test-engines`, which installs SGLang."""

import json
import random
from concurrent.futures import wait
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch
from sglang.srt.arg_groups.choices import GRAMMAR_BACKEND_CHOICES
from sglang.srt.constrained import grammar_manager
from sglang.srt.constrained.base_grammar_backend import GRAMMAR_BACKEND_REGISTRY
from sglang.srt.managers import req as req_module
from sglang.srt.managers.req_types import FINISH_ABORT
from sglang.srt.sampling.grammar_mask import build_grammar_mask
from sglang.srt.sampling.sampling_params import SamplingParams

import _tokendex_plugins
from tests.servers import support
from tests.servers.support import EOS, FULL_STOP, SCHEMA, WIDTH, allowed, check, tokenizer
from tokendex.servers.sglang import backend

CASES = [
    ({"json_schema": json.dumps(SCHEMA)}, SCHEMA),
    ({"json_schema": "$$ANY$$"}, {}),
    ({"regex": "[a-z]+!"}, "[a-z]+!"),
    ({"ebnf": 'root ::= "(" root ")" | [0-9]+'}, r"\(*\d+\)*"),
    ({"ebnf": 'start: "<" /[a-z]+/ ">"'}, "<[a-z]+>"),
    ({"structural_tag": json.dumps(support.TAG)}, r"<f>\d+</f>"),
    ({"structural_tag": json.dumps(support.OLDER_TAG | {"at_least_one": True})}, r"(?s)<f>1</f>.*"),
]

_tokendex_plugins.sglang()


@pytest.fixture
def start(monkeypatch):
    """Makes the scheduler's manager of grammars, as a server with these flags would."""

    def manager(reasoning_parser=None):
        serving = SimpleNamespace(
            constrained_json_disable_any_whitespace=False,
            constrained_json_whitespace_pattern=None,
            enable_strict_thinking=False,
            reasoning_parser=reasoning_parser,
            skip_tokenizer_init=False,
        )
        parallel = SimpleNamespace(
            attn_dp_enabled=False, pp_rank=0, pp_size=1, pp_async_batch_depth=0, tp_rank=0
        )
        for module in backend, grammar_manager:
            monkeypatch.setattr(module, "get_serving", lambda: serving)
        for module in req_module, grammar_manager:
            monkeypatch.setattr(module, "get_parallel", lambda: parallel)
        create = GRAMMAR_BACKEND_REGISTRY["tokendex"]
        monkeypatch.setattr(grammar_manager, "create_grammar_backend", lambda *given, **_: create(*given))
        model = SimpleNamespace(vocab_size=WIDTH, hf_eos_token_id={EOS}, think_end_ids=None)
        scheduler = MagicMock(tokenizer=tokenizer(), model_config=model, **{"dp_tp_group.world_size": 1})
        return grammar_manager.GrammarManager(scheduler)

    return manager


def admitted(manager, constraint, max_new_tokens=14, reasoning=False):
    params = SamplingParams(max_new_tokens=max_new_tokens, **constraint)
    req = req_module.Req(str(random.random()), "", [1, 504], params, require_reasoning=reasoning)
    if manager.process_req_with_grammar(req):
        wait([req.grammar])
        assert req in manager.get_ready_grammar_requests()
        manager.grammar_queue = type(manager.grammar_queue)(
            grammar_manager.ListKind.GRAMMAR, abort=manager._abort
        )
    return req


def masks(*reqs):
    grammars = [req and req.grammar for req in reqs]
    return build_grammar_mask(grammars, vocab_size=WIDTH, device="cpu")


def generate(req, rng, thought=()):
    """The thought, and then random tokens. Each step first tries some drafts, and takes them back."""

    def step(place):
        token = thought[place] if place < len(thought) else rng.choice(allowed(masks(req).vocab_mask[0]))
        req.grammar.accept_token(token)
        return token

    output = []
    while not req.grammar.is_terminated():
        drafts = [step(len(output) + ahead) for ahead in range(3) if not req.grammar.is_terminated()]
        req.grammar.rollback(len(drafts))
        output.append(step(len(output)))
    assert len(output) <= req.sampling_params.max_new_tokens
    return output[len(thought) :]


def test_the_flag_has_a_new_choice():
    assert "tokendex" in GRAMMAR_BACKEND_CHOICES


@pytest.mark.parametrize(("constraint", "expected"), CASES, ids=range(len(CASES)))
def test_each_kind_closes_within_its_own_max_tokens_whether_compiled_or_cached(start, constraint, expected):
    manager = start()
    for budget in 16, 12, 14:
        check(generate(admitted(manager, constraint, budget), random.Random(budget)), expected)


@pytest.mark.parametrize("length", range(4))
def test_the_answer_has_exactly_the_tokens_that_the_thought_left(start, length):
    manager, thought = start("deepseek-r1"), [504] * length + tokenizer().encode("</think>")
    for seed in range(3):
        req = admitted(manager, {"regex": "[a-z ]+!"}, reasoning=True)
        assert len(allowed(masks(req).vocab_mask[0])) == WIDTH
        output = generate(req, random.Random(seed), thought)
        check(output, "[a-z ]+!")
        assert len(thought + output) == 14


@pytest.mark.parametrize("parser", [None, "deepseek-r1"])
def test_requests_that_differ_only_in_a_stop_token_share_no_grammar(start, parser):
    manager = start(parser)
    for stops in None, [FULL_STOP], None, [FULL_STOP]:
        req = admitted(manager, {"regex": "[a.]+1", "stop_token_ids": stops})
        assert (FULL_STOP in allowed(masks(req).vocab_mask[0])) == (stops is None)


def test_a_batch_masks_only_its_constrained_rows(start):
    manager = start()
    one, two = (admitted(manager, {"regex": digit}) for digit in "12")
    for batch in [one], [one, two] * 3, [None, two, None, one] * 3:
        logits = torch.zeros(len(batch), WIDTH)
        masks(*batch).apply(logits)
        assert logits.isfinite().sum(1).tolist() == [1 if req else WIDTH for req in batch]


def test_a_run_of_tokens_is_taken_whole_or_not_at_all(start):
    grammar, encode = admitted(start(), {"regex": "123"}).grammar, tokenizer().encode
    assert not grammar.try_accept_tokens(encode("13"))
    assert grammar.try_accept_tokens(encode("123"))
    with pytest.raises(ValueError, match="does not allow"):
        grammar.accept_token(504)
    assert grammar.copy().try_accept_tokens(encode("1"))


@pytest.mark.parametrize("constraint", [{"regex": "("}, {"json_schema": "{"}, {"structural_tag": "{"}])
def test_a_bad_request_is_a_400(start, constraint):
    reason = admitted(start(), constraint).to_finish
    assert reason.status_code == 400 and "tokendex: " in reason.message


def test_a_step_that_is_too_costly_fails_alone_as_a_400(start, too_ambiguous):
    manager = start()
    costly, other = admitted(manager, {"ebnf": too_ambiguous}, 1), admitted(manager, {"regex": "1"})
    costly.grammar.accept_token(*tokenizer().encode("b"))
    rows = masks(costly, *[other] * 5).vocab_mask
    assert [allowed(row) for row in rows] == [[EOS]] + [tokenizer().encode("1")] * 5
    with pytest.raises(ValueError, match="less ambiguous") as caught:
        costly.grammar.accept_token(EOS)
    costly.request_finish(FINISH_ABORT(f"Grammar accept_token failed: {caught.value}", 500))
    assert costly.to_finish.status_code == 400


def test_a_missing_hook_stops_the_start(start, monkeypatch):
    monkeypatch.delattr(grammar_manager.GrammarManager, "_apply_request_reasoning_config")
    with pytest.raises(RuntimeError, match=r"tested on SGLang 1\.0\.1"):
        start()
