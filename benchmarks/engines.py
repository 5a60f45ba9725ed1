"""Each engine behind the same few calls, on the same tokens.

`start(compiled)` gives the engine's own two calls of a step, bound once, so that none pays for a wrapper:
`fill(*arguments)` writes the mask and `advance(token)` takes a token.
"""

import numpy as np


class Engine:
    stores = False

    def __init__(self, tokens, special, eos, splitter, folder):
        self.splitter = splitter  # The regex with which the tokenizer splits text.
        self.tokens, self.special, self.eos, self.folder = tokens, special, eos, folder
        self.text = dict(list(enumerate(tokens))[special:])
        self.mask = np.zeros(len(tokens) // 32, np.int32)
        self.prepare()

    def first_mask(self, compiled):
        fill, arguments, _ = self.start(compiled)
        fill(*arguments)

    def walk(self, compiled, tokens):
        fill, arguments, advance = self.start(compiled)
        for token in tokens:
            fill(*arguments)
            advance(token)

    def allows_all(self, compiled, tokens):
        fill, arguments, advance = self.start(compiled)
        for token in tokens:
            fill(*arguments)
            if not self.mask[token >> 5] >> (token & 31) & 1:
                return False
            advance(token)
        return True


class Tokendex(Engine):
    stores = True

    def prepare(self):
        import tokendex

        self.vocabulary = tokendex.Vocabulary(self.tokens, self.eos, range(self.special))
        self.cache, self.compile_index = tokendex.IndexCache(self.folder), tokendex.compile_index

    def compile(self, regex):
        return self.compile_index(regex, self.vocabulary)

    def store(self, name, regex, index):
        before = set(self.folder.rglob("*.index"))
        self.load(name, regex)
        (entry,) = set(self.folder.rglob("*.index")) - before
        return entry.stat().st_size

    def load(self, name, regex):
        return self.cache.get_index(regex, self.vocabulary)

    def start(self, index):
        matcher = index.matcher()
        return matcher.fill_bitmask, (self.mask,), matcher.advance


class GLRMask(Engine):
    stores = True

    def prepare(self):
        import glrmask

        self.glrmask, self.vocabulary = glrmask, glrmask.Vocab.from_id_to_bytes(self.text)

    def compile(self, regex):
        escaped = regex.replace("/", r"\/")
        return self.glrmask.Grammar.from_lark(f"start: ALL\nALL: /{escaped}/").compile(self.vocabulary)

    def store(self, name, regex, constraint):
        return (self.folder / name).write_bytes(constraint.save())

    def load(self, name, regex):
        return self.glrmask.Constraint.load((self.folder / name).read_bytes(), self.vocabulary)

    def start(self, constraint):
        state = constraint.start()
        return state.fill_mask, (self.mask,), state.commit_token


class LLGuidance(Engine):
    def prepare(self):
        import llguidance

        self.matcher, self.place = llguidance.LLMatcher, (self.mask.ctypes.data, self.mask.nbytes)
        self.vocabulary = llguidance.LLTokenizer.from_tiktoken(
            encoder={data: token for token, data in self.text.items()},
            special_tokens={f"<{token}>": token for token in range(self.special)},
            pattern=self.splitter,
            eos_token=self.eos,
            n_vocab=len(self.tokens),
        )

    def compile(self, regex):
        return self.matcher(self.vocabulary, self.matcher.grammar_from_regex(regex))

    def start(self, matcher):
        matcher.reset()
        return matcher.unsafe_compute_mask_ptr, self.place, matcher.consume_token


class OutlinesCore(Engine):
    def prepare(self):
        import outlines_core

        self.outlines = outlines_core
        self.vocabulary = outlines_core.Vocabulary(self.eos, {data: [t] for t, data in self.text.items()})

    def compile(self, regex):
        return self.outlines.Index(regex, self.vocabulary)

    def start(self, index):
        guide = self.outlines.Guide(index)
        place = self.mask.ctypes.data, len(self.mask), self.mask.itemsize
        return guide.write_mask_into, place, lambda token: guide.advance(token, return_tokens=False)


class XGrammar(Engine):
    def prepare(self):
        import torch
        import xgrammar

        info = xgrammar.TokenizerInfo(
            [b""] * self.special + list(self.text.values()), stop_token_ids=self.eos
        )
        self.xgrammar, self.rows = xgrammar, torch.from_numpy(self.mask[None])
        self.compile = xgrammar.GrammarCompiler(info, cache_enabled=False).compile_regex

    def start(self, grammar):
        matcher = self.xgrammar.GrammarMatcher(grammar)
        return matcher.fill_next_token_bitmask, (self.rows,), matcher.accept_token


ENGINES = {
    "tokendex": Tokendex,
    "GLRMask": GLRMask,
    "llguidance": LLGuidance,
    "XGrammar": XGrammar,
    "outlines-core": OutlinesCore,
}
