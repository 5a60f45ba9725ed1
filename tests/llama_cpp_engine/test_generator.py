"""`Generator` on a `Llama`. The oracle is that `Llama`'s own loop."""

import re
from typing import Literal

import numpy as np
import pytest
from llama_cpp import Llama, LogitsProcessorList

from tests.llama_cpp_engine.gguf_files import write_random
from tests.structures.templates import TAGGED, TEXT, template
from tokendex import CutError, Generator, TokendexError
from tokendex.generation.runtimes.base import Cost
from tokendex.generation.runtimes.llama_cpp import LlamaRuntime
from tokendex.processors import RegexLogitsProcessor

PATTERN = re.compile(r"((Ada is a (nurse|pilot)|Bob is [0-9]{2}), ){3}and that is all")
PROMPT = "<|im_start|>user\nAda is a nurse, Bob is 36, and that is all<|im_end|>\n<|im_start|>assistant\n"
OPTIONS = {"n_ctx": 128, "n_threads": 1, "n_threads_batch": 1, "verbose": False}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    for architecture in "llama", "mamba":
        write_random(folder / f"{architecture}.gguf", architecture)
    return folder


@pytest.fixture(scope="module")
def small(files):
    """In single precision, its cache too. A pass takes few tokens, so a prompt and its draft take several."""
    return Llama(str(files / "llama.gguf"), n_batch=8, type_k=0, type_v=0, **OPTIONS)


@pytest.fixture(autouse=True)
def cheap_positions(monkeypatch):
    own = LlamaRuntime.cost.fget
    monkeypatch.setattr(LlamaRuntime, "cost", property(lambda self: own(self) and Cost(0, 0.001)))


def ids_of(llama, text=PROMPT):
    return llama.tokenize(text.encode(), add_bos=False, special=True)


def own_loop(llama, *processors, seed=0, **settings):
    llama.reset()
    llama.set_seed(seed)
    names = {"temperature": "temp", "repetition_penalty": "repeat_penalty"}
    settings = {names.get(name, name): value for name, value in settings.items()}
    chain = LogitsProcessorList([*processors, RegexLogitsProcessor(PATTERN, llama)])
    tokens = []
    for token in llama.generate(ids_of(llama), logits_processor=chain, **settings):
        tokens.append(token)
        if not llama.detokenize([token]):
            return tokens


def favour_odd_ids(ids, scores):
    return scores + (np.arange(len(scores)) + len(ids)) % 2


@pytest.mark.parametrize("processors", [[], [favour_odd_ids]])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"temperature": 0},
        {"temperature": 0, "repetition_penalty": 3.0},
        {"temperature": 3.0, "top_k": 3},
        {"top_p": 0.6, "min_p": 0.0},
        {"min_p": 0.4, "top_k": 0},
    ],
    ids=str,
)
def test_a_seed_gives_the_tokens_of_llamas_own_loop_with_and_without_drafts(small, settings, processors):
    expected = own_loop(small, *processors, seed=7, **settings)
    for drafts in True, False:
        answer = Generator(small)(
            ids_of(small), PATTERN, seed=7, drafts=drafts, processors=processors, **settings
        )
        assert answer.token_ids == expected
        assert (answer.forward_passes < len(expected)) == drafts
        assert PATTERN.fullmatch(answer.value)


def test_a_file_may_say_how_to_sample(small, monkeypatch):
    monkeypatch.setitem(small.metadata, "general.sampling.top_k", "1")
    assert Generator(small)(ids_of(small), PATTERN).token_ids == own_loop(small, temperature=0)


def test_a_recurrent_model_runs_without_drafts(files):
    llama = Llama(str(files / "mamba.gguf"), **OPTIONS)
    expected = own_loop(llama, temperature=0)
    generate = Generator(llama)
    answer = generate(ids_of(llama), PATTERN, temperature=0)
    assert (answer.token_ids, answer.forward_passes) == (expected, len(expected))
    forwards, backwards = generate.classify("Ada", ["a b", "c"]), generate.classify("Ada", ["c", "a b"])
    assert forwards == pytest.approx(backwards, rel=0.01)


def test_a_stream_goes_on_after_others_have_used_its_llama(small):
    expected, generate = own_loop(small, temperature=0), Generator(small)
    others = [
        lambda: Generator(small)("Bob " * 20, max_new_tokens=3),
        lambda: small("Bob", max_tokens=2),
        lambda: next(generate.stream("Ada")),
    ]
    for number, answer in enumerate(generate.stream(ids_of(small), PATTERN, temperature=0)):
        others[number % 3]()
        assert answer.token_ids == expected[: len(answer.token_ids)]
    assert answer.token_ids == expected


def test_a_llama_works_as_before_after_a_generator_has_used_it(small):
    before = small(PROMPT, max_tokens=6, temperature=0)["choices"]
    Generator(small)("Bob " * 30, max_new_tokens=3)
    assert small(PROMPT, max_tokens=6, temperature=0)["choices"] == before


def test_classify_weighs_each_whole_label(files, small):
    labels, oracle = ["no", "no way", "yes"], Llama(str(files / "llama.gguf"), logits_all=True, **OPTIONS)
    generate, expected = Generator(small), []
    for label in labels:
        tokens = ids_of(oracle, label)
        oracle.reset()
        oracle.eval(ids_of(oracle) + tokens)
        chances = np.exp(Llama.logits_to_logprobs(oracle.scores[: oracle.n_tokens][-len(tokens) - 1 :]))
        ends = chances[-1, list(generate.vocabulary.eos_token_ids)].sum()
        expected.append(chances[range(len(tokens)), tokens].astype(float).prod() * ends)
    found = generate.classify(ids_of(small), labels)
    assert list(found.values()) == pytest.approx(list(expected / sum(expected)), rel=0.05, abs=0)


def test_bad_input_is_refused_with_its_remedy(files, small, tmp_path):
    (tmp_path / "short.gguf").write_bytes(b"GGUF")
    closed = Llama(str(files / "llama.gguf"), **OPTIONS)
    generate = Generator(closed)
    closed.close()
    for call, message in [
        (lambda: Generator(small)("Ada " * 200), "context of 128.*n_ctx"),
        (lambda: Generator(tmp_path / "absent.gguf"), "no file"),
        (lambda: Generator(tmp_path / "short.gguf"), "whole GGUF file"),
        (lambda: Generator(files / "llama.gguf", dtype="float32"), "takes no dtype"),
        (lambda: Generator(small, "gpt2"), "its own tokenizer"),
        (lambda: generate([5]), "closed"),
    ]:
        with pytest.raises(TokendexError, match=message):
            call()


def test_a_real_model_answers_from_its_file(model_file):
    generate = Generator(model_file, n_threads=1, n_threads_batch=1)
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    questions = ["Give the capital of France as JSON.", "Name the capital of Italy."]
    city, label = generate.batch(questions, [schema, Literal["Oslo", "Rome"]], temperature=0)
    assert city.value == {"city": "Paris"}
    assert label.value in ("Oslo", "Rome")
    assert generate.classify(questions[1], ["Oslo", "Rome"])["Rome"] > 0.5
    assert generate("For more, see the site at http:", raw=True, temperature=0, max_new_tokens=1).text == "//"
    with pytest.raises(CutError):
        _ = generate(questions[0], schema, max_new_tokens=2).value


def test_a_turn_of_calls_has_the_format_of_the_files_template_for_tools(files):
    llama = Llama(str(files / "llama.gguf"), **OPTIONS | {"n_ctx": 256})
    tools = [
        {"name": "pick", "parameters": {"properties": {"job": {"enum": ["a", "b"]}}, "required": ["job"]}}
    ]
    with pytest.raises(TokendexError, match="writes no tool call"):
        Generator(llama)("Go.", tools=tools)
    llama.metadata["tokenizer.chat_template.tool_use"] = template(
        TEXT + TAGGED + "<|im_end|>", end="<|im_end|>"
    )
    generate, settings = Generator(llama), {"tools": tools, "tool_choice": "pick", "temperature": 0}
    *_, streamed = generate.stream("Go.", drafts=False, **settings)
    (answer,) = generate.batch(["Go."], **settings)
    assert answer == streamed and answer.forward_passes < streamed.forward_passes
    assert answer.finish_reason == "tool_calls" and answer.text.strip().startswith("<run>")
    assert answer.message["tool_calls"][0]["function"]["arguments"]["job"] in ("a", "b")
    cut = generate("Go.", max_new_tokens=9, **settings)
    assert (cut.finish_reason, cut.tool_calls) == ("length", [])
