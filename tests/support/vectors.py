"""The vendor's answers, from `tests/data`."""

import gzip
import json
from functools import cache
from pathlib import Path

from tilewright.tiling.workloads import parse_workload

ROOT = Path(__file__).parents[2]
OP_NAMES = ["view_copy", "circular_pad", "textract", "select_with_bytes_mask", "clamp", "pad", "concat"]


@cache
def vectors(*names):
    files = (ROOT / "tests" / "data" / f"{name}.jsonl.gz" for name in names)
    return [json.loads(line) for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]


def workload_of(vector, op, soc, **fields):
    caps = {name: vector.get("platform", {}).get(name) for name in ("cores", "ub_bytes")}
    return parse_workload({"op": op, "soc": soc, **caps, **vector["request"], **fields})
