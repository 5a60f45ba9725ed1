"""Picking a token as `generate` does: with its processors, in its order, where the logits lie."""

from __future__ import annotations

from typing import Any

import torch
import transformers

from tokendex.generation.masking import masked
from tokendex.generation.masks import Mask
from tokendex.generation.runtimes.base import Picker, SamplingSettings

_DEFAULT_TOP_K = 50  # That of `generate`, where a configuration has none.


def torch_picker(
    config: Any, settings: SamplingSettings, seed: int | None, prompt_length: int, device: torch.device
) -> Picker:
    """With no seed, it draws from torch's own generator."""
    processors = [*_configured_processors(config, settings, prompt_length, device), *settings.processors]
    warpers = _warpers(config, settings, device)
    random = None if seed is None or warpers is None else torch.Generator(device).manual_seed(seed)

    @torch.inference_mode()
    def pick(sequence: list[int], logits: torch.Tensor, mask: Mask | None) -> torch.Tensor:
        scores = logits[None].to(device, torch.float32)
        ids = torch.tensor([sequence], device=device) if processors else None
        for processor in processors:
            scores = processor(ids, scores)
        if mask is not None:
            scores = masked(scores, [mask], overwrite=not processors)  # A processor may keep what it returns.
        if warpers is None:
            return scores.argmax(dim=1)
        for warper in warpers:
            scores = warper(ids, scores)
        return torch.multinomial(scores.softmax(dim=1), 1, generator=random)[0]

    return pick


def _configured_processors(
    config: Any, settings: SamplingSettings, prompt_length: int, device: torch.device
) -> list[Any]:
    """Not those that force an answer's length, which would close it or draw it out."""
    made: list[Any] = []
    if config.sequence_bias:
        made.append(transformers.SequenceBiasLogitsProcessor(config.sequence_bias))
    if (penalty := settings.repetition_penalty or config.repetition_penalty or 1) != 1:
        made.append(transformers.RepetitionPenaltyLogitsProcessor(float(penalty)))
    if config.no_repeat_ngram_size:
        made.append(transformers.NoRepeatNGramLogitsProcessor(config.no_repeat_ngram_size))
    if config.bad_words_ids:
        made.append(transformers.NoBadWordsLogitsProcessor(config.bad_words_ids, config.eos_token_id))
    if config.remove_invalid_values:
        made.append(transformers.InfNanRemoveLogitsProcessor())
    if config.suppress_tokens:
        made.append(transformers.SuppressTokensLogitsProcessor(config.suppress_tokens, str(device)))
    if first := config.begin_suppress_tokens:
        made.append(transformers.SuppressTokensAtBeginLogitsProcessor(first, prompt_length, str(device)))
    return made


def _warpers(config: Any, settings: SamplingSettings, device: torch.device) -> list[Any] | None:
    """None for greedy search. To pass a sampling setting is to ask for sampling."""
    given = settings._asdict()

    def value(name: str, default: float) -> Any:
        return next(
            each for each in (given.get(name), getattr(config, name, None), default) if each is not None
        )

    is_asked = any(given[name] is not None for name in ("temperature", "top_k", "top_p", "min_p"))
    if not (is_asked or config.do_sample) or not (temperature := value("temperature", 1)):
        return None
    made: list[Any] = []
    if temperature != 1:
        made.append(transformers.TemperatureLogitsWarper(float(temperature)))
    if top_h := value("top_h", 0):
        made.append(transformers.TopHLogitsWarper(top_h))
    if top_k := value("top_k", _DEFAULT_TOP_K):
        made.append(transformers.TopKLogitsWarper(top_k))
    if (top_p := value("top_p", 1)) < 1:
        made.append(transformers.TopPLogitsWarper(top_p))
    if min_p := value("min_p", 0):
        made.append(transformers.MinPLogitsWarper(min_p))
    if (mass := value("typical_p", 1)) < 1:
        made.append(transformers.TypicalLogitsWarper(mass))
    if 0 < (epsilon := value("epsilon_cutoff", 0)) < 1:
        made.append(transformers.EpsilonLogitsWarper(epsilon))
    if 0 < (eta := value("eta_cutoff", 0)) < 1:
        made.append(transformers.EtaLogitsWarper(eta, device=str(device)))
    return made
