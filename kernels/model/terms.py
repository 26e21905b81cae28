"""The terms of the timing model, and the parameters that give them their values."""

from collections.abc import Mapping
from typing import NamedTuple

from tilewright.tiling.socs import Soc


class Terms(NamedTuple):
    """The figures for one SoC and one way of launching."""

    launch_us: float
    block_us: float  # to start each block
    call_cycles: float  # to issue a transfer
    read_latency_cycles: float
    write_latency_cycles: float
    miss_latency_cycles: float  # more, for a read that misses L2
    crowded_miss_cycles: float  # more again, when every core of the chip is at work
    core_read_bytes_per_cycle: float
    core_write_bytes_per_cycle: float
    read_burst_cycles: float
    line_write_cycles: float  # for a burst that no other can go on beside
    straddle_cost: float  # a share more, for one that crosses into a second sector
    far_write_cycles: float  # more for each burst, when one task's stores range over many pages
    storing_cores: float  # that L2 can take store bursts from at full rate
    unaligned_bytes: float  # moved in vain by a burst that starts inside a sector
    request_bytes: float  # the least that a read burst costs in HBM bandwidth
    fused_cycles: float  # for 256 bytes, when an instruction finds its operands in registers
    l2_bytes_per_cycle: float  # for each core of the chip
    l2_usable_share: float
    l2_falloff: float  # the power by which hits fall once L2 is full
    hbm_share: float  # of the nominal bandwidth
    turnaround: float  # HBM time lost for each byte, when reads and writes mix
    sharing_cost: float  # a factor on memory time, when all cores read the same data
    pipe_norm: float  # how fully the slowest pipe of a core hides the others
    # Guessed, since no published timing covers them. Each is a factor on a cost.
    nddma: float
    simt: float
    strided_store_950: float
    unknown_bandwidth: float
    unfitted_vector: float
    scalar_work: float


GUESSED = ("nddma", "simt", "strided_store_950", "unknown_bandwidth", "unfitted_vector", "scalar_work")

# Where a fit starts, and what it is pulled toward. After a slash comes the case that a parameter is for.
# Users store these by name, so one that changes its meaning must change its name.
FIRST_GUESSES: dict[str, float] = {
    "launch_us": 1.2,
    "launch_us/triton": 1.7,
    "launch_us/operator": 1.2,
    "launch_us/operator_table": 3.8,
    "launch_us/event_loop": 2.5,
    "block_us/2201": 0.03,
    "block_us/3510": 0.01,
    "block_us/triton": 0.04,
    "block_us/operator": 0.115,
    "block_us/operator_table": 0.115,
    "call_cycles/2201": 15,
    "call_cycles/3510": 40,
    "read_latency_cycles": 240,
    "write_latency_cycles": 200,
    "miss_latency_cycles": 200,
    "crowded_miss_cycles": 300,
    "core_read_bytes_per_cycle/2201": 100,
    "core_read_bytes_per_cycle/3510": 56,
    "core_write_bytes_per_cycle/2201": 80,
    "core_write_bytes_per_cycle/3510": 64,
    "read_burst_cycles": 4.5,
    "line_write_cycles": 64,
    "straddle_cost": 1,
    "far_write_cycles": 10,
    "storing_cores": 32,
    "unaligned_bytes/2201": 400,
    "unaligned_bytes/3510": 64,
    "request_bytes": 100,
    "fused_cycles": 1,
    "l2_bytes_per_cycle": 64,
    "l2_bytes_per_cycle/Ascend910B4": 50,
    "l2_usable_share": 0.8,
    "l2_falloff": 3,
    "hbm_share": 1,
    "hbm_share/Ascend910B1": 0.83,
    "hbm_share/Ascend910B4-1": 1.6,  # of the guess for an unknown bandwidth, which its profiles exceed
    "hbm_share/Ascend950DT": 0.87,
    "turnaround/2201": 0.44,
    "turnaround/3510": 0.2,
    "sharing_cost": 1.6,
    "pipe_norm": 4,
    **dict.fromkeys(GUESSED, 1.0),
}


def names_for(soc: Soc, launch: str) -> list[str]:
    """The parameter behind each term: the one for the narrowest case that fits."""
    cases = (launch, soc.name.partition("_")[0], soc.arch)
    return [
        next((name for case in cases if (name := f"{term}/{case}") in FIRST_GUESSES), term)
        for term in Terms._fields
    ]


class TermTable(dict[tuple[Soc, str], Terms]):
    """The terms that these parameters give, by SoC and launch."""

    def __init__(self, parameters: Mapping[str, float]) -> None:
        self._parameters = parameters

    def __missing__(self, case: tuple[Soc, str]) -> Terms:
        self[case] = Terms._make(self._parameters[name] for name in names_for(*case))
        return self[case]
