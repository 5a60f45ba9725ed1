"""The grammar back end for SGLang. Both functions are called only under `--grammar-backend tokendex`."""

from typing import Any

from tokendex.servers.patching import tested_on
from tokendex.servers.settings import read_settings

_TESTED = "SGLang 1.0.1", "choose another --grammar-backend"


def install_front_end() -> None:
    """What each process that serves HTTP calls as it starts."""
    with tested_on(*_TESTED):
        from tokendex.servers.sglang.patches.front_end import patches

        patches.apply()


def create_backend(server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: set[int] | None) -> Any:
    """What the scheduler calls as it starts."""
    with tested_on(*_TESTED):
        from tokendex.servers.sglang.backend import make_backend
        from tokendex.servers.sglang.patches.scheduler import patches

        patches.apply()
    return make_backend(tokenizer, vocab_size, eos_token_ids, read_settings())
