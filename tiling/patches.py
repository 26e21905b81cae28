"""One plan for all the offsets and scalars that it fits. `formats/lookup.h` applies the same terms in C++."""

from collections.abc import Mapping
from typing import NamedTuple

from tilewright.tiling.op import Plan
from tilewright.tiling.workloads import Workload


class Term(NamedTuple):
    """A `Patch`, located in the struct. With a divisor of 0 it has no place, and only `remainder` will do."""

    value: str
    divisor: int
    remainder: int
    multiplier: int = 0
    most: int = 0  # that the member can hold
    at: int = 0
    size: int = 0


class Unpatched(NamedTuple):
    plan: Plan
    data: bytes  # its struct, less the terms
    terms: tuple[Term, ...]

    def patched(self, values: Mapping[str, int]) -> Plan | None:
        """The plan for a request of the same geometry with these free values, if it fits them."""
        data = bytearray(self.data)
        for name, divisor, remainder, multiplier, most, at, size in self.terms:
            quotient, left = divmod(values[name], divisor) if divisor else (0, values[name])
            member = int.from_bytes(data[at : at + size], "little") + quotient * multiplier
            if left != remainder or not 0 <= member <= most:
                return None
            data[at : at + size] = member.to_bytes(size, "little")
        return self.plan._replace(tiling=self.plan.tiling._replace(data=bytes(data)))


def unpatch(workload: Workload, plan: Plan) -> Unpatched:
    data, values, terms = bytearray(plan.tiling.data), workload.request.free_values(), []
    for name, member, entry, divisor, multiplier in workload.kernel.patches(workload.request, plan):
        assert plan.struct
        at, size, most = plan.struct.locate(member, entry)
        quotient, remainder = divmod(values[name], divisor)
        rest = int.from_bytes(data[at : at + size], "little") - quotient * multiplier
        data[at : at + size] = rest.to_bytes(size, "little")
        terms.append(Term(name, divisor, remainder, multiplier, most, at, size))
    fixed = sorted(values.keys() - {term.value for term in terms})
    return Unpatched(plan, bytes(data), (*terms, *(Term(name, 0, values[name]) for name in fixed)))
