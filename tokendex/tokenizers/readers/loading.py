"""Loads the tokenizer that a hub name or a path stands for. Never runs code that comes with it."""

import json
import os
from pathlib import Path

from tokendex.errors import TokenizerError
from tokendex.tokenizers.files import eos_files
from tokendex.tokenizers.readers.base import Reader
from tokendex.tokenizers.readers.dispatch import reader_for
from tokendex.tokenizers.readers.tokenizers import BackendReader

# Without one of these, transformers cannot tell which class a folder's tokenizer has.
_CONFIGS = ("tokenizer_config.json", "config.json")
_LONE_FILES = ("tokenizer.json", "tekken.json", "*.model", "*.model.v*")


class _JsonFileReader(BackendReader):
    """A `tokenizer.json`. It names no EOS, but the files that transformers saves beside it do."""

    def __init__(self, path: Path) -> None:
        from tokenizers import Tokenizer

        super().__init__(Tokenizer.from_file(str(path)))
        self._configs = eos_files(str(path))

    def eos_token_ids(self) -> int | None:
        for config in self._configs:
            try:
                eos = json.loads(Path(config).read_bytes())["eos_token"]
                token_id: int | None = self.tokenizer.token_to_id(
                    eos if isinstance(eos, str) else eos["content"]
                )
            except (OSError, ValueError, KeyError, TypeError):
                continue
            return token_id
        return None


def load_path(location: str) -> Reader:
    path = Path(location)
    try:
        if not path.is_dir():
            return _load_file(path)
        if not any((path / name).exists() for name in _CONFIGS):
            return _load_file(_lone_file(path))
        return _load_pretrained(str(path), None, is_folder=True)
    except TokenizerError:
        raise
    except Exception as error:  # Each library raises its own classes, and some a bare Exception.
        remedy = "Pass a folder from save_pretrained, or a tokenizer.json, SentencePiece, Tekken or GGUF file"
        raise _failure(str(path), error, remedy) from error


def load_name(name: str, revision: str | None) -> Reader:
    looks_like_path = os.path.isabs(name) or name.startswith((".", "~")) or name.count("/") > 1
    if looks_like_path or not name.strip() or name.endswith((".json", ".model", ".gguf")):
        raise no_such_path(name)
    try:
        return _load_pretrained(name, revision)
    except TokenizerError:
        raise
    except Exception as error:
        remedy = "Check the name, the revision, the network and HF_HUB_OFFLINE, or pass a local path"
        raise _failure(name, error, remedy) from error


def no_such_path(path: str) -> TokenizerError:
    return TokenizerError(
        f"There is no tokenizer at {path!r}",
        place=path,
        remedy="Pass a file or folder that exists, or a hub name",
    )


def _load_pretrained(name: str, revision: str | None, *, is_folder: bool = False) -> Reader:
    from tokendex.tokenizers.readers.pretrained import from_folder, from_hub

    tokenizer = from_folder(name) if is_folder else from_hub(name, revision)
    # Given a model's config and no tokenizer files, transformers 5 makes a tokenizer of placeholders.
    if len(tokenizer) - len(set(tokenizer.all_special_ids)) <= 1:
        raise TokenizerError(
            f"{name!r} holds a model's configuration but no vocabulary",
            place=name,
            remedy="Pass the name or the folder of its tokenizer, or save that there with save_pretrained",
        )
    return reader_for(tokenizer)


def _lone_file(folder: Path) -> Path:
    for pattern in _LONE_FILES:
        found = sorted(folder.glob(pattern))
        if len(found) > 1:
            raise ValueError(f"the folder holds both {found[0].name} and {found[1].name}")
        if found:
            return found[0]
    raise FileNotFoundError(f"the folder holds none of {', '.join(_CONFIGS + _LONE_FILES)}")


def _load_file(path: Path) -> Reader:
    with path.open("rb") as file:
        head = file.read(4096)
    if head.startswith(b"GGUF"):
        from llama_cpp import Llama

        return reader_for(Llama(str(path), vocab_only=True, verbose=False))
    if not head.lstrip().startswith(b"{"):
        from sentencepiece import SentencePieceProcessor

        return reader_for(SentencePieceProcessor(model_file=str(path)))
    if path.name != "tokenizer.json" and (b'"default_vocab_size":' in head or b'"token_bytes":' in head):
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer

        return reader_for(Tekkenizer.from_file(path))
    return _JsonFileReader(path)


def _failure(name: str, error: Exception, remedy: str) -> TokenizerError:
    cause = " ".join(str(error).split())
    if "trust_remote_code" in cause:
        cause = "it needs code of its own, which tokendex never runs"
        remedy = "If you trust that code, load the tokenizer yourself and pass the object"
    elif isinstance(error, ModuleNotFoundError):
        remedy = "Install that library, or pass the tokenizer in another form"
    cause = cause if len(cause) <= 300 else f"{cause[:300]} [...]"
    return TokenizerError(
        f"Cannot load a tokenizer from {name!r}: {cause.rstrip('.')}", place=name, remedy=remedy
    )
