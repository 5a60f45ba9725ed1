"""From a formula to its texts in a notation that cannot write every string and key."""

from tokendex.frontends.expression import ANYTHING, EMPTY, NOTHING, Expr
from tokendex.frontends.schema.emit import Container, Context, Write, Writer
from tokendex.frontends.schema.logic import FALSE, TRUE, Formula, Kind, as_written, count_bounds
from tokendex.frontends.schema.styles.notation import Notation
from tokendex.frontends.schema.values import CONTAINERS, OBJECT, STRING


class NotationWriter(Writer):
    def __init__(self, notation: Notation) -> None:
        setting, self._notation = notation.setting, notation
        super().__init__(setting.builder, setting.formulas, setting.notes, setting.options, notation)

    def _typed(self, formula: Formula, domain: int, depth: int | None) -> Expr:
        projection = self._logic.project(formula, domain)
        if domain == STRING:
            return self._builder.choice(map(self._syntax.string, self._contents(projection)))
        if domain & CONTAINERS and projection is not TRUE:  # A constant too is written by its parts.
            return self._container(formula, projection, domain, depth)
        return super()._typed(formula, domain, depth)

    def _contents(self, projection: Formula, within: Expr = ANYTHING) -> list[Expr]:
        """The texts of the strings that satisfy the projection, among those `within`.

        A counted text shares partial masks with other bounds only if nothing else can follow its opening.
        So the empty one comes apart, and each needs an opening of its own.
        """
        builder, formulas, notation = self._builder, self._formulas, self._notation
        if (candidates := self._logic.candidates(projection, STRING)) is not None:
            texts = [text for text in candidates if self._logic.evaluate(projection, text)]
            return [self._one_of(texts, within)]
        within = builder.intersection([within, notation.writable])
        least, most = count_bounds(projection)
        if notation.is_json or least or not most or notation.setting.options["max_length"] == 0:
            return [self._strings.content(projection, within)]
        some = formulas.all((projection, formulas.atom(Kind.AT_LEAST, STRING, 1)))
        may_be_empty = self._logic.evaluate(projection, "") and builder.matches(within, "")
        return [self._strings.content(some, within), EMPTY if may_be_empty else NOTHING]

    def _one_of(self, texts: list[str], within: Expr) -> Expr:
        writable = {text: self._notation.can_write(text) for text in texts}
        if lost := [text for text in texts if not writable[text]]:
            cause = f"{as_written(lost[0])} is left out, as it holds a delimiter or one of 'excludes'"
            self._notes.add(f"{cause}; change the value")
        return self._notation.one_of(
            text
            for text in texts
            if writable[text] and (within == ANYTHING or self._builder.matches(within, text))
        )

    def _inside(self, context: Context, container: Container, write: Write) -> Expr:
        if container.domain == OBJECT:
            container = container._replace(projection=self._with_writable_keys(container.projection))
        return super()._inside(context, container, write)

    def _with_writable_keys(self, projection: Formula) -> Formula:
        formulas, keys = self._formulas, dict[str, None]()
        for atom in formulas.atoms(projection):
            if atom.kind in (Kind.LISTS, Kind.HAS, Kind.MEMBER):
                keys |= dict.fromkeys(atom.args[0] if atom.kind == Kind.LISTS else atom.args[:1])
        unwritable = [key for key in keys if not self._notation.can_write_key(key)]
        if not unwritable:
            return projection
        cause = (
            f"the key {as_written(unwritable[0])} is left out, as this style or 'excludes' forbids its text"
        )
        self._notes.add(f"{cause}; rename it")
        return formulas.all(
            [projection, *[formulas.atom(Kind.MEMBER, OBJECT, key, FALSE) for key in unwritable]]
        )
