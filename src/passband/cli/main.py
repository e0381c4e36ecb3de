"""The ``passband`` command. Nothing heavy is imported until a subcommand runs."""

import io
import sys
import warnings
from typing import Annotated

import typer

from passband.base.errors import PassbandError, naming_device_memory, naming_the_extra
from passband.cli.advise import advise
from passband.cli.export import export
from passband.cli.outputs import Command
from passband.cli.predict import predict
from passband.cli.probe import probe
from passband.cli.profile import profile
from passband.cli.repair import repair
from passband.cli.reproduce import reproduce
from passband.cli.train import train

_DEPRECATIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (profile, advise, train, probe, repair, predict, export, reproduce):
    app.command(cls=Command, no_args_is_help=True)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"passband {version('passband')}")
        raise typer.Exit


@app.callback()
def passband(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """See which graph frequencies a graph neural network passes."""


def _show_warning(
    message: Warning | str, category: type[Warning], *where: object, **more: object
) -> None:
    """The file and line that a warning comes from mean nothing to the command's user.

    Nor do the libraries' deprecations, which show only if ``-W`` or ``PYTHONWARNINGS`` is set.
    """
    if sys.warnoptions or not issubclass(category, _DEPRECATIONS):
        print(f"warning: {message}", file=sys.stderr)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with (
            naming_the_extra("this command", PassbandError),
            naming_device_memory(),
            warnings.catch_warnings(),
        ):
            warnings.showwarning = _show_warning
            app(prog_name="passband")
    except (PassbandError, OSError, MemoryError) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines()) or 'out of memory'}")
