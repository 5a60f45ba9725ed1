from pathlib import Path
from weakref import WeakValueDictionary

import pytest

from tests.cache.conftest import server, start_server  # noqa: F401
from tests.cli.support import MANIFEST, save_tokenizer, tokendex


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory, with `tokendex.toml`, its two tokenizers, and no cache yet."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKENDEX_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TOKENDEX_SECRET", "for the tests")
    # Equal tokenizers share what they learn, and another test's would add a file of masks.
    monkeypatch.setattr("tokendex.tokenizers.vocabulary._alive", WeakValueDictionary())
    save_tokenizer("one", "yes")
    save_tokenizer("two", "no", "12")
    Path("tokendex.toml").write_text(MANIFEST)
    return tmp_path


@pytest.fixture
def warmed(project):
    """The cache's directory, with the manifest's four entries."""
    assert tokendex("warm", "tokendex.toml", "--jobs", 1).status == 0
    return project / "cache"
