"""Drafts and a fleet's ways, under SGLang's own classes. Only the model and its cache are left out."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch
from sglang.srt.arg_groups.overrides import resolving_view
from sglang.srt.arg_groups.resolution_hooks import run_hook
from sglang.srt.arg_groups.speculative_hook import handle_speculative_decoding
from sglang.srt.disaggregation import decode_schedule_batch_mixin as decode_server
from sglang.srt.managers.scheduler_components.batch_result_processor import SchedulerBatchResultProcessor
from sglang.srt.sampling.grammar_mask import build_verify_grammar_mask
from sglang.srt.sampling.host_verify_tree import HostVerifyTree
from sglang.srt.sampling.sampling_batch_info import SamplingBatchInfo, SamplingFacts
from sglang.srt.server_args import ServerArgs
from sglang.srt.speculative import eagle_utils, ngram_worker
from sglang.srt.speculative.spec_info import SpeculativeAlgorithm

from tests.servers.sglang_backend import admitted, masks, start  # noqa: F401
from tests.servers.support import AMOUNT, EOS, ORDER, PEOPLE, WIDTH, allowed, order, tokenizer
from tokendex import Vocabulary
from tokendex.servers.settings import CLOSE_VARIABLE
from tokendex.servers.sglang import draft_worker, drafts

POSITIONS = 8
ONE_RANK = SimpleNamespace(is_first_rank=True, world_size=1)


@pytest.fixture
def manager(start, monkeypatch):  # noqa: F811
    """Makes the manager of grammars, with a worker of ours beside it."""
    monkeypatch.setattr(drafts, "get_parallel", lambda: SimpleNamespace(tp_group=ONE_RANK))
    flags = MagicMock(speculative_num_draft_tokens=POSITIONS, speculative_ngram_external_corpus_path=None)
    for name in "get_spec", "get_schedule", "get_device":
        monkeypatch.setattr(ngram_worker, name, lambda: flags)

    def made(parser=None, closes=""):
        monkeypatch.setenv(CLOSE_VARIABLE, closes)
        worker = draft_worker(None)(None, 0, 0, MagicMock())
        grammars = start(parser)
        grammars.worker, worker.vocabulary = worker, grammars.scheduler.draft_worker.vocabulary
        assert isinstance(worker.vocabulary, Vocabulary)
        return grammars

    return made


def prefilled(grammars, prompt, first, constraint, *more, **named):
    req = admitted(grammars, constraint, *more, **named)
    req.origin_input_ids_unpadded = prompt
    prefill(req, first)
    return req


def prefill(req, token):
    """As in the scheduler, the grammar hears of a prefill's token last."""
    req.output_ids.append(token)
    req.update_finish_state()
    if req.grammar:
        SchedulerBatchResultProcessor._apply_prefill_grammar(None, req=req, next_token_id=token, advance=True)


def commit(req, run):
    if req.grammar:
        run, is_rejected = SchedulerBatchResultProcessor._accept_grammar_tokens(None, req, run)
        assert not is_rejected
    req.output_ids.extend(run)
    req.update_finish_state(len(run))


def step(worker, meanings):
    """One pass for these requests, whose model writes what it means to. It gives their drafts."""
    reqs = [*meanings]
    tokens, mask = worker._prepare_draft_tokens(SimpleNamespace(reqs=reqs))
    chains = torch.from_numpy(tokens).view(len(reqs), -1)
    tree = HostVerifyTree.from_host(*ngram_worker._derive_tree_links(mask, len(reqs), POSITIONS), chains)
    grammars = [req.grammar for req in reqs]
    found = build_verify_grammar_mask(grammars=grammars, tree=tree, vocab_size=WIDTH, device="cpu")
    for row, (req, (root, *draft)) in enumerate(zip(reqs, chains.tolist(), strict=True)):
        assert root == req.output_ids[-1]
        run = []
        while run == draft[: len(run)] and EOS not in run:
            run.append(meanings[req][len(req.output_ids) + len(run)])
            assert not req.grammar or run[-1] in allowed(found.vocab_mask[row * POSITIONS + len(run) - 1])
        commit(req, run)
    return chains[:, 1:].tolist()


def finish(worker, meanings):
    """The first request's drafts."""
    first, seen = next(iter(meanings)), []
    while not first.finished():
        seen.append(step(worker, {req: meant for req, meant in meanings.items() if not req.finished()})[0])
    return seen


def ending(req):
    return list(req.output_ids)[: req.finished_len], req.finished_reason.to_json()["type"]


@pytest.mark.parametrize("closes", ["", "1"])
@pytest.mark.parametrize(("constraint", "least"), [({"json_schema": json.dumps(ORDER)}, 2.5), ({}, 1.5)])
def test_drafts_save_passes_and_do_not_depend_on_another_request(manager, constraint, least, closes):
    grammars, seen = manager(closes=closes), []
    for other in PEOPLE[:2]:
        meanings = {}
        for prompt, meant in order(*PEOPLE[0]), order(*other):
            meanings[req := prefilled(grammars, prompt, meant[0], constraint, 48)] = meant
            req.eos_token_ids = {EOS}
        seen.append(finish(grammars.worker, meanings))
        req, meant = next(iter(meanings.items()))
        assert ending(req) == (meant, "stop") and len(meant) >= least * (1 + len(seen[-1]))
    assert seen[0] == seen[1]


def test_a_thought_is_drafted_as_free_text_and_the_answer_from_the_grammar(manager):
    grammars, (prompt, answer) = manager("deepseek-r1"), order(*PEOPLE[0])
    meant = [*tokenizer().encode("Lena Fischer lives in Graz"), *tokenizer().encode("</think>"), *answer]
    req = prefilled(grammars, prompt, meant[0], {"json_schema": json.dumps(ORDER)}, 60, reasoning=True)
    seen = [tokenizer().decode(draft) for draft in finish(grammars.worker, {req: meant})]
    assert ending(req) == (meant, "stop")
    assert any("lives in" in draft for draft in seen) and any("gift" in draft for draft in seen)


def test_under_overlap_a_draft_follows_the_tokens_that_are_still_in_flight(manager):
    grammars, (prompt, meant) = manager(), order(*PEOPLE[0])
    behind, level = (prefilled(grammars, prompt, meant[0], {}, 48) for _ in range(2))
    commit(level, meant[1:3])
    behind.inflight_steps, level.inflight_steps = 2, 1
    relay = SimpleNamespace(accept_tokens=torch.tensor(meant[1:9] * 2), accept_lens=torch.tensor([2, 5]))
    tokens, _ = grammars.worker._prepare_draft_tokens(SimpleNamespace(reqs=[behind, level], spec_info=relay))
    first, second = tokens.reshape(2, -1).tolist()
    assert first == second and first[0] == meant[2] and first[1]


def test_each_rank_checks_the_first_ranks_drafts(manager, monkeypatch):
    grammars, (prompt, meant), store = manager(), order(*PEOPLE[0]), torch.distributed.HashStore()
    batch = SimpleNamespace(reqs=[prefilled(grammars, prompt, meant[0], {"json_schema": json.dumps(ORDER)})])
    alone, _ = grammars.worker._prepare_draft_tokens(batch)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    with ThreadPoolExecutor(2) as pool:
        groups = [
            SimpleNamespace(is_first_rank=not rank, world_size=2, cpu_group=group)
            for rank, group in enumerate(
                pool.map(torch.distributed.ProcessGroupGloo, [store] * 2, (0, 1), (2, 2))
            )
        ]
        monkeypatch.setattr(drafts, "get_parallel", lambda: SimpleNamespace(tp_group=groups.pop()))
        found = [
            tokens.tolist() for tokens, _ in pool.map(grammars.worker._prepare_draft_tokens, [batch] * 2)
        ]
    assert found == [alone.tolist()] * 2 and alone[1]


@pytest.mark.parametrize(("top_k", "expected"), [(1 << 30, [4 / 7, 2 / 7, 1 / 7]), (2, [2 / 3, 1 / 3, 0])])
def test_where_sglang_would_check_greedily_each_request_keeps_its_distribution(monkeypatch, top_k, expected):
    monkeypatch.setattr(eagle_utils, "_is_cpu", True)
    torch.manual_seed(0)
    info = SamplingBatchInfo.greedy(2, vocab_size=3, device="cpu")
    info.temperatures[0], info.top_ks[0], info.temperatures[1] = 2, top_k, 1e-3
    info.facts = SamplingFacts(need_top_k=top_k == 2)
    logits = torch.tensor([16.0, 4.0, 1.0]).log().repeat(8000, 1)
    tree = SimpleNamespace(positions=None)
    chosen = drafts.accept_draft_tree(
        lambda _, x, *a, **b: x.argmax(1), None, logits, info, verify_input=tree
    )
    warm, cold = (part.bincount(minlength=3) / 4000 for part in chosen.chunk(2))
    assert warm.tolist() == pytest.approx(expected, abs=0.03) and cold[0] == 1


def test_the_flag_names_a_chain_on_the_ngram_worker_and_needs_our_back_end():
    def settled(**flags):
        arguments = ServerArgs(model_path="m", device="cuda", speculative_algorithm="tokendex", **flags)
        run_hook(handle_speculative_decoding, arguments)
        return resolving_view(arguments)

    flags = settled(grammar_backend="tokendex", page_size=16)
    assert (flags.speculative_num_draft_tokens, flags.speculative_eagle_topk) == (POSITIONS, 1)
    algorithm = SpeculativeAlgorithm.from_string(flags.speculative_algorithm)
    assert algorithm.is_ngram() and algorithm.factory(None) is drafts.Worker
    with pytest.raises(ValueError, match="Pass --grammar-backend tokendex"):
        settled(grammar_backend="xgrammar")


@pytest.mark.parametrize(
    ("stop", "reason"),
    [({"stop": ["}"]}, "stop"), ({"stop": ["50"]}, "length"), ({"stop_regex": "5$"}, "length")],
)
def test_a_stop_within_a_passes_tokens_is_judged_where_it_stands(manager, stop, reason):
    first, *rest = tokenizer().encode('{"n": 48250}')
    req = prefilled(manager(), [1], first, {"json_schema": json.dumps(AMOUNT), **stop}, 40)
    commit(req, [*rest, EOS])
    assert ending(req)[1] == reason


@pytest.mark.parametrize("parser", [None, "deepseek-r1"])
@pytest.mark.parametrize(("pattern", "reason"), [("1234", "stop"), ("12(345)?", "length")])
def test_a_preempted_request_may_stop_at_the_token_of_its_second_prefill(manager, parser, pattern, reason):
    first, *middle, last = tokenizer().encode("1234")
    req = prefilled(manager(parser), [1], first, {"regex": pattern, "stop": ["4"]})
    commit(req, middle)
    req.reset_for_retract()
    prefill(req, last)
    assert ending(req) == ([first, *middle, last], reason)


@pytest.mark.parametrize("parser", [None, "deepseek-r1"])
def test_a_preempted_request_that_loses_its_output_begins_its_match_again(manager, parser):
    (one,) = tokenizer().encode("1")
    req = prefilled(manager(parser), [1], one, {"regex": "123"})
    req.input_embeds = [[0.0]]
    req.reset_for_retract()
    assert not req.output_ids and allowed(masks(req).vocab_mask[0]) == [one]


@pytest.mark.parametrize("closes", ["", "1"])
def test_a_decode_server_takes_the_prefills_token_once_and_drafts_from_it(manager, monkeypatch, closes):
    grammars, (prompt, meant) = manager(closes=closes), order(*PEOPLE[0])
    req = admitted(grammars, {"json_schema": json.dumps(ORDER)}, 48)
    req.origin_input_ids_unpadded, req.eos_token_ids = prompt, {EOS}
    req.output_ids.append(meant[0])
    flags = SimpleNamespace(speculative_num_draft_tokens=POSITIONS, launches_before_result=False)
    for name in "get_spec", "get_schedule":
        monkeypatch.setattr(f"sglang.srt.speculative.ngram_disaggregation.{name}", lambda: flags)
    monkeypatch.setattr(decode_server, "checkpoint_kv_cache", lambda *_: None)
    algorithm = SpeculativeAlgorithm.from_string("tokendex")
    batch = MagicMock(reqs=[req], device="cpu", spec_algorithm=algorithm, seq_lens=torch.ones(1))
    for _ in "handed over", "preempted, and loaded again":
        decode_server.ScheduleBatchDisaggregationDecodeMixin.process_prebuilt(batch, MagicMock())
        assert batch.spec_info.draft_token_num == POSITIONS
        step(grammars.worker, {req: meant})
    assert len(finish(grammars.worker, {req: meant})) < len(meant) / 2.5
    assert ending(req) == (meant, "stop")
