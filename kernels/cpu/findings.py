"""What a run on the CPU has to say about a kernel."""

from typing import Literal, NamedTuple

from tilewright.kernels.builder import BuildError

# The engine numbers the first twelve in this order.
Kind = Literal[
    "overflow",  # of UB
    "bounds",
    "alignment",
    "parameter",
    "sync",
    "deadlock",
    "race",
    "uninitialized",
    "hang",
    "crash",
    "lacking",  # the runner cannot run it, which is no fault of the kernel's
    "refused",  # a cube or mixed kernel
    "unwritten",
    "wrong",
    "arguments",
    "compile",
]


class Finding(NamedTuple):
    kind: Kind
    text: str
    file: str | None = None
    line: int | None = None
    core: int | None = None
    by_tolerance: bool = False  # a wrong result that another tolerance could accept

    @property
    def identity(self) -> tuple[Kind, str | None, int | None]:
        """Alike for the same fault under another tiling."""
        return self.kind, self.file, self.line

    @property
    def is_obstacle(self) -> bool:
        """It says that the kernel was not checked, and nothing against it."""
        return self.kind in ("lacking", "refused")

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        core = "" if self.core is None else f" on core {self.core}"
        return f"{place}{self.kind}{core}: {self.text}"


class NotBuilt(BuildError):
    """A variant gives no binary for the CPU, and the finding tells whose fault that is."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding
