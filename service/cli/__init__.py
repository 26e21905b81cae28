"""The command line. It imports next to nothing before `main` can catch a Ctrl-C."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

_INTERRUPTED = 128 + signal.SIGINT


def main() -> None:
    interruptions = []

    def interrupt(number: int, frame: object) -> None:
        interruptions.append(number)
        raise KeyboardInterrupt

    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt)
        _prepare_streams()
        try:
            build()(prog_name="tilewright")
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except Exception as error:
        if interruptions:  # a library that is being imported may turn one into any error
            sys.exit(_INTERRUPTED)
        from tilewright.tiling.errors import Refused

        if not isinstance(error, Refused | OSError):
            raise
        sys.stdout = _Closed("standard output")  # or what it failed to write would be tried again at exit
        sys.exit(f"error: {error}")


class _Closed(io.TextIOBase):
    """Stands for a standard stream that the shell closed, and fails only the commands that use it."""

    def __init__(self, name: str) -> None:
        self._name, self.buffer = name, self

    def read(self, *arguments: Any) -> str:
        raise OSError(f"{self._name} is closed")

    def write(self, *arguments: Any) -> int:
        raise OSError(f"{self._name} is closed")


def _prepare_streams() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as every file here is, whatever the locale
    for name, meaning in (("stdin", "standard input"), ("stdout", "standard output")):
        if getattr(sys, name) is None:
            os.open(os.devnull, os.O_RDONLY)  # takes its descriptor, which a file of ours would otherwise get
            setattr(sys, name, _Closed(meaning))


def build() -> Any:
    """The tree of commands, in which each option `--some-name` is also `TILEWRIGHT_SOME_NAME`.

    An option names its own variable where the shared one, set for a sweep, would change what it does.
    """
    from typer.core import TyperOption
    from typer.main import get_group

    from tilewright.service.cli.commands import app

    root = get_group(app)
    for _, command in walk(root):
        for option in command.params:
            if isinstance(option, TyperOption) and not option.envvar:
                name = max(option.opts, key=len).removeprefix("--")
                option.envvar = "TILEWRIGHT_" + name.upper().replace("-", "_")
    return root


def walk(group: Any, prefix: str = "tilewright") -> Iterator[tuple[str, Any]]:
    """Each command that can be run, under the words that run it."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from walk(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command
