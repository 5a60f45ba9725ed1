"""An expression that is worked out once, and then copied into each compile that needs it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tokendex.frontends.expression.builder import ANYTHING, Builder, Expr

# A method of the builder; the positions of the results that it takes first, if any; its other arguments.
_Call = tuple[Callable[..., Expr], int | list[int] | None, tuple[Any, ...]]


class Template:
    """The calls that build an expression of sets, sequences, choices and repeats.

    Recording is charged to no compile, so none depends on whether another came before it.
    """

    def __init__(self, build: Callable[[Builder], Expr]) -> None:
        recorder = _Recorder()
        root = build(recorder)
        self._calls, self._root = recorder.calls, recorder.positions[root]

    def copy_into(self, builder: Builder) -> Expr:
        results = list(range(ANYTHING + 1))
        result_at = results.__getitem__
        for method, operands, arguments in self._calls:
            if operands is None:
                results.append(method(builder, *arguments))
            elif isinstance(operands, int):
                results.append(method(builder, results[operands], *arguments))
            else:
                results.append(method(builder, list(map(result_at, operands))))
        return results[self._root]


class _Recorder(Builder):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Call] = []
        self.positions = {constant: constant for constant in range(ANYTHING + 1)}

    def _record(self, result: Expr, *call: Any) -> Expr:
        if result not in self.positions:
            self.positions[result] = len(self.positions)
            self.calls.append(call)
        return result

    def _combine(self, method: Callable[..., Expr], operands: Iterable[Expr]) -> Expr:
        operands = list(operands)
        return self._record(method(self, operands), method, [self.positions[each] for each in operands], ())

    def chars(self, bounds: Sequence[int]) -> Expr:
        return self._record(super().chars(bounds), Builder.chars, None, (bounds,))

    def symbol(self, code: int) -> Expr:
        return self._record(super().symbol(code), Builder.symbol, None, (code,))

    def sequence(self, parts: Iterable[Expr]) -> Expr:
        return self._combine(Builder.sequence, parts)

    def choice(self, options: Iterable[Expr]) -> Expr:
        return self._combine(Builder.choice, options)

    def repeat(self, body: Expr, least: int, most: int | None) -> Expr:
        result = super().repeat(body, least, most)
        return self._record(result, Builder.repeat, self.positions[body], (least, most))
