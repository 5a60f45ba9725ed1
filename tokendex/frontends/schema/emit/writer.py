"""From a formula to the JSON texts of its values.

An array or an object that a recursive reference leads to is a call of a rule, whose body is written later. So
is one that nests deeply, which keeps Python's stack shallow.
"""

from collections import deque
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from tokendex.concurrency import cached_property
from tokendex.frontends.expression import NOTHING, Builder, Expr
from tokendex.frontends.schema.emit.arrays import write_array
from tokendex.frontends.schema.emit.context import Context, Write
from tokendex.frontends.schema.emit.numbers import Numbers
from tokendex.frontends.schema.emit.objects import write_object
from tokendex.frontends.schema.emit.patterns import Patterns
from tokendex.frontends.schema.emit.strings import Strings
from tokendex.frontends.schema.emit.syntax import OPENERS, Run, Syntax
from tokendex.frontends.schema.logic import (
    FALSE,
    TRUE,
    Formula,
    Formulas,
    Kind,
    Logic,
    Notes,
    Place,
    places_of,
)
from tokendex.frontends.schema.values import (
    ARRAY,
    CONTAINERS,
    NUMBER,
    OBJECT,
    STRING,
    TYPES,
    with_integers_as,
)

_MOST_NESTING = 24
_MOST_EXACT_INTEGER = 2**53  # As a double.
_NEED_REWRITING = Kind.DEEPER | Kind.UNSURE | Kind.ENUM | Kind.NOT
# Logic can make new formulas at each level of a recursion. Levels are written in turn, until the whole
# translation has taken the first amount of work, or those below the shallow ones the second.
_SHALLOW_LEVELS = 6
_MOST_WORK, _MOST_DEEP_WORK = 2_500_000, 300_000


class Container(NamedTuple):
    projection: Formula  # It has no DEEPER marks.
    domain: int
    depth: int | None  # How often its values may still follow a recursive reference.


class _Deferred(NamedTuple):
    container: Container
    formula: Formula  # The value that it was first met as.
    level: int  # How many recursive references lead to it.
    references: list[Place]


class Writer:
    def __init__(
        self,
        builder: Builder,
        formulas: Formulas,
        notes: Notes,
        options: Mapping[str, Any],
        syntax: Syntax | None = None,
    ) -> None:
        self._builder, self._formulas, self._notes = builder, formulas, notes
        self._syntax = syntax = syntax or Syntax(builder, options["whitespace"], options["key_order"])
        self._numbers = Numbers(builder, formulas, notes, options["max_digits"])
        self.patterns = patterns = Patterns(syntax, formulas, notes, options["max_digits"])
        self._logic = logic = Logic(formulas, patterns.matches)
        self._strings = strings = Strings(syntax, formulas, patterns, notes, options["max_length"])
        is_open, max_items = options["additional_properties"], options["max_items"]
        self._context = Context(builder, formulas, logic, syntax, strings, notes, is_open, max_items)
        self._max_depth: int | None = options["max_depth"]
        self._values: dict[tuple[Formula, int | None], Expr] = {}
        self._bodies: dict[Container, Expr] = {}  # What follows the opening bracket.
        self._checked: set[Container] = set()
        self._calls: dict[Container, Expr] = {}
        self._deferred: deque[_Deferred] = deque()
        self._shallow_values: list[Expr] = []  # Free-form ones, by how deep they may nest.
        self._nesting = self._level = 0
        self._most_work = builder.work_done + _MOST_WORK

    def write(self, formula: Formula) -> Expr:
        """Texts that all satisfy the formula. NOTHING exactly if there are none."""
        self._level = 0
        text = self._root(formula)
        return text if self._define_deferred() or self._builder.can_finish(text) else NOTHING

    def _root(self, formula: Formula) -> Expr:
        return self._value(formula, self._max_depth)

    def _define_deferred(self) -> bool:
        """Whether all that is written, unless it is NOTHING, surely has texts."""
        while self._deferred:
            self._define(self._deferred.popleft())
        return not self._calls and not self._syntax.has_due_elements

    def _define(self, deferred: _Deferred) -> None:
        builder, self._level = self._builder, deferred.level
        if deferred.level > _SHALLOW_LEVELS:
            self._most_work = min(self._most_work, builder.work_done + _MOST_DEEP_WORK)
        if (
            deferred.references
            and deferred.container not in self._bodies
            and builder.work_done > self._most_work
        ):
            text = "the logic around it multiplies with each level, so some deeply nested values are left out"
            self._notes.add(text, deferred.references, "simplify that logic, or set max_depth")
            return
        self._notes.writing.append(deferred.formula)
        builder.define(self._calls[deferred.container], self._body(deferred.container))
        self._notes.writing.pop()

    def _value(self, formula: Formula, depth: int | None) -> Expr:
        text = self._values.get((formula, depth))
        if text is None:
            self._notes.writing.append(formula)
            self._builder.spend(4 + 4 * formula.types.bit_count())
            if formula.types in TYPES:
                text = self._typed(formula, formula.types, depth)
            else:
                domains = [domain for domain in TYPES if formula.types & domain]
                text = self._builder.choice([self._typed(formula, domain, depth) for domain in domains])
            self._values[formula, depth] = text
            self._notes.writing.pop()
        return text

    def _typed(self, formula: Formula, domain: int, depth: int | None) -> Expr:
        projection = self._logic.project(formula, domain)
        if (candidates := self._logic.candidates(projection, domain)) is not None:
            return self._constants(projection, candidates, domain)
        if domain == NUMBER:
            numerals = self._numbers.numerals(projection)
            return NOTHING if numerals == NOTHING else self._builder.rule(numerals)
        if domain == STRING:
            return self._strings.string(projection)
        if projection is not TRUE:
            return self._container(formula, projection, domain, depth)
        if self._max_depth is None:
            rest = self._free_calls[domain]
        elif self._max_depth == 0 and formula.types & ~CONTAINERS:
            return NOTHING
        else:
            rest = self._builder.block(
                self._free_body(domain, self._shallow_value(max(self._max_depth - 1, 0)))
            )
        return self._syntax.opened(domain, rest)

    def _constants(self, projection: Formula, candidates: list[Any], domain: int) -> Expr:
        syntax = self._syntax
        if domain & (NUMBER | CONTAINERS):
            candidates = candidates + [with_integers_as(int, value) for value in candidates]
        if projection is not TRUE and projection.kind != Kind.ENUM:
            candidates = [value for value in candidates if self._logic.evaluate(projection, value)]
        if domain == NUMBER and any(value != int(value) for value in candidates):
            # Beside 1.5, a model that writes 1 as 1.0 would be led on to the other value.
            points = [Decimal(value) for value in candidates if abs(value) <= _MOST_EXACT_INTEGER]
            candidates += [value for value in points if self._logic.evaluate(projection, value)]
        if domain == STRING and len(candidates) > 1:
            return syntax.string(syntax.one_of(candidates))
        return self._builder.choice(map(syntax.constant, candidates))

    def _resolved(self, projection: Formula, domain: int, depth: int | None) -> tuple[Container, list[Place]]:
        """And the recursive references that make it a call."""
        references: list[Place] = []
        if projection.kinds & _NEED_REWRITING:
            atoms = self._formulas.atoms(projection)
            references = [atom.args[0] for atom in atoms if atom.kind == Kind.DEEPER]
            if references and depth == 0:
                text = f"recursion stops at depth {self._max_depth}"
                self._notes.add(text, references, "set max_depth to change that")
            truths = {Kind.DEEPER: FALSE if depth == 0 else TRUE, Kind.UNSURE: FALSE}
            projection = self._formulas.substitute(projection, lambda atom: truths.get(atom.kind, atom))
            projection = self._logic.projections.without_constants(projection, domain)
            disputed = [atom for atom in atoms if atom.kind == Kind.UNSURE]
            if projection is FALSE and disputed and not (references and depth == 0):
                text = "validators disagree on whether it applies, so no value counts on its failing"
                self._notes.add(
                    f"{text}; use a keyword or a format of the schema's own draft", places_of(disputed)
                )
        if depth is not None:  # A bounded recursion ends by itself.
            depth, references = max(0, depth - bool(references)), []
        return Container(projection, domain, depth), references

    def _container(self, formula: Formula, projection: Formula, domain: int, depth: int | None) -> Expr:
        container, references = self._resolved(projection, domain, depth)
        if container.projection is FALSE:
            return NOTHING
        call, body = self._calls.get(container), self._bodies.get(container)
        if call is None and body is None and (references or self._nesting > _MOST_NESTING):
            self._calls[container] = self._builder.declare(True)
            if self._syntax.is_json and self._may_need_checker(container.projection):
                self._checked.add(container)
            defer = self._deferred.append if references else self._deferred.appendleft
            defer(_Deferred(container, formula, self._level + bool(references), references))
        elif call is None:
            body = self._body(container)
        if body == NOTHING:
            return NOTHING
        rest = self._calls.get(container) or self._builder.block(self._bodies[container])
        if container in self._checked:
            return self._builder.concat(self._syntax.guard(OPENERS[domain]), rest)
        return self._syntax.opened(domain, rest)

    def _body(self, container: Container) -> Expr:
        if container not in self._bodies:
            context, outer, depth = self._context, self._context.needs_checker, container.depth
            context.needs_checker = False
            self._nesting += 1
            inside = self._inside(context, container, lambda formula: self._value(formula, depth))
            self._nesting -= 1
            if context.needs_checker:
                self._checked.add(container)
            context.needs_checker = outer
            self._bodies[container] = self._builder.concat(self._syntax.gap, inside)
        return self._bodies[container]

    def _inside(self, context: Context, container: Container, write: Write) -> Expr:
        write_inside = write_array if container.domain == ARRAY else write_object
        return write_inside(context, container.projection, write)

    def _may_need_checker(self, projection: Formula) -> bool:
        return any(
            atom.kind == Kind.UNIQUE
            or (atom.kind == Kind.AT_LEAST and atom.domain == OBJECT and atom.args[0] > 1)
            for atom in self._formulas.atoms(projection)
        )

    @cached_property
    def _free_calls(self) -> dict[int, Expr]:
        """What follows the opening bracket of any array, and of any object."""
        calls = {domain: self._builder.declare(True) for domain in OPENERS}
        value = self._free_value(calls)
        for domain, call in calls.items():
            self._builder.define(call, self._free_body(domain, value))
        return calls

    def _shallow_value(self, depth: int) -> Expr:
        values = self._shallow_values
        while len(values) <= depth:
            self._builder.spend(20)
            inner = OPENERS if values else ()
            rests = {domain: self._builder.block(self._free_body(domain, values[-1])) for domain in inner}
            values.append(self._free_value(rests))
        return values[depth]

    def _free_value(self, rests: dict[int, Expr]) -> Expr:
        """Any scalar, or an opening bracket and its rest."""
        builder = self._builder
        scalars = builder.rule(self._numbers.numerals(TRUE)), self._syntax.any_string
        containers = [self._syntax.opened(domain, rest) for domain, rest in rests.items()]
        return builder.choice([*map(builder.literal, ("null", "true", "false")), *scalars, *containers])

    def _free_body(self, domain: int, value: Expr) -> Expr:
        builder, syntax = self._builder, self._syntax
        element, closer = syntax.any_element(domain, value), syntax.closer(domain)
        elements = syntax.run(Run(syntax.comma, element, 0, None), closer)
        return builder.concat(syntax.gap, builder.choice((closer, elements)))
