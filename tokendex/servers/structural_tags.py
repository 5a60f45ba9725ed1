"""Structural tags as servers pass them. SGLang's may have null schemas, and a field more."""

from __future__ import annotations

from typing import Any

from tokendex.frontends.schema import read_json

_NESTED = "format", "content", "elements", "tags"


def standard_tag(text: str) -> Any:
    """What is malformed stays so, for the compile to name."""
    tag = read_json(text, "structure")
    if not isinstance(tag, dict):
        return tag
    tag = {name: value for name, value in tag.items() if value is not None}
    structures = tag.get("structures")
    if isinstance(structures, list) and all(isinstance(structure, dict) for structure in structures):
        tag = {"type": "structural_tag", "format": _triggered_tags(tag)}
    _fill_schemas(tag)
    return tag


def _triggered_tags(older: dict[str, Any]) -> dict[str, Any]:
    tags = [
        {
            "type": "tag",
            "begin": structure.get("begin"),
            "content": {"type": "json_schema", "json_schema": structure.get("schema")},
            "end": structure.get("end"),
        }
        for structure in older["structures"]
    ]
    at_least_one = older.get("at_least_one", False)
    return {
        "type": "triggered_tags",
        "triggers": older.get("triggers"),
        "tags": tags,
        "at_least_one": at_least_one,
    }


def _fill_schemas(tag: dict[str, Any]) -> None:
    pending: list[Any] = [tag]
    while pending:
        part = pending.pop()
        if isinstance(part, list):
            pending += part
        elif isinstance(part, dict):
            if part.get("type") in ("json_schema", "qwen_xml_parameter") and part.get("json_schema") is None:
                part["json_schema"] = {}
            pending += map(part.get, _NESTED)
