import json
import re
import sys

import pytest
from llama_cpp import Llama
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding
from pydantic import BaseModel, Field

from tokendex import IndexCache
from tokendex.processors import JSONLogitsProcessor, RegexLogitsProcessor

PHONE = r"[0-9]{3}-[0-9]{4}"


def complete(llama, processor, prompt="Call me on ", **options):
    options = {"max_tokens": 40, "seed": 0, "logits_processor": processor and [processor]} | options
    return llama(prompt, **options)["choices"][0]


def test_the_file_holds_a_working_model_which_left_alone_does_not_match(llama):
    text = complete(llama, None, "The capital of France is", temperature=0, max_tokens=4)["text"]
    assert text.startswith(" Paris")
    assert not re.fullmatch(PHONE, complete(llama, None, temperature=0, max_tokens=10)["text"])


def test_the_model_still_chooses_among_the_matches(llama):
    processor = RegexLogitsProcessor(" (Berlin|Paris|Rome)", llama)
    for country, capital in [("France", " Paris"), ("Italy", " Rome"), ("Germany", " Berlin")]:
        assert complete(llama, processor, f"The capital of {country} is", temperature=0)["text"] == capital


@pytest.mark.parametrize("pattern", [PHONE, "[😀-😏]{2} é\n[一-丠]{2}"])
def test_one_processor_makes_every_sampled_completion_match(llama, pattern):
    processor = RegexLogitsProcessor(pattern, llama)
    choices = [
        complete(llama, processor, seed=seed, temperature=1.5, repeat_penalty=1.3) for seed in range(4)
    ]
    assert all(
        re.fullmatch(pattern, choice["text"]) and choice["finish_reason"] == "stop" for choice in choices
    )
    assert len({choice["text"] for choice in choices}) > 1


def test_a_streamed_completion_matches(llama):
    chunks = llama("Call me on ", logits_processor=[RegexLogitsProcessor(PHONE, llama)], stream=True, seed=0)
    assert re.fullmatch(PHONE, "".join(chunk["choices"][0]["text"] for chunk in chunks))


def test_each_answer_of_a_chat_matches(llama):
    processor, messages = RegexLogitsProcessor("Yes|No", llama), []
    for question in ("Is water wet?", "Are you sure?"):
        messages.append({"role": "user", "content": question})
        reply = llama.create_chat_completion(messages, logits_processor=[processor], max_tokens=8, seed=0)
        messages.append(reply["choices"][0]["message"])
        assert messages[-1]["content"] in ("Yes", "No")


def test_json_closes_within_a_tight_budget(llama):
    class Story(BaseModel):
        text: str
        stars: int = Field(ge=1, le=5)

    processor = JSONLogitsProcessor(Story, llama, max_new_tokens=16)
    for seed in range(3):
        choice = complete(llama, processor, "A long story, as JSON: ", max_tokens=16, seed=seed)
        assert choice["finish_reason"] == "stop"
        Story.model_validate(json.loads(choice["text"]))


@pytest.fixture(scope="module")
def drafting(model_file):
    options = {"n_ctx": 256, "n_threads": 1, "n_threads_batch": 1, "logits_all": True, "verbose": False}
    return Llama(str(model_file), draft_model=LlamaPromptLookupDecoding(), **options)


@pytest.mark.parametrize("budget", [None, 9])
def test_drafts_change_nothing(llama, drafting, budget):
    prompt = "Ann: 555-0199 or 555-01, Bob: 555-0134 (home). Again, Ann: "
    processor = RegexLogitsProcessor(PHONE, llama, max_new_tokens=budget)
    plain = complete(llama, processor, prompt, temperature=0)["text"]
    assert complete(drafting, processor, prompt, temperature=0)["text"] == plain == "555-0199"
    for seed in range(3):
        assert re.fullmatch(PHONE, complete(drafting, processor, prompt, seed=seed, temperature=1.5)["text"])


def test_a_prompt_that_looks_like_a_step_starts_a_new_match(llama):
    processor = RegexLogitsProcessor("[0-9]{2}-[0-9]", llama)
    first = complete(llama, processor, "Room 1", temperature=0)["text"]
    for prompt in "Room 10", f"Room 1{first[:2]}", f"Room 1{first}":
        assert re.fullmatch("[0-9]{2}-[0-9]", complete(llama, processor, prompt, temperature=0)["text"])


@pytest.mark.parametrize("engine", ["llama", "drafting"])
@pytest.mark.parametrize(("budget", "text"), [(None, "48250"), (6, "48250"), (5, "4825"), (3, "48")])
def test_a_budget_warns_only_when_it_overrides_the_model(request, caplog, engine, budget, text):
    llama = request.getfixturevalue(engine)
    processor = RegexLogitsProcessor("[0-9]+", llama, max_new_tokens=budget)

    def ends_after_the_number(ids, scores):  # A base text has no EOS there.
        scores[llama.token_eos()] = scores[llama.tokenize(b".", add_bos=False)[0]]
        return scores

    prompt = "The total is 48250. Yes, the total is 48250. Again, the total is "
    reply = llama(prompt, logits_processor=[ends_after_the_number, processor], temperature=0)
    usage = reply["usage"]
    (cut,) = processor.cuts(llama.input_ids[: usage["total_tokens"]], usage["prompt_tokens"])
    assert reply["choices"][0]["text"] == text
    assert cut.answer == len(caplog.messages) == (text != "48250")


def test_an_index_compiled_for_the_file_is_a_hit_for_the_model(llama, model_file, tmp_path):
    IndexCache(tmp_path).get_index(PHONE, model_file)
    cache = IndexCache(tmp_path)
    assert re.fullmatch(PHONE, complete(llama, RegexLogitsProcessor(PHONE, llama, cache=cache))["text"])
    assert (cache.stats.hits, cache.stats.misses) == (1, 0)


def test_torch_is_never_asked_for(llama, monkeypatch):
    asked = []

    class Watcher:
        def find_spec(self, name, *rest):
            asked.append(name)

    monkeypatch.setattr(sys, "meta_path", [Watcher(), *sys.meta_path])
    assert re.fullmatch("[a-c]{3}", complete(llama, RegexLogitsProcessor("[a-c]{3}", llama))["text"])
    assert not {"torch", "triton"} & {*asked, *sys.modules}
