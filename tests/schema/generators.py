"""Random schemas and documents. They draw on few keys and values, so that keywords often meet."""

import json

KEYS = ["a", "b", "c", "ab", "é"]
NUMBERS = [0, 1, -1, 2, 3, 10, 12, 0.5, -1.5, 2.25, 1.0, 100]
STRINGS = ["", "a", "b", "ab", "ba", "abc", "1", "a1", "é", '"', "😀"]
SCALARS = [None, True, False, *NUMBERS, *STRINGS]
# Python and ECMA-262 agree on these, so the oracle does too.
PATTERNS = ["^a", "b", r"^[ab]*\Z", "[0-9]", r"^[^a]\Z", r"a\Z|^b", "^(?!ab)", r"^[a-c]{1,2}\Z"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]

_COUNTS = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"]
_KEYWORDS = {
    "any": ["type", "type", "enum", "const", "allOf", "anyOf", "oneOf", "oneOf", "not", "not", "if", "$ref"],
    "number": ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
    "string": ["minLength", "maxLength", "pattern"],
    "array": [
        *("items", "items", "prefixItems", "minItems", "maxItems"),
        *("contains", "uniqueItems", "unevaluatedItems"),
    ],
    "object": [
        *("properties", "properties", "properties", "required", "required", "additionalProperties"),
        *("patternProperties", "propertyNames", "minProperties", "maxProperties"),
        *("dependentRequired", "dependentSchemas", "unevaluatedProperties"),
    ],
}


def random_value(rng, depth=2, kind=None):
    kind = kind or rng.choice(["any", "any", "any", "array", "object"] if depth else ["any"])
    if kind == "array":
        return [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    if kind == "object":
        return {key: random_value(rng, depth - 1) for key in sorted(rng.sample(KEYS, rng.randint(0, 3)))}
    return rng.choice({"number": NUMBERS, "string": STRINGS, "any": SCALARS}[kind])


def random_schema(rng, kind, depth=3, *, inside=False):
    """`inside` says that an array or an object was entered, so that a reference to the root is no cycle."""
    if rng.random() < 0.06:
        return rng.random() < 0.7

    def same():
        return random_schema(rng, kind, depth - 1, inside=inside)

    def inner():
        return random_schema(rng, rng.choice(list(_KEYWORDS)), min(depth - 1, rng.randint(0, 2)), inside=True)

    def keys():
        return sorted(rng.sample(KEYS, rng.randint(1, 3)))

    simple = {
        "type": lambda: (
            kind if kind != "any" and rng.random() < 0.7 else rng.sample(TYPES, rng.randint(1, 3))
        ),
        "enum": lambda: [random_value(rng, 1, rng.choice([kind, None])) for _ in range(rng.randint(1, 4))],
        "const": lambda: random_value(rng, 1, kind),
        **dict.fromkeys(_KEYWORDS["number"], lambda: rng.choice(NUMBERS)),
        **dict.fromkeys(_COUNTS, lambda: rng.randint(0, 3)),
        "multipleOf": lambda: rng.choice([2, 3, 0.5, 0.25, 1.5, 10, 1]),
        "pattern": lambda: rng.choice(PATTERNS),
        "uniqueItems": lambda: True,
        "required": lambda: keys()[:2],
        "dependentRequired": lambda: {rng.choice(KEYS): keys()[:2]},
        **({"$ref": lambda: "#"} if inside else {}),
    }
    nested = {
        **dict.fromkeys(
            ["allOf", "anyOf", "oneOf"], lambda: [same() for _ in range(rng.choice([2, 2, 3, 5]))]
        ),
        **dict.fromkeys(["not", "if"], same),
        **dict.fromkeys(["items", "contains", "additionalProperties"], inner),
        **dict.fromkeys(
            ["unevaluatedItems", "unevaluatedProperties"], lambda: rng.random() < 0.5 and inner()
        ),
        "prefixItems": lambda: [inner() for _ in range(rng.randint(1, 2))],
        "properties": lambda: {key: inner() for key in keys()},
        "patternProperties": lambda: {
            pattern: inner() for pattern in rng.sample(PATTERNS, rng.randint(1, 2))
        },
        "propertyNames": lambda: random_schema(rng, "string", min(depth - 1, 1)),
        "dependentSchemas": lambda: {rng.choice(KEYS): same()},
    }
    makers = simple | (nested if depth > 0 else {})
    names = [name for name in _KEYWORDS["any"] + 2 * _KEYWORDS[kind] if name in makers]
    schema = {name: makers[name]() for name in rng.choices(names, k=rng.randint(1, 3))}
    if "if" in schema:
        schema |= {name: same() for name in rng.choice([["then"], ["else"], ["then", "else"]])}
    if "contains" in schema:
        schema |= {name: rng.randint(0, 2) for name in ("minContains", "maxContains") if rng.random() < 0.3}
    if "items" in schema and "uniqueItems" in schema and rng.random() < 0.5:
        schema["items"] = {"enum": rng.sample(SCALARS, rng.choice([3, 6]))}
    return schema


def random_recursive_sets(rng):
    """Up to three kinds of arrays of distinct items, whose items are a few scalars and each other.

    They come as a schema and as {name: (its scalars, the names that it holds, minItems, maxItems or None)}.
    """
    names, kinds = ["a", "b", "c"][: rng.randint(1, 3)], {}
    for name in names:
        least = rng.choice([0, 1, 2, 2, 3, 3, 4])
        scalars = rng.sample([None, True, "a", 7, 0.5], rng.choice([0, 1, 1, 2, 3]))
        held = rng.sample(names, rng.randint(1, len(names)))
        kinds[name] = scalars, held, least, rng.choice([None, None, least, least + 1])
    definitions = {
        name: {
            "type": "array",
            "uniqueItems": True,
            "items": {"anyOf": [{"const": s} for s in scalars] + [{"$ref": f"#/$defs/{n}"} for n in held]},
            "minItems": least,
            **({} if most is None else {"maxItems": most}),
        }
        for name, (scalars, held, least, most) in kinds.items()
    }
    return {"$defs": definitions, "$ref": "#/$defs/a"}, kinds


def random_recursive_schema(rng):
    """Distinct items or counted keys that recur, beside any other keywords."""
    itself = {"$ref": "#"}
    wrapped = {"type": "object", "properties": {"a": itself}, "required": ["a"]}
    others = [{"const": rng.choice(SCALARS)}, {"enum": rng.sample(SCALARS, 2)}, {"const": []}]
    others.append(random_schema(rng, rng.choice(list(_KEYWORDS)), 1, inside=True))
    item = {"anyOf": [rng.choice([itself, itself, wrapped]), *rng.sample(others, rng.randint(0, 2))]}
    count = rng.randint(1, 4)
    if rng.random() < 0.2:
        names = {"enum": rng.sample(KEYS, 3)} if rng.random() < 0.5 else True
        return {
            "type": "object",
            "additionalProperties": item,
            "propertyNames": names,
            "minProperties": count,
        }
    more = rng.choice(
        [{}, {}, {"maxItems": count}, {"prefixItems": [rng.choice([item, *others])]}, {"contains": others[1]}]
    )
    return {"type": "array", "items": item, "uniqueItems": True, "minItems": count, **more}


def shuffled(rng, value):
    """The same value, with the keys of each object in a random order and whole numbers as integers."""
    if isinstance(value, list):
        return [shuffled(rng, item) for item in value]
    if isinstance(value, dict):
        return {key: shuffled(rng, value[key]) for key in rng.sample(list(value), len(value))}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def respelt(rng, value):
    """A text of nearly the same value: keys move or come twice, and strings and numbers change spelling."""
    if isinstance(value, list):
        return "[" + ",".join(respelt(rng, item) for item in value) + "]"
    if isinstance(value, dict):
        members = list(value.items())
        if rng.random() < 0.3:
            members.insert(rng.randint(0, len(members)), (rng.choice([*KEYS, *value]), random_value(rng, 1)))
        if rng.random() < 0.2:
            rng.shuffle(members)
        return "{" + ",".join(f"{respelt(rng, key)}:{respelt(rng, member)}" for key, member in members) + "}"
    if rng.random() < 0.8 or value is None or isinstance(value, bool):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str):
        units = value.encode("utf-16-be").hex(" ", 2).split()
        return '"' + "".join(f"\\u{unit}" for unit in units) + '"'
    return rng.choice(
        [f"{value:.1f}", f"{value:.3f}", f"{value:e}", f"{value * 10:.0f}e-1", f"-{abs(value)}"]
    )
