"""The ways to get an answer from one model. Each takes a prompt's ids and the most tokens to write."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

from tokendex import Generator

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LOOKED_UP = 10
Writer = Callable[[list[int], int], Any]


class Model:
    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)

    def ids(self, chat: list[dict[str, str]]) -> list[int]:
        return self.tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)

    def peers(self, schema: dict[str, Any]) -> dict[str, Writer]:
        peers: dict[str, Writer] = {"prompt lookup": self.looking_up}
        if find_spec("xgrammar"):
            import xgrammar
            from xgrammar.contrib.hf import LogitsProcessor

            compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(self.tokenizer))
            grammar = compiler.compile_json_schema(json.dumps(schema))
            peers["XGrammar"] = lambda prompt, most: self.processed(prompt, most, LogitsProcessor(grammar))
        if find_spec("guidance"):
            peers["Guidance"] = self.guided(schema)
        return peers

    def guided(self, schema: dict[str, Any]) -> Writer:
        """By its defaults, which put JSON on one line. That is fewer tokens than the others write."""
        import guidance

        model = self.for_guidance(guidance.models)

        def write(prompt: list[int], most: int) -> Any:
            engine = model.engine
            engine._cached_token_ids, engine._cached_logits, engine._past_key_values = [], None, None
            answer = guidance.json("answer", schema=schema, temperature=0, max_tokens=most)
            return (model + self.tokenizer.decode(prompt) + answer)["answer"]

        return write


class TransformersModel(Model):
    def __init__(self, dtype: str, device: str, threads: int) -> None:
        import torch
        from transformers import AutoModelForCausalLM

        super().__init__()
        torch.set_num_threads(threads)
        self.label = f"transformers, {dtype}" + f", {device}" * (device != "cpu")
        self.model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype).to(device)
        self.generate = Generator(self.model, self.tokenizer)

    def free(self, prompt: list[int], most: int) -> Any:
        return self._run(prompt, most, min_new_tokens=most)

    def looking_up(self, prompt: list[int], most: int) -> Any:
        return self._run(prompt, most, min_new_tokens=most, prompt_lookup_num_tokens=LOOKED_UP)

    def processed(self, prompt: list[int], most: int, processor: Any) -> Any:
        return self._run(prompt, most, logits_processor=[processor])

    def for_guidance(self, models: Any) -> Any:
        return models.Transformers(self.model, self.tokenizer, echo=False, enable_monitoring=False)

    def _run(self, prompt: list[int], most: int, **settings: Any) -> Any:
        import torch

        ids = torch.tensor([prompt], device=self.model.device)
        mask = torch.ones_like(ids)
        return self.model.generate(
            ids, attention_mask=mask, do_sample=False, max_new_tokens=most, **settings
        ).tolist()


class LlamaModel(Model):
    def __init__(self, path: Path, threads: int) -> None:
        from llama_cpp import Llama
        from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

        super().__init__()
        self.label = "llama.cpp"
        options = {"n_ctx": 512, "n_threads": threads, "n_threads_batch": threads, "verbose": False}
        self.llama = Llama(str(path), **options)
        look_up = LlamaPromptLookupDecoding(num_pred_tokens=LOOKED_UP)
        self.drafting = Llama(str(path), draft_model=look_up, logits_all=True, **options)
        self.generate = Generator(self.llama)

    def free(self, prompt: list[int], most: int) -> Any:
        return list(self._tokens(self.llama, prompt, most))

    def looking_up(self, prompt: list[int], most: int) -> Any:
        return list(self._tokens(self.drafting, prompt, most))

    def processed(self, prompt: list[int], most: int, processor: Any) -> Any:
        import torch

        def on_arrays(ids: Any, scores: Any) -> Any:
            return processor(torch.tensor(ids)[None], torch.tensor(scores)[None])[0].numpy()

        tokens = self._tokens(self.llama, prompt, most, logits_processor=[on_arrays])
        return list(itertools.takewhile(lambda token: token != self.llama.token_eos(), tokens))

    def for_guidance(self, models: Any) -> Any:
        return models.LlamaCpp(self.llama, echo=False, enable_monitoring=False)

    def _tokens(self, llama: Any, prompt: list[int], most: int, **settings: Any) -> Any:
        llama.reset()
        return itertools.islice(llama.generate(prompt, temp=0, **settings), most)
