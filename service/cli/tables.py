"""Lines and tables for a terminal, in which users' text stays text."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

_PIPE_WIDTH = 200


class Printer:
    def __init__(self) -> None:
        self._console = Console(markup=False, emoji=False, highlight=False)
        if not self._console.is_terminal:
            self._console.width = _PIPE_WIDTH  # so that a row stays on one line

    def table(
        self, title: str, texts: Sequence[str], figures: Sequence[str], lines: Sequence[Sequence[object]]
    ) -> None:
        """`texts` and `figures` are the headings. A table with no lines is left out."""
        if not lines:
            return
        columns = [Column(heading, overflow="fold") for heading in texts]
        columns += [Column(heading, justify="right", no_wrap=True) for heading in figures]
        table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for line in lines:
            table.add_row(*map(cell, line))
        self.say(title, "bold")
        self._console.print(table)

    def say(self, text: str, style: str | None = None) -> None:
        self._console.print(_printable(text), style=style, soft_wrap=True)


def cell(value: object) -> str:
    return "-" if value is None else f"{value:,.2f}" if isinstance(value, float) else _printable(str(value))


def _printable(text: str) -> str:
    """A control character in a name must not reach the terminal."""
    return "".join(it if it.isprintable() else "?" for it in text)
