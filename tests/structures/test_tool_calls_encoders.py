"""A turn that the makers' own encoder writes is accepted, token by token."""

import base64
import functools
import json
import random

import numpy as np
import pytest
from llama_models.datatypes import RawMessage, StopReason, ToolPromptFormat
from llama_models.datatypes import ToolCall as LlamaCall
from llama_models.llama3.chat_format import ChatFormat
from llama_models.llama3.tokenizer import Tokenizer
from mistral_common.protocol.instruct.chunk import TextChunk, ThinkChunk
from mistral_common.protocol.instruct.messages import AssistantMessage
from mistral_common.protocol.instruct.tool_calls import FunctionCall, ToolCall
from mistral_common.tokens.tokenizers.base import SpecialTokens, TokenizerVersion
from mistral_common.tokens.tokenizers.instruct import InstructTokenizerV11, InstructTokenizerV13
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from mistral_common.tokens.tokenizers.tekken import Tekkenizer

from tokendex import Vocabulary, compile_structure_index
from tokendex.structures import tool_calls


def get_weather(city: str, days: list[int]): ...


def get_time(): ...


TOOLS = [get_weather, get_time]
CALLS = [("get_weather", {"days": [1, 2], "city": 'Zürich "北"'}), ("get_time", {})]


def assert_accepted(tokens, vocabulary, format, **options):
    matcher = compile_structure_index(tool_calls(TOOLS, format, **options), vocabulary).matcher()
    assert [token for token in tokens if not matcher.advance(token)] == []
    assert matcher.is_finished()


def later_mistral(encoder, version):
    """mistral-common has the encoders of these versions but no vocabulary for them, so this one is bytes."""
    texts = dict.fromkeys(["<unk>", "<s>", "</s>", *(token.value for token in SpecialTokens)])
    specials = [{"rank": rank, "token_str": text, "is_control": True} for rank, text in enumerate(texts)]
    pieces = [
        {"rank": byte, "token_bytes": base64.b64encode(bytes([byte])).decode(), "token_str": None}
        for byte in range(256)
    ]
    return encoder(Tekkenizer(pieces, specials, "(?s).", 256 + len(specials), len(specials), version))


MISTRALS = {
    "v2": lambda: MistralTokenizer.v2().instruct_tokenizer,
    "v3": lambda: MistralTokenizer.v3().instruct_tokenizer,
    "v3-tekken": lambda: MistralTokenizer.v3(is_tekken=True).instruct_tokenizer,
    "v7": lambda: MistralTokenizer.v7().instruct_tokenizer,
    "v11": lambda: later_mistral(InstructTokenizerV11, TokenizerVersion.v11),
    "v13": lambda: later_mistral(InstructTokenizerV13, TokenizerVersion.v13),
}


@pytest.mark.slow
@pytest.mark.parametrize("version", MISTRALS)
def test_mistrals_encoder(version):
    encoder = MISTRALS[version]()
    vocabulary = Vocabulary.from_tokenizer(encoder.tokenizer)
    format = "mistral" if version in ("v11", "v13") else "mistral_json"
    calls = [
        ToolCall(id="a1B2c3D4e", function=FunctionCall(name=name, arguments=json.dumps(arguments)))
        for name, arguments in CALLS
    ]

    def check(message, **options):
        assert_accepted(encoder.encode_assistant_message(message, False), vocabulary, format, **options)

    check(AssistantMessage(content="It is sunny."))
    check(AssistantMessage(tool_calls=calls))
    check(AssistantMessage(tool_calls=calls), tool_choice="required")
    if version in ("v7", "v11", "v13"):
        check(AssistantMessage(content="Let me see.", tool_calls=calls))
    if version == "v13":
        content = [ThinkChunk(thinking="Hm."), TextChunk(text="Let me see.")]
        check(AssistantMessage(content=content, tool_calls=calls), reasoning=True)


@functools.cache
def llama():
    tokenizer = Tokenizer.get_instance()
    ends = [tokenizer.eot_id, tokenizer.eom_id]
    return ChatFormat(tokenizer), Vocabulary.from_tokenizer(tokenizer.model, eos_token_ids=ends)


@pytest.mark.parametrize("stop_reason", [StopReason.end_of_turn, StopReason.end_of_message])
def test_metas_encoder(stop_reason):
    chat, vocabulary = llama()
    header = len(chat.encode_dialog_prompt([]).tokens) - 1  # Less the BOS.
    calls = [LlamaCall(call_id="1", tool_name=name, arguments=arguments) for name, arguments in CALLS]
    for content, called in ("It is sunny.", []), ("", calls[:1]), ("", calls[1:]):
        message = RawMessage(role="assistant", content=content, tool_calls=called, stop_reason=stop_reason)
        assert_accepted(chat.encode_message(message, ToolPromptFormat.json)[0][header:], vocabulary, "llama3")


def test_metas_parser_reads_whatever_is_generated():
    chat, vocabulary = llama()
    index = compile_structure_index(tool_calls(TOOLS, "llama3", tool_choice="required"), vocabulary)
    rng, row = random.Random(0), np.zeros(-(-len(vocabulary) // 32), np.int32)
    for _ in range(10):
        matcher, tokens = index.matcher(max_new_tokens=60), []
        while not matcher.is_finished():
            matcher.fill_bitmask(row)
            tokens.append(int(rng.choice(np.unpackbits(row.view(np.uint8), bitorder="little").nonzero()[0])))
            assert matcher.advance(tokens[-1])
        (call,) = chat.decode_assistant_message(tokens, StopReason.end_of_turn).tool_calls
        assert call.arguments.keys() == dict(CALLS)[call.tool_name].keys()
