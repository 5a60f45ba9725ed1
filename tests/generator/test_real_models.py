import re
from typing import Literal

import pytest

from tests.generator.toys import plain_loop
from tests.processors.models import GPT2, PERSON, SMOLLM2, T5, load
from tokendex import Generator
from tokendex.processors import JSONLogitsProcessor


@pytest.mark.slow
def test_a_chat_model_gives_the_tokens_of_generate_in_fewer_passes():
    model, tokenizer = load(SMOLLM2)
    messages = [{"role": "user", "content": "Ada is 36. Give her name and age as JSON."}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    answer = Generator(model, tokenizer)(messages, PERSON)
    assert answer.token_ids == plain_loop(
        model, prompt, JSONLogitsProcessor(PERSON, tokenizer), max_new_tokens=40
    )
    assert answer.value == {"name": "Ada", "age": 36}
    assert answer.forward_passes < len(answer.token_ids)


def test_an_encoder_decoder_model_writes_its_first_word_with_a_space():
    generate = Generator(*load(T5))
    question = "Is this review positive or negative? Review: I loved it, a wonderful film."
    answer = generate(question, Literal["negative", "positive"])
    assert (answer.text, answer.value, len(answer.token_ids)) == ("positive", "positive", 2)
    assert generate.classify(question, ["negative", "positive"])["positive"] > 0.8


def test_a_base_model_goes_on_with_an_address():
    model, tokenizer = load(GPT2)
    generate, prompt = Generator(model, tokenizer), "For more, see the site at http:"
    assert generate(prompt, max_new_tokens=2).text == "//www"
    assert generate(prompt, re.compile(r"\W+www")).value == "//www"
    assert not generate(tokenizer.encode(prompt), max_new_tokens=2).text.startswith("//www")
