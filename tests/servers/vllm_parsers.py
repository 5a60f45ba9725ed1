"""The parsers, the counters and beam search under vLLM's own classes. Run by `scripts/test-engines`."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY
from vllm.config import SpeculativeConfig
from vllm.entrypoints.generate.beam_search.offline import BeamSearchOfflineMixin
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.chat_completion.stream_processor import ChatStreamProcessor
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.exceptions import VLLMValidationError
from vllm.logprobs import Logprob
from vllm.outputs import RequestError
from vllm.reasoning import ReasoningParserManager
from vllm.renderers.online_renderer import OnlineRenderer
from vllm.sampling_params import BeamSearchParams, StructuredOutputsParams
from vllm.v1.engine import EngineCoreOutput, FinishReason
from vllm.v1.engine.output_processor import OutputProcessor
from vllm.v1.structured_output.request import get_structured_output_key

from tests.servers.support import AMOUNT, EOS, tokenizer
from tests.servers.turns import (
    FIND,
    MESSAGES,
    OSLO,
    PAY,
    SEVEN,
    TEMPLATE,
    TOOLS,
    TURNS,
    allows,
    chunks,
    joined,
)
from tests.servers.vllm_backend import inputs as inputs
from tests.servers.vllm_backend import reply, sent
from tokendex import TokendexError
from tokendex.servers.vllm.backend import constraint_of


def started(inputs, **flags):
    usual = {"chat_template": TEMPLATE, "enable_auto_tools": True, "tool_parser": "tokendex"}
    return OnlineRenderer(
        inputs.model_config,
        inputs.renderer,
        request_logger=None,
        chat_template_content_format="string",
        **usual | flags,
    )


@pytest.fixture
def renderer(inputs):
    return started(inputs)


def rendered(renderer, **fields):
    request = ChatCompletionRequest(**{"messages": MESSAGES} | fields)
    _, (prompt,) = asyncio.run(renderer.render_chat(request))
    return request, prompt["prompt_token_ids"]


def constraint(request):
    given = request.to_sampling_params(40, {}).structured_outputs
    return given and constraint_of(*get_structured_output_key(given))


def new_parser(renderer, request, prompt):
    variables = renderer.effective_chat_template_kwargs(request)
    parser = renderer.parser(renderer.renderer.tokenizer, request.tools, chat_template_kwargs=variables)
    parser.set_prompt_token_ids(prompt)
    return parser


def replies(renderer, request, prompt, text, ending="stop"):
    """A whole reply and a stream of the text, and the stream's finish reason."""
    parts = chunks(text, request.to_sampling_params(40, {}).skip_special_tokens)
    reasoning, content, calls = new_parser(renderer, request, prompt).parse(
        "".join(piece for piece, _ in parts), request
    )
    whole = reasoning or "", content or "", [(call.name, json.loads(call.arguments)) for call in calls]
    stream = ChatStreamProcessor(
        request, new_parser(renderer, request, prompt), enable_auto_tools=True, parser_cls=renderer.parser
    )
    steps = [stream.step(piece, [token], None, prompt) for piece, token in parts]
    steps.append(stream.step("", [EOS], ending, prompt))
    return whole, joined([step.delta.model_dump() for step in steps if step.delta]), steps[-1].finish_reason


@pytest.mark.parametrize(("fields", "text", "turn", "forbidden"), TURNS.values(), ids=TURNS)
def test_a_turn_is_constrained_and_read_alike_whole_and_streamed(renderer, fields, text, turn, forbidden):
    request, prompt = rendered(renderer, **fields)
    assert allows(constraint(request), text)
    assert not any(allows(constraint(request), each) for each in forbidden)
    assert replies(renderer, request, prompt, text)[:2] == (turn, turn)
    assert request.resolve_reasoning_ended(new_parser(renderer, request, prompt), prompt)


def test_a_cut_call_is_content_and_ends_with_length(renderer):
    request, prompt = rendered(renderer, tools=TOOLS)
    cut = PAY.removesuffix("<issue_closed>")
    assert replies(renderer, request, prompt, FIND + cut, "length") == (*[("", cut, [OSLO])] * 2, "length")
    assert replies(renderer, request, prompt, FIND)[2] == "tool_calls"


def test_a_reply_goes_back_into_a_template_that_is_strict_about_ids(renderer):
    request, prompt = rendered(renderer, tools=TOOLS)
    (call,) = new_parser(renderer, request, prompt).parse(FIND, request)[2]
    calls = [{"id": call.id, "type": "function", "function": call.model_dump()}]
    _, prompt = rendered(
        renderer, tools=TOOLS, messages=[*MESSAGES, {"role": "assistant", "tool_calls": calls}]
    )
    assert FIND in tokenizer().decode(prompt)


def test_a_reply_to_a_request_that_another_server_rendered_is_read_the_same(renderer):
    fields, text, turn, _ = TURNS["an open thought"]
    _, prompt = rendered(renderer, **fields)
    request = ChatCompletionRequest(messages=MESSAGES, skip_special_tokens=False, **fields)
    assert replies(renderer, request, prompt, text)[:2] == (turn, turn)


def test_a_thought_is_counted_and_can_be_hidden(renderer):
    request, prompt = rendered(renderer, include_reasoning=False)
    thought = tokenizer().encode("<think>Let me see</think>")
    parser, tokens = new_parser(renderer, request, prompt), thought + tokenizer().encode(" So.")
    assert parser.parse_delta(tokenizer().decode(tokens), tokens, request, finished=True).reasoning is None
    assert parser.count_reasoning_tokens(tokens) == len(thought)


def test_the_responses_api_gets_calls_or_else_its_format(renderer):
    tools = [{"type": "function", **tool["function"]} for tool in TOOLS]
    text = {"format": {"type": "json_schema", "name": "answer", "schema": AMOUNT}}
    request = ResponsesRequest(input="Hi", tools=tools, text=text)
    prompt = asyncio.run(renderer.render_responses(request)).engine_input["prompt_token_ids"]
    assert [allows(constraint(request), each) for each in (PAY, '{"n": 1}', "No.")] == [True, True, False]
    (call,) = new_parser(renderer, request, prompt).parse(PAY, request)[2]
    assert (call.name, json.loads(call.arguments)) == SEVEN and request.text.format.name == "answer"


def test_the_reasoning_parser_alone_needs_no_tools_and_tells_the_engine_its_tags(inputs):
    renderer = started(inputs, tool_parser=None, reasoning_parser="tokendex")
    fields, text, turn, _ = TURNS["a thought before a format"]
    assert replies(renderer, *rendered(renderer, **fields), text)[:2] == (turn, turn)
    model = SimpleNamespace(chat_template=TEMPLATE)
    reasoner = ReasoningParserManager.get_reasoning_parser("tokendex")(model)
    assert (reasoner.reasoning_start_str, reasoner.reasoning_end_str) == ("<think>", "</think>")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"chat_template": None}, "--tool-call-parser tokendex: The chat template writes no tool call"),
        ({"reasoning_parser": "qwen3"}, "beside the parser 'qwen3'"),
        ({"enable_auto_tools": False}, "Add --enable-auto-tool-choice"),
    ],
)
def test_flags_that_cannot_work_stop_the_start(inputs, flags, message):
    with pytest.raises(TokendexError, match=message):
        started(inputs, **flags)


def test_one_line_says_what_is_served_and_from_which_cache(inputs, monkeypatch, tmp_path):
    lines = []
    monkeypatch.setenv("TOKENDEX_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("logging.Logger.info", lambda self, line, *more, **named: lines.append(line))
    drafts = SpeculativeConfig(
        method="tokendex",
        target_model_config=inputs.model_config,
        target_parallel_config=inputs.vllm_config.parallel_config,
    )
    monkeypatch.setattr(inputs.vllm_config, "speculative_config", drafts)
    started(inputs)
    (line,) = (line for line in lines if line.startswith("tokendex"))
    assert "structured outputs, drafts, tool calls, thoughts" in line and str(tmp_path) in line


def test_the_registry_counts_misses_hits_cuts_and_refusals(inputs, renderer):
    def counts():
        names = "cache_misses", "cut_answers", "refusals"
        hits = REGISTRY.get_sample_value("tokendex_cache_hits_total", {"tier": "memory"})
        return [hits, *(REGISTRY.get_sample_value(f"tokendex_{name}_total") for name in names)]

    reply(inputs, '{"n": 1}')
    before, schema = counts(), AMOUNT | {"maxProperties": 77}
    for options in {"max_tokens": 40}, {"max_tokens": 2}, {"max_tokens": 40, "stop": ["n"]}:
        reply(inputs, '{"n": 1}', schema, **options)
    with pytest.raises(VLLMValidationError, match="only a JSON Schema"):
        rendered(renderer, tools=TOOLS, structured_outputs={"regex": "a"})
    front, request = OutputProcessor(tokenizer(), collect_stats=False), sent(inputs, {"regex": "("})
    request.external_req_id = "id"
    front.add_request(request, None)
    error = RequestError("validation_error", "Invalid structured outputs: tokendex: It is not closed.")
    front.process_outputs([EngineCoreOutput("id", [], finish_reason=FinishReason.ERROR, error=error)])
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [2, 1, 2, 2]


class Searcher(BeamSearchOfflineMixin):
    """vLLM's search, over a model that likes each digit and the EOS equally."""

    def __init__(self, inputs):
        self.model_config, self.renderer = inputs.model_config, inputs.renderer
        self.llm_engine = SimpleNamespace(vllm_config=inputs.vllm_config, input_processor=inputs)

    def _render_and_run_requests(self, params, **named):
        logprobs = {token: Logprob(-1.0) for token in [*tokenizer().encode("0123456789"), EOS]}
        return [
            SimpleNamespace(outputs=[SimpleNamespace(finish_reason="length", logprobs=[logprobs])])
        ] * len(params)


@pytest.mark.parametrize(("max_tokens", "texts", "reason"), [(5, "12 31", "stop"), (1, "1 3", "length")])
def test_an_offline_beam_search_has_our_back_end_and_says_when_it_is_cut(inputs, max_tokens, texts, reason):
    ours = StructuredOutputsParams(regex=r"(?=.*1)(12|23|31)")  # None of vLLM's own takes a look-ahead.
    params = BeamSearchParams(beam_width=4, max_tokens=max_tokens, structured_outputs=ours)
    (output,) = Searcher(inputs).beam_search([{"prompt_token_ids": [1]}], params)
    found = {
        (tokenizer().decode(beam.tokens, skip_special_tokens=True), beam.finish_reason)
        for beam in output.sequences
    }
    assert found == {(text, reason) for text in texts.split()}
