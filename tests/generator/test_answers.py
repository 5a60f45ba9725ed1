"""What each prompt and output gives, on a model that writes a known text."""

import dataclasses
import enum
import gc
import json
import math
import pickle
import re
import sys
import weakref
from typing import Literal

import pydantic
import pytest
import torch

import tokendex
from tests.generator import toys
from tests.generator.toys import (
    ADA,
    EOS,
    MAY_THINK,
    MUST_THINK,
    PERSON,
    chat,
    encode,
    passes_of,
    random_model,
)
from tokendex import CutError, Generator, TokendexError, get_json_index, get_structure_index
from tokendex.generation.generator.partial import partial_json
from tokendex.structures import choice

TEXT = json.dumps(ADA)


class Person(pydantic.BaseModel):
    name: str
    job: str
    age: int


@dataclasses.dataclass
class Record:
    name: str
    job: str
    age: int


class Job(enum.Enum):
    NURSE = "nurse"
    PILOT = "pilot"


Verdict = enum.Enum("Verdict", ["yes", "no"])


def writer(text, template=toys.TEMPLATE, **options):
    return Generator(toys.scripted(text, **options), toys.tokenizer(template))


@pytest.mark.parametrize(
    ("text", "output", "value"),
    [
        (TEXT, Person, Person(**ADA)),
        (TEXT, Record, Record(**ADA)),
        (TEXT, PERSON, ADA),
        (" " + TEXT, PERSON, ADA),
        ("[1, 2]", tuple[int, int], (1, 2)),
        ("[1, 2]", pydantic.TypeAdapter(set[int]), {1, 2}),
        ('"é😀"', str, "é😀"),
        ("2", Literal[1, 2], 2),
        ("no", Literal["yes", "no"], "no"),
        ("pilot", Job, Job.PILOT),
        ("no", Verdict, Verdict.no),
        ("YES", re.compile("yes|no", re.IGNORECASE), "YES"),
        (" so\n", re.compile(r"\s*so\s*"), " so\n"),
        (" it is so ", None, " it is so "),
    ],
)
def test_an_output_gives_its_value_and_leaves_the_text_alone(text, output, value):
    answer = writer(text)("Ada", output)
    assert (answer.value, type(answer.value)) == (value, type(value))
    assert (answer.text, answer.finish_reason, answer.reasoning, answer.tool_calls) == (text, "stop", "", [])
    assert toys.tokenizer().decode(answer.token_ids) == text + "<|end|>"


def test_an_index_gives_its_text_and_choice_takes_a_type():
    generate = writer("pilot")
    assert generate("Ada", get_structure_index(choice(Job), generate.vocabulary)).value == "pilot"
    assert choice(Literal["nurse", "pilot"]) == choice(Job) == choice(["nurse", "pilot"])


def test_schema_options_apply_and_one_entry_serves_get_json_index():
    generate = writer(TEXT)
    get_json_index(PERSON, toys.tokenizer(), whitespace="")
    misses = tokendex.default_cache().stats.misses
    assert generate("Ada", PERSON, whitespace="", max_new_tokens=8).text.startswith('{"name":"')
    assert tokendex.default_cache().stats.misses == misses


def test_none_is_the_same_as_leaving_a_setting_out():
    generate = writer("pilot")
    assert generate("Ada", Job, key_order=None, max_length=None, seed=None) == generate("Ada", Job)


def test_a_step_past_its_limit_raises_and_never_ends_the_answer():
    generate, grammar = writer("X" * 200), 'root ::= root root | "X"'
    limits = tokendex.Limits(max_step_work=200)
    index = tokendex.compile_grammar_index(grammar, generate.vocabulary, limits=limits)
    with pytest.raises(tokendex.LimitError, match="max_step_work"):
        for answer in generate.stream("Ada", index):
            assert answer.finish_reason is None
    assert generate("Ada", re.compile("X")).value == "X"


def test_a_prompt_is_what_the_template_writes_and_nothing_more():
    model = random_model()
    generate, passes = Generator(model, toys.tokenizer()), passes_of(model)
    for prompt in "Ada", [{"role": "user", "content": "Ada"}], chat("Ada"), torch.tensor([chat("Ada")]):
        generate(prompt, max_new_tokens=1)
    generate("Ada is a nurse", raw=True, max_new_tokens=1)
    Generator(model, toys.tokenizer(None))("Ada is a nurse", max_new_tokens=1)
    assert passes == [[chat("Ada")]] * 4 + [[encode("Ada is a nurse")]] * 2


def test_a_message_goes_back_into_the_next_turn():
    generate = writer(TEXT)
    answer = generate("Ada", Person)
    assert answer.message == {"role": "assistant", "content": TEXT}
    assert generate([answer.message, {"role": "user", "content": "Again"}], Person).value == answer.value
    assert pickle.loads(pickle.dumps(generate("Ada", Person))).value == answer.value


def test_a_cut_answer_is_never_closed_and_has_no_value():
    generate = writer('{"name": "é", "job": "nurse", "age": 48250}')
    whole = generate("Ada", Person)
    for budget in range(1, len(whole.token_ids)):
        answer = generate("Ada", Person, max_new_tokens=budget)
        assert (answer.token_ids, answer.finish_reason) == (whole.token_ids[:budget], "length")
        assert whole.text.startswith(answer.text)
        assert answer.partial.get("age") == (48250 if answer.text.endswith("}") else None)
        with pytest.raises(CutError, match="max_new_tokens"):
            _ = answer.value
    assert generate("Ada", Person, max_new_tokens=len(whole.token_ids)).value.age == 48250


def test_the_budget_is_at_most_what_the_context_has_left():
    generate = writer("no" * 99, max_position_embeddings=20)
    for settings in {}, {"max_new_tokens": 50}:
        answer = generate("Ada", **settings)
        assert (len(chat("Ada") + answer.token_ids), answer.finish_reason) == (20, "length")


def test_a_validators_error_comes_from_value_and_the_text_stays():
    class Senior(Person):
        @pydantic.field_validator("age")
        @classmethod
        def is_old(cls, age):
            raise ValueError("too young")

    answer = writer(TEXT)("Ada", Senior)
    with pytest.raises(pydantic.ValidationError, match="too young"):
        _ = answer.value
    assert (answer.text, answer.partial) == (TEXT, ADA)


def test_a_stream_grows_by_whole_characters_to_the_answer():
    generate = writer('{"name": "😀é", "job": "nurse", "age": 36}')
    *early, last = generate.stream("Ada", Person)
    assert last == generate("Ada", Person)
    assert [answer.forward_passes for answer in [*early, last]] == list(range(1, len(early) + 2))
    assert {"name": "😀"} in [answer.partial for answer in early]
    for answer in early:
        assert answer.finish_reason is None
        assert last.text.startswith(answer.text)
        with pytest.raises(CutError, match="still being written"):
            _ = answer.value


def test_streams_can_be_interleaved_abandoned_or_interrupted():
    model = random_model()
    generate = Generator(model, toys.tokenizer())
    expected = generate("Ada", PERSON)
    first, second = generate.stream("Ada", PERSON), generate.stream("no", PERSON)
    next(first), next(second)
    assert not torch.is_inference_mode_enabled()

    def interrupt(*_):
        raise KeyboardInterrupt

    with model.model.layers[1].register_forward_hook(interrupt), pytest.raises(KeyboardInterrupt):
        generate("Ada", PERSON)
    assert generate("Ada", PERSON) == list(first)[-1] == expected


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", None),
        ("48", None),
        ("so it is", None),
        pytest.param("[" * 200_000, None, id="too deep"),
        ('"a\\', "a"),
        ('"a\\u00e', "a"),
        ('"a\\ud83d\\ude', "a"),
        ('"a\\ud83d\\ude00', "a😀"),
        ('"a\\\\u', "a\\u"),
        ('{"a": [1, 2', {"a": [1]}),
        ('{"a": [1.5e', {"a": []}),
        ('{"a": [1, 2 ', {"a": [1, 2]}),
        ('{"a": tru', {}),
        ('{"a": true', {"a": True}),
        ('{"a": "}", "b', {"a": "}"}),
        ('{"a": {}, "b": ', {"a": {}}),
        ('[{"a": "x"}, "y', [{"a": "x"}, "y"]),
    ],
)
def test_partial_holds_no_unfinished_number_key_or_escape(text, value):
    assert partial_json(text, is_whole=False) == value


def test_every_start_of_a_document_gives_a_part_of_its_value():
    whole = {'a"b': [1, -2.5e10, {"c": None, "d": [[], {}]}, 'x\\"😀\n'], "": {"e": False}, "f": 48250}

    def is_part(part, value):
        if isinstance(part, dict):
            return list(part) == list(value)[: len(part)] and is_part(
                list(part.values()), list(value.values())
            )
        if isinstance(part, list):
            return not part or (
                part[:-1] == value[: len(part) - 1] and is_part(part[-1], value[len(part) - 1])
            )
        return value.startswith(part) if isinstance(part, str) else part == value

    for text in json.dumps(whole), json.dumps(whole, indent=1, ensure_ascii=False):
        assert all(is_part(partial_json(text[:end], False), whole) for end in range(1, len(text)))
        assert partial_json(text, False) == whole


@pytest.mark.parametrize(
    ("template", "text", "reasoning"),
    [
        (MAY_THINK, "<think>\nit is so\n</think>\n\n", "it is so"),
        (MAY_THINK, "", ""),
        (MUST_THINK, "it is {so}\n</think>\n\n", "it is {so}"),
    ],
)
@pytest.mark.parametrize(
    ("output", "content", "value"),
    [(PERSON, TEXT, ADA), (Job, "pilot", Job.PILOT), (re.compile("[a-z]+"), "no", "no"), (None, "no", "no")],
)
def test_a_thought_is_free_and_stays_out_of_the_value(template, text, reasoning, output, content, value):
    start = "<think>\n" if template == MUST_THINK else "assistant\n"
    *early, answer = writer(text + content, template, start=start).stream("Ada", output)
    assert (answer.text, answer.reasoning, answer.value) == (text + content, reasoning, value)
    assert answer.message["content"] == content
    assert answer.message.get("reasoning_content", "") == reasoning
    assert all(reasoning.startswith(each.reasoning) for each in early)


def test_a_thought_ends_at_its_budget_or_in_time_for_the_answer():
    generate = writer("<think>" + " so" * 150 + "</think>" + TEXT, MAY_THINK)
    assert generate("Ada", PERSON, max_thinking_tokens=4).text == "<think> so so so</think>" + TEXT
    answer = generate("Ada", PERSON, max_new_tokens=60)
    assert answer.value == ADA
    assert 25 < len(answer.reasoning.split()) < 35
    for settings in {"max_thinking_tokens": 0}, {"template_variables": {"enable_thinking": False}}:
        assert generate("Ada", Job, **settings).text in ("nurse", "pilot")


def test_free_text_gets_no_thought_past_a_budget_of_zero():
    answer = writer("<think>so</think>no", MAY_THINK)("Ada", max_thinking_tokens=0)
    assert (answer.text, answer.value) == ("<think></think>no", "no")


@pytest.mark.parametrize(
    ("pattern", "value"), [("[a-z ]{1,8}", "it is"), (" [a-z]+", " no"), ("\nno", "\nno")]
)
def test_a_match_that_may_begin_with_white_space_follows_a_thought_whole(pattern, value):
    text = "<think>so</think>" + "\n\n" * (value[0] != "\n") + value
    answer = writer(text, MAY_THINK)("Ada", re.compile(pattern))
    assert (answer.text, answer.value) == (text, value)


def test_an_index_that_describes_the_thought_itself_gets_the_whole_turn():
    generate = writer("<think>so</think>no", MAY_THINK)
    index = tokendex.get_index(r"(?s)<think>.*</think>(yes|no)", generate.vocabulary)
    assert generate("Ada", index).value == "<think>so</think>no"


def test_a_turn_may_begin_with_the_space_that_a_tokenizer_puts_before_a_word():
    generate = writer(" no", toys.TEMPLATE.replace("assistant\n", "assistant:"), start="assistant:")
    for output in re.compile("yes|no"), Literal["yes", "no"], None:
        answer = generate("Ada", output)
        assert (answer.token_ids, answer.text, answer.value) == ([*encode(" no"), EOS], "no", "no")


@pytest.mark.parametrize("drafts", [True, False])
@pytest.mark.parametrize(
    ("prompt", "rest", "output", "tokens"),
    [
        ("See http:", "//a", None, ["://", "a"]),
        ("See http:", "//a", re.compile("//[a-z]"), ["://", "a"]),
        ("See note:", " it", None, [" it"]),  # The model takes the prompt's own token again.
        ("See ", "nurse", Job, [" nurse"]),
        ("See note:", " nurse", Job, [" nurse"]),
    ],
)
def test_a_raw_prompt_that_ends_inside_a_token_is_healed(prompt, rest, output, tokens, drafts):
    generate = writer(prompt.removeprefix("See") + rest, start="See")
    answer = generate(prompt, output, raw=True, drafts=drafts, max_new_tokens=len(tokens) + 1)
    assert answer.token_ids == [*(encode(token)[0] for token in tokens), EOS]
    assert (answer.text, answer.value) == (rest, Job.NURSE if output is Job else rest)


def test_healing_keeps_to_the_prompt_and_to_the_output():
    generate = Generator(random_model(), toys.tokenizer())
    for seed in range(20):
        answer = generate("See ", re.compile("n[a-z]{3}"), raw=True, temperature=5, top_k=0, seed=seed)
        assert re.fullmatch("n[a-z]{3}", answer.value)
        assert toys.tokenizer().decode(answer.token_ids[:-1]) in (answer.text, " " + answer.text)


def likelihood(model, prompt, tokens):
    """From one plain pass over the whole text."""
    tokens = [*tokens, EOS]
    if model.config.is_encoder_decoder:
        logits = model(torch.tensor([prompt]), decoder_input_ids=torch.tensor([[0, *tokens[:-1]]])).logits
    else:
        logits = model(torch.tensor([prompt + tokens[:-1]])).logits
    return math.exp(
        logits[0, -len(tokens) :].double().log_softmax(1)[range(len(tokens)), tokens].sum().item()
    )


@pytest.mark.parametrize("architecture", ["llama", "sliding", "t5", "recurrent", "hybrid"])
def test_classify_weighs_each_whole_label_and_its_eos_and_reads_the_prompt_once(architecture):
    model, prompt, labels = random_model(architecture), chat("Ada is a nurse"), ["no", "no no", "yes", "XYZ"]
    leads = ["", " "] if architecture == "t5" else [""]
    expected = [sum(likelihood(model, prompt, encode(lead + label)) for lead in leads) for label in labels]
    passes = passes_of(model)
    found = Generator(model, toys.tokenizer()).classify("Ada is a nurse", labels)
    assert list(found) == labels
    assert list(found.values()) == pytest.approx([each / sum(expected) for each in expected], rel=1e-3, abs=0)
    label_tokens = sum(len(encode(lead + label)) for lead in leads for label in labels)
    assert sum(len(ids) for (ids,) in passes) == label_tokens + (1 if architecture == "t5" else len(prompt))


@pytest.mark.parametrize(
    ("generate", "prompt", "settings"),
    [
        (lambda: writer("note: no", start="See "), "See note:", {"raw": True}),
        (lambda: writer("note: no", start="See "), "See note: ", {"raw": True}),
        (lambda: writer("no", MUST_THINK, start="</think>\n\n"), "Ada", {}),
        (lambda: writer("no", MAY_THINK, start="</think>\n\n"), "Ada", {}),
    ],
)
def test_classify_puts_a_label_where_the_model_would(generate, prompt, settings):
    assert generate().classify(prompt, Verdict, **settings) == pytest.approx({Verdict.yes: 0, Verdict.no: 1})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g("Ada " * 300), "context of 256. Shorten it"),
        (lambda g: g.stream([2] * 256), "context of 256"),
        (lambda g: g.batch(["Ada", [2] * 300]), r"In prompts\[1\]: .* context of 256"),
        (lambda g: g.classify([2] * 255, ["no no"]), "context of 256"),
        (lambda g: g("", raw=True), "empty"),
        (lambda g: g([9999]), "belong together"),
        (lambda g: g(["Ada", "Bob"]), "call batch"),
        (lambda g: g(None), "A prompt is a str"),
        (lambda g: g("caf\udce9"), "UTF-8"),
        (lambda g: g([{"content": "Ada"}]), "is not a message"),
        (lambda g: g([{"role": "user", "text": "Ada"}]), "is not a message"),
        (lambda g: g("Ada", ["yes", "no"]), "pass Literal"),
        (lambda g: g([{"role": "User", "content": "Ada"}]), "Write 'user'"),
        (lambda g: g("Ada", template_variables={"tokenize": 1}), "template refuses"),
        (lambda g: g("Ada", max_tokens=3), "no setting 'max_tokens'. Pass max_new_tokens"),
        (lambda g: g("Ada", do_sample=False), "Pass temperature"),
        (lambda g: g.stream("Ada", num_beams=2), "The settings are"),
        (lambda g: g.classify("Ada", ["no"], temperature=1), "no setting 'temperature'"),
        (lambda g: g("Ada", max_new_tokens=0), "max_new_tokens must be"),
        (lambda g: g("Ada", temperature=math.nan), "temperature must be"),
        (lambda g: g("Ada", top_p=0), "top_p must be"),
        (lambda g: g("Ada", drafts="no"), "drafts must be"),
        (lambda g: g("Ada", processors=[1]), "processors must be"),
        (lambda g: g("Ada", max_length=9), "max_length applies only to a schema"),
        (lambda g: g("Ada", "[0-9]+"), r"re\.compile.*json\.loads.*get_grammar_index"),
        (lambda g: g("Ada", re.compile(r"(a)\1")), "[Bb]ack ?reference"),
        (lambda g: g("Ada", {"type": "text"}), "type"),
        (lambda g: g("Ada", Generator), "TypeAdapter"),
        (
            lambda g: g("Ada", tokendex.get_index("a", toys.tokenizer(), eos_token_ids=0)),
            "generate.vocabulary",
        ),
        (lambda g: g.batch("Ada"), "list of prompts"),
        (lambda g: g.batch(["Ada"], [Job, Job]), "1 prompts and 2 outputs"),
        (lambda g: g.classify("Ada", "yes"), "Expected some labels"),
        (lambda g: g.classify("Ada", []), "Expected some labels"),
    ],
)
def test_bad_input_raises_with_its_remedy_before_any_pass(call, message):
    model = random_model()
    passes = passes_of(model)
    with pytest.raises(TokendexError, match=message):
        call(Generator(model, toys.tokenizer()))
    assert passes == []


def test_a_bad_model_is_refused_with_its_remedy(tmp_path):
    model = random_model()
    for arguments, loading, message in [
        ([model], {}, r"Generator\(model, tokenizer\)"),
        ([model.model, toys.tokenizer()], {}, "AutoModelForCausalLM"),
        ([model, toys.tokenizer().backend_tokenizer], {}, "AutoTokenizer"),
        ([model, toys.tokenizer()], {"temperature": 0}, "already loaded"),
        ([tmp_path], {}, "cannot load"),
    ]:
        with pytest.raises(TokendexError, match=message):
            Generator(*arguments, **loading)
    with pytest.raises(TokendexError, match="no chat template"):
        Generator(model, toys.tokenizer(None))([{"role": "user", "content": "Ada"}])


@pytest.mark.parametrize(
    ("module", "model", "remedy"),
    [("torch", "a/b", "tokendex.torch"), ("llama_cpp", "a.gguf", "llama-cpp-python")],
)
def test_a_missing_runtime_says_what_to_install(module, model, remedy, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(TokendexError, match=f"pip install '?{remedy}"):
        Generator(model)


@pytest.mark.parametrize("architecture", ["llama", "t5"])
def test_a_folder_is_loaded_with_its_options_and_every_eos(architecture, tmp_path):
    model = random_model(architecture)
    model.generation_config.eos_token_id = [0]
    model.save_pretrained(tmp_path)
    toys.tokenizer().save_pretrained(tmp_path)
    generate, dtypes = Generator(tmp_path, dtype="float64"), set()
    assert generate.vocabulary.eos_token_ids == (0, EOS)
    with torch.nn.modules.module.register_module_forward_hook(
        lambda m, _, out: dtypes.add(getattr(out, "dtype", None))
    ):
        assert generate("Ada", Job).value in Job
    assert torch.float64 in dtypes


def test_a_generator_keeps_nothing_of_a_call():
    model = random_model()
    generate, traces = Generator(model, toys.tokenizer()), []

    def trace(_, args, output):
        traces.append(weakref.ref(output.logits))

    def trace_processor():
        traces.append(weakref.ref(processor := lambda ids, scores: scores))
        return processor

    model.register_forward_hook(trace)
    traces.append(weakref.ref(generate("Ada", PERSON, processors=[trace_processor()])))
    generate.batch(["Ada", "no"], PERSON)
    generate.classify("Ada", Job)
    next(generate.stream("Ada"))
    traces.append(weakref.ref(index := tokendex.compile_index("no", generate.vocabulary)))
    generate("Ada", index)
    del index
    for size in range(1, 10):  # It holds on to the last few outputs.
        generate("Ada", re.compile("a" * size), max_new_tokens=1)
    gc.collect()
    assert [each for each in traces if each() is not None] == []
