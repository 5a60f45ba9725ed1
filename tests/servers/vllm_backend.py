"""The back end under vLLM's own classes. Run by `scripts/test-engines`, which installs vLLM."""

import json
import random
import time
from concurrent.futures import wait
from types import SimpleNamespace

import pytest
from vllm import SamplingParams
from vllm.config import DeviceConfig, ModelConfig, VllmConfig
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.exceptions import VLLMValidationError
from vllm.parser import ParserManager
from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams
from vllm.v1.core.sched.utils import check_stop
from vllm.v1.engine import EngineCoreOutput
from vllm.v1.engine.input_processor import InputProcessor
from vllm.v1.engine.output_processor import OutputProcessor
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager

import _tokendex_plugins
from tests.processors.serving import NAME
from tests.servers import support
from tests.servers.support import EOS, FULL_STOP, PLACE, SCHEMA, THINK_END, allowed, check, tokenizer
from tokendex import default_cache
from tokendex.servers.settings import CLOSE_VARIABLE

DRAFTS = 3
CASES = [
    ({"json": SCHEMA}, SCHEMA),
    ({"json_object": True}, {"type": "object"}),
    ({"regex": "[a-z]+!"}, "[a-z]+!"),
    ({"choice": ["a+", "very long"]}, r"a\+|very long"),
    ({"grammar": 'root ::= "(" root ")" | [0-9]+'}, r"\(*\d+\)*"),
    ({"grammar": 'start: "<" /[a-z]+/ ">"'}, "<[a-z]+>"),
    ({"structural_tag": json.dumps(support.TAG)}, r"<f>\d+</f>"),
    ({"structural_tag": json.dumps(support.OLDER_TAG)}, r"(?s).*"),
]


class Reasoner:
    """The thought ends on one token, or where "{" begins the answer."""

    def __init__(self, tokenizer):
        self.implicit_reasoning_end_token_ids = {tokenizer.convert_tokens_to_ids("{")}

    def is_reasoning_end(self, tokens):
        return False

    def is_reasoning_end_streaming(self, tokens, latest):
        return False

    def find_reasoning_end(self, tokens):
        for offset, token in enumerate(tokens):
            if token == THINK_END or token in self.implicit_reasoning_end_token_ids:
                return SimpleNamespace(offset=offset, implicit=token != THINK_END)
        return None


@pytest.fixture(scope="module")
def inputs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENDEX_VLLM", "1")
        _tokendex_plugins.vllm()
        model = ModelConfig(NAME, max_model_len=64, model_impl="vllm")
        yield InputProcessor(VllmConfig(model_config=model, device_config=DeviceConfig("cpu")))


@pytest.fixture
def manager(inputs, monkeypatch, closing):
    monkeypatch.setattr(VllmConfig, "num_speculative_tokens", DRAFTS)
    return StructuredOutputManager(inputs.vllm_config)


def sent(inputs, constraint, max_tokens=12, **options):
    params = SamplingParams(
        max_tokens=max_tokens, structured_outputs=StructuredOutputsParams(**constraint), **options
    )
    prompt = {"type": "token", "prompt_token_ids": [1, 504]}
    return inputs.process_inputs("id", prompt, params, ("generate",))


def admitted(inputs, constraint, **options):
    return Request.from_engine_core_request(sent(inputs, constraint, **options), None)


def compiled(inputs, manager, constraint, **options):
    request = admitted(inputs, constraint, **options)
    manager.grammar_init(request)
    wait([request.structured_output_request._grammar])
    return request


def masks(manager, request, drafts=()):
    return manager.grammar_bitmask({"id": request}, ["id"], {"id": list(drafts)})


def commit(manager, request, tokens):
    request.append_output_token_ids(tokens)
    return manager.accept_tokens(request, tokens)


def generate(manager, request, rng, drafts, thought=()):
    """The thought, and then random tokens. A drafter proposes the same, and at times a wrong one."""

    def pick(row, place):
        return thought[place] if place < len(thought) else rng.choice(allowed(row))

    while EOS not in request.output_token_ids:
        done, proposal = request.num_output_tokens, []
        while len(proposal) < drafts and EOS not in proposal:
            row = masks(manager, request, proposal)[len(proposal)]
            proposal.append(pick(row, done + len(proposal)))
            if rng.random() < 0.2:
                proposal[-1] = 5
                break
        proposal = manager.trim_spec_tokens(request, proposal)
        rows, tokens = masks(manager, request, proposal), []
        for row, draft in zip(rows, [*proposal, None], strict=False):
            is_kept = draft != 5 and draft is not None and rng.random() < 0.8
            tokens.append(draft if is_kept else pick(row, done + len(tokens)))
            if not is_kept or draft == EOS:
                break
        assert commit(manager, request, tokens)
        assert request.num_output_tokens <= request.max_tokens
    return list(request.output_token_ids)[len(thought) :]


@pytest.mark.parametrize("drafts", [0, DRAFTS])
@pytest.mark.parametrize(("constraint", "expected"), CASES, ids=range(len(CASES)))
def test_each_kind_closes_within_max_tokens(inputs, manager, constraint, expected, drafts):
    for seed in range(3):
        check(generate(manager, compiled(inputs, manager, constraint), random.Random(seed), drafts), expected)


@pytest.mark.parametrize("drafts", [0, DRAFTS])
@pytest.mark.parametrize("length", range(5))
def test_the_answer_has_exactly_the_tokens_that_the_thought_left(inputs, manager, length, drafts):
    manager.reasoner_cls = Reasoner
    for seed in range(4):
        request = compiled(inputs, manager, {"regex": "[a-z ]+!"})
        output = generate(manager, request, random.Random(seed), drafts, [504] * length + [THINK_END])
        check(output, "[a-z ]+!")
        assert request.num_output_tokens == 12


@pytest.mark.parametrize("drafts", [0, DRAFTS])
def test_a_thought_may_end_on_the_answers_first_token(inputs, manager, drafts):
    manager.reasoner_cls = Reasoner
    request, thought = compiled(inputs, manager, {"regex": r"\{[a-z ]+\}"}), [504, *tokenizer().encode("{")]
    check(generate(manager, request, random.Random(0), drafts, thought), r"[a-z ]+\}")
    assert request.num_output_tokens == 12


def reply(inputs, meant, schema=support.AMOUNT, **options):
    """The text and the finish reason that leave the front end. The steps are in the scheduler's order."""
    manager, front = (
        StructuredOutputManager(inputs.vllm_config),
        OutputProcessor(tokenizer(), collect_stats=False),
    )
    options |= {"skip_special_tokens": False}
    core_request = sent(inputs, {"json": schema}, **options)
    core_request.external_req_id = "id"
    front.add_request(core_request, None)
    request, parts = compiled(inputs, manager, {"json": schema}, **options), []
    while front.has_unfinished_requests():
        token = support.next_token(masks(manager, request)[0], meant, request.num_output_tokens)
        request.append_output_token_ids(token)
        check_stop(request, 64)
        assert manager.accept_tokens(request, [token])
        ending = {"finish_reason": request.get_finished_reason(), "stop_reason": request.stop_reason}
        outputs = front.process_outputs([EngineCoreOutput("id", [token], **ending)]).request_outputs
        parts += [output.outputs[0] for output in outputs]
    assert not any("tokendex" in str(part.stop_reason) for part in parts)
    return "".join(part.text for part in parts), parts[-1].finish_reason


@pytest.mark.parametrize("kind", [RequestOutputKind.FINAL_ONLY, RequestOutputKind.DELTA])
@pytest.mark.parametrize("closes", ["", "1"])
@pytest.mark.parametrize(("max_tokens", "stop", "meant", "text", "reason"), support.ENDINGS)
def test_only_a_whole_answer_ends_with_stop(
    inputs, monkeypatch, kind, closes, max_tokens, stop, meant, text, reason
):
    monkeypatch.setenv(CLOSE_VARIABLE, closes)
    assert reply(inputs, meant, max_tokens=max_tokens, stop=stop, output_kind=kind) == (text, reason)


@pytest.mark.parametrize("kind", [RequestOutputKind.FINAL_ONLY, RequestOutputKind.DELTA])
@pytest.mark.parametrize(("closes", "text"), support.SQUEEZED)
def test_an_answer_that_does_not_fit_ends_with_length(inputs, monkeypatch, kind, closes, text):
    monkeypatch.setenv(CLOSE_VARIABLE, closes)
    assert reply(inputs, '{"n": 48250}', max_tokens=8, output_kind=kind) == (text, "length")


def test_a_stop_string_that_min_tokens_overrules_cuts_nothing(inputs):
    options = {"max_tokens": 40, "stop": ["n"], "min_tokens": 5, "output_kind": RequestOutputKind.DELTA}
    assert reply(inputs, '{"n": 48250}', **options) == ('{"n": 48250}', "stop")


def test_a_prefill_servers_one_token_is_no_budget(inputs, manager):
    request = compiled(inputs, manager, {"regex": "(12)?"}, max_tokens=1)
    assert allowed(masks(manager, request)[0]) == [EOS, *tokenizer().encode("1")]


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (ChatCompletionRequest, {"messages": []}),
        (CompletionRequest, {"prompt": "Hi"}),
        (ResponsesRequest, {"input": "Hi"}),
    ],
)
def test_each_api_enforces_a_schema_beside_json_object_and_refuses_an_ignored_field(inputs, kind, fields):
    def constraint(form):
        field = {"text": {"format": form}} if kind is ResponsesRequest else {"response_format": form}
        return kind(**fields, **field).extract_structured_outputs()

    assert constraint({"type": "json_object", "schema": PLACE}).json == PLACE
    assert constraint({"type": "json_object", "json_schema": {"name": "a", "schema": PLACE}}).json == PLACE
    assert constraint({"type": "json_object"}).json_object
    assert kind(**fields).extract_structured_outputs() is None
    with pytest.raises(VLLMValidationError, match=r"'guided_json'.* structured_outputs"):
        kind(**fields, guided_json=PLACE).extract_structured_outputs()


def test_the_logits_processors_arguments_are_refused_where_it_is_not_loaded(inputs):
    with pytest.raises(VLLMValidationError, match="no logits processor"):
        admitted(inputs, {"regex": "a"}, extra_args={"tokendex_regex": "a"})


def test_a_tools_wrapped_parameters_are_enforced(inputs, manager):
    chat = ChatCompletionRequest(messages=[], tools=[support.WRAPPED_TOOL], tool_choice="required")
    parser = ParserManager.get_parser("hermes", enable_auto_tools=True)(tokenizer(), chat.tools)
    tag = parser.adjust_request(chat).structured_outputs.structural_tag
    assert chat.tools[0].function.parameters == support.WRAPPED_TOOL["function"]["parameters"]
    grammar = compiled(
        inputs, manager, {"structural_tag": tag}, max_tokens=60
    ).structured_output_request.grammar
    for key in "city", "town":
        call = tokenizer().encode(f'<tool_call>\n{{"name": "find", "arguments": {{"{key}": "Oslo"}}}}')
        assert (grammar.validate_tokens(call) == call) == (key == "city")


def test_with_too_few_tokens_there_is_no_budget_and_no_early_eos(inputs, manager):
    request = compiled(inputs, manager, {"regex": "[0-9]{9}"}, max_tokens=2)
    for _ in range(2):
        assert len(digits := allowed(masks(manager, request)[0])) == 10
        assert commit(manager, request, digits[:1])


def test_a_requests_stop_token_comes_only_after_the_match(inputs, manager):
    request = compiled(inputs, manager, {"regex": "[a.]+1"}, stop_token_ids=[FULL_STOP])
    assert FULL_STOP not in allowed(masks(manager, request)[0])
    assert commit(manager, request, tokenizer().encode("a1"))
    assert allowed(masks(manager, request)[0]) == [EOS, FULL_STOP]


def test_the_event_loop_compiles_nothing_and_the_engine_names_the_fault(inputs, manager):
    before = default_cache().stats
    admitted(inputs, {"regex": f"new {time.time()}"})
    assert default_cache().stats == before
    request = compiled(inputs, manager, {"regex": "("})
    assert str(request.structured_output_request.grammar).startswith("tokendex: ")


def test_vllms_own_checks_are_kept(inputs):
    with pytest.raises(VLLMValidationError, match="empty list"):
        admitted(inputs, {"choice": []})


def test_a_constrained_beam_search_is_refused(inputs):
    request = {"prompt": "Hi", "use_beam_search": True}
    CompletionRequest(**request).to_beam_search_params(9)
    with pytest.raises(VLLMValidationError, match="Drop use_beam_search"):
        CompletionRequest(**request, response_format={"type": "json_object"}).to_beam_search_params(9)


@pytest.mark.parametrize("changed", [None, lambda self, name: None, lambda self, backend_name, model: None])
def test_a_method_that_is_missing_or_has_another_signature_stops_the_start(inputs, monkeypatch, changed):
    monkeypatch.delattr(StructuredOutputManager, "_get_backend")
    if changed:
        monkeypatch.setattr(StructuredOutputManager, "_get_backend", changed, raising=False)
    with pytest.raises(RuntimeError, match=r"_get_backend.*\. It is tested on vLLM 0\.35"):
        _tokendex_plugins.vllm()
