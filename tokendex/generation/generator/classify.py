"""The probability of each label, from one pass over the prompt."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokendex.errors import UsageError, excerpt
from tokendex.generation.arguments import score_array
from tokendex.generation.generator.prompts import Prompt, checked_text, spell
from tokendex.generation.runtimes.base import Runtime
from tokendex.structures import labels_of


def classify(runtime: Runtime, prompt: Prompt, labels: Any) -> dict[Any, float]:
    members = _members(labels)
    ids, lead = prompt.ids, ""
    if prompt.thought and prompt.thought.is_open:  # A label is an answer, so the thought stays empty.
        ids = ids + (_encoded(runtime, f"{prompt.thought.closing}\n\n") or [])
    elif prompt.may_heal and spell(runtime.vocabulary, ids[-1:]) == b" ":  # It belongs to the label's token.
        ids, lead = ids[:-1], " "
    leads = [lead] if prompt.ends_in_space or ids != prompt.ids else ["", " "]
    spellings = {label: _spellings(runtime, label, leads) for label in members}
    longest = max(len(tokens) for each in spellings.values() for tokens in each)
    if runtime.context and len(runtime.decoder_start or ids) + longest > runtime.context:
        raise UsageError(
            f"The prompt and a label of {longest:,} tokens do not fit the context of {runtime.context:,}",
            remedy="Shorten them",
        )

    session = runtime.begin([ids])
    first = _logarithms(session.forward([[(runtime.decoder_start or ids)[-1]]])[0])
    session.crop(0)

    def likelihood(tokens: list[int]) -> float:
        steps = np.concatenate([first, _logarithms(session.try_out(tokens))]) if tokens else first
        ends = steps[-1, [eos for eos in runtime.vocabulary.eos_token_ids if eos < steps.shape[1]]]
        return float(steps[range(len(tokens)), tokens].sum() + np.logaddexp.reduce(ends))

    totals = np.array([np.logaddexp.reduce(list(map(likelihood, each))) for each in spellings.values()])
    return dict(zip(members.values(), np.exp(_logarithms(totals)).tolist(), strict=True))


def _members(labels: Any) -> dict[str, Any]:
    members = labels_of(labels)
    if members is None and isinstance(labels, Iterable) and not isinstance(labels, str):
        texts = list(labels)
        members = {text: text for text in texts} if all(isinstance(text, str) for text in texts) else None
    if not members:
        raise UsageError(
            f"Expected some labels; got {excerpt(labels)}",
            remedy="Pass a list of strings, a Literal or an Enum",
        )
    return members


def _spellings(runtime: Runtime, label: str, leads: list[str]) -> list[list[int]]:
    found = [_encoded(runtime, lead + checked_text(label, "label")) for lead in leads]
    if spellings := [tokens for tokens in found if tokens is not None]:
        return spellings
    raise UsageError(f"The model's tokens cannot spell the label {label!r}", remedy="Word it in another way")


def _encoded(runtime: Runtime, text: str) -> list[int] | None:
    """The tokenizer's tokens for exactly this text. It may put a space before a text that stands alone."""
    for before in "", "\n":
        ids = runtime.encode(before + text)
        for start in range(min(len(ids), 2) + 1):
            if spell(runtime.vocabulary, ids[start:]) == text.encode():
                return ids[start:]
    return None


def _logarithms(logits: Any) -> NDArray[np.float64]:
    scores = score_array(logits)
    shifted: NDArray[np.float64] = scores - scores.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted
