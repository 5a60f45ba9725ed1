"""The tokens that a structure names by id or by text. Other tokens that spell the same text do not match."""

from collections.abc import Iterable

from tokendex.frontends.expression import Builder, Expr, SpecialTokens
from tokendex.frontends.tags.fields import Value

_WORK_OF_SEARCH = 300  # It reads the whole vocabulary.


class Tokens:
    def __init__(self, builder: Builder, specials: SpecialTokens) -> None:
        self._builder, self._specials = builder, specials
        self._by_text: dict[str, list[int]] = {}

    def ids(self, name: Value) -> list[int]:
        """One id, or those of all tokens that have the text."""
        specials = self._specials
        if type(name.raw) is int:
            if not 0 <= name.raw < specials.size:
                remedy = (
                    f"Use an id from 0 to {specials.size - 1}, or the tokenizer that the structure is for"
                )
                name.fail(f"names the token {name.raw}, which the tokenizer lacks", remedy)
            return [name.raw]
        if type(name.raw) is not str:
            name.expect("a token's id or its text")
        if name.raw not in self._by_text:
            self._builder.spend(_WORK_OF_SEARCH)
            self._by_text[name.raw] = specials.named(name.raw) or specials.ordinary(name.raw)
        if not self._by_text[name.raw]:
            name.fail(
                f"names the token {name.raw!r:.80}, which the tokenizer lacks", "Use a const_string for text"
            )
        return self._by_text[name.raw]

    def all_ids(self, names: Value) -> list[int]:
        return [token for name in names.items() for token in self.ids(name)]

    def any_of(self, ids: Iterable[int]) -> Expr:
        builder, special = self._builder, self._specials.ids
        return builder.choice(
            [builder.special(id) if id in special else builder.tokens(id, id) for id in ids]
        )

    def texts(self, ids: Iterable[int], place: Value) -> list[str]:
        """What free text must not spell, so that it holds none of these tokens."""
        texts = {token: self._specials.text_of(token) for token in ids}
        for token, text in texts.items():
            if not text and token not in self._specials.ids:
                cause = f"ends free text at the token {token}, which is not whole characters"
                place.fail(cause, "Use a token that is, or any_tokens")
        return [text for text in texts.values() if text]
