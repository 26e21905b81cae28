import threading
from datetime import timedelta

import pytest

from support.stored import SOC, add, finish, hold, key_of, setup_of, strided_copy, swept
from tilewright.db.database import Database
from tilewright.db.fits import load_model, save_model
from tilewright.db.results import ResultQuery, get_result, list_results, revoke, summary
from tilewright.db.served import changes, results_for, results_like
from tilewright.db.transfer import import_results, servable_results
from tilewright.db.trials import count_trials, measured_trials, prune_trials
from tilewright.tiling.errors import Refused

COPY = strided_copy(512)
KEY = key_of(COPY)


def served(db):
    return [(result.source, result.best_us) for result in results_for(db, [KEY])[KEY]]


@pytest.fixture
def other(tmp_path):
    with Database(f"sqlite:///{tmp_path}/other.db") as database:
        yield database


def test_the_newest_result_of_each_setup_is_served(db):
    swept(db, [COPY], (10, 6))
    swept(db, [COPY], (10, 7), device="npu")
    swept(db, [COPY, strided_copy(600)], (10, 8))
    assert served(db) == [("simulated", 8), ("measured", 7)]
    assert results_for(db, ["unknown"]) == {"unknown": []}
    assert [result.best_us for result in results_like(db, "view_copy", "cann", SOC)] == [8, 8, 7]
    assert results_like(db, "view_copy", "tilewright", SOC) == []


def test_a_cursor_tells_what_changed(db):
    [row] = swept(db, [COPY])
    first = changes(db)
    assert first.keys == {KEY}
    swept(db, [strided_copy(600)])
    second = changes(db, first.cursor)
    assert second.keys == {key_of(strided_copy(600))}
    revoke(db, row.id)
    save_model(db, SOC, {"a": 1})
    save_model(db, SOC, {"a": 2})
    third = changes(db, second.cursor)
    assert (third.keys, third.models, load_model(db, SOC)) == ({KEY}, {SOC}, {"a": 2})
    assert changes(db, third.cursor) == (third.cursor, set(), set(), {})


def test_a_cursor_never_passes_a_change_that_commits_late(db):
    later = threading.Thread(target=save_model, args=(db, SOC, {}))
    with db.change() as (_, tick):
        later.start()
        later.join(0.2)
        assert changes(db).cursor < tick
    later.join()
    assert changes(db, tick).models == {SOC}


def test_a_revoked_winner_returns_neither_from_the_past_nor_by_a_rerun(db):
    swept(db, [COPY], (10, 9, 4))  # another winner, which the next sweep replaced
    swept(db, [COPY], device="npu")
    [row] = swept(db, [COPY])
    assert revoke(db, row.id).revoked
    assert served(db) == []
    assert get_result(db, row.id).finalists

    [again] = swept(db, [strided_copy(512, offset=4096)])
    assert again.revoked
    assert served(db) == summary(db) == list(servable_results(db)) == []

    study = hold(db, add(db, [COPY])[1][0])
    trials, standing, [bar] = study.history(setup_of(study))
    assert (standing, bar.cause, bar.knobs) == ([], "revoked", trials[1].knobs)
    finish(study, (10, 9, 3))
    assert served(db) == [("simulated", 3)]


def test_a_revoked_winner_cannot_be_imported(db, other):
    [row] = swept(db, [COPY])
    own = list(servable_results(db))
    revoke(db, row.id)
    swept(other, [COPY])
    assert import_results(db, [*own, *servable_results(other)]) == (0, 1, 1)
    assert served(db) == []


def test_an_error_cannot_be_revoked_and_an_unknown_id_is_none(db):
    [row] = swept(db, [{"op": "nothing"}])
    with pytest.raises(Refused, match="is an error"):
        revoke(db, row.id)
    assert get_result(db, row.id).error == row.error
    for unknown in (0, -1, 99, 1 << 70):
        assert revoke(db, unknown) is get_result(db, unknown) is None


def test_an_import_keeps_its_origin_and_is_idempotent(db, other):
    swept(other, [strided_copy(rows, name=f"n{rows}", count=rows) for rows in (512, 600)])
    exported = list(servable_results(other))
    cursor = changes(db).cursor
    assert import_results(db, exported * 2) == (2, 2, 0)
    assert import_results(db, exported) == (0, 2, 0)
    assert list(servable_results(db)) == exported
    assert len(changes(db, cursor).keys) == 2
    assert summary(db) == summary(other)


def test_an_old_import_does_not_outrank_a_newer_result(db):
    [row] = swept(db, [COPY], (10, 6))
    [own] = servable_results(db)
    earlier = own.origin.model_copy(update={"finished_at": own.origin.finished_at - timedelta(days=1)})
    assert import_results(db, [own.model_copy(update={"origin": earlier, "finalists": ()})]).added == 1
    assert served(db) == [("simulated", 6)]
    swept(db, [COPY], (10, 7))
    assert list(servable_results(db, sweep=row.sweep)) == [own]


def test_lists_filter_sort_and_page(db):
    swept(db, [strided_copy(512, name="K_cache", count=10), {"op": "view_copy", "name": "bad"}], (10, 8))
    swept(db, [strided_copy(600, name="100%")], (10, 2), device="npu")
    swept(db, [strided_copy(700, name="kXcache")], (10, 11))

    def names(**query):
        return [row.name for row in list_results(db, ResultQuery(**query)).items]

    assert names() == ["K_cache", "bad", "100%", "kXcache"]
    assert names(sort="speedup", descending=True) == ["100%", "K_cache", "kXcache", "bad"]
    assert names(sort="saved_us") == ["kXcache", "100%", "K_cache", "bad"]
    assert names(sort="count", descending=True, limit=1) == names(name="k_c") == ["K_cache"]
    assert names(name="%") == names(source="measured") == ["100%"]
    assert names(outcome="gain", soc=SOC.upper(), op="VIEW_COPY") == ["K_cache", "100%"]
    assert (names(outcome="default"), names(outcome="error")) == (["kXcache"], ["bad"])
    assert names(name="\0") == names(op="\0") == names(sweep="\0") == []
    page = list_results(db, ResultQuery(limit=2, offset=3))
    assert (len(page.items), page.total) == (1, 4)


def test_a_summary_weighs_calls_counts_reruns_once_and_keeps_estimates_apart(db):
    [first] = swept(db, [COPY], (10, 1))
    swept(db, [strided_copy(512, count=3), strided_copy(512, count=4)], (8, 2))
    swept(db, [strided_copy(600), strided_copy(700)], (5, 6))
    swept(db, [COPY], (20, 10), device="npu")
    measured, simulated = summary(db)
    assert (measured.source, measured.workloads, measured.saved_us) == ("measured", 1, 10)
    assert (simulated.workloads, simulated.gains, simulated.default_us, simulated.saved_us) == (4, 2, 66, 42)
    assert (simulated.speedup, simulated.best_speedup) == pytest.approx((2, 4))
    assert [each.saved_us for each in summary(db, first.sweep)] == [9]


def test_pruning_keeps_winners_defaults_and_the_trials_of_unfinished_sweeps(db):
    [row] = swept(db, [COPY], (10, 9, 3, 8), device="npu")
    swept(db, [strided_copy(600)], (10, 11))
    add(db, [strided_copy(600)])
    assert len(list(measured_trials(db, SOC))) == 4
    assert prune_trials(db, older_than_days=1) == 0
    assert prune_trials(db, older_than_days=0) == 2
    assert [trial.time_us for trial in get_result(db, row.id).trial_list] == [10, 3]
    assert count_trials(db) == {"ok": 4}
    assert served(db) == [("measured", 3)]
