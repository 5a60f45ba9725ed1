"""llama.cpp's GBNF, with XGrammar's additions."""
