"""Toy vocabularies, and slow and plain ways to work out what an index should say."""

import functools

from tokendex import Vocabulary, compile_index
from tokendex.index import engine_of
from tokendex.tokenizers import token_table

BYTE_EOS = 256
BYTES = Vocabulary([bytes([byte]) for byte in range(256)] + [b"<eos>"], BYTE_EOS)


def toy(*tokens):
    """The tokens in order, and then EOS."""
    return Vocabulary([t.encode() if isinstance(t, str) else t for t in tokens] + [b"<eos>"], len(tokens))


def walk(index, tokens, state=None):
    state = index.initial_state if state is None else state
    for token in tokens:
        state = index.next_state(state, token)
        if state is None:
            break
    return state


def accepts(index, text):
    """Whether an index over BYTES accepts the text."""
    data = text.encode("utf-8", "surrogatepass") if isinstance(text, str) else text
    return walk(index, [*data, BYTE_EOS]) is not None


@functools.cache
def text_tokens(vocabulary):
    special = set(token_table(vocabulary).special.tolist())
    return {
        t: text
        for t in range(len(vocabulary))
        if t not in special and (text := token_table(vocabulary).spelling(t))
    }


class NaiveIndex:
    """Tries every token, a byte at a time, on an index over BYTES. That one is checked against `re`."""

    def __init__(self, pattern, vocabulary, compile=compile_index):
        self.bytes, self.vocabulary = compile(pattern, BYTES), vocabulary
        self.moves = functools.cache(self._moves)
        self.row = functools.cache(lambda state: [self.bytes.next_state(state, byte) for byte in range(256)])
        self.singles = sorted({data[0] for data in text_tokens(vocabulary).values() if len(data) == 1})
        self.is_live = functools.cache(self._is_live)

    def _moves(self, start):
        found = {}
        for token, data in text_tokens(self.vocabulary).items():
            state = start
            for byte in data:
                state = self.row(state)[byte]
                if state is None:
                    break
            else:
                found[token] = state
        return found

    def _search(self, state, following):
        seen, frontier, steps = {state}, {state}, 1
        while frontier:
            if any(map(self.bytes.is_accepting, frontier)):
                return steps
            frontier = {end for state in frontier for end in following(state)} - seen - {None}
            seen |= frontier
            steps += 1
        return None

    def least_tokens(self, state):
        """EOS included. None if no tokens finish a match."""
        return self._search(state, lambda state: self.moves(state).values())

    def _is_live(self, start):
        """The index may hint at a short way to the end. Whether there is a way is then seen here."""
        state = start
        for _ in range(200):
            if self.bytes.is_accepting(state):
                return True
            if not (ends := {self.row(state)[byte] for byte in self.singles} - {None}):
                break
            state = min(sorted(ends), key=lambda end: engine_of(self.bytes).least_tokens(end))
        return bool(self.least_tokens(start))

    def allowed(self, state):
        tokens = [token for token, end in self.moves(state).items() if self.is_live(end)]
        return sorted(tokens + list(self.vocabulary.eos_token_ids) * self.bytes.is_accepting(state))

    def paired_states(self, index):
        """Each state of the index that tokens reach, with ours."""
        pairs = [(index.initial_state, self.bytes.initial_state)]
        seen = set(pairs)
        for theirs, ours in pairs:
            yield theirs, ours
            for token, end in self.moves(ours).items():
                if self.is_live(end) and (pair := (index.next_state(theirs, token), end)) not in seen:
                    seen.add(pair)
                    pairs.append(pair)


def random_pattern(rng, atoms, depth, *, assertions=()):
    def part():
        return random_pattern(rng, atoms, depth - 1, assertions=assertions)

    roll = rng.random()
    if depth == 0 or roll < 0.1:
        return rng.choice([*atoms, *assertions])
    if roll < 0.45:
        return "".join(part() for _ in range(rng.randint(2, 3)))
    if roll < 0.6:
        return f"(?:{part()}|{part()})"
    if roll < 0.85 or not assertions:
        return f"(?:{part()})" + rng.choice(["*", "+", "?", "*?", "{2}", "{0,3}", "{2,4}", "{2,}", "{1,5}"])
    return f"(?{rng.choice('=!')}{part()})"
