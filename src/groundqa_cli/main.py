"""The command's entry point: gathers the subcommands and turns errors into exit codes."""

import atexit
import gc
import os
import sys
from collections import Counter
from collections.abc import Container
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer

from groundqa import __version__
from groundqa.errors import GroundQAError, InputError
from groundqa_cli.terminal import printable, say, stderr, warn

_ONE_RECORDING = "; make a dataset from each recording, then join them with `groundqa merge`"

_COMMANDS = (
    "demo",
    "doctor",
    "inspect",
    "generate",
    "datasets",
    "objects",
    "evaluate",
    "choose",
    "report",
    "up",
)
_GROUPS = ("runs", "users", "serve", "challenge")
# Their flags come from the recording formats, whose imports would slow every other command.
_READING_RECORDINGS = ("inspect", "generate")


def command_line(wanted: str = "") -> typer.Typer:
    """The application, with at least the subcommand of this name."""
    if wanted not in _READING_RECORDINGS:
        quick = _application(without=_READING_RECORDINGS)
        if wanted in {"--version", *getattr(typer.main.get_command(quick), "commands", ())}:
            return quick
    return _application(without=())


def _application(without: Container[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(_top_level)
    for name in (*_COMMANDS, *_GROUPS):
        if name not in without:
            commands = import_module(f"groundqa_cli.commands.{name}").app
            app.add_typer(commands, name=name if name in _GROUPS else None)
    return app


def _top_level(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Turn robot recordings into VQA datasets with measured answers, and score models on them."""
    if version:
        say(f"groundqa {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def _warn_of_repeats(command: Any, arguments: list[str]) -> None:
    """A flag that takes one value keeps its last, which would lose the others without a word."""
    for word in arguments:
        command = getattr(command, "commands", {}).get(word, command)
    given = Counter(word.partition("=")[0] for word in arguments)
    for option in command.params:
        is_single = not (option.multiple or getattr(option, "is_flag", True))
        if is_single and sum(given[name] for name in option.opts) > 1:
            flag = option.opts[0]
            advice = _ONE_RECORDING if flag == "--recording" else ""
            warn(f"{flag} was given more than once, and only the last counts{advice}")


def _fail(cause: object, exit_code: int) -> NoReturn:
    stderr.print(f"error: {printable(cause)}", style="red", soft_wrap=True)
    sys.exit(exit_code)


def main() -> None:
    # Before NumPy loads. Our matrices are small, and its idle threads spin on the models' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # or Python spends a tenth of a second freeing modules as it ends
    command = typer.main.get_command(command_line(*sys.argv[1:2]))
    _warn_of_repeats(command, sys.argv[1:])
    try:
        sys.exit(command(prog_name="groundqa", standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except typer.Abort:
        sys.exit(130)
    except InputError as error:
        _fail(error, 2)
    except GroundQAError as error:
        _fail(error, 1)
    except ModuleNotFoundError as error:
        _fail(f"this command needs {error.name}; run `pip install '.[all]'` in the checkout", 2)
    except (FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        _fail(f"cannot use {error.filename}: {error.strerror}; choose another path", 2)
    except OSError as error:
        _fail(error, 1)
