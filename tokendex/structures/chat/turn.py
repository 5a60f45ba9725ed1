"""What a parser gives back."""

import functools
import json
from dataclasses import dataclass, field
from typing import Any

from tokendex.errors import UsageError


@dataclass(frozen=True)
class ToolCall:
    """A whole call. Its `arguments` are JSON values, and its `id` is made up where the model wrote none."""

    name: str
    arguments: dict[str, Any]
    id: str
    _function: Any = field(default=None, repr=False, compare=False)

    def run(self) -> Any:
        """Call the tool, with its arguments as their annotated types. A Pydantic model gives an instance."""
        if (function := self._function) is None:
            raise UsageError(
                f"The tool {self.name!r:.80} is a description, with no function to run",
                remedy="Pass the function itself among the tools, or call it with the call's arguments",
            )
        from pydantic import TypeAdapter, ValidationError

        try:
            if isinstance(function, type):
                return TypeAdapter(function).validate_json(json.dumps(self.arguments))
            # Pydantic calls what it validates. A stand-in keeps the tool's own errors apart from its.
            stand_in: Any = functools.wraps(function)(lambda *args, **kwargs: (args, kwargs))
            args, kwargs = TypeAdapter(stand_in).validate_json(json.dumps(self.arguments))
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(
                f"do not fit {self.name!r:.80}",
                subject="The arguments",
                place="/".join(["#", *map(str, first["loc"])]),
                detail=first["msg"],
                remedy="Give the model this message as the tool's result, so that it can try again",
            ) from error
        return function(*args, **kwargs)


@dataclass(frozen=True)
class Turn:
    """An assistant's turn, or the part of it that a stream has just added."""

    reasoning: str = ""
    content: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
