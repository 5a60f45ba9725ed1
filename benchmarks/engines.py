"""Each engine behind the same few calls, on the same tokens and with its default options."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from inputs import TEKKEN_FILE, Line, tekken

BATCH = 32


class Tokens(NamedTuple):
    """The vocabulary as plain data, which is quick to send to a new process."""

    size: int
    eos: int
    text: dict[int, bytes]  # The others are special.
    splitter: str  # The regex with which the tokenizer splits text.

    @classmethod
    def of_tekken(cls) -> Tokens:
        tokenizer = tekken()
        ids = range(tokenizer.num_special_tokens, tokenizer.n_words)
        text = {token: tokenizer.id_to_byte_piece(token) for token in ids}
        splitter = json.loads(TEKKEN_FILE.read_bytes())["config"]["pattern"]
        return cls(tokenizer.n_words, tokenizer.eos_id, text, splitter)


class Step(NamedTuple):
    """An engine's own two calls, so that none pays for a wrapper."""

    fill: Callable[..., object]
    fill_arguments: tuple[Any, ...]
    advance: Callable[[int], bool]


class Engine:
    refusals: tuple[type[Exception], ...] = (ValueError,)  # How it declines a source or a token.
    stores = False

    def __init__(self, tokens: Tokens, folder: Path) -> None:
        self.folder = folder
        self.bitmask = np.full((BATCH, tokens.size // 32), -1, np.int32)
        self.prepare(tokens)

    def prepare(self, tokens: Tokens) -> None:
        raise NotImplementedError

    def compile(self, line: Line) -> Any:
        raise NotImplementedError

    def start(self, compiled: Any, row: int) -> Step:
        """A new generation, whose masks go to this row of the bitmask."""
        raise NotImplementedError

    def save(self, key: str, compiled: Any) -> None:
        """Keep it for `load`, unless `compile` has."""

    def load(self, key: str, line: Line) -> Any:
        raise NotImplementedError

    def finish(self) -> None:
        """Do what it has put off until its process exits."""


class Tokendex(Engine):
    stores = True

    def prepare(self, tokens: Tokens) -> None:
        import tokendex

        self.refusals = (tokendex.TokendexError,)
        self.vocabulary = tokendex.Vocabulary.from_tokenizer(TEKKEN_FILE)
        self.cache = tokendex.IndexCache(self.folder)

    def compile(self, line: Line) -> Any:
        match line.kind:
            case "schema":
                return self.cache.get_json_index(line.source, self.vocabulary)
            case "regex":
                return self.cache.get_index(line.source, self.vocabulary)
            case "grammar":
                return self.cache.get_grammar_index(line.source, self.vocabulary, syntax=line.syntax)
        return self.cache.get_structure_index(line.source, self.vocabulary)

    def start(self, compiled: Any, row: int) -> Step:
        matcher = compiled.matcher()
        return Step(matcher.fill_bitmask, (self.bitmask[row],), matcher.advance)

    def load(self, key: str, line: Line) -> Any:
        misses, index = self.cache.stats.misses, self.compile(line)
        if self.cache.stats.misses > misses:
            raise RuntimeError(f"{line.name} should have been in the cache.")
        return index

    def finish(self) -> None:
        del self.cache

    @staticmethod
    def warm(folder: Path, lines: Sequence[Line]) -> None:
        """Run `tokendex warm` on a manifest of the lines."""
        with tempfile.TemporaryDirectory() as scratch:
            entries = [f"tokenizers = [{json.dumps(str(TEKKEN_FILE), ensure_ascii=False)}]"]
            for number, line in enumerate(lines):
                value = line.source
                if line.kind != "regex":
                    value = f"{number}.{line.syntax if line.kind == 'grammar' else 'json'}"
                    Path(scratch, value).write_bytes(line.source.encode())
                entries.append(f"{line.kind}.{number} = {json.dumps(value, ensure_ascii=False)}")
            manifest = Path(scratch, "tokendex.toml")
            manifest.write_text("\n".join(entries), encoding="utf-8")
            command = [sys.executable, "-m", "tokendex", "warm", str(manifest), "--cache-dir", str(folder)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


class LLGuidance(Engine):
    def prepare(self, tokens: Tokens) -> None:
        import llguidance

        self.api = llguidance
        self.places = [(row.ctypes.data, row.nbytes) for row in self.bitmask]
        self.vocabulary = llguidance.LLTokenizer.from_tiktoken(
            encoder={data: token for token, data in tokens.text.items()},
            special_tokens={f"<{token}>": token for token in range(tokens.size) if token not in tokens.text},
            pattern=tokens.splitter,
            eos_token=tokens.eos,
            n_vocab=tokens.size,
        )

    def compile(self, line: Line) -> Any:
        matcher = self.api.LLMatcher(self.vocabulary, self._grammar(line), log_level=0)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return matcher

    def _grammar(self, line: Line) -> Any:
        if line.kind == "schema":
            return self.api.LLMatcher.grammar_from_json_schema(line.source)
        try:
            if line.kind != "structure":
                return self.api.grammar_from("regex" if line.kind == "regex" else line.syntax, line.source)
            # Of the structures, it has only triggered tags around schemas.
            turn = json.loads(line.source)["format"]
            tags = [
                self.api.StructTag(
                    trigger=next(filter(tag["begin"].startswith, turn["triggers"])),
                    begin=tag["begin"],
                    grammar=tag["content"]["json_schema"],
                    end=tag["end"],
                )
                for tag in turn["tags"]
            ]
            return self.api.StructTag.to_grammar(tags, assume_special=False)
        except Exception as error:  # Its converters have no one error.
            raise ValueError(line.name) from error

    def start(self, compiled: Any, row: int) -> Step:
        return Step(compiled.unsafe_compute_mask_ptr, self.places[row], compiled.consume_token)


class XGrammar(Engine):
    refusals = (RuntimeError, ValueError)

    def prepare(self, tokens: Tokens) -> None:
        import torch
        import xgrammar

        every_token = [tokens.text.get(token, b"") for token in range(tokens.size)]
        compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo(every_token, stop_token_ids=[tokens.eos]))
        self.matcher, self.tensor = xgrammar.GrammarMatcher, torch.from_numpy(self.bitmask)
        self.compilers = {
            "schema": compiler.compile_json_schema,
            "regex": compiler.compile_regex,
            "structure": compiler.compile_structural_tag,
            "gbnf": compiler.compile_grammar,
            "lark": compiler.compile_lark,
        }

    def compile(self, line: Line) -> Any:
        return self.compilers[line.syntax if line.kind == "grammar" else line.kind](line.source)

    def start(self, compiled: Any, row: int) -> Step:
        matcher = self.matcher(compiled)
        return Step(matcher.fill_next_token_bitmask, (self.tensor, row), matcher.accept_token)


class GLRMask(Engine):
    stores = True

    def prepare(self, tokens: Tokens) -> None:
        import glrmask

        self.api, self.vocabulary = glrmask, glrmask.Vocab.from_id_to_bytes(tokens.text)

    def compile(self, line: Line) -> Any:
        if line.kind == "schema":
            grammar = self.api.Grammar.from_json_schema(line.source)
        elif line.kind == "regex":
            escaped = line.source.replace("/", r"\/")
            grammar = self.api.Grammar.from_lark(f"start: ALL\nALL: /{escaped}/")
        elif line.kind == "grammar" and line.syntax == "lark":
            grammar = self.api.Grammar.from_lark(line.source)
        else:
            raise ValueError("GLRMask reads neither GBNF nor structures.")
        return grammar.compile(self.vocabulary)

    def start(self, compiled: Any, row: int) -> Step:
        state = compiled.start()
        return Step(state.fill_mask, (self.bitmask[row],), state.commit_token)

    def save(self, key: str, compiled: Any) -> None:
        (self.folder / key).write_bytes(compiled.save())

    def load(self, key: str, line: Line) -> Any:
        return self.api.Constraint.load((self.folder / key).read_bytes(), self.vocabulary)


ENGINES: dict[str, type[Engine]] = {
    "tokendex": Tokendex,
    "llguidance": LLGuidance,
    "XGrammar": XGrammar,
    "GLRMask": GLRMask,
}
