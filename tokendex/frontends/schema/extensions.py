"""Keywords of our own. With them, the text of a Pydantic type's schema says all that its index depends on."""

NOTE = "x-tokendex-note"  # A sentence, or a list of them, for `index.notes`.
NUMERAL = "x-tokendex-numeral"  # A schema. The string holds a number that satisfies it.
SPELT = "x-tokendex-spelling"  # A pattern that a number's text matches.
BYTES = "x-tokendex-bytes"  # The least and the most bytes of a string in UTF-8. The most may be null.
TYPE_FORMAT = "x-tokendex-"  # Starts the name of a format that is the spellings of a Pydantic type.
