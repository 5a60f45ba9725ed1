import sys

# The `test` group of pyproject.toml leaves XGrammar out there.
collect_ignore = ["test_xgrammar.py"] if sys.version_info >= (3, 15) else []
