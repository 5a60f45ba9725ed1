"""The keywords of JSON Schema, by what their arguments hold."""

from tokendex.frontends.schema.extensions import NUMERAL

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
