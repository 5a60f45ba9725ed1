"""From a formula to its texts in one of the XML styles."""

from dataclasses import replace
from functools import partial

from tokendex.concurrency import cached_property
from tokendex.frontends.expression import ANYTHING, NOTHING, Expr
from tokendex.frontends.schema.emit import Container, Context, Write
from tokendex.frontends.schema.logic import FALSE, TRUE, Formula, Kind
from tokendex.frontends.schema.styles.notation import Notation, Setting
from tokendex.frontends.schema.styles.readings import lookalikes, rival_types, with_readings
from tokendex.frontends.schema.styles.tags import Tags
from tokendex.frontends.schema.styles.writer import NotationWriter
from tokendex.frontends.schema.styles.xml import ITEM, Xml
from tokendex.frontends.schema.values import ARRAY, BOOLEAN, CONTAINERS, NULL, NUMBER, OBJECT, STRING, TYPES

_PYTHON_WORDS = {"null": "None", "true": "True", "false": "False"}


class TagWriter(NotationWriter):
    def __init__(self, setting: Setting, tags: Tags) -> None:
        self._tags, self._xml = tags, Xml(setting, tags)
        super().__init__(self._xml)
        self._nests_tags = bool(tags.before_item)
        self._json_writer: NotationWriter | None = None
        self._reserved_types = 0  # No string begins as one of these does.

    def _json(self, formula: Formula, domain: int, depth: int | None) -> Expr:
        """A value that is no string, as JSON. A parser finds the closing tag first, so that holds none."""
        if not domain & CONTAINERS:
            builder, texts = self._builder, super()._typed(formula, domain, depth)
            words = _PYTHON_WORDS.items() if self._tags.has_python_words and domain != NUMBER else ()
            others = [builder.literal(python) for json, python in words if builder.matches(texts, json)]
            return builder.choice([texts, *others])
        self._json_writer = self._json_writer or NotationWriter(Notation(self._xml.setting))
        return self._json_writer._typed(formula, domain, depth)

    def _define_deferred(self) -> bool:
        is_certain = super()._define_deferred()
        return (self._json_writer is None or self._json_writer._define_deferred()) and is_certain

    def _root(self, formula: Formula) -> Expr:
        """The members of an object. Only a schema that allows none gives a bare value."""
        self._notes.writing.append(formula)
        domains = TYPES if self._logic.project(formula, OBJECT) is FALSE else [OBJECT]
        texts = [self._bare(formula, domain) for domain in domains if formula.types & domain]
        self._notes.writing.pop()
        return self._builder.choice(texts)

    def _bare(self, formula: Formula, domain: int) -> Expr:
        projection = self._logic.project(formula, domain)
        if domain == STRING:
            contents = self._contents(projection, self._unmistakable(formula, projection))
            return self._builder.rule(self._builder.choice(contents))
        if domain != OBJECT and not (domain == ARRAY and self._nests_tags):
            return self._json(formula, domain, self._max_depth)
        container, _ = self._resolved(projection, domain, self._max_depth)
        if container.projection is FALSE:
            return NOTHING
        context = replace(self._context, syntax=self._xml.outermost())
        write = partial(self._value, depth=container.depth)
        inside = self._inside(context, container, write)
        if self._may_mislead_checker(container.projection):
            self._reserved_types = CONTAINERS
            self._values.clear()
            inside = self._inside(context, container, write)
        return self._builder.concat(self._xml.gap, inside)

    def _may_mislead_checker(self, projection: Formula) -> bool:
        """It must not start at a bracket that another branch reads as the start of a string."""
        if self._tags.names_types or self._json_writer is None or not self._logic.demands(projection).rest:
            return False
        self._json_writer._define_deferred()
        return bool(self._json_writer._checked)

    def _typed(self, formula: Formula, domain: int, depth: int | None) -> Expr:
        xml, projection = self._xml, self._logic.project(formula, domain)
        if domain == STRING:
            return self._string(projection, self._unmistakable(formula, projection))
        if not (domain & CONTAINERS and self._nests_tags):
            return xml.json(domain, self._json(formula, domain, depth))
        if self._tags.names_types and self._logic.candidates(projection, domain) is not None:
            return xml.json(NULL, self._json(formula, domain, depth))  # XGrammar has constants only as JSON.
        if not self._tags.names_types:
            formula = self._apart_from_arrays(formula) if domain == OBJECT else formula
            if self._logic.project(formula, domain) is TRUE:
                text = "a free-form array or object is empty, as this style names no types"
                self._notes.add(f"{text}; give it 'items' or 'properties'")
                return xml.opened(domain, xml.closer(domain))
        return super()._typed(formula, domain, depth)

    def _apart_from_arrays(self, formula: Formula) -> Formula:
        """An element with no children but items is read as an array, if it may be one."""
        formulas = self._formulas
        if (
            self._logic.project(formula, OBJECT) is FALSE
            or not rival_types(formulas, self._logic, formula) & ARRAY
        ):
            return formula
        text = f"an object that is empty or has the key {ITEM!r} is left out, as it could be read as an array"
        self._notes.add(f"{text}; give the value one type")
        apart = formulas.atom(Kind.AT_LEAST, OBJECT, 1), formulas.atom(Kind.MEMBER, OBJECT, ITEM, FALSE)
        return formulas.all((formula, *apart))

    def _unmistakable(self, formula: Formula, projection: Formula) -> Expr:
        """The texts that a parser reads as a string, or else as another valid value."""
        if self._tags.names_types or projection is FALSE:
            return ANYTHING
        if not (types := rival_types(self._formulas, self._logic, formula) | self._reserved_types):
            return ANYTHING
        others = lookalikes(self._builder, types, self._tags)
        if self._builder.choice(self._contents(projection, others)) == NOTHING:
            return ANYTHING
        text = (
            "a string that could be read as a value of another type is left out, as this style names no types"
        )
        self._notes.add(f"{text}; give the value one type")
        return self._builder.complement(others)

    def _string(self, projection: Formula, within: Expr) -> Expr:
        builder, xml, padded = self._builder, self._xml, []
        # Free text has its padding among its own texts, and is then the same rule in every schema.
        is_free = projection is TRUE and not any("\n" in word for word in xml.setting.excludes)
        if self._tags.is_padded and not is_free:
            padded = list(map(xml.padded_string, self._contents(projection, within)))
            within = builder.intersection([within, self._no_line_end_at_an_edge])
        return builder.choice([*padded, *map(xml.string, self._contents(projection, within))])

    @cached_property
    def _no_line_end_at_an_edge(self) -> Expr:
        builder = self._builder
        line_end = builder.literal("\n")
        return builder.complement(
            builder.choice((builder.concat(line_end, ANYTHING), builder.concat(ANYTHING, line_end)))
        )

    def _inside(self, context: Context, container: Container, write: Write) -> Expr:
        if container.domain == ARRAY:
            return super()._inside(context, container, lambda item: self._xml.item(write(item)))
        if not self._tags.names_types:
            container = container._replace(
                projection=with_readings(self._formulas, self._logic, container.projection)
            )
        return super()._inside(context, container, write)

    def _free_value(self, rests: dict[int, Expr]) -> Expr:
        scalars = [self._typed(TRUE, domain, None) for domain in (NULL, BOOLEAN, NUMBER, STRING)]
        return self._builder.choice(
            [*scalars, *[self._xml.opened(domain, rest) for domain, rest in rests.items()]]
        )
