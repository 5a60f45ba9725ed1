"""The processor under vLLM's current classes. Run by `scripts/test-engines`, which installs vLLM."""

import asyncio
import threading
from unittest.mock import AsyncMock, Mock

import pytest
import torch
import vllm.v1.worker.cpu.shm  # noqa: F401  (vLLM's own stand-ins for pinned memory and streams)
from vllm import SamplingParams
from vllm.config import DeviceConfig, ModelConfig, VllmConfig
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.exceptions import VLLMValidationError
from vllm.v1.engine import EngineCoreOutput, FinishReason
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.input_processor import InputProcessor
from vllm.v1.engine.llm_engine import LLMEngine
from vllm.v1.engine.output_processor import OutputProcessor
from vllm.v1.worker.gpu.sample.logits_processor import (
    LogitsContext,
    LogitsProcessor,
    build_custom_logits_processors,
    build_custom_logits_processors_params_validator,
)
from vllm.v1.worker.gpu.sample.sampler import Sampler
from vllm.v1.worker.gpu.states import RequestState

from tests import families
from tests.processors.serving import EOS, NAME, WIDTH, serve_by_slot
from tokendex.cache import IndexCache, default_cache
from tokendex.servers.vllm import extra_args as admission

CLASS = "tokendex.processors.vllm:TokendexLogitsProcessor"
UNPATCHED = AsyncLLM.add_request, OutputProcessor.add_request
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def config():
    model = ModelConfig(NAME, max_model_len=64, model_impl="vllm", logits_processors=[CLASS])
    return VllmConfig(model_config=model, device_config=DeviceConfig("cpu"))


@pytest.fixture(scope="module")
def front_end(config):
    """Admit a request as the server does, and give the parameters that the worker would get."""
    inputs = InputProcessor(config)

    def admit(extra_args):
        prompt = {"type": "token", "prompt_token_ids": [1, 504]}
        params = SamplingParams(max_tokens=40, extra_args=extra_args)
        return inputs.process_inputs("request", prompt, params, ("generate",)).sampling_params

    return admit


def test_only_vllms_own_load_of_the_processor_patches_it():
    from tokendex.processors.vllm import TokendexLogitsProcessor  # noqa: F401

    assert (AsyncLLM.add_request, OutputProcessor.add_request) == UNPATCHED
    build_custom_logits_processors_params_validator([CLASS])
    assert (AsyncLLM.add_request.__wrapped__, OutputProcessor.add_request.__wrapped__) == UNPATCHED


def worker(config):
    states = RequestState(3, 64, 64, 3, WIDTH, CPU, use_dense_all_token_ids=True)
    (processor,) = build_custom_logits_processors(config, states, False, [CLASS])
    assert isinstance(processor, LogitsProcessor)
    return states, Sampler(config, 3, WIDTH, CPU, states, custom_logits_processors=[processor])


@pytest.mark.parametrize("drafts", [0, 2])
def test_recycled_slots_mixed_batches_and_speculative_rows(config, front_end, drafts):
    states, sampler = worker(config)

    def admit(request, slot):
        states.free_indices = [slot]
        states.add_request(str(slot), len(request.prompt), request.prompt + request.output, 0, 40)
        sampler.add_request(slot, front_end(request.extra_args))
        states.apply_staged_writes()
        sampler.apply_staged_writes()

    def mask(running, logits, ctx):
        for slot, request in running.items():
            states.all_token_ids.stage_write(slot, len(request.prompt), request.output)
            states.total_len.stage_write_elem(slot, len(request.prompt + request.output))
        states.apply_staged_writes()
        return sampler.apply_sampling_params(logits, **vars(ctx))

    serve_by_slot(admit, mask, LogitsContext, drafts, copies=1)


def test_the_front_end_compiles_and_the_worker_finds_it_on_disk(config, front_end, monkeypatch):
    misses = default_cache().stats.misses
    params = front_end({"tokendex_regex": "seen (once|twice)"})
    assert default_cache().stats.misses == misses + 1

    workers_cache = IndexCache()
    monkeypatch.setattr(admission, "default_cache", lambda: workers_cache)
    monkeypatch.setattr("tokendex.servers.vllm.installed._vocabularies", {})
    worker(config)[1].add_request(0, params)
    assert (workers_cache.stats.disk_hits, workers_cache.stats.misses) == (1, 0)


def test_a_pattern_warmed_by_the_models_name_is_a_hit(front_end):
    IndexCache().get_index("warmed", NAME)
    misses = default_cache().stats.misses
    front_end({"tokendex_regex": "warmed"})
    assert default_cache().stats.misses == misses


@pytest.mark.parametrize(
    ("extra_args", "message"),
    [
        ({"tokendex_regex": "("}, "position"),
        ({"tokendex_regex": "123", "tokendex_max_new_tokens": 3}, "4 tokens. Raise tokendex_max_new"),
    ],
)
def test_the_front_end_refuses_a_bad_request(front_end, extra_args, message):
    with pytest.raises(VLLMValidationError, match=message):
        front_end(extra_args)


def test_the_http_server_compiles_off_its_event_loop(config, monkeypatch):
    threads, compile = [], admission.request_constraint

    def watched(*arguments):
        threads.append(threading.current_thread())
        return compile(*arguments)

    async def add(regex):
        params = SamplingParams(extra_args={"tokendex_regex": regex})
        prompt = {"type": "token", "prompt_token_ids": [1, 504]}
        await AsyncLLM.add_request(engine, "request", prompt, params)

    monkeypatch.setattr(admission, "request_constraint", watched)
    inputs = InputProcessor(config)
    engine = AsyncMock(
        errored=False, vllm_config=config, model_config=config.model_config, input_processor=inputs
    )
    engine.get_supported_tasks.return_value = ("generate",)
    engine._run_output_handler = Mock()
    asyncio.run(add("a"))
    with pytest.raises(VLLMValidationError, match="position"):
        asyncio.run(add("("))
    assert len(threads) == 2 and threading.current_thread() not in threads


def test_a_constrained_beam_search_is_refused():
    request = {"prompt": "Hi", "use_beam_search": True}
    CompletionRequest(**request, vllm_xargs={"other": 1}).to_beam_search_params(9)
    with pytest.raises(VLLMValidationError, match="Drop use_beam_search"):
        CompletionRequest(**request, vllm_xargs={"tokendex_regex": "a"}).to_beam_search_params(9)


@pytest.mark.parametrize(
    ("budget", "stop", "text", "reason"),
    [
        (40, [], "48250!", "stop"),
        (4, [], "48!", "length"),
        (None, [], "48", "length"),  # A forbidden token leaves only the EOS.
        (None, ["25"], "48250!", "length"),
        (None, ["!"], "48250!", "stop"),
    ],
)
def test_only_a_whole_answer_ends_with_stop(config, budget, stop, text, reason):
    tokenizer = families.tokenizer("smollm2")
    outputs = OutputProcessor(tokenizer, collect_stats=False)
    engine = Mock(
        model_config=config.model_config, input_processor=InputProcessor(config), output_processor=outputs
    )
    engine.get_supported_tasks.return_value = ("generate",)
    extra_args = {"tokendex_regex": "[0-9]+!", "tokendex_max_new_tokens": budget}
    params = SamplingParams(max_tokens=40, stop=stop, extra_args=extra_args)
    name = LLMEngine.add_request(engine, "request", {"type": "token", "prompt_token_ids": [1, 504]}, params)
    ending = EngineCoreOutput(name, [*tokenizer.encode(text), EOS], finish_reason=FinishReason.STOP)
    (output,) = outputs.process_outputs([ending]).request_outputs
    assert output.outputs[0].finish_reason == reason


def test_an_argument_outside_vllm_xargs_is_refused():
    CompletionRequest(prompt="Hi", vllm_xargs={"tokendex_regex": "a"}).to_sampling_params(9)
    with pytest.raises(VLLMValidationError, match="Put it in vllm_xargs"):
        CompletionRequest(prompt="Hi", tokendex_regex="a").to_sampling_params(9)
