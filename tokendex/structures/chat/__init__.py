"""Chat formats. One `Description` gives a turn's structure and its parser, whether it is named or learnt.

`parse/` and `learn/` load only when they are used.
"""
