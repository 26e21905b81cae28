"""Bars, and which result stands, in one database and between two."""

import json
from datetime import UTC, datetime

import pytest

from support.exports import export_file, made_up_bar, made_up_result
from support.stored import SOC, add, finish, hold, key_of, setup_of, strided_copy, swept
from tilewright.client import Offline
from tilewright.db.bars import BarQuery, lift, list_bars
from tilewright.db.database import Database
from tilewright.db.results import ResultQuery, count_outdated, list_results, revoke, summary
from tilewright.db.served import bars_in, results_for
from tilewright.db.transfer import import_bars, import_results
from tilewright.formats.records import to_line
from tilewright.tiling.results import knobs_mark
from tilewright.tiling.winners import Barred, Evidence, parse_request
from tilewright.tuning.calibration import model_versions
from tilewright.tuning.transfer import import_file

COPY = strided_copy(512, soc=SOC)
THREE, FIVE = {"cores": 3}, {"cores": 5}
DEFAULT = parse_request(COPY)[0].plan().tiling.block_dim


@pytest.fixture
def other(tmp_path):
    with Database(f"sqlite:///{tmp_path}/other.db") as database:
        yield database


def exported(db, format="jsonl"):
    return "".join(export_file(db, format)).encode()


def carry(text, db):
    return import_file(db, text, pytest.fail)


def served(db, **options):
    """The blockDim, on which the database and its export agree."""
    workload, preference = parse_request(COPY | options)
    with db.read() as connection:
        bars = bars_in(connection, [workload.key])[workload.key]
    choice = Evidence(results_for(db, [workload.key])[workload.key], bars).choose(workload, preference)
    assert Offline(exported(db)).tile(COPY, **options)["tiling_hex"] == choice.plan.tiling.data.hex()
    return choice.plan.tiling.block_dim


def rows(db, **query):
    return list_results(db, ResultQuery(**query), model_versions(db)).items


def test_a_bar_from_a_sweep_holds_under_every_set_up_and_changes_the_figures(db):
    import_results(db, [made_up_result(COPY, THREE, FIVE, device="sim", cache="cold")])
    study = hold(db, add(db, [COPY], device="npu")[1][0])
    study.save(setup_of(study, "npu"), [], [bar := made_up_bar(COPY, THREE)])
    assert served(db, cache="cold") == served(db, cache="cold", cann_version="8.5.0") == 5
    assert (rows(db)[0].best_us, summary(db)[0].saved_us) == (5, 5)
    assert list_bars(db, BarQuery(soc=SOC.lower())).items == [bar]
    assert b'""cores"": 3' not in exported(db, "csv") and b'"cores": 3' not in exported(db, "t4")

    assert lift(db, bar.id).lifted_at and lift(db, "0") is None
    assert (served(db, cache="cold"), rows(db)[0].best_us) == (3, 4)
    assert (list_bars(db, BarQuery()).total, list_bars(db, BarQuery(lifted=True)).total) == (0, 1)


def test_a_fault_holds_under_other_caps_and_a_revocation_does_not(db):
    capped = COPY | {"cores": 24}
    import_results(db, [result := made_up_result(capped, THREE, FIVE)])
    three, five = (finalist.knobs for finalist in result.finalists)
    import_bars(db, [made_up_bar(COPY, three), made_up_bar(COPY, five, cause="revoked"), made_up_bar(COPY)])
    assert [exported(db, "header").count(key.encode()) for key in (result.key, key_of(COPY))] == [1, 1]
    assert (served(db, cores=24), rows(db)[0].best_us, rows(db)[0].revoked) == (5, 5, False)


def test_bars_and_lifts_travel_and_an_old_file_undoes_neither(db, other):
    import_results(other, [made_up_result(COPY, THREE)])
    carry(before := exported(other), db)
    import_bars(other, [bar := made_up_bar(COPY, THREE)])
    barred = exported(other)
    assert carry(barred, db).bars == 1
    assert carry(before, db).bars == carry(barred, db).bars == 0
    assert served(db) == DEFAULT

    lift(other, bar.id)
    lifted = exported(other)
    assert carry(lifted, db).bars == 1
    assert carry(barred, db).bars == 0
    assert served(db) == 3
    for joined in (barred + lifted, lifted + barred):
        assert Offline(joined).tile(COPY)["block_dim"] == 3

    import_bars(db, [made_up_bar(COPY, THREE, barred_at=datetime.now(UTC))])
    carry(lifted, db)
    assert served(db) == DEFAULT, "their lift says nothing of our own device's finding"


def test_a_revocation_travels(db, other):
    import_results(other, [made_up_result(COPY, THREE)])
    carry(exported(other), db)
    revoke(other, rows(other)[0].id)
    carry(exported(other), db)
    assert rows(db)[0].revoked
    assert (served(db), served(db, knobs=THREE)) == (DEFAULT, 3)


def test_a_barred_default_is_refused_from_a_file_that_holds_nothing_else(db):
    carry(to_line(made_up_bar(COPY)).encode(), db)
    with pytest.raises(Barred, match="crashed on an NPU"):
        Offline(exported(db)).tile(COPY)


@pytest.mark.parametrize("winners", [{"device": "sim"}, {"driver_version": "old"}, {}])
def test_an_import_unseats_a_winner_only_if_the_two_were_compared(db, winners):
    import_results(db, [holder := made_up_result(COPY, THREE, **winners)])
    for minute, compared, expected in [(1, (), 3), (2, (knobs_mark(holder.finalists[0].knobs),), DEFAULT)]:
        carry(
            to_line(made_up_result(COPY, minute=minute).model_copy(update={"compared": compared})).encode(),
            db,
        )
        assert served(db) == expected
        if "device" not in winners:
            assert [row.best_us for row in rows(db) if not row.replaced] == [4 if expected == 3 else 10]


def test_a_result_of_the_first_format_that_timed_only_the_default_unseats_nothing(db):
    import_results(db, [made_up_result(COPY, THREE)])
    import_results(
        db, [made_up_result(COPY, minute=1, driver_version="new").model_copy(update={"trials": 1})]
    )
    assert served(db) == 3


def test_outdated_results_are_kept_marked_and_left_out_of_totals(db):
    lines = [
        to_line(made_up_result(strided_copy(rows, soc=SOC), THREE, device="sim", **setup))
        for rows, setup in [(512, {"kernel_version": "old"}), (600, {"model_version": "old"}), (700, {})]
    ]
    assert carry("".join(lines).encode(), db) == ((3, 0, 0), 2, 0)
    assert [row.outdated for row in rows(db)] == [True, True, False]
    assert (len(rows(db, outcome="outdated")), len(rows(db, outcome="gain"))) == (2, 1)
    assert count_outdated(db, model_versions(db), SOC) == 2
    assert [each.workloads for each in summary(db, None, model_versions(db))] == [1]
    assert [json.loads(line) for line in exported(db).splitlines()] == [json.loads(lines[2])]


def test_a_look_up_reads_no_more_after_many_sweeps(db):
    for _ in range(3):
        swept(db, [COPY])
    [study] = add(db, [COPY])[1]
    finish(hold(db, study))
    assert [row.replaced for row in rows(db)] == [True, True, True, False]
    with db.read() as connection:
        assert connection.exec_driver_sql("SELECT id FROM studies WHERE standing").all() == [(study,)]


@pytest.mark.parametrize("offsets", [(0, 1), (1, 0)])
def test_each_row_reports_what_its_own_request_gets(db, offsets):
    copies = [strided_copy(512, offset, soc=SOC) for offset in offsets]
    study = hold(db, add(db, copies, device="npu")[1][0])
    result = made_up_result(study.workload, {"widen": 4, "cores": 3})  # which an odd offset forbids
    study.end(result, 1.0, result.setup, [])
    answers = Offline(exported(db)).batch(copies)
    assert [(row.best_us, row.best_blocks) for row in rows(db)] == [
        (it["best_us"], it["block_dim"]) for it in answers
    ]
    assert [row.speedup for row in rows(db)] == [1 if offset else 2.5 for offset in offsets]
