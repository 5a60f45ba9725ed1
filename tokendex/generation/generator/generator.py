"""`Generator`: each call checks all that it was given, and only then runs the model."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Unpack

from tokendex.errors import TokendexError, UsageError, excerpt, reworded, whole_number
from tokendex.generation.constraint import Constraint
from tokendex.generation.generator.answer import Answer
from tokendex.generation.generator.classify import classify
from tokendex.generation.generator.decoding import decode
from tokendex.generation.generator.outputs import Kind, Output, read_output
from tokendex.generation.generator.prompts import PromptLike, read_prompt
from tokendex.generation.generator.row import Row
from tokendex.generation.generator.settings import CallOptions, Settings, checked_settings
from tokendex.generation.generator.tools import Tools
from tokendex.generation.generator.turn_row import TurnRow
from tokendex.generation.runtimes import open_runtime
from tokendex.tokenizers import Vocabulary

_KEPT_CONSTRAINTS = 8


class Generator:
    """Gives a model's answer to a prompt as a typed value. No call depends on an earlier one.

    `model` is a transformers model, a hub name or a folder, or else a `Llama` or a GGUF file's path.
    `loading`, such as `dtype` or `n_ctx`, goes to the runtime that loads it.
    """

    def __init__(self, model: Any, tokenizer: Any = None, **loading: Any) -> None:
        self._runtime = open_runtime(model, tokenizer, loading)
        self._constraint_of = functools.lru_cache(_KEPT_CONSTRAINTS)(Constraint)

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's tokens and EOS ids, for `get_grammar_index` and its like."""
        return self._runtime.vocabulary

    def __call__(self, prompt: PromptLike, output: Any = None, **settings: Unpack[CallOptions]) -> Answer:
        """`output` is a type, a schema as a dict, a `re.Pattern`, an `Index`, or None for free text."""
        row, passes = self._begin(prompt, output, settings)
        for _ in passes:
            pass
        return row.answer()

    def stream(
        self, prompt: PromptLike, output: Any = None, **settings: Unpack[CallOptions]
    ) -> Iterator[Answer]:
        """The answer after each forward pass. The last one is the whole."""
        row, passes = self._begin(prompt, output, settings)
        return (row.answer() for _ in passes)

    def batch(
        self,
        prompts: Iterable[PromptLike],
        output: Any = None,
        *,
        batch_size: int | None = None,
        **settings: Unpack[CallOptions],
    ) -> list[Answer]:
        """An answer for each prompt, in order. `output` may be a list, with one for each."""
        from tqdm import tqdm

        checked = checked_settings(settings)
        size = self._runtime.batch_size if batch_size is None else whole_number("batch_size", batch_size, 1)
        # A processor may have a state, and could not tell the rows apart.
        size = 1 if self._runtime.batch_size == 1 or checked.sampling.processors else size
        rows = self._rows(prompts, output, checked)
        # Like lengths need little padding, and the longest are the first to show that memory is short.
        order = sorted(range(len(rows)), key=lambda number: -len(rows[number].prompt))
        with tqdm(total=len(rows), unit="answer", leave=False, disable=not sys.stderr.isatty()) as bar:
            for start in range(0, len(rows), size):
                numbers = order[start : start + size]
                group = [rows[number] for number in numbers]
                for _ in decode(self._runtime, group, checked, numbers):
                    bar.update(start + sum(row.finish_reason is not None for row in group) - bar.n)
        return [row.answer() for row in rows]

    def classify(self, prompt: PromptLike, labels: Any, **settings: Any) -> dict[Any, float]:
        """Each label's probability, from the likelihood of the whole label and its EOS. They add up to 1.

        `labels` is a list of strings, a `Literal` or an `Enum`. It takes `raw` and `template_variables`.
        """
        checked = checked_settings(settings, ("raw", "template_variables"))
        # Where a model is about to think, no label is likely, and their chances mean little.
        variables = {"enable_thinking": False, **checked.template_variables}
        checked = checked._replace(template_variables=variables)
        return classify(self._runtime, read_prompt(self._runtime, prompt, checked), labels)

    def _begin(self, prompt: Any, output: Any, settings: Mapping[str, Any]) -> tuple[Row, Iterator[None]]:
        checked = checked_settings(settings)
        row = self._row_makers([output], checked)[0](prompt)
        return row, decode(self._runtime, [row], checked)

    def _rows(self, prompts: Any, output: Any, settings: Settings) -> list[Row]:
        if isinstance(prompts, str | bytes | Mapping) or not isinstance(prompts, Iterable):
            raise UsageError(f"batch takes a list of prompts; got {excerpt(prompts)}.")
        prompts = list(prompts)
        if not isinstance(output, list | tuple):
            makers = self._row_makers([output], settings) * len(prompts)
        elif len(output) == len(prompts):
            makers = self._row_makers(output, settings)
        else:
            raise UsageError(
                f"There are {len(prompts)} prompts and {len(output)} outputs",
                remedy="Pass one output for all, or a list with one for each",
            )
        rows = []
        for number, (prompt, make) in enumerate(zip(prompts, makers, strict=True)):
            try:
                rows.append(make(prompt))
            except TokendexError as error:
                raise reworded(error, outer=f"prompts[{number}]") from error.__cause__
        return rows

    def _row_makers(self, given: Iterable[Any], settings: Settings) -> list[Callable[[Any], Row]]:
        """For each output, what makes a prompt's row."""
        if settings.tools is not None:
            tools = Tools(self._runtime, settings)
            settings = settings._replace(
                template_variables={**settings.template_variables, "tools": tools.shown}
            )
            return [functools.partial(self._turn_row, tools, output, settings) for output in given]
        outputs = [read_output(each, self.vocabulary, settings.schema_options) for each in given]
        if settings.schema_options and outputs and all(output.kind is not Kind.JSON for output in outputs):
            raise UsageError(
                f"{', '.join(settings.schema_options)} applies only to a schema, and the output is none",
                remedy="Leave it out. The budget of an answer is max_new_tokens",
            )
        return [functools.partial(self._row, output, settings) for output in outputs]

    def _turn_row(self, tools: Tools, output: Any, settings: Settings, given: Any) -> Row:
        prompt = read_prompt(self._runtime, given, settings)
        return TurnRow(self._runtime, prompt, tools.box(prompt, output), settings, self._constraint_of)

    def _row(self, output: Output, settings: Settings, prompt: Any) -> Row:
        runtime = self._runtime
        return Row(runtime, read_prompt(runtime, prompt, settings), output, settings, self._constraint_of)
