"""The vLLM processor's own logic, with stand-ins. `scripts/test-engines` runs it under vLLM's classes."""

import enum
import functools
import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests import families
from tests.generation.masking_cases import DEVICE
from tests.processors.serving import EOS, WIDTH, model_config, serve_by_row, serve_by_slot
from tokendex import Limits
from tokendex.processors.vllm import TokendexLogitsProcessor
from tokendex.servers.vllm import extra_args as requests

Direction = enum.Enum("Direction", ["UNIDIRECTIONAL", "SWAP"])
CONFIG = SimpleNamespace(model_config=model_config())


@pytest.fixture(autouse=True)
def tensors_lie_on_the_gpu_if_there_is_one():
    with DEVICE:
        yield


def added(extra_args, output, config=CONFIG, **params):
    """A processor of the `BatchUpdate` interface with one request."""
    processor = TokendexLogitsProcessor(config, torch.device("cpu"), False)
    request = (0, SimpleNamespace(extra_args=extra_args, **params), None, output)
    processor.update_state(SimpleNamespace(removed=[], added=[request], moved=[]))
    return processor


def allowed(processor):
    return processor.apply(torch.zeros(1, WIDTH))[0].isfinite().nonzero().flatten().tolist()


@pytest.mark.parametrize("drafts", [0, 3])
def test_recycled_slots_mixed_batches_and_speculative_rows(drafts):
    states = SimpleNamespace(
        all_token_ids=SimpleNamespace(gpu=torch.zeros(3, 64, dtype=torch.int32)),
        total_len=SimpleNamespace(gpu=torch.zeros(3, dtype=torch.int32)),
        prompt_len=SimpleNamespace(np=np.zeros(3, dtype=np.int32)),
    )
    processor = TokendexLogitsProcessor(CONFIG, states)

    def admit(request, slot):
        states.prompt_len.np[slot] = len(request.prompt)
        assert processor.add_request(slot, request) != request.free

    def mask(running, logits, ctx):
        for slot, request in running.items():
            tokens = torch.tensor(request.prompt + request.output)
            states.all_token_ids.gpu[slot, : len(tokens)] = tokens
            states.total_len.gpu[slot] = len(tokens)
        return processor.apply(logits, ctx)

    serve_by_slot(admit, mask, SimpleNamespace, drafts)


def test_rows_that_are_added_removed_moved_and_swapped():
    processor = TokendexLogitsProcessor(CONFIG, torch.device("cpu"), False)
    serve_by_row(processor, SimpleNamespace, SimpleNamespace, Direction)


def test_placeholders_are_not_tokens_and_tokens_may_be_taken_back():
    output = []
    processor = added({"tokendex_regex": "12"}, output)
    (one,) = allowed(processor)
    output[:] = [one, -1]
    (two,) = allowed(processor)
    output[1] = two
    assert allowed(processor) == [EOS]
    output.clear()
    assert allowed(processor) == [one]


@pytest.mark.parametrize("eos", [0, [0, 2]])
def test_the_generation_configs_eos_ids_count_too(eos):
    config = SimpleNamespace(model_config=model_config(eos))
    assert allowed(added({"tokendex_regex": ""}, [], config)) == [0, EOS]


@pytest.mark.parametrize(
    ("extra_args", "message"),
    [
        ({"tokendex_regex": "("}, "position"),
        ({"tokendex_regex": 3}, "cannot be compiled"),
        ({"tokendex_regex": r"(a)\1"}, "position"),
        ({"tokendex_schema": "{"}, "JSON"),
        ({"tokendex_schema": {"type": "nothing"}}, "nothing"),
        ({"tokendex_schema": {}, "tokendex_max_depth": 1}, "'tokendex_max_depth' is not an argument"),
        ({"tokendex_regex": "a", "tokendex_schema": {}}, "exactly one"),
        ({"tokendex_regexp": "a"}, "Choose among: tokendex_regex, "),
        ({"tokendex_start_after": "a"}, "exactly one"),
        ({"tokendex_regex": "a", "tokendex_start_after": ["x"]}, "tokendex_start_after must"),
        ({"tokendex_regex": "a", "tokendex_blank_lines": "start_after"}, "got 'start_after'"),
        ({"tokendex_regex": "a", "tokendex_max_new_tokens": "9"}, "max_new_tokens must"),
        ({"tokendex_regex": "a", "tokendex_start_after": "x" * 5000}, "start_after"),
        ({"tokendex_regex": "a", "tokendex_max_thinking_tokens": 3}, "such as tokendex_start_after="),
        ({"tokendex_regex": "a", "tokendex_max_thinking_tokens": [3]}, "max_thinking_tokens must"),
        ({"tokendex_regex": "a", "tokendex_blank_lines": "yes"}, "tokendex_blank_lines must"),
        ({"tokendex_regex": "a", "tokendex_schema_options": {}}, "applies only to tokendex_schema"),
        ({"tokendex_schema": {}, "tokendex_schema_options": "{"}, "a dict or its JSON text"),
        (
            {"tokendex_schema": {}, "tokendex_schema_options": {"schema": 1}},
            "not a schema option",
        ),
        ({"tokendex_schema": {}, "tokendex_schema_options": '{"key_order": 1}'}, "key_order must be"),
    ],
    ids=range(20),
)
def test_a_bad_request_fails_alone(extra_args, message, caplog):
    with pytest.raises(ValueError, match=message):
        TokendexLogitsProcessor.validate_params(SimpleNamespace(extra_args=extra_args))
    # Should it reach the worker all the same, it ends at once, and the engine goes on.
    assert allowed(added(extra_args, [])) == [EOS]
    assert "cannot constrain a request" in caplog.text


@pytest.mark.parametrize("form", [dict, json.dumps])
def test_a_request_brings_its_schema_options(form):
    def first_tokens(schema, **options):
        return allowed(added({"tokendex_schema": schema, "tokendex_schema_options": form(options)}, []))

    documents = {"flag.json": {"type": "boolean", "nullable": True}}
    found = first_tokens({"$ref": "flag.json"}, documents=documents, nullable=True)
    assert found == first_tokens({"type": ["boolean", "null"]}) != first_tokens({"type": "boolean"})


@pytest.mark.parametrize("switch", [True, 1])
def test_a_request_budgets_its_thought_and_allows_blank_lines(switch):
    encode, output = families.tokenizer("smollm2").encode, []
    reasoning = {"tokendex_start_after": "<|im_start|>", "tokendex_max_thinking_tokens": 1}
    processor = added({"tokendex_regex": "7", "tokendex_blank_lines": switch, **reasoning}, output)
    output += encode("So")
    assert allowed(processor) == encode("<|im_start|>")
    output += encode("<|im_start|>\n\n")
    assert {*encode("7"), *encode("\n")} <= set(allowed(processor))
    output += encode("7")
    assert allowed(processor) == [EOS]


def test_without_the_tokenizer_a_budget_is_not_held_against_a_request():
    extra_args = {"tokendex_regex": "positive", "tokendex_max_new_tokens": 2}
    TokendexLogitsProcessor.validate_params(SimpleNamespace(extra_args=extra_args))
    assert len(allowed(added(extra_args, []))) == 1


def test_a_requests_stop_token_comes_only_after_the_match():
    encode, output = families.tokenizer("smollm2").encode, []
    (stop,) = encode(".")
    processor = added({"tokendex_regex": "[a.]+1"}, output, stop_token_ids=[stop])
    assert stop not in allowed(processor)
    output += encode("a1")
    assert allowed(processor) == [EOS, stop]


def test_an_error_advises_no_limit_that_a_request_cannot_raise():
    params = SimpleNamespace(extra_args={"tokendex_regex": "a" * 2_000_000})
    with pytest.raises(ValueError, match=r"Simplify it\.$"):
        TokendexLogitsProcessor.validate_params(params)


def test_two_constraints_on_one_request_are_refused():
    params = SimpleNamespace(extra_args={"tokendex_regex": "a"}, structured_outputs=object())
    with pytest.raises(ValueError, match="structured_outputs"):
        TokendexLogitsProcessor.validate_params(params)


def test_a_pydantic_caller_is_not_taken_for_the_models_configuration():
    caller = {"__name__": "vllm.entrypoints"}
    exec("def admit(self, check, params): return check(params)", caller)
    params = SimpleNamespace(extra_args={"tokendex_regex": "("})
    with pytest.raises(ValueError, match=r"^tokendex: "):
        caller["admit"](SimpleNamespace(model_config={}), TokendexLogitsProcessor.validate_params, params)


def test_a_step_that_is_too_costly_ends_its_request_and_not_the_engine(monkeypatch, caplog):
    other = {"tokendex_regex": "12"}
    expected = allowed(added(other, []))
    processor = added(other, [])
    with monkeypatch.context() as patch:
        tight = functools.partial(requests.get_source_index, limits=Limits(max_step_work=1))
        patch.setattr(requests, "get_source_index", tight)
        costly = (1, SimpleNamespace(extra_args={"tokendex_regex": r"(\w{1,9} ?){1,77}"}), None, [])
        processor.update_state(SimpleNamespace(removed=[], added=[costly], moved=[]))
    rows = processor.apply(torch.zeros(2, WIDTH)).isfinite()
    assert [row.nonzero().flatten().tolist() for row in rows] == [expected, [EOS]]
    assert "max_step_work=1 " in caplog.text


@pytest.mark.parametrize(
    ("is_on", "options"), [(True, {}), (False, {"tokendex_leading_space": 0, "tokendex_blank_lines": 0})]
)
def test_by_default_white_space_may_precede_json(is_on, options):
    tokenizer = families.tokenizer("smollm2")
    arguments = {"tokendex_schema": {"type": "object"}, "tokendex_start_after": ".", **options}
    first = allowed(added(arguments, tokenizer.encode(".")))
    assert [tokenizer.encode(text)[0] in first for text in ("{", " {", "\n")] == [True, is_on, is_on]
