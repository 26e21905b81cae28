"""A repeated look-up gives what a first one does."""

import copy
from types import MappingProxyType

import numpy as np
import pytest

from tilewright.client import Offline, Refused

CLAMP = {"op": "clamp", "dtype": "float32", "shape": [64, 64], "min": 0.0}
WRITE = {
    "op": "view_copy",
    "kernel": "tilewright",
    "dtype": "int8",
    "dst": {"size": [4, 8], "stride": [16, 1]},
}


def spoil(value):
    for part in value.values() if isinstance(value, dict) else value:
        if isinstance(part, dict | list):
            spoil(part)
    value.clear()


def test_no_caller_changes_anothers_answer():
    offline = Offline(b"", soc="910B2")
    first = offline.tile(WRITE)
    wanted = copy.deepcopy(first)
    spoil(first)
    assert offline.tile(WRITE) == offline.tile(MappingProxyType(WRITE)) == wanted


def test_requests_that_python_takes_for_equal_are_told_apart():
    offline = Offline(b"", soc="910B2")
    same_bytes = np.float32(1), np.float32(1).view(np.int32)
    tilings = {offline.tile(CLAMP | {"min": least})["tiling_hex"] for least in (0.0, -0.0, *same_bytes)}
    assert len(tilings) == 4
    assert offline.tile(CLAMP, cores=1)["block_dim"] == 1
    with pytest.raises(Refused, match="cores"):
        offline.tile(CLAMP, cores=True)
