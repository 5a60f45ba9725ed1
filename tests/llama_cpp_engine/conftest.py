"""Tests with the real llama.cpp. It needs an environment of its own, which scripts/test-llama-cpp makes."""

from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if find_spec("llama_cpp") and find_spec("gguf") else ["*.py"]


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    from tests.llama_cpp_engine.gguf_files import write_smollm2

    path = tmp_path_factory.mktemp("gguf") / "model.gguf"
    write_smollm2(path)
    yield path
    path.unlink()


@pytest.fixture(scope="session")
def llama(model_file):
    from llama_cpp import Llama

    return Llama(str(model_file), n_ctx=512, n_threads=1, n_threads_batch=1, verbose=False)
