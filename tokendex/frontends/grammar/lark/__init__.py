"""Lark, with llguidance's additions. The `lark` package takes longer to read one than a request takes."""
