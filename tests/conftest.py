import os
import tempfile

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache_directory():
    """Keep the tests, and the processes that they start, away from the user's own cache and settings."""
    with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("TOKENDEX_")]:
            patch.delenv(name)
        patch.setenv("TOKENDEX_CACHE_DIR", directory)
        yield
