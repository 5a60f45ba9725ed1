"""An expression that is worked out once, and then copied into each compile that needs it."""

from collections.abc import Callable

from tokendex.frontends.expression.builder import Builder, Expr


class Template:
    """It holds no rule. A compile pays only for its copy, so none depends on those before it."""

    def __init__(self, build: Callable[[Builder], Expr]) -> None:
        scratch, self._builder = Builder(), Builder()
        self._root = self._builder.copy(scratch, build(scratch))

    def copy_into(self, builder: Builder) -> Expr:
        return builder.copy(self._builder, self._root)
