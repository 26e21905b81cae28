"""A tiling less its offsets and scalars, which is the same for all the requests that it fits."""

from typing import NamedTuple

from tilewright.tiling.op import Patch, Plan
from tilewright.tiling.workloads import Workload


class Unpatched(NamedTuple):
    data: bytes  # the struct, less the terms of the free values
    remainders: tuple[tuple[Patch, int], ...]  # what another request's values must leave
    fixed: tuple[tuple[str, int], ...]  # nothing says where these land, so no other value will do


def unpatch(workload: Workload, plan: Plan) -> Unpatched:
    data, values = bytearray(plan.tiling.data), workload.request.free_values()
    remainders, fixed = [], dict(values)
    for patch in workload.kernel.patches(workload.request, plan):
        assert plan.struct
        at, size = plan.struct.locate(patch.member, patch.entry)
        quotient, remainder = divmod(values[patch.value], patch.divisor)
        rest = int.from_bytes(data[at : at + size], "little") - quotient * patch.multiplier
        data[at : at + size] = rest.to_bytes(size, "little")
        remainders.append((patch, remainder))
        fixed.pop(patch.value, None)
    return Unpatched(bytes(data), tuple(remainders), tuple(sorted(fixed.items())))
