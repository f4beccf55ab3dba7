"""Run a command: its common types of argument, --version, and failing in one line."""

import copy
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import click

from ..core.errors import DropoffError
from ..engine import LOOP
from ..engine.session import silence_onnxruntime

_PACKAGES_OF_EXTRAS = {
    "plot": "matplotlib",
    "train": "jinja2 onnx onnxscript sklearn torch tqdm tzfpy",
    "serve": "anyio fastapi platformdirs prometheus_client pydantic starlette uvicorn xstatic",
}
_EXTRAS = {name: extra for extra, names in _PACKAGES_OF_EXTRAS.items() for name in names.split()}


class _Positive(click.types.FloatParamType):
    """click's ranges let NaN through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not 0 < number <= 1e15:
            self.fail(f"{value} is not a number above 0, and up to 1e15", param, ctx)
        return number


POSITIVE = _Positive()
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def notice(text: str) -> None:
    click.echo(text, err=True)


def run(command: click.Command) -> NoReturn:
    """Run a command. An expected failure is one line on stderr and a non-zero exit."""
    silence_onnxruntime()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows's encodings lack most letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _tidy_if_stopped():
            with_version(command).main(standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:
        # Its reader has all that it wanted, and Python would complain at exit of what is left.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", 130)
    except DropoffError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in _EXTRAS:
            raise
        _fail(
            f'{package} is missing; in the Dropoff folder, run: pip install ".[{_EXTRAS[package]}]"'
        )
    sys.exit(0)


@contextmanager
def _tidy_if_stopped() -> Iterator[None]:
    """A request to stop unwinds the stack, which removes temporary files, and is then obeyed."""
    stopped_by = []

    def unwind(number: int, _: object) -> NoReturn:
        stopped_by.append(number)
        sys.exit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    stops = [s for s in signal.Signals if is_main and s.name in ("SIGTERM", "SIGHUP")]
    stops = [stop for stop in stops if signal.getsignal(stop) == signal.SIG_DFL]
    for stop in stops:
        signal.signal(stop, unwind)
    try:
        yield
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)
        if stopped_by:
            signal.raise_signal(stopped_by[0])


def _show_version(context: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        from importlib import metadata

        try:
            click.echo(f"dropoff {metadata.version('dropoff')} ({LOOP} loop)")
        except metadata.PackageNotFoundError:
            click.echo(f"dropoff, not installed: its version is in pyproject.toml ({LOOP} loop)")
        context.exit()


_version_option = click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and exit.",
)


def with_version(command: click.Command) -> click.Command:
    """A copy that also takes --version."""
    versioned = copy.copy(command)
    versioned.params = [*command.params]
    return _version_option(versioned)


def _fail(message: str, code: int = 1) -> NoReturn:
    notice(f"error: {' '.join(message.split())}")
    sys.exit(code)
