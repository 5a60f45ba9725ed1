"""The parsers, the counters and what SGLang does only for XGrammar, under SGLang's own classes.

Run by `scripts/test-engines`.
"""

import asyncio
import contextlib
import copy
import functools
import json
import logging
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import sentencepiece
import tokenizers
import transformers
from prometheus_client import CollectorRegistry
from prometheus_client.multiprocess import MultiProcessCollector
from sglang.srt import runtime_context
from sglang.srt.arg_groups import model_override_base
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.entrypoints.openai import protocol
from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
from sglang.srt.entrypoints.openai.serving_responses import OpenAIServingResponses
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.function_call.muse_glimmer_format import MUSE_SPECIAL_TOKEN_IDS
from sglang.srt.managers.tokenizer_manager import TokenizerManager
from sglang.srt.parser.inkling_tokenizer import INKLING_SPECIAL_TOKEN_IDS
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.parser.template_manager import TemplateManager
from sglang.srt.server_args import prepare_server_args
from sglang.srt.tokenizer.ergo_tokenizer import ErgoTokenizer
from sglang.srt.tokenizer.tiktoken_tokenizer import TiktokenTokenizer

from tests.processors.serving import NAME
from tests.servers import support
from tests.servers.sglang_backend import admitted, reply
from tests.servers.support import AMOUNT, EOS
from tests.servers.turns import (
    FIND,
    MESSAGES,
    OSLO,
    PAY,
    SEVEN,
    TEMPLATE_PATH,
    TOOLS,
    TURNS,
    chunks,
    joined,
)
from tokendex import TokendexError
from tokendex.servers.sglang import create_backend

CONSTRAINTS = "json_schema", "regex", "ebnf", "structural_tag", "stop_token_ids", "custom_params"
OURS = "--tool-call-parser", "tokendex", "--chat-template", str(TEMPLATE_PATH)
INKLING = "<|message_model|>", "<|content_text|>", "<|content_thinking|>", "<|end_message|>"
MARKERS = (
    *(*INKLING, "<|content_invoke_tool_json|>", "<|open|>", "<|close|>", "<|sep|>"),
    *("<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|eom|>"),
)


@functools.cache
def arguments_of(*flags):
    usual = f"--model-path {NAME} --device cpu --grammar-backend tokendex --context-length 256"
    return prepare_server_args([*usual.split(), *flags])


def context_of(*flags, **settings):
    """Each new list of flags takes seconds to resolve, and `settings` take none."""
    ranks = runtime_context.SpawnRanks(0)
    context = runtime_context.create_context(arguments_of(*flags), role="scheduler", ranks=ranks)
    context.override("test", **settings)
    return context


@functools.cache
def tokenizer_of(*flags):
    """SGLang puts the flag's template into it."""
    return copy.copy(support.tokenizer())


class Server:
    """SGLang's front end and its scheduler's grammars, around a model that writes `text`."""

    config_value = property(lambda self: functools.partial(TokenizerManager.config_value, self))
    processor = mm_processor = server_args = None
    served_model_name, model_path = "m", NAME
    request_logger = SimpleNamespace(log_requests=False)
    max_req_len, num_reserved_tokens = 256, 0

    def __init__(self, tokenizer):
        self.tokenizer = tokenizer
        self.model_config = model_override_base.model_config_of(runtime_context.get_context().server_args)
        self.templates = TemplateManager()
        self.templates.load_chat_template(self, runtime_context.get_serving().chat_template, NAME)
        model = SimpleNamespace(vocab_size=len(tokenizer), hf_eos_token_id={EOS}, think_end_ids=[1])
        scheduler = MagicMock(tokenizer=tokenizer, model_config=model, **{"dp_tp_group.world_size": 1})
        self.grammars = GrammarManager(scheduler)

    def create_abort_task(self, request):
        return None

    async def generate_request(self, request, raw_request):
        self.sent, text = request, ""
        parts = chunks(self.text, request.sampling_params.get("skip_special_tokens", True))
        for count, (piece, _) in enumerate([*parts, ("", EOS)], 1):
            text += piece
            reason = {"type": self.ending} if count > len(parts) else None
            if request.stream or reason:
                meta = {"id": "id", "prompt_tokens": 1, "completion_tokens": count, "weight_version": "1"}
                yield {"text": text, "output_ids": [], "meta_info": meta | {"finish_reason": reason}}

    def chat(self, text, ending="stop", **fields):
        """The message, or a stream's deltas, and the finish reason."""

        async def choices():
            answer = await OpenAIServingChat(self, self.templates).handle_request(request, None)
            if not hasattr(answer, "body_iterator"):
                return (json.loads(answer.body) if hasattr(answer, "body") else answer.model_dump())[
                    "choices"
                ]
            lines = [line.removeprefix("data: ") async for line in answer.body_iterator]
            return [choice for line in lines[:-1] for choice in json.loads(line)["choices"]]

        self.text, self.ending = text, ending
        request = protocol.ChatCompletionRequest(**{"model": "m", "messages": MESSAGES} | fields)
        found = asyncio.run(choices())
        return [each.get("message") or each["delta"] for each in found], found[-1]["finish_reason"]

    def allows(self, text, constraint=None, reasoning=True):
        """Under the scheduler's masks, by default for the last request."""
        if constraint is None:
            constraint = {name: self.sent.sampling_params.get(name) for name in CONSTRAINTS}
            reasoning = self.sent.require_reasoning
        req = admitted(self.grammars, constraint, 99, reasoning)
        assert req.to_finish is None, req.to_finish.message
        for token in [*self.tokenizer.encode(text), EOS] if req.grammar else ():
            mask = req.grammar.allocate_vocab_mask(len(self.tokenizer), 1, "cpu").fill_(-1)
            req.grammar.fill_vocab_mask(mask, 0)
            if not int(mask[0, token // 32]) >> token % 32 & 1:
                return False
            req.grammar.accept_token(token)
        return True


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def server(*flags, tokenizer=None, **settings):
            stack.enter_context(runtime_context.use_context(context_of(*flags, **settings)))
            return Server(tokenizer or tokenizer_of(*flags))

        yield server


@pytest.mark.parametrize(("fields", "text", "turn", "forbidden"), TURNS.values(), ids=TURNS)
def test_a_turn_is_constrained_and_read_alike_whole_and_streamed(start, fields, text, turn, forbidden):
    server = start(*OURS)
    for stream in False, True:
        parts, reason = server.chat(text, stream=stream, **fields)
        assert (joined(parts), reason) == (turn, "tool_calls" if turn[2] else "stop")
    assert server.allows(text) and not any(map(server.allows, forbidden))


@pytest.mark.parametrize("stream", [False, True])
def test_a_cut_call_is_content_and_ends_with_length(start, stream):
    cut = PAY.removesuffix("<issue_closed>")
    for whole, calls in (FIND, [OSLO]), ("", []):
        parts, reason = start(*OURS).chat(whole + cut, "length", tools=TOOLS, stream=stream)
        assert (joined(parts), reason) == (("", cut, calls), "length")


def test_a_reply_goes_back_into_a_template_that_is_strict_about_ids(start):
    server = start(*OURS)
    (message,), _ = server.chat(FIND, tools=TOOLS)
    server.chat("Yes.", tools=TOOLS, messages=[*MESSAGES, message, *MESSAGES])
    assert FIND in server.tokenizer.decode(server.sent.input_ids)


def test_a_requests_own_flags_for_its_thought_hold_and_lose_no_call(start):
    server, thought = start(*OURS), "<think>Let me see.</think>"
    parts, _ = server.chat(thought + "So.", stream=True, stream_reasoning=False)
    assert [part["reasoning_content"] for part in parts if part.get("reasoning_content")] == ["Let me see."]
    assert joined(server.chat(thought, separate_reasoning=False)[0]) == ("", thought, [])
    assert joined(server.chat(thought + PAY, separate_reasoning=False, tools=TOOLS)[0])[2] == [SEVEN]


@pytest.mark.parametrize("stream", [False, True])
def test_the_responses_api_gets_calls_or_else_its_format(start, stream):
    async def output():
        answer = await OpenAIServingResponses(server, server.templates).create_responses(request)
        if not stream:
            return answer.model_dump()["output"]
        return json.loads([line async for line in answer][-1].partition("data: ")[2])["response"]["output"]

    server = start(*OURS)
    server.text, server.ending = f"<think>Hm.</think>{PAY}", "stop"
    tools = [{"type": "function", **tool["function"]} for tool in TOOLS]
    text = {"format": {"type": "json_schema", "name": "answer", "schema": AMOUNT}}
    request = protocol.ResponsesRequest(
        model="m", input="Hi", tools=tools, text=text, stream=stream, store=False
    )
    thought, call = asyncio.run(output())
    assert (thought["type"], call["name"], json.loads(call["arguments"])) == ("reasoning", *SEVEN)
    assert [server.allows(each) for each in (PAY, '{"n": 1}', "No.")] == [True, True, False]


def test_a_text_that_comes_with_no_request_is_read_by_the_servers_template(start):
    tokenizer, tools = start(*OURS).tokenizer, [protocol.Tool(**tool) for tool in TOOLS]
    content, (call,) = FunctionCallParser(tools, "tokendex", tokenizer).parse_non_stream(f"So.{PAY}")
    assert (content, call.name) == ("So.", "pay")
    parser = ReasoningParser("tokendex", tokenizer=tokenizer)
    assert parser.parse_non_stream("<think>Hm.</think>So.") == ("Hm.", "So.")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (OURS[:2], "--tool-call-parser tokendex: The chat template writes no tool call"),
        ((*OURS, "--reasoning-parser", "qwen3"), "beside the parser 'qwen3'"),
        ((*OURS, "--chat-template", "chatml"), "prompts as 'chatml'"),
        ((*OURS, "--grammar-backend", "xgrammar"), "Add --grammar-backend tokendex"),
    ],
)
def test_flags_that_cannot_work_stop_the_start(start, flags, message):
    with pytest.raises((TokendexError, ValueError), match=message):
        start(*flags).chat("")


def test_one_line_says_what_is_served_and_from_which_cache(start, monkeypatch, tmp_path):
    lines = []
    monkeypatch.setenv("TOKENDEX_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(logging.getLogger("sglang.tokendex"), "info", lines.append)
    start(*OURS)
    (line,) = lines
    assert "structured outputs, tool calls, thoughts" in line and str(tmp_path) in line


def test_the_servers_collector_counts_hits_cuts_and_each_refusal(start, monkeypatch, tmp_path):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    MultiProcessCollector(registry := CollectorRegistry())
    grammars, schema = start().grammars, {"json_schema": json.dumps(AMOUNT)}
    for room in 40, 2:
        reply(admitted(grammars, schema, room), '{"n": 1}')
        admitted(grammars, {"regex": "("})
    names = "cut_answers", "refusals"
    assert [registry.get_sample_value(f"tokendex_{name}_total") for name in names] == [1, 2]
    assert registry.get_sample_value("tokendex_cache_hits_total", {"tier": "server"}) == 1


@pytest.fixture(scope="module")
def marked():
    """It has bytes and special tokens alone, which XGrammar reads in no time."""
    special = ["<pad>", "<s>", "</s>", *MARKERS]
    texts = [*special, *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({text: id for id, text in enumerate(texts)}, []))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    inner.add_special_tokens(special)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=inner)  # As Inkling's, it names no EOS.


@pytest.fixture
def small_ids(marked, monkeypatch):
    """Inkling's and Muse's markers have the small tokenizer's ids."""
    for ids in INKLING_SPECIAL_TOKEN_IDS, MUSE_SPECIAL_TOKEN_IDS:
        for text in ids:
            monkeypatch.setitem(ids, text, marked.encode(text)[0] if text in MARKERS else 0)


def with_both(start, marked, **settings):
    return (start(tokenizer=marked, grammar_backend=name, **settings) for name in ("xgrammar", "tokendex"))


def test_inklings_answer_is_framed_as_under_xgrammar(start, marked, small_ids):
    model, text, thinking, end = INKLING
    answer = f'{model}{text}{{"city": "Oslo"}}{end}'
    turns = answer, f"{model}{thinking}Hm.{end}{answer}", '{"city": "Oslo"}', answer.replace("sl", end)
    for server in with_both(start, marked, reasoning_parser="inkling"):
        found = [server.allows(turn, {"json_schema": json.dumps(support.PLACE)}) for turn in turns]
        assert found == [True, True, False, False]
        assert server.allows(f"{model}{text}12{end}", {"regex": "[0-9]+"})


def test_muses_answer_is_framed_as_under_xgrammar(start, marked, small_ids):
    thought, answer = " to=self<|message|>Hm.<|eom|><|start|>assistant", " to=user<|message|>12"
    for server in with_both(start, marked, reasoning_parser="muse"):
        found = [
            server.allows(turn, {"regex": "[0-9]+"}) for turn in (answer, thought + answer, thought + "12")
        ]
        assert found == [True, True, False]


@pytest.mark.parametrize(
    ("parser", "good", "bad"),
    [
        (
            "inkling",
            "<|message_model|><|content_text|>So.<|end_message|><|message_model|><|content_invoke_tool_json|>"
            '{"name": "pay", "args": {}}<|end_message|>',
            "<|message_model|><|content_invoke_tool_json|>7<|end_message|>",
        ),
        (
            "kimi_k3",
            "<|open|>response<|sep|>So.<|close|>response<|sep|><|close|>message<|sep|>",
            "<|open|>tools<|sep|>So.",
        ),
    ],
    ids=["inkling", "kimi_k3"],
)
def test_a_call_that_is_not_strict_has_the_tag_that_xgrammar_has(start, marked, small_ids, parser, good, bad):
    for server in with_both(start, marked, tool_call_parser=parser):
        serving = OpenAIServingChat(server, server.templates)
        request = protocol.ChatCompletionRequest(model="m", messages=MESSAGES, tools=TOOLS, input_ids=[1])
        _, tag = serving._process_messages(request, False).tool_call_constraint
        constraint = {"structural_tag": tag.model_dump_json(by_alias=True)}
        assert server.allows(good, constraint) and not server.allows(bad, constraint)


def test_each_of_beams_turns_has_the_grammar_that_xgrammar_has(start, marked):
    thought = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
    for server in with_both(start, marked, tool_call_parser="beam", reasoning_parser="beam"):
        server.chat("So.", input_ids=marked.encode("<|start|>assistant"))
        assert server.allows(f"{thought}<|channel|>final<|message|>So.") and not server.allows(
            f"{thought}So."
        )


def test_a_models_own_defaults_are_those_that_it_has_under_xgrammar(monkeypatch):
    def as_ergo_does(arguments, config):
        return {
            "enable_strict_thinking": model_override_base.resolving_view(arguments).grammar_backend
            == "xgrammar"
        }

    monkeypatch.setitem(model_override_base._MODEL_OVERRIDE_FNS, "LlamaForCausalLM", [as_ergo_does])
    context = context_of("--random-seed", "1")
    assert (context.config_leaf("enable_strict_thinking"), context.config_leaf("grammar_backend")) == (
        True,
        "tokendex",
    )


def test_ergos_own_tokenizer_is_read_and_its_calls_are_constrained(tmp_path):
    controls = [f"<ctrl{number}>" for number in (0, 100, 1, 2, 3, 4)]
    options = {"vocab_size": 280, "byte_fallback": True, "pad_id": 3, "add_dummy_prefix": False}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["so it is"]), model_prefix=tmp_path / "ergo", control_symbols=controls,
        hard_vocab_limit=False, minloglevel=2, **options,
    )  # fmt: skip
    tokenizer = ErgoTokenizer(str(tmp_path / "ergo.model"))
    ids, parser = (
        tokenizer.control_protocol,
        FunctionCallParser([protocol.Tool(**TOOLS[1])], "ergo", tokenizer),
    )
    tag = parser.get_structure_constraint("auto")[1].model_dump_json(by_alias=True)
    with runtime_context.use_context(context_of()):
        grammar = create_backend(None, tokenizer, len(tokenizer), {2}).dispatch_structural_tag(tag)
    for name in "pay", "owe":
        call = tokenizer.encode(f'{{"name":"{name}","arguments":{{}}}}')
        turn = [*tokenizer.encode("so"), ids.function_open_id, *call, ids.function_close_id, ids.close_id]
        assert grammar.copy().try_accept_tokens(turn) == (name == "pay")


def test_sglangs_own_wrapper_of_tiktoken_is_read(tmp_path):
    regular = [{"bytes": [byte], "token": byte} for byte in range(256)]
    special = [{"bytes": [*b"<|eos|>"], "token": 256}]
    file = {"regular_tokens": regular, "special_tokens": special, "word_split": "V1"}
    (path := tmp_path / "tokenizer.json").write_text(json.dumps(file))
    with runtime_context.use_context(context_of()):
        grammar = create_backend(None, TiktokenTokenizer(str(path)), 257, None).dispatch_regex("ab")
    assert grammar.copy().try_accept_tokens([*b"ab", 256]) and not grammar.try_accept_tokens([*b"a", 256])
