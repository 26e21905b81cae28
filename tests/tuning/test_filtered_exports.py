"""A filter chooses workloads, and never which of a workload's results counts."""

import pytest

from support.stored import SOC, strided_copy, swept
from tilewright.client import Offline
from tilewright.db.database import Database
from tilewright.tuning.exports import Export


@pytest.mark.parametrize(
    ("filters", "source"),
    [
        ({"outcome": "gain"}, "measured"),
        ({"name": "estimated"}, "measured"),
        ({"source": "simulated"}, "simulated"),
    ],
)
def test_an_estimate_comes_with_the_measurement_that_unseated_it(sqlite_url, filters, source):
    with Database(sqlite_url) as db:
        swept(db, [strided_copy(8, name="estimated")], times=(10, 5))
        swept(db, [strided_copy(8)], times=(10, 11), device="npu")
        exported = "".join(Export(db, "jsonl", **filters).text())
    assert Offline(exported.encode(), soc=SOC).tile(strided_copy(8))["source"] == source
