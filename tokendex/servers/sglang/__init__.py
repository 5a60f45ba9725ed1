"""The grammar back end for SGLang. Its functions are called only under `--grammar-backend tokendex`."""

from typing import Any

from tokendex.servers.patching import tested_on
from tokendex.servers.settings import read_settings

_TESTED = "SGLang 1.0.1", "choose another --grammar-backend"


def install_front_end() -> None:
    """What each process that serves HTTP calls as it starts."""
    with tested_on(*_TESTED):
        from tokendex.servers.sglang.patches import front_end, parsers

        front_end.patches.apply()
        parsers.patches.apply()


def create_backend(server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: set[int] | None) -> Any:
    """What the scheduler calls as it starts."""
    with tested_on(*_TESTED):
        from tokendex.servers.sglang.backend import announce, make_backend
        from tokendex.servers.sglang.patches import counters, scheduler

        scheduler.patches.apply()
        counters.patches.apply()
        announce()
    return make_backend(tokenizer, vocab_size, eos_token_ids, read_settings())


def draft_worker(server_args: Any) -> type:
    """What the scheduler calls under `--speculative-algorithm tokendex`."""
    with tested_on(_TESTED[0], "choose another --speculative-algorithm"):
        from tokendex.servers.sglang import drafts

        drafts.patches.apply()
    return drafts.Worker
