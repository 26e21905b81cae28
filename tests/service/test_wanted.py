import anyio

from tilewright.db.database import Database
from tilewright.db.wanted import MAX_WANTED, WantedCalls, add_calls, list_wanted
from tilewright.service.catalog import Catalog
from tilewright.service.wanted import WantedList
from tilewright.tiling.values import MAX_INTEGER
from tilewright.tiling.workloads import parse_workload


def ask(size, calls=1):
    fields = {
        "op": "clamp",
        "soc": "Ascend910B2",
        "dtype": "float16",
        "shape": [size],
        "min": 0,
        "count": calls,
    }
    workload = parse_workload(fields)
    return WantedCalls.of(workload, workload.key, "warm")


def calls_by_size(db):
    return {wanted.workload["shape"][0]: wanted.calls for wanted in list_wanted(db)}


def test_the_table_is_bounded_and_a_new_habit_ousts_old_ones(db):
    add_calls(db, [ask(size, calls=50) for size in range(1, MAX_WANTED + 1)])
    for _ in range(3):
        add_calls(db, [ask(5000)])
    counted = calls_by_size(db)
    assert (len(counted), counted[5000]) == (MAX_WANTED, 3)


def test_counts_do_not_overflow(db):
    for _ in range(2):
        add_calls(db, [ask(1, calls=MAX_INTEGER)])
    assert calls_by_size(db) == {1: MAX_INTEGER}


def test_a_flood_of_new_shapes_does_not_push_out_a_frequent_one(sqlite_url):
    async def flood(wanted):
        for size in range(2, 5 * MAX_WANTED):
            wanted.count(ask(size))
            if size % 500 == 0:
                wanted.count(ask(1))
        await wanted.save()

    with Database(sqlite_url) as db:
        anyio.run(flood, WantedList(Catalog(db)))
        counted = calls_by_size(db)
    assert (len(counted), counted[1]) == (MAX_WANTED, 9)
