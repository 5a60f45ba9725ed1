"""The `tokendex` command. A command imports what it needs when it runs, so that `--help` stays quick."""

from __future__ import annotations

import io
import os
import sys
from typing import Any, NoReturn

import click

from tokendex.cli.commands.bundles import export_cache, import_cache
from tokendex.cli.commands.check import check
from tokendex.cli.commands.generate import generate
from tokendex.cli.commands.list_entries import list_entries
from tokendex.cli.commands.prune import clear, prune
from tokendex.cli.commands.show import show
from tokendex.cli.commands.stats import stats
from tokendex.cli.commands.verify import verify
from tokendex.cli.commands.warm import warm
from tokendex.cli.output import BAD_INPUT, FAILED, complain
from tokendex.errors import TokendexError

_INTERRUPTED = 130


class _Commands(click.Group):
    """Ends every fault with one line on standard error, and no traceback."""

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
        # On Windows, click would otherwise expand `*` and `~` in a pattern.
        kwargs.update(standalone_mode=False, windows_expand_args=False)
        try:
            status: int | None = super().main(*args, **kwargs)
        except click.ClickException as error:
            complain(error.format_message())
            status = error.exit_code
        except TokendexError as error:
            complain(str(error))
            status = BAD_INPUT
        except OSError as error:
            complain(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
            status = FAILED
        except click.Abort:
            status = _INTERRUPTED
        sys.exit(status)


@click.group(
    cls=_Commands,
    commands=[
        *(generate, warm, check, show, stats, list_entries),
        *(clear, prune, verify, export_cache, import_cache),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    invoke_without_command=True,
    subcommand_metavar="COMMAND [ARGS]...",
)
@click.version_option(package_name="tokendex", message="tokendex %(version)s")
@click.pass_context
def main(context: click.Context) -> None:
    """Generate under a regex or a JSON Schema, compile indexes ahead of time, and look after their cache.

    Exit status: 0 fine, 1 a check failed or the cache cannot be written, 2 bad input.
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
