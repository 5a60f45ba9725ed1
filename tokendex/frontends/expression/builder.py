"""Hash-consed expressions over symbols, which the core holds. Equal expressions are equal integers."""

from collections.abc import Callable, Hashable

from tokendex import _core
from tokendex.frontends.expression.charsets import CHARACTERS, quoted
from tokendex.frontends.expression.limits import DEFAULT_LIMITS, REGEX_WORK, Limits, checked_limits

Expr = int

NOTHING, EMPTY, ANY_SYMBOL, ANYTHING = range(4)

_QUOTED_CHARACTERS = quoted(CHARACTERS)


class Builder(_core.Builder):
    """The expressions of one compile, and the account of its work."""

    def __init__(self, limits: Limits | None = None, default_work: int = REGEX_WORK) -> None:
        limits = DEFAULT_LIMITS if limits is None else checked_limits(limits)
        super().__init__(min(limits.max_work or default_work, 2**62), limits.max_states)
        self._paid: set[Hashable] = set()

    def spend_once(self, task: Hashable, work: int) -> None:
        """For a result that the process keeps. Each compile pays, so none depends on those before it."""
        if task not in self._paid:
            self._paid.add(task)
            self.spend(work)

    def any_character(self, plane: int = 0) -> Expr:
        """The plane is 0, or QUOTED for a character of a JSON string."""
        return self.chars(_QUOTED_CHARACTERS if plane else CHARACTERS)

    def any_text(self, plane: int = 0) -> Expr:
        return self.repeat(self.any_character(plane), 0, None)


class Template:
    """An expression with no rule that is worked out once, and then copied into each compile that needs it.

    A compile pays only for its copy, so none depends on those before it.
    """

    def __init__(self, build: Callable[[Builder], Expr]) -> None:
        scratch, self._builder = Builder(), Builder()
        self._root = self._builder.copy(scratch, build(scratch))

    def copy_into(self, builder: Builder) -> Expr:
        return builder.copy(self._builder, self._root)
