import gc
import os

import pytest

from tests.oracles import BYTES
from tokendex import PatternError, compile_index, compile_json_index
from tokendex.index.collector import collector_paused


def test_a_large_compile_starts_no_full_collection():
    schema = {"properties": {f"k{n}": {"type": "string", "pattern": f"^{n}[a-z]+$"} for n in range(600)}}
    gc.collect()
    before = [each["collections"] for each in gc.get_stats()]
    compile_json_index(schema, BYTES)
    assert [each["collections"] for each in gc.get_stats()][1:] == before[1:]


@pytest.mark.parametrize("is_enabled", [True, False])
def test_the_collector_is_left_as_it_was(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        compile_index("a", BYTES)
        with pytest.raises(PatternError):
            compile_index("(", BYTES)
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_that_is_forked_during_a_compile_collects():
    with collector_paused():
        if (child := os.fork()) == 0:
            os._exit(not gc.isenabled())
        assert not gc.isenabled()
    assert os.waitpid(child, 0)[1] == 0
