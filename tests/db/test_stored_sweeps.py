import pytest

from support.stored import SOC, add, finish, hold, setup_of, strided_copy, swept, trials_of_candidates
from tilewright.db import sweeps, workers
from tilewright.db.results import ResultQuery, list_results
from tilewright.db.studies import MAX_ATTEMPTS, Busy, Lost
from tilewright.db.sweeps import QueueFull, SweepRequest, add_sweep, get_sweep, list_sweeps, mark_cancelled
from tilewright.db.trials import count_trials

COPY = strided_copy(512)


def errors(db):
    return [row.error for row in list_results(db, ResultQuery()).items]


def test_equal_workloads_are_one_study_and_each_has_its_row(db):
    named = [strided_copy(512, name="k", count=3), strided_copy(512, offset=640, name="v", count=5)]
    sweep, [study] = add(db, named)
    assert (sweep.status, sweep.done, sweep.total, sweeps.queue_depth(db)) == ("queued", 0, 2, 2)
    held = hold(db, study)
    assert get_sweep(db, sweep.id).status == "running"
    assert [(worker.sweep, worker.job, worker.alive) for worker in workers.list_workers(db)] == [
        (sweep.id, "k", True)
    ]
    finish(held)
    rows = list_results(db, ResultQuery(sweep=sweep.id)).items
    assert [(row.name, row.count, row.saved_us) for row in rows] == [("k", 3, 15), ("v", 5, 25)]
    assert (get_sweep(db, sweep.id).status, sweeps.count_sweeps(db)["done"], sweeps.queue_depth(db)) == (
        "done",
        1,
        0,
    )
    assert hold(db, study) is None


def test_whatever_is_wrong_with_a_workload_is_its_own_error(db):
    bad = {
        "a JSON object": 7,
        "is unknown": {"op": "no\0such"},
        "name is": {**COPY, "name": "nul\0"},
        "unicode": {**COPY, "name": "half \ud800"},
        "name is 5": {**COPY, "name": 5},
        "not a known field": {**COPY, "a\0b": 1},
        "count is": {**COPY, "count": 1 << 70},
        "this sweep is for": {**COPY, "soc": "Ascend950PR_9579"},
        "ub_bytes": {**COPY, "ub_bytes": 8},
    }
    rows = swept(db, [*bad.values(), COPY])
    assert [cause for cause, row in zip(bad, rows, strict=False) if cause not in row.error] == []
    sweep = get_sweep(db, rows[-1].sweep)
    assert (rows[-1].best_us, sweep.status, sweep.done, sweep.errors) == (5, "done", len(rows), len(bad))


def test_a_sweep_with_no_result_has_failed(db):
    assert add(db, [{}])[0].status == "failed"
    sweep, [study] = add(db, [COPY])
    hold(db, study).end("too large", 0, None, [])
    assert (get_sweep(db, sweep.id).status, errors(db)[-1]) == ("failed", "too large")


def test_a_sweep_says_when_no_worker_serves_it(db):
    sweep, _ = add(db, [COPY], device="npu")
    for name, soc, valid_seconds in (("sim", None, 60), ("other", "Ascend910B2", 60), ("lost", SOC, -1)):
        workers.beat(db, workers.Identity(name, "host", "npu:0", soc, {}), valid_seconds)
    assert f"no worker serves {SOC}" in get_sweep(db, sweep.id).note
    assert add(db, [COPY])[0].note is None
    workers.beat(db, workers.Identity("lost", "host", "npu:0", SOC, {}), 60)
    assert get_sweep(db, sweep.id).note is None


def test_a_sweep_that_cannot_be_enqueued_is_not_stored(db):
    def enqueue(connection, sweep, studies):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        add_sweep(db, SweepRequest(soc=SOC, workloads=[COPY, {}]), enqueue)
    assert (list_sweeps(db).total, errors(db)) == (0, [])


def test_unfinished_sweeps_are_limited(db, monkeypatch):
    monkeypatch.setattr(sweeps, "MAX_QUEUED", 2)
    first, second = (add(db, [COPY])[0] for _ in range(2))
    with pytest.raises(QueueFull):
        add(db, [COPY])
    mark_cancelled(db, first.id)
    third, _ = add(db, [COPY])
    assert {sweep.id for sweep in list_sweeps(db, status="queued").items} == {second.id, third.id}


def test_cancelling_keeps_what_is_finished(db):
    sweep, ids = add(db, [strided_copy(rows) for rows in (512, 600, 700)])
    finish(hold(db, ids[0]))
    running = hold(db, ids[1])
    assert running.save(None, [])
    mark_cancelled(db, sweep.id)
    assert not running.save(setup_of(running), trials_of_candidates(running, [10]))
    assert hold(db, ids[2]) is None
    assert (get_sweep(db, sweep.id).status, errors(db), count_trials(db)) == ("cancelled", [None], {"ok": 3})


def test_a_worker_that_lost_its_study_can_write_nothing(db):
    sweep, [study] = add(db, [COPY])
    frozen, heir = hold(db, study, "frozen"), hold(db, study, "heir")
    with pytest.raises(Lost):
        frozen.save(setup_of(frozen), trials_of_candidates(frozen, [1, 2, 3]))
    finish(heir)
    with pytest.raises(Lost):
        finish(frozen)
    assert (get_sweep(db, sweep.id).done, count_trials(db)) == (1, {"ok": 2})


def test_two_sweeps_take_turns_on_one_key(db):
    [first], [second] = (add(db, [COPY])[1] for _ in range(2))
    held = hold(db, first, "one")
    with pytest.raises(Busy):
        hold(db, second, "two")
    finish(held)
    trials, [incumbent], _ = hold(db, second, "two").history(setup_of(held))
    assert ([trial.time_us for trial in trials], incumbent.best_us) == ([10, 5], 5)


def test_a_workload_that_kills_its_workers_fails_alone(db):
    sweep, [deadly, harmless] = add(db, [COPY, strided_copy(600)])
    for _ in range(MAX_ATTEMPTS):
        hold(db, harmless).end(None, 0, None, [])  # a worker that stops in order is no death
        assert hold(db, deadly)
    assert hold(db, deadly) is None
    finish(hold(db, harmless))
    assert errors(db) == ["3 workers died while they tuned this workload", None]
    assert get_sweep(db, sweep.id).status == "done"


def test_the_time_budget_is_shared_out_until_it_is_spent(db):
    sweep, ids = add(db, [strided_copy(rows) for rows in range(512, 517)], seconds=2)
    shares = []
    for study in ids[:2]:
        shares.append((held := hold(db, study)).seconds)
        finish(held)  # in one second
    assert shares == [2 / 5, 1 / 4]
    assert hold(db, ids[2]) is None
    assert errors(db) == [None] * 2 + ["the sweep's time budget of 2 s ran out before this workload"] * 3
    assert get_sweep(db, sweep.id).status == "done"
