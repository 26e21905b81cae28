"""The SoCs that we tile for, and the share of one that a request may use."""

import difflib
import re
from typing import Literal, NamedTuple

from tilewright.tiling.errors import Refused

Family = Literal["910B", "910_93", "950"]
Arch = Literal[2201, 3510]
FAMILIES: tuple[Family, ...] = ("910B", "910_93", "950")
SYSTEM_WORKSPACE_BYTES = 16 << 20
MAX_BURSTS = 4095  # in one DMA call
MIN_SIMT_CACHE_BYTES = 32768  # of UB, which a SIMT kernel must leave to its data cache


class Soc(NamedTuple):
    name: str
    family: Family
    cores: int  # vector cores
    clock_mhz: int
    l2_mib: int
    memory_gb_per_s: int | None  # nominal; None where nothing is published

    @property
    def arch(self) -> Arch:
        return 3510 if self.family == "950" else 2201

    @property
    def ub_bytes(self) -> int:
        """As the vendor's platform API reports it, which keeps 256 bytes back on 2201."""
        return 253952 if self.family == "950" else 196352


class Platform(NamedTuple):
    """A SoC with the cores and UB that a tiling may use."""

    soc: Soc
    cores: int
    ub_bytes: int


# From the platform files of hicann/runtime. Where profiles show another clock than those files, the
# profiles win. Most 950 bandwidths are inferred from the configured memory rate.
SOCS = (
    Soc("Ascend910B1", "910B", 48, 1850, 192, 1800),
    Soc("Ascend910B2", "910B", 48, 1800, 192, 1600),
    Soc("Ascend910B2C", "910B", 48, 1800, 192, 1600),
    Soc("Ascend910B3", "910B", 40, 1800, 192, 1600),
    Soc("Ascend910B4", "910B", 40, 1650, 96, 800),
    Soc("Ascend910B4-1", "910B", 40, 1650, 168, None),
    Soc("Ascend910_9362", "910_93", 40, 1500, 168, None),
    Soc("Ascend910_9363", "910_93", 40, 1500, 168, None),
    Soc("Ascend910_9372", "910_93", 40, 1800, 192, 1600),
    Soc("Ascend910_9381", "910_93", 48, 1800, 192, 1600),
    Soc("Ascend910_9382", "910_93", 48, 1800, 192, 1600),
    Soc("Ascend910_9391", "910_93", 48, 1850, 192, 1600),
    Soc("Ascend910_9392", "910_93", 48, 1850, 192, 1600),
    Soc("Ascend950DT_950x", "950", 16, 1650, 32, 980),
    Soc("Ascend950DT_950y", "950", 16, 1650, 32, 720),
    Soc("Ascend950DT_9571", "950", 56, 1650, 128, 4120),
    Soc("Ascend950DT_9572", "950", 56, 1650, 128, 4120),
    Soc("Ascend950DT_9573", "950", 56, 1650, 112, 3600),
    Soc("Ascend950DT_9574", "950", 56, 1650, 112, 3600),
    Soc("Ascend950DT_9575", "950", 56, 1650, 128, 3140),
    Soc("Ascend950DT_9576", "950", 56, 1650, 128, 3140),
    Soc("Ascend950DT_9577", "950", 56, 1650, 112, 2780),
    Soc("Ascend950DT_9578", "950", 56, 1650, 112, 2780),
    Soc("Ascend950DT_9581", "950", 64, 1650, 128, 4120),
    Soc("Ascend950DT_9581x", "950", 64, 1650, 128, 4120),
    Soc("Ascend950DT_9582", "950", 64, 1650, 128, 4120),
    Soc("Ascend950DT_9582x", "950", 64, 1650, 128, 4120),
    Soc("Ascend950DT_9583", "950", 64, 1650, 112, 3600),
    Soc("Ascend950DT_9584", "950", 64, 1650, 112, 3600),
    Soc("Ascend950DT_9585", "950", 64, 1650, 128, 3140),
    Soc("Ascend950DT_9586", "950", 64, 1650, 128, 3140),
    Soc("Ascend950DT_9587", "950", 64, 1650, 112, 2780),
    Soc("Ascend950DT_9588", "950", 64, 1650, 112, 2780),
    Soc("Ascend950DT_9591", "950", 72, 1800, 128, 4120),
    Soc("Ascend950DT_9592", "950", 72, 1800, 128, 4120),
    Soc("Ascend950DT_9595", "950", 72, 1800, 128, 3140),
    Soc("Ascend950DT_9596", "950", 72, 1800, 128, 3140),
    Soc("Ascend950DT_95A1", "950", 72, 1800, 128, 4120),
    Soc("Ascend950DT_95A2", "950", 72, 1800, 128, 4120),
    Soc("Ascend950PR_950z", "950", 8, 1650, 16, 210),
    Soc("Ascend950PR_9579", "950", 56, 1650, 128, 1600),
    Soc("Ascend950PR_957b", "950", 56, 1650, 112, 1400),
    Soc("Ascend950PR_957bx", "950", 56, 1650, 112, 1390),
    Soc("Ascend950PR_957c", "950", 56, 1650, 112, 1400),
    Soc("Ascend950PR_957d", "950", 56, 1650, 96, 1180),
    Soc("Ascend950PR_9589", "950", 64, 1650, 128, 1600),
    Soc("Ascend950PR_958b", "950", 64, 1650, 112, 1390),
    Soc("Ascend950PR_9599", "950", 72, 1800, 128, 1600),
)
_BY_NAME = {soc.name: soc for soc in SOCS}


def _model(name: str) -> str:
    """What is left of a name without its letter case, its separators and "Ascend"."""
    return re.sub(r"[\s_-]", "", name.lower()).removeprefix("ascend")


_BY_MODEL = {_model(soc.name): soc for soc in SOCS}
_OTHER_FAMILY_NAMES = {"910c": "91093", "a2": "910b", "a3": "91093"}


def find_soc(name: str) -> Soc:
    """As the runtime, `npu-smi` or people write it: `Ascend910B3`, `910B3` or `ascend 910b3`."""
    if soc := _BY_NAME.get(name) or _BY_MODEL.get(_model(name)):
        return soc
    said, wanted = f"soc {name[:64]!r}", _model(name[:64])
    wanted = _OTHER_FAMILY_NAMES.get(wanted, wanted)
    if wanted in ("910", "910b", "91093", "950", "950dt", "950pr"):
        members = [soc.name for model, soc in _BY_MODEL.items() if model.startswith(wanted)]
        raise Refused(f"{said} is a family, not one SoC: did you mean {', '.join(members)}?")
    # A tiling for another chip would be wrong, so only a slip within a family gets a suggestion.
    kin = [model for model, soc in _BY_MODEL.items() if wanted.startswith(_model(soc.family))]
    close = difflib.get_close_matches(wanted, kin, n=4, cutoff=0)
    if close := close or [model for model in _BY_MODEL if model[-4:] == wanted]:
        raise Refused(f"{said} is unknown: did you mean {', '.join(_BY_MODEL[it].name for it in close)}?")
    raise Refused(f"{said} is not served: tilewright tiles only for the 910B, 910_93 and 950 families")


def find_platform(soc_name: str, cores: int | None = None, ub_bytes: int | None = None) -> Platform:
    """A whole SoC, or less of it for a virtual NPU or a limited stream."""
    soc = find_soc(soc_name)
    return Platform(soc, _cap("cores", cores, soc.cores, soc), _cap("ub_bytes", ub_bytes, soc.ub_bytes, soc))


def _cap(field: str, wanted: int | None, most: int, soc: Soc) -> int:
    if wanted is None:
        return most
    if not 1 <= wanted <= most:
        raise Refused(f"{field} is {wanted}: it must be from 1 to {most} on {soc.name}")
    return wanted
