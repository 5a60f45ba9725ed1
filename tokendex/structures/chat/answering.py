"""A turn that has no tools: a thought, and then an answer under somebody else's constraint."""

from collections.abc import Mapping
from typing import Any

from tokendex.structures.chat.description import NAME, Calls, Description, Reasoning
from tokendex.structures.chat.format import ChatFormat
from tokendex.structures.chat.structure import answer_format
from tokendex.structures.tags import Format, structural_tag


def thought_format(tokenizer: object, variables: Mapping[str, Any]) -> ChatFormat | None:
    """For a template that may know no tools. None if it has no thought either."""
    from tokendex.structures.chat.learn import learn_only_thought, source_of

    thought, reasoning, messages = learn_only_thought(source_of(tokenizer, variables))
    if thought is None:
        return None
    markers = thought.open[0].strip(), thought.close
    return ChatFormat(Description(Calls(head=((NAME,),)), markers, (), thought, reasoning), messages)


def frames_answers(form: ChatFormat) -> bool:
    """Whether markers stand around an answer, as harmony's final channel does."""
    opens, closes = form._description.answer
    return any(map(str.strip, opens + closes))


def thought_tags_of(form: ChatFormat) -> tuple[str, str] | None:
    thought = form._description.thought
    return thought and (thought.open[0].strip(), thought.close)


def is_in_thought(form: ChatFormat, prompt: str) -> bool:
    """For a prompt that ends within the assistant's message."""
    if (tags := thought_tags_of(form)) is None:
        return False
    return prompt.rfind(tags[0]) > max(map(prompt.rfind, (tags[1], *form.end_of_turn)))


def answer_turn(form: ChatFormat, answer: Format, reasoning: Reasoning, is_framed: bool) -> dict[str, Any]:
    description = form._description
    if answer["type"] == "json_schema":  # The parser would end the answer at one of these in a string.
        answer = answer | {"excludes": [*description.ends, *filter(str.strip, description.answer.close)]}
    return structural_tag(answer_format(description, answer, reasoning, is_framed))
