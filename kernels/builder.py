"""Variants in, and a binary or an error out for each: cached by content, and built side by side."""

import hashlib
import os
import shlex
import subprocess
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, Self

from filelock import FileLock
from platformdirs import user_cache_path

from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Variant

_TIMEOUT_S = 600
_MOST_MESSAGE_CHARACTERS = 4000


class BuildError(Refused):
    """A variant does not compile."""


class Compiler(Protocol):
    @property
    def identity(self) -> str:
        """All that its binaries depend on, beside the variant."""

    def compile(self, variant: Variant, folder: Path) -> Path:
        """The binary, made in a folder that holds the variant's files. Raises `BuildError`."""


def build(compiler: Compiler, variant: Variant) -> Path:
    """The binary, in the user's cache folder. Processes that want the same one wait for the first."""
    content = hashlib.sha256(ascii((compiler.identity, *variant)).encode()).hexdigest()
    cached = user_cache_path("tilewright") / "binaries" / content[:32]
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(cached.with_suffix(".lock")), TemporaryDirectory(dir=cached.parent) as folder:
            if not cached.exists():
                for name, text in variant.files:
                    Path(folder, name).write_text(text, "utf-8", "surrogateescape")
                compiler.compile(variant, Path(folder)).replace(cached)
    return cached


class Builder:
    """Builds in the background, in the order of asking. It tries each variant once."""

    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self._pool = ThreadPoolExecutor(os.cpu_count())
        self._builds: dict[Variant, Future[Path]] = {}
        self._lock = threading.Lock()

    def start(self, variants: Iterable[Variant]) -> None:
        with self._lock:
            for variant in variants:
                if variant not in self._builds:
                    self._builds[variant] = self._pool.submit(build, self._compiler, variant)

    def binary(self, variant: Variant) -> Path:
        """Waits for this one alone, even if others were asked for earlier. Raises `BuildError`."""
        with self._lock:
            waiting = self._builds.get(variant)
            if is_mine := waiting is None or waiting.cancel():
                self._builds[variant] = Future()
                self._builds[variant].set_running_or_notify_cancel()
            future = self._builds[variant]
        if is_mine:
            try:
                future.set_result(build(self._compiler, variant))
            except BaseException as error:
                future.set_exception(error)
        return future.result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def run_tool(command: Sequence[str], folder: Path, env: Mapping[str, str] | None = None) -> str:
    """What a compiler or a linker prints. A missing one raises `FileNotFoundError`."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise BuildError(f"`{shlex.join(command)}` did not end within {_TIMEOUT_S} s") from None
    if done.returncode:
        raise BuildError(f"`{shlex.join(command)}` failed:\n{done.stdout[:_MOST_MESSAGE_CHARACTERS].strip()}")
    return done.stdout
