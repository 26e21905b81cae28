"""Every default and candidate tiling of the vectors and examples is what it was when recorded.

After a change that is meant to alter tilings, record them again:

    PYTHONPATH=tests python -P tests/tiling/test_digests.py
"""

import hashlib
import json
from contextlib import suppress
from itertools import product

import pytest

from support.vectors import ROOT, vectors
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload

RECORDED = ROOT / "tests" / "data" / "digests.json"
TARGETS = list(product(("Ascend910B2", "Ascend950PR_9599"), ("cann", "tilewright")))
EXAMPLES = ["model_workloads", "strided_writes"] + [
    f"vendor_tests/{op}"
    for op in ("circular_pad", "clamp", "select_with_bytes_mask", "textract", "view_copy")
]
FILES = [f"vectors/{op}" for op in ("circular_pad", "view_copy")] + [f"examples/{name}" for name in EXAMPLES]


def requests(file):
    kind, _, name = file.partition("/")
    if kind == "vectors":
        for vector in vectors(name):
            caps = {cap: vector.get("platform", {}).get(cap) for cap in ("cores", "ub_bytes")}
            yield {"op": name, **caps, **vector["request"]}
    else:
        yield from map(json.loads, (ROOT / f"{file}.jsonl").read_text("utf-8").splitlines())


def digests(file):
    """For each target, how many tilings there are, and one hash of their keys, versions, knobs and bytes."""
    found = {}
    for soc, kernel in TARGETS:
        lines = []
        for fields in requests(file):
            with suppress(Refused):
                workload = parse_workload({**fields, "soc": soc, "kernel": kernel})
                version = workload.kernel.entry.version
                lines += [
                    (workload.key, version, plan.knobs.to_json(), plan.tiling.digest())
                    for plan in workload.candidates()
                ]
        found[f"{soc}/{kernel}"] = (
            f"{len(lines)} {hashlib.sha256(json.dumps(lines).encode()).hexdigest()[:24]}"
        )
    return found


@pytest.mark.parametrize("file", FILES)
def test_no_tiling_has_changed(file):
    assert digests(file) == json.loads(RECORDED.read_text())[file]


if __name__ == "__main__":
    RECORDED.write_text(json.dumps({file: digests(file) for file in FILES}, indent=2) + "\n")
