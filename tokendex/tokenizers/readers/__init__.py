"""A reader for each kind of tokenizer. They are imported only when a tokenizer has to be read."""

from tokendex.tokenizers.readers.base import Reader
from tokendex.tokenizers.readers.dispatch import reader_for
from tokendex.tokenizers.readers.loading import load_name, load_path, no_such_path

__all__ = ["Reader", "load_name", "load_path", "no_such_path", "reader_for"]
