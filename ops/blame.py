"""Mistakes in a user's Python, told by file and line and never by a traceback through ours."""

import ast
import inspect
import linecache
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tilewright.tiling.errors import Mistake, Refused


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"

    def mistake(self, cause: object) -> Mistake:
        return Mistake(f"{self}: {cause}")

    def of_method(self, method: Callable[..., Any]) -> "Place":
        code = getattr(inspect.unwrap(method), "__code__", None)
        return Place(code.co_filename, code.co_firstlineno) if code else self

    def of_field(self, name: str) -> "Place":
        """The first annotation of this name, from here on."""
        tree = ast.parse("".join(linecache.getlines(self.file)))
        lines = [
            node.lineno
            for node in ast.walk(tree)
            if isinstance(node, ast.AnnAssign) and getattr(node.target, "id", None) == name
        ]
        return self._replace(line=min((line for line in lines if line >= self.line), default=self.line))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Any exception but `Refused` becomes a mistake, at the last line of this file that it passed."""
        try:
            yield
        except Refused:
            raise
        except SyntaxError as error:
            place = Place(error.filename or self.file, error.lineno or self.line)
            raise place.mistake(f"SyntaxError: {error.msg}") from None
        except (Exception, SystemExit) as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [self.line, *(line for frame, line in frames if frame.f_code.co_filename == self.file)]
            raise self._replace(line=lines[-1]).mistake(f"{type(error).__name__}: {error}") from None
