"""What a server process is told at its start."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tilewright.tiling.errors import Refused

MIN_TOKEN_LENGTH = 16


@dataclass(frozen=True)
class Tokens:
    read: str = field(repr=False)
    write: str = field(repr=False)

    @cached_property
    def as_bytes(self) -> tuple[bytes, bytes]:
        return self.read.encode(), self.write.encode()


@dataclass(frozen=True)
class Settings:
    db_url: str = field(repr=False)  # may hold a password
    tokens: Tokens | None = None
    log_level: str = "info"
    ops: Sequence[Path] = ()
    include: Sequence[Path] = ()


def tokens_for(host: str, read: str | None, write: str | None) -> Tokens | None:
    """None if the server may do without, which it may on loopback alone."""
    if not read and not write and is_loopback(host):
        return None
    if not read or not write:
        reason = "one token is set" if read or write else f"--host {host!r} is not a loopback address"
        raise Refused(
            f"{reason}, so both TILEWRIGHT_READ_TOKEN and TILEWRIGHT_WRITE_TOKEN are needed; "
            "`openssl rand -hex 24` makes a good one"
        )
    for name, token in (("read", read), ("write", write)):
        if len(token) < MIN_TOKEN_LENGTH or not re.fullmatch("[!-~]+", token):
            raise Refused(f"the {name} token needs {MIN_TOKEN_LENGTH} or more ASCII characters, and no space")
    if read == write:
        raise Refused("the read and the write token are equal, which would let every reader write")
    return Tokens(read, write)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
