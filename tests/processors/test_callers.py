"""An engine whose insides have changed is reported, and its steps are still masked."""

import pytest

from tests.processors.toys import TOY, A, B, allowed
from tokendex.processors import RegexLogitsProcessor


class Llama:
    def sample(self, processor):
        return allowed(processor, [B])


class LogitsProcessorList:
    def __call__(self, processor):
        return allowed(processor, [B])


class GenerationMixin:
    def generate(self, processor):
        return LogitsProcessorList()(processor)


@pytest.mark.parametrize("engine", [Llama().sample, GenerationMixin().generate])
def test_an_engine_that_lacks_what_we_read_is_reported_once(engine, caplog):
    for _ in range(2):
        assert engine(RegexLogitsProcessor("a", TOY)) == {A}
    (record,) = caplog.records
    assert record.levelname == "ERROR" and f"{engine.__qualname__} has changed" in record.getMessage()
