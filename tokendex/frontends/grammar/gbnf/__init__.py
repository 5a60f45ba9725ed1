"""llama.cpp's GBNF, with XGrammar's additions."""

from tokendex.frontends.grammar.gbnf.reader import read_gbnf

__all__ = ["read_gbnf"]
