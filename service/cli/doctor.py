"""`tilewright doctor`: what is here of CANN and NPUs, and what to fix."""

from collections.abc import Iterator
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from tilewright.service.cli import options

if TYPE_CHECKING:
    from tilewright.kernels.npu.diagnosis import Finding


@options.with_ops
def doctor(
    device: Annotated[
        str | None,
        Option(
            "--device",
            envvar="TILEWRIGHT_DOCTOR_DEVICE",
            metavar="npu:N",
            help="Only this NPU. Without it, all; and npu:0 for the self-test.",
        ),
    ] = None,
    self_test: Annotated[
        bool, Option("--self-test", help="Also run every op on the device, and compare with NumPy.")
    ] = False,
    share_device: options.ShareDevice = False,
) -> None:
    """Print what is found of CANN and NPUs, and what to fix."""
    problems = 0
    for verdict, subject, text in _findings(device, self_test, share_device):
        first, _, rest = text.partition("\n")
        print(f"{verdict:8}{subject}: {first}\n{indent(rest, ' ' * 10)}".rstrip(), flush=True)
        problems += verdict == "PROBLEM"
    print(f"Problems: {problems or 'none'}")
    raise Exit(1 if problems else 0)


def _findings(device: str | None, with_self_test: bool, share_device: bool) -> Iterator["Finding"]:
    from tilewright.kernels.npu.device import parse_index
    from tilewright.kernels.npu.diagnosis import diagnose
    from tilewright.kernels.npu.self_test import self_test

    index = None if device is None else parse_index(device)
    yield from diagnose(index)
    if with_self_test:
        yield from self_test(index or 0, share_device)
