"""Run the command in this process, on small real tokenizers."""

import json
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from tokendex.cli import main

MANIFEST = """\
tokenizers = ["./one/tokenizer.json", "two/tokenizer.json"]

[regex]
phone = '[0-9]{3}-[0-9]{4}'
answer = 'yes|no'
"""


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def tokendex(*arguments):
    runner = CliRunner()
    runner.mix_stderr = False  # Before 8.2, click mixes the two streams.
    result = runner.invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    return Done(result.exit_code, result.stdout, result.stderr)


def refusal(*arguments, status=2):
    """The one line with which a command refuses."""
    done = tokendex(*arguments)
    assert done.status == status, done
    (line,) = done.err.splitlines()
    assert line.startswith("Error: ")
    return line


def save_tokenizer(folder, *words, special=()):
    """A real byte-level tokenizer. Token 256 is its EOS, and 257 is special too."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "<eos>", "<end>", *words]
    tokenizer = Tokenizer(models.BPE({token: place for place, token in enumerate(tokens)}, []))
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<eos>", "<end>", *special])
    Path(folder).mkdir(exist_ok=True)
    tokenizer.save(f"{folder}/tokenizer.json")
    Path(folder, "tokenizer_config.json").write_text('{"eos_token": "<eos>"}')


def edit_manifest(old, new):
    assert old in MANIFEST
    Path("tokendex.toml").write_text(MANIFEST.replace(old, new))
