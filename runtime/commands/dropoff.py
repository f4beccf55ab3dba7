"""The `dropoff` script. Each command is imported only when it is run."""

import sys
from importlib import import_module

import click

from .hangups import ignore_hangups

# Each command's module, which has a `main`, and its line in the help.
COMMANDS = {
    "predict": ("..predict", "Say where and when each trip in a file will end."),
    "serve": ("..serve", "Answer for a live fleet over HTTP."),
    "train": ("training.train", "Train a model on finished trips."),
    "export": ("export.__main__", "Write a finished run as one ONNX file."),
    "evaluate": ("training.evaluate", "Score a model on finished trips."),
    "simulate": ("training.simulate", "Replay finished trips, to see what dispatch would save."),
    "sweep": ("training.sweep", "Compare training settings."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        from .cli import with_version

        return with_version(import_module(COMMANDS[cmd_name][0], __package__).main)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=_Commands, invoke_without_command=True)
@click.pass_context
def main(context: click.Context) -> None:
    """Where, when and how surely a taxi will come free."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def start() -> None:
    if sys.argv[1:2] == ["serve"]:
        ignore_hangups()
    from .cli import run  # It is slow to import.

    run(main)
