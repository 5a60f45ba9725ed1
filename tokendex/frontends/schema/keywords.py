"""The keywords of JSON Schema, by what their arguments hold."""

# Our own. With them, the text of a Pydantic type's schema says all that its index depends on.
NOTE = "x-tokendex-note"  # A sentence, or a list of them, for `index.notes`.
NUMERAL = "x-tokendex-numeral"  # A schema. The string holds a number that satisfies it.
SPELT = "x-tokendex-spelling"  # A pattern that a number's text matches.
BYTES = "x-tokendex-bytes"  # The least and the most bytes of a string in UTF-8. The most may be null.
TYPE_FORMAT = "x-tokendex-"  # Starts the name of a format that is the spellings of a Pydantic type.

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
HOLD_MAPS = frozenset({"properties", "patternProperties", "dependencies", "dependentSchemas"})
HOLD_DEFINITIONS = frozenset({"$defs", "definitions"})
HOLD_SCHEMAS = frozenset(  # One, or a list of them.
    {
        *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
        *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
        *("additionalProperties", "unevaluatedProperties", "propertyNames", NUMERAL),
    }
)
APPLICATORS = frozenset({*REFERENCES, *HOLD_MAPS, *HOLD_SCHEMAS})  # The keywords that have subschemas.
CONSTRAINTS = APPLICATORS - {NUMERAL} | {
    *("type", "enum", "const", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems"),
    *("minContains", "maxContains", "minProperties", "maxProperties", "required", "dependentRequired"),
}
TEXT_ANNOTATIONS = frozenset({"title", "description", "markdownDescription", "$comment"})
VALUE_ANNOTATIONS = frozenset({"default", "examples", "example", "deprecated", "readOnly", "writeOnly"})
