"""Steps that could grow with the answer or the pattern, each over the same steps where they cannot.

Exits with 1 if a ratio is over its target.
A step is a mask and an advance, on a text that the index has not met.
"""

import argparse
import itertools
import json
import random
import string
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from figures import number, table
from inputs import WARM_UP, encode, tekken

from tokendex import Vocabulary, compile_grammar_index, compile_index, compile_json_index

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
ITEMS_TIMED = 100


class Case(NamedTuple):
    name: str
    target: float
    measure: Callable[[], tuple[float, float]]  # The µs of a step at the small size, and at the large.


def mean_step(matcher, tokens, also=None):
    """In µs. It moves the matcher on."""
    row, start = np.empty(tekken().n_words // 32, np.int32), time.thread_time()
    for token in tokens:
        matcher.fill_bitmask(row)
        if not matcher.advance(token):
            sys.exit("A token of a valid text was refused.")
        if also:
            also(matcher, token)
    return (time.thread_time() - start) / len(tokens) * 1e6


def roll_back(matcher, token):
    matcher.rollback(1)
    matcher.advance(token)


def check_draft(matcher, token):
    earlier = matcher.copy()
    earlier.rollback(1)
    earlier.fill_bitmasks([token], np.empty((2, tekken().n_words // 32), np.int32))


def array(item, **more):
    return {"type": "array", "items": item, **more}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


class Cases:
    """`size` is that of a long answer, in items."""

    def __init__(self, vocabulary, size):
        self.vocabulary, self.size, self.rng = vocabulary, size, random.Random(0)
        pieces = (vocabulary.decode([token]) for token in range(1000, 60_000))
        self.words = sorted(
            {piece.strip() for piece in pieces if piece.isascii() and piece.strip().isalpha()}
        )

    def compile(self, pattern, **options):
        if isinstance(pattern, dict):
            return compile_json_index(pattern, self.vocabulary, **options)
        return (compile_grammar_index if "::=" in pattern else compile_index)(pattern, self.vocabulary)

    def prose(self, count):
        return " ".join(self.rng.choices(self.words, k=count)).lower()

    def distinct(self, make=lambda word: word):
        return [make(word) for word in self.rng.sample(self.words, self.size)]

    def under_budget(self, pattern, budget, make_text):
        """The index has served another text with and without the budget. Each run has a text of its own."""
        index = self.compile(pattern)
        times = [
            [mean_step(index.matcher(each), encode(make_text())[: budget // 3]) for each in (None, budget)]
            for _ in range(4)
        ]
        return tuple(np.min(times[1:], axis=0))

    def along(self, index, opener, parts, separator=", ", also=None):
        """After a hundredth of the parts, and at their end. Each step on the way is taken too."""
        matcher, early, times = index.matcher(), max(len(parts) // 100, 2), []
        timed = min(ITEMS_TIMED, len(parts) // 4)
        bounds = 0, early, early + timed, len(parts) - timed, len(parts)
        for first, stop in itertools.pairwise(bounds):
            text = (separator if first else opener) + separator.join(parts[first:stop])
            times.append(mean_step(matcher, encode(text), also))
        return times[1], times[3]

    def distinct_items(self, item, values, **more):
        index = self.compile(array(item, uniqueItems=True, **more))
        return self.along(index, "[", [json.dumps(value, ensure_ascii=False) for value in values])

    def used_up(self, values, item=None, **more):
        values = list(values)
        item = item or {"enum": sorted(values)}
        return self.distinct_items(item, self.rng.sample(values, len(values)), **more)

    def members(self, schema, keys, **options):
        return self.along(self.compile(schema, **options), "{", [f'"{key}": 1' for key in keys])

    def optional_properties(self):
        def step(count):
            keys = self.rng.sample(self.words, count)
            index = self.compile(
                {"type": "object", "properties": dict.fromkeys(keys, INTEGER)}, key_order="any"
            )
            texts = [json.dumps(dict.fromkeys(self.rng.sample(keys[:20], 20), 1)) for _ in range(4)]
            return min(mean_step(index.matcher(), encode(text)) for text in texts)

        return step(max(self.size // 100, 20)), step(max(self.size // 10, 20))

    def budgets(self):
        def text():
            return json.dumps(self.prose(330))

        def people():
            return json.dumps([{"name": self.prose(2), "occupation": self.prose(3)} for _ in range(60)])

        def members():
            return json.dumps(dict.fromkeys(self.rng.sample(self.words, 150), "yes"))

        long, person = STRING | {"minLength": 2000}, record(name=STRING, occupation=STRING)
        tags = array(STRING, uniqueItems=True, minItems=3)
        many_keys = {"type": "object", "additionalProperties": STRING, "minProperties": 150}
        for name, target, pattern, make_text in [
            ("minLength 2,000", 3, long, text),
            ("the same with a pattern", 3, long | {"pattern": "^[a-z][a-z ]*$"}, text),
            ("two of them", 3, record(a=long, b=long), lambda: '{"a": ' + text()),
            ("one beside distinct items", 3, record(a=long, b=tags), lambda: '{"a": ' + text()),
            ("minItems 60 of objects", 3, array(person, minItems=60), people),
            ("minProperties 150", 3, many_keys, members),
            ("[^\\n]{2000,3000}", 3, "[^\\n]{2000,3000}", lambda: self.prose(330)),
            ("(?:[a-z]+ ){600}", 3, "(?:[a-z]+ ){600}", lambda: self.prose(330)),
        ]:
            measure = lambda each=(pattern, 1024, make_text): self.under_budget(*each)  # noqa: E731
            yield Case(f"{name}: no budget, and 1,024", target, measure)

    def distinct_values(self):
        size, words, items = self.size, self.distinct, self.distinct_items
        cyrillic = str.maketrans(string.ascii_letters, "".join(map(chr, range(0x410, 0x410 + 52))))
        prefix = "https://example.com/catalogue/products/by-name/"
        few = self.rng.sample(range(10 * size), size)
        unique = array(STRING, uniqueItems=True)
        keyed = {"type": "object", "additionalProperties": INTEGER, "minProperties": 2}
        for name, target, measure in [
            ("distinct strings", 2, lambda: items(STRING, words())),
            ("with a maxLength", 2, lambda: items(STRING | {"maxLength": 40}, words())),
            ("with a long shared prefix", 2, lambda: items(STRING, words(prefix.__add__))),
            ("distinct integers", 2, lambda: items(INTEGER, few)),
            ("distinct objects", 2, lambda: items(record(name=STRING), words(lambda word: {"name": word}))),
            ("distinct arrays", 2, lambda: items(array(STRING), words(lambda word: [word, "a"]))),
            ("of distinct items", 2, lambda: items(unique, words(lambda word: ["1", word]))),
            ("distinct keys", 2, lambda: self.members(keyed, words())),
            ("an enum, until it is used up", 5, lambda: self.used_up(words())),
            ("one in Cyrillic", 5, lambda: self.used_up(words(lambda word: word.translate(cyrillic)))),
            ("one of integers", 5, lambda: self.used_up(few)),
            (
                "a range of integers",
                5,
                lambda: self.used_up(range(size), INTEGER | {"minimum": 0, "maximum": size - 1}),
            ),
        ]:
            yield Case(f"{name}: early, and after {size:,}", target, measure)

    def long_answers(self):
        def terms(grammar, separator):
            return self.along(self.compile(grammar), "", self.distinct(str.lower), separator)

        def strings(also):
            index = self.compile(array(STRING, uniqueItems=True))
            return self.along(index, "[", self.distinct(json.dumps)[: self.size // 5], also=also)

        right = 'root ::= word (" + " root)?\nword ::= [a-z]+'
        either = 'root ::= (word " "?)*\nword ::= [a-z]+ | [a-z]+ " " [a-z]+ | "(" root ")"'
        late = f"early, and after {self.size:,}"
        yield Case(f"a right-recursive grammar: {late}", 2, lambda: terms(right, " + "))
        yield Case(f"an ambiguous list: {late}", 2, lambda: terms(either, " "))
        sooner = f"early, and after {self.size // 5:,}"
        yield Case(f"with a rollback, among distinct strings: {sooner}", 2, lambda: strings(roll_back))
        yield Case(f"with a draft's masks, among them: {sooner}", 2, lambda: strings(check_draft))
        yield Case("optional properties in any order: ten times as many", 5, self.optional_properties)

    def __iter__(self):
        return itertools.chain(self.budgets(), self.distinct_values(), self.long_answers())


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="measure only the cases whose names hold one of these")
    parser.add_argument("--size", type=int, default=10_000, help="the items of a long answer")
    options = parser.parse_args(arguments)
    vocabulary = Vocabulary.from_tokenizer(tekken())
    mean_step(compile_index(WARM_UP, vocabulary).matcher(), encode("a b, 1"))
    rows, is_met = [], True
    for name, target, measure in Cases(vocabulary, options.size):
        if any(part in name for part in options.names or [""]):
            small, large = measure()
            figures = {"µs": number(small), "then": number(large), "ratio": number(large / small)}
            rows.append({"a step": name, **figures, "target": target})
            is_met &= large / small <= target
    if not rows:
        parser.error("No case has such a name.")
    print(table(rows))
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
