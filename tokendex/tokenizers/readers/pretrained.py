"""Calls transformers for a folder or a hub name, and waits for the hub only while that answers."""

import concurrent.futures.thread  # noqa: F401 (see `_loading`)
import contextlib
import logging
import threading
from typing import Any

import filelock  # noqa: F401 (see `_loading`)

from tokendex.concurrency import PerProcess, at_fork

ANSWER_SECONDS = 5  # For the hub to say which commit a name means.
LONGEST_WAIT_SECONDS = 60  # The same, where there is no snapshot to use; and for a fork.
# Without one of these that the hub has, a snapshot would still load, as another tokenizer.
_TOKENIZER_FILES = {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"}


class _Loads(PerProcess):
    """A fork waits for these. A child could neither import half of torch again nor free the hub's locks."""

    def _start(self) -> None:
        self.lock = threading.RLock()

    def before_fork(self) -> None:
        self.lock.acquire(timeout=LONGEST_WAIT_SECONDS)

    def after_fork(self) -> None:
        with contextlib.suppress(RuntimeError):  # The wait ran out.
            self.lock.release()


_loading = _Loads()
# A fork runs the latest hook first. So this one comes after those of `logging`, `concurrent.futures` and
# `filelock`, which take locks that a load needs.
at_fork(before=_loading.before_fork, after_in_parent=_loading.after_fork)


def from_folder(path: str) -> Any:
    with _loading.lock:
        return _load(path)


def from_hub(name: str, revision: str | None) -> Any:
    """A download waits minutes for a hub that is silent or says to retry, and has no setting for that.

    So one request with a time limit comes first, and nothing is downloaded unless the hub has something new.
    """
    with _loading.lock:
        try:
            commit = _commit_at_hand(name, revision, ANSWER_SECONDS)
        except ConnectionError as trouble:
            with contextlib.suppress(Exception):  # There is no snapshot, or only a part of one.
                snapshot = _load(name, revision=revision, local_files_only=True)
                logging.getLogger("tokendex.tokenizers").warning(
                    "%s, so %r is loaded from its local snapshot, which may be out of date. "
                    "Check the network and HF_ENDPOINT, or set HF_HUB_OFFLINE=1 to leave the hub alone.",
                    str(trouble).capitalize(),
                    name,
                )
                return snapshot
            try:
                commit = _commit_at_hand(name, revision, LONGEST_WAIT_SECONDS)
            except ConnectionError as again:
                raise ConnectionError(f"{again}, and there is no local snapshot") from None
        if commit is not None:
            with contextlib.suppress(Exception):  # It lacks a file that only this kind of tokenizer has.
                return _load(name, revision=commit, local_files_only=True)
        return _load(name, revision=revision)


def _load(name: str, **options: Any) -> Any:
    from transformers import AutoTokenizer

    auto: Any = AutoTokenizer
    return auto.from_pretrained(name, trust_remote_code=False, **options)


def _commit_at_hand(name: str, revision: str | None, seconds: float) -> str | None:
    """That which the name means, if its tokenizer is here. A refusal is for transformers to explain."""
    from huggingface_hub import model_info, try_to_load_from_cache
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled

    try:
        info = model_info(name, revision=revision, timeout=seconds)
    except (OfflineModeIsEnabled, HFValidationError):
        return None
    except HfHubHTTPError as error:
        if (status := error.response.status_code) in (408, 429) or status >= 500:
            raise ConnectionError(f"the hub answers {status}") from None
        return None
    except Exception:  # Its HTTP client, and so the class of the error, depends on its release.
        raise ConnectionError("the hub does not answer") from None
    files = _TOKENIZER_FILES.intersection(each.rfilename for each in info.siblings or ())
    paths = [try_to_load_from_cache(name, file, revision=info.sha) for file in files]
    return info.sha if paths and all(isinstance(path, str) for path in paths) else None
