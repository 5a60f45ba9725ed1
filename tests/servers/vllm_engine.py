"""Drafts and a fleet's ways, under vLLM's own engine and schedulers. Only the workers' model is scripted."""

from collections import defaultdict
from concurrent.futures import Future, wait
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from vllm import SamplingParams
from vllm.config import (
    CacheConfig,
    DeviceConfig,
    ModelConfig,
    ParallelConfig,
    SchedulerConfig,
    SpeculativeConfig,
    VllmConfig,
)
from vllm.exceptions import VLLMValidationError
from vllm.platforms import current_platform
from vllm.sampling_params import StructuredOutputsParams
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.engine import FinishReason
from vllm.v1.engine.core import EngineCore
from vllm.v1.engine.input_processor import InputProcessor
from vllm.v1.kv_cache_interface import AttentionSpec, KVCacheConfig, KVCacheGroup, ManagerConfig
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.worker.gpu.model_runner import GPUModelRunner
from vllm.v1.worker.gpu.spec_decode import init_speculator
from vllm.v1.worker.worker_base import WorkerWrapperBase

import _tokendex_plugins
from tests.processors.serving import NAME
from tests.servers.support import AMOUNT, EOS, ORDER, PEOPLE, THINK_END, allowed, order, tokenizer
from tests.servers.vllm_backend import Reasoner
from tokendex.servers.settings import CLOSE_VARIABLE
from tokendex.servers.vllm.patches import drafts as draft_patches

BLOCK, SLOTS, LENGTH = 16, 8, 96
WAYS = ["plain", "asynchronous", "drafts"]


@pytest.fixture(scope="module")
def model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENDEX_VLLM", "1")
        # On a CPU, vLLM would turn asynchronous scheduling off.
        patch.setattr(type(current_platform), "check_and_update_config", lambda *_: None)
        _tokendex_plugins.vllm()
        yield ModelConfig(NAME, max_model_len=LENGTH, model_impl="vllm", enforce_eager=True)


def configured(model, way, is_asynchronous=None, **speculation):
    parallel = ParallelConfig(distributed_executor_backend="uni")
    targets = {"target_model_config": model, "target_parallel_config": parallel}
    if way != "drafts":
        is_asynchronous = way == "asynchronous"
    return VllmConfig(
        model_config=model,
        device_config=DeviceConfig("cpu"),
        parallel_config=parallel,
        cache_config=CacheConfig(block_size=BLOCK),
        scheduler_config=SchedulerConfig.default_factory(
            max_model_len=LENGTH, max_num_seqs=SLOTS, async_scheduling=is_asynchronous
        ),
        speculative_config=SpeculativeConfig(method="tokendex", **targets, **speculation)
        if way == "drafts"
        else None,
    )


class Worker:
    """vLLM's runner, as far as it takes in a step's drafts."""

    def __init__(self, config):
        self.vllm_config, self.block_tables = config, MagicMock()
        self.req_states = SimpleNamespace(
            req_id_to_index=defaultdict(lambda: len(self.req_states.req_id_to_index)),
            draft_tokens=torch.zeros(SLOTS, config.num_speculative_tokens, dtype=torch.int64),
            prefill_len=SimpleNamespace(np=np.zeros(SLOTS, int)),
            num_computed_tokens_np=np.zeros(SLOTS, int),
            num_computed_prefill_tokens=np.zeros(SLOTS, int),
        )
        WorkerWrapperBase.init_device(MagicMock(vllm_config=config))

    def drafts(self, step):
        GPUModelRunner.update_requests(self, step)
        slots, table = self.req_states.req_id_to_index, self.req_states.draft_tokens
        return {
            name: table[slots[name], : len(draft)].tolist()
            for name, draft in step.scheduled_spec_decode_tokens.items()
        }


def done(result):
    (future := Future()).set_result(result)
    return future


class Executor(MagicMock):
    """Two workers, whose model writes what it means to. Where it may not, it closes the object."""

    def start(self, config):
        self.workers, self.meant, self.places, self.seen = [Worker(config), Worker(config)], {}, {}, {}
        return self

    def execute_model(self, step, non_block):
        self.step, (self.drafts, others) = step, [worker.drafts(step) for worker in self.workers]
        assert self.drafts == others and all(min(draft) >= 0 for draft in others.values())
        for new in step.scheduled_new_reqs:
            self.places[new.req_id] = len(new.prefill_token_ids) - new.prompt_len
        return done(None if step.total_num_scheduled_tokens else ModelRunnerOutput([]))

    def sample_tokens(self, grammars, non_block=False):
        names, masks = [*self.step.num_scheduled_tokens], {}
        if grammars:
            masked = grammars.structured_output_request_ids
            masks = dict(zip(masked, np.split(grammars.grammar_bitmask, len(masked)), strict=True))
        output = ModelRunnerOutput(names, [self._sample(name, masks.get(name)) for name in names])
        return done(output) if non_block else output

    def _sample(self, name, masks):
        tokens, draft = [], self.drafts.get(name, [])
        self.seen.setdefault(name, []).append(draft)
        while tokens == draft[: len(tokens)]:
            wishes = [*self.meant[name][self.places[name] :][:1], *tokenizer().encode("}"), EOS]
            options = wishes if masks is None else allowed(masks[len(tokens)])
            tokens.append(next(token for token in wishes + options if token in options))
            self.places[name] += 1
        return tokens


class Engine(EngineCore):
    def __init__(self, config, inputs, blocks):
        self.blocks, self.inputs, self.tokens, self.endings = blocks, inputs, {}, {}
        super().__init__(config, lambda config: Executor().start(config), collect_stats=True)

    def _initialize_kv_caches(self, config):
        config.cache_config.num_gpu_blocks = self.blocks
        spec = AttentionSpec(block_size=BLOCK, num_kv_heads=1, head_size=1, dtype=torch.float32)
        manager = ManagerConfig(FullAttentionManager, FullAttentionManager.Params())
        return KVCacheConfig(self.blocks, [], [KVCacheGroup({"layer": spec}, manager, BLOCK)])

    def send(self, prompt, meant, constraint, max_tokens=48, **options):
        name, structured = str(len(self.tokens)), constraint and StructuredOutputsParams(**constraint)
        params = SamplingParams(max_tokens=max_tokens, structured_outputs=structured, **options)
        given = {"type": "token", "prompt_token_ids": prompt}
        request, _ = self.preprocess_add_request(
            self.inputs.process_inputs(name, given, params, ("generate",))
        )
        if constraint:
            wait([request.structured_output_request._grammar])
        self.model_executor.meant[name], self.tokens[name] = meant, []
        self.add_request(request)
        return request

    def run(self):
        """Each request's tokens and finish reason."""
        while len(self.endings) < len(self.tokens):
            outputs, has_run = self.step_fn()
            self.post_step(has_run)
            for output in (output for each in (outputs or {}).values() for output in each.outputs):
                self.tokens[output.request_id] += output.new_token_ids
                if output.finish_reason is not None:
                    self.endings[output.request_id] = output
        return [(tokens, self.endings[name].finish_reason) for name, tokens in self.tokens.items()]


@pytest.fixture(scope="module")
def inputs(model):
    return InputProcessor(configured(model, "drafts"))


@pytest.fixture
def start(model, inputs, monkeypatch):
    monkeypatch.setattr("vllm.v1.engine.core.freeze_gc_heap", lambda: None)
    monkeypatch.setattr("vllm.v1.engine.core.enable_envs_cache", lambda: None)
    return lambda way, blocks=64, **speculation: Engine(configured(model, way, **speculation), inputs, blocks)


@pytest.mark.parametrize(("constraint", "least"), [({"json": ORDER}, 2.5), (None, 1.5)])
def test_drafts_save_passes_change_no_token_and_are_counted(start, monkeypatch, constraint, least):
    counts = defaultdict(list)
    monkeypatch.setattr(draft_patches, "count", lambda name, number: counts[name].append(number))
    engine, orders = start("drafts"), [order(*person) for person in PEOPLE]
    for prompt, meant in orders:
        engine.send(prompt, meant, constraint)
    assert engine.run() == [(meant, FinishReason.STOP) for _, meant in orders]
    passes = [draft for drafts in engine.model_executor.seen.values() for draft in drafts]
    tokens = sum(len(meant) for _, meant in orders)
    assert tokens >= least * len(passes)
    assert sum(counts["drafted_tokens"]) == sum(map(len, passes))
    assert 0 <= len(passes) + sum(counts["kept_tokens"]) - tokens <= len(orders)  # A drafted EOS has no next.


def test_a_draft_does_not_depend_on_what_another_request_holds(start):
    seen = []
    for other in PEOPLE[:2]:
        engine = start("drafts")
        engine.send(*order(*PEOPLE[0]), {"json": ORDER})
        prompt, meant = order(*other)
        engine.send([504, *prompt], meant[:-1] * 3, None, ignore_eos=True)
        engine.run()
        seen.append(engine.model_executor.seen["0"])
    assert seen[0] == seen[1] and any(seen[0])


def test_a_thought_is_drafted_as_free_text_and_the_answer_from_the_grammar(start):
    engine, (prompt, answer) = start("drafts"), order(*PEOPLE[0])
    engine.structured_output_manager.reasoner_cls = Reasoner
    thought = tokenizer().encode("Lena Fischer lives in Graz.")
    engine.send(prompt, meant := [*thought, THINK_END, *answer], {"json": ORDER})
    assert engine.run() == [(meant, FinishReason.STOP)]
    drafts = [tokenizer().decode(draft) for draft in engine.model_executor.seen["0"]]
    assert any("lives in" in draft for draft in drafts) and any("gift" in draft for draft in drafts)


def test_the_operator_may_set_the_lengths_by_the_size_of_the_batch(start):
    engine = start("drafts", num_speculative_tokens=4, num_speculative_tokens_per_batch_size=[(1, SLOTS, 2)])
    engine.send(*order(*PEOPLE[0]), {"json": ORDER})
    engine.run()
    assert max(map(len, engine.model_executor.seen["0"])) == 2


def test_drafts_turn_asynchronous_scheduling_off_and_refuse_the_flag(model):
    config = configured(model, "drafts")
    assert config.scheduler_config.async_scheduling is False
    proposed = init_speculator(config, torch.device("cpu"), None).propose(SimpleNamespace(num_reqs=2))
    assert proposed.tolist() == [[-1] * 8] * 2
    with pytest.raises(ValueError, match="Drop --async-scheduling"):
        configured(model, "drafts", is_asynchronous=True)


@pytest.mark.parametrize("closes", ["", "1"])
@pytest.mark.parametrize("way", WAYS)
def test_a_preempted_request_goes_on_where_it_was(start, monkeypatch, way, closes):
    monkeypatch.setenv(CLOSE_VARIABLE, closes)
    engine, orders = start(way, blocks=8), [order(*person) for person in PEOPLE]
    requests = [engine.send(prompt, meant, {"json": ORDER}) for prompt, meant in orders]
    assert engine.run() == [(meant, FinishReason.STOP) for _, meant in orders]
    assert any(request.num_preemptions for request in requests)


@pytest.mark.parametrize(("closes", "text"), [("1", '{"n": 48}<|im_end|>'), ("", '{"n": 4825')])
@pytest.mark.parametrize("way", WAYS)
def test_what_reaches_max_tokens_ends_with_length(start, monkeypatch, way, closes, text):
    monkeypatch.setenv(CLOSE_VARIABLE, closes)
    engine, meant = start(way), tokenizer().encode('{"n": 48250}')
    for constraint in {"json": AMOUNT}, None:
        engine.send(meant * 2, meant, constraint, 8)
    found = [(tokenizer().decode(tokens), reason) for tokens, reason in engine.run()]
    assert found == [(text, FinishReason.LENGTH), ('{"n": 4825', FinishReason.LENGTH)]


@pytest.mark.parametrize("way", WAYS)
def test_a_prefill_ends_with_length_and_a_decode_starts_from_its_cache(start, closing, way):
    """Some connectors hand a cache over only after `length`. vLLM pads a request that lacks one token."""
    engine, (prompt, meant) = start(way), order(*PEOPLE[0])
    prompt = prompt[-2 * BLOCK - 1 :]
    engine.send(prompt, meant, {"json": ORDER}, 1)
    assert engine.run() == [(meant[:1], FinishReason.LENGTH)]
    engine.send(prompt, meant, {"json": ORDER})
    assert engine.run()[1] == (meant, FinishReason.STOP)
    assert engine.model_executor.seen["1"][0] == ([0] * 8 if way == "drafts" else [])


def test_a_step_that_is_too_costly_fails_alone_as_a_400(start, too_ambiguous):
    engine, (prompt, meant) = start("drafts"), order(*PEOPLE[0])
    engine.send(prompt, tokenizer().encode("b"), {"grammar": too_ambiguous})
    engine.send(prompt, meant, {"json": ORDER})
    (_, reason), other = engine.run()
    assert (reason, other) == (FinishReason.ERROR, (meant, FinishReason.STOP))
    with pytest.raises(VLLMValidationError, match="less ambiguous"):
        raise engine.endings["0"].error.to_exception()
