"""What an op's author imports, and the loaders of op files and projects."""

from tilewright.ops.author import In, InOut, Launch, Out
from tilewright.ops.loading import load
from tilewright.ops.tunable import tunable
from tilewright.tiling.errors import Refused

__all__ = ["In", "InOut", "Launch", "Out", "Refused", "load", "tunable"]
