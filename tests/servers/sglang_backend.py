"""The back end under SGLang's own classes. Run by `scripts/test-engines`, which installs SGLang."""

import asyncio
import json
import random
from concurrent.futures import wait
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock

import pytest
import torch
from sglang.srt.arg_groups.choices import GRAMMAR_BACKEND_CHOICES
from sglang.srt.constrained import grammar_manager
from sglang.srt.constrained.base_grammar_backend import GRAMMAR_BACKEND_REGISTRY
from sglang.srt.entrypoints.openai import protocol, serving_chat
from sglang.srt.entrypoints.openai.serving_base import OpenAIServingBase
from sglang.srt.entrypoints.openai.serving_responses import OpenAIServingResponses
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.managers import req as req_module
from sglang.srt.managers.detokenizer_manager import DetokenizerManager
from sglang.srt.managers.req_types import FINISH_ABORT
from sglang.srt.sampling.grammar_mask import build_grammar_mask
from sglang.srt.sampling.sampling_params import SamplingParams

import _tokendex_plugins
from tests.servers import support
from tests.servers.support import EOS, FULL_STOP, PLACE, SCHEMA, WIDTH, allowed, check, tokenizer
from tokendex.servers.settings import CLOSE_VARIABLE
from tokendex.servers.sglang import backend, install_front_end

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
def start(monkeypatch, closing):
    """Makes the scheduler's manager of grammars, as a server with these flags would."""

    def manager(reasoning_parser=None, most_whitespace=None):
        serving = SimpleNamespace(
            constrained_json_disable_any_whitespace=False,
            constrained_json_whitespace_pattern=None,
            constrained_json_max_whitespace_cnt=most_whitespace,
            enable_strict_thinking=False,
            reasoning_parser=reasoning_parser,
            skip_tokenizer_init=False,
            tool_call_parser=None,
        )
        parallel = SimpleNamespace(
            attn_dp_enabled=False, pp_rank=0, pp_size=1, pp_async_batch_depth=0, tp_rank=0
        )
        for module in backend, grammar_manager:
            monkeypatch.setattr(module, "get_serving", lambda: serving)
        for module in req_module, grammar_manager:
            monkeypatch.setattr(module, "get_parallel", lambda: parallel)
        monkeypatch.setattr(backend, "announce", lambda: None)
        create = GRAMMAR_BACKEND_REGISTRY["tokendex"]
        monkeypatch.setattr(grammar_manager, "create_grammar_backend", lambda *given, **_: create(*given))
        model = SimpleNamespace(vocab_size=WIDTH, hf_eos_token_id={EOS}, think_end_ids=None)
        scheduler = MagicMock(tokenizer=tokenizer(), model_config=model, **{"dp_tp_group.world_size": 1})
        return grammar_manager.GrammarManager(scheduler)

    return manager


def admitted(manager, constraint, max_new_tokens=14, reasoning=False):
    params = SamplingParams(max_new_tokens=max_new_tokens, **constraint)
    params.normalize(tokenizer())
    req = req_module.Req(
        str(random.random()), "", [1, 504], params, require_reasoning=reasoning, vocab_size=WIDTH
    )
    req.tokenizer = tokenizer()
    req.tokenizer.additional_stop_token_ids = None  # As SGLang's loader sets it.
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


def reply(req, meant):
    """The text and the finish reason. As in the scheduler, a prefill's token reaches the grammar last."""
    while not req.finished():
        token = support.next_token(masks(req).vocab_mask[0], meant, len(req.output_ids))
        req.output_ids.append(token)
        if len(req.output_ids) > 1:
            req.grammar.accept_token(token)
        req.update_finish_state()
        if len(req.output_ids) == 1:
            req.grammar.accept_token(token)
    reason = req.finished_reason.to_json()

    def trimmed(output):
        detokenizer = SimpleNamespace(tool_close_token_ids=(), is_tool_call_parser_gpt_oss=False)
        return DetokenizerManager.trim_matched_stop(detokenizer, output, reason, False)

    is_at_string = isinstance(reason.get("matched"), str)
    text = tokenizer().decode(trimmed(list(req.output_ids)), skip_special_tokens=is_at_string)
    return trimmed(text), reason["type"]


@pytest.mark.parametrize("field", ["stop", "stop_regex"])
@pytest.mark.parametrize("closes", ["", "1"])
@pytest.mark.parametrize(("max_tokens", "stop", "meant", "text", "reason"), support.ENDINGS)
def test_only_a_whole_answer_ends_with_stop(
    start, monkeypatch, field, closes, max_tokens, stop, meant, text, reason
):
    monkeypatch.setenv(CLOSE_VARIABLE, closes)
    req = admitted(start(), {"json_schema": json.dumps(support.AMOUNT), field: stop}, max_tokens)
    assert reply(req, meant) == (text, reason)


@pytest.mark.parametrize(("closes", "text"), support.SQUEEZED)
def test_an_answer_that_does_not_fit_ends_with_length(start, monkeypatch, closes, text):
    monkeypatch.setenv(CLOSE_VARIABLE, closes)
    req = admitted(start(), {"json_schema": json.dumps(support.AMOUNT)}, 8)
    assert reply(req, '{"n": 48250}') == (text, "length")


def test_an_answer_that_the_budget_closes_at_its_first_token_ends_with_length(start):
    assert reply(admitted(start(), {"regex": "(48250)?"}, 2), "48250") == ("", "length")


def test_a_prefill_server_has_no_budget_and_a_decode_server_takes_its_token(start):
    manager, (one,) = start(), tokenizer().encode("1")
    assert allowed(masks(admitted(manager, {"regex": "(12345)?"}, 1)).vocab_mask[0]) == [EOS, one]
    decode = admitted(manager, {"regex": "(12345)?"}, 3)
    decode.grammar.accept_token(one)
    assert allowed(masks(decode).vocab_mask[0]) == tokenizer().encode("2")


def test_the_flag_that_bounds_whitespace_holds(start):
    req = admitted(start(most_whitespace=2), {"json_schema": json.dumps(support.AMOUNT)}, 40)
    for spaces in 1, 2:
        text = tokenizer().encode("{\n" + " " * spaces + '"n')
        assert req.grammar.copy().try_accept_tokens(text) == (spaces == 1)


def handled(handle, kind, **body):
    """The request as the server goes on with it, and the errors that it was answered with."""
    install_front_end()
    request, serving = kind(model="m", **body), MagicMock(tokenizer_manager=None)
    serving._validate_request.return_value = "It got this far."
    asyncio.run(handle(serving, request, MagicMock(json=AsyncMock(return_value=body))))
    return request, str(serving.create_error_response.call_args)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (protocol.ChatCompletionRequest, {"messages": [{"role": "user", "content": "Hi"}]}),
        (protocol.CompletionRequest, {"prompt": "Hi"}),
    ],
)
def test_a_schema_beside_json_object_is_enforced_and_an_ignored_field_refused(kind, fields):
    def handle(*arguments):
        return OpenAIServingBase.handle_request(*arguments)

    request, error = handled(handle, kind, **fields, response_format={"type": "json_object", "schema": PLACE})
    assert request.response_format.type == "json_schema" and "this far" in error
    assert request.response_format.json_schema.schema_ == PLACE
    assert "'guided_json'" in handled(handle, kind, **fields, guided_json=PLACE)[1]


def test_the_responses_api_is_checked_too():
    def handle(*arguments):
        return OpenAIServingResponses.create_responses(*arguments)

    form = {"type": "json_object", "schema": PLACE}
    request, _ = handled(handle, protocol.ResponsesRequest, input="Hi", text={"format": form})
    assert request.chat_response_format().json_schema.schema_ == PLACE
    assert "text.format" in handled(handle, protocol.ResponsesRequest, input="Hi", response_format=form)[1]


def test_a_tools_wrapped_parameters_are_enforced(start):
    install_front_end()
    tools = [protocol.Tool(**support.WRAPPED_TOOL)]
    _, tag = FunctionCallParser(tools, "qwen").get_structure_constraint("required")
    array = serving_chat.get_json_schema_constraint(tools, "required")
    for constraint, opening in [
        ({"structural_tag": tag.model_dump_json(by_alias=True)}, '<tool_call>\n{"name":"find", "arguments":'),
        ({"json_schema": json.dumps(array)}, '[{"name": "find", "parameters": '),
    ]:
        grammar = admitted(start(), constraint, 60).grammar
        for key in "city", "town":
            call = tokenizer().encode(f'{opening}{{"{key}": "Oslo"}}}}')
            assert grammar.copy().try_accept_tokens(call) == (key == "city")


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
