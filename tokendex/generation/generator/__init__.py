"""From a prompt to a typed answer, with one decoding loop for every runtime."""

from tokendex.generation.generator.answer import Answer
from tokendex.generation.generator.generator import Generator
from tokendex.generation.generator.settings import checked_settings

__all__ = ["Answer", "Generator", "checked_settings"]
