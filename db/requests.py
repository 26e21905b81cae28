"""A stored request as its author would write it."""

from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator

from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import find_soc


def _without_idle_caps(fields: dict[str, Any]) -> dict[str, Any]:
    """It is stored with its SoC's cores and UB, which would be caps on another SoC."""
    whole = {}
    with suppress(Refused):
        soc = find_soc(fields["soc"])
        whole = {"cores": soc.cores, "ub_bytes": soc.ub_bytes}
    return {name: value for name, value in fields.items() if name not in whole or value != whole[name]}


AsWritten = Annotated[dict[str, Any], AfterValidator(_without_idle_caps)]
