"""The `widemargin` command. Each subcommand has a module, which imports the library only to run."""

import contextlib
import importlib
import signal
import sys
import warnings
from typing import Any

import click

from widemargin import __version__
from widemargin.cli.console import note
from widemargin.cli.startup import prepare_process

COMMANDS = ["fit", "predict", "evaluate", "explain", "inspect", "export", "demo"]


class UserError(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"widemargin.cli.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: note(str(message))
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly, as after `| head`
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise UserError(f"{where}{error.strerror or error}.") from None
        except ValueError as error:
            raise UserError(str(error)) from None
        except MemoryError:
            raise UserError("There is not enough memory. Use fewer rows or columns.") from None
        except KeyboardInterrupt:
            note("Interrupted.")
            ctx.exit(128 + signal.SIGINT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def widemargin() -> None:
    """From a table to a tuned, explained model.

    \b
      widemargin fit customers.csv --target churned -o churn.wm
      widemargin predict churn.wm new.csv -o predictions.csv
    """


def main() -> None:
    prepare_process()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        widemargin(prog_name="widemargin")
    except SystemExit as ending:
        if ending.code:  # what a full disk left unwritten would fail again, as Python ends
            with contextlib.suppress(OSError):
                sys.stdout.close()
        raise
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        sys.exit(
            f"Error: this is a fault in widemargin ({type(error).__name__}: {error}). "
            "Run with PYTHONDEVMODE=1 to see where."
        )
