"""What is said of the stock call once it is stored: in answers, rows, totals and exports."""

import csv
import io
import json

import pytest

from support.exports import export_file, made_up_bar, made_up_result, with_stock
from tilewright.client import Offline
from tilewright.db.database import Database
from tilewright.db.results import ResultQuery, get_result, list_results, summary
from tilewright.db.sweeps import SweepRequest, list_sweeps
from tilewright.formats.records import to_line
from tilewright.tiling.errors import Refused
from tilewright.tuning.jobs import submit
from tilewright.tuning.transfer import import_file

SOC = "Ascend910B2"
COPY = {"op": "view_copy", "kernel": "tilewright", "soc": SOC, "dtype": "half", "count": 3}
COPY |= {"dst": {"size": [640, 64], "stride": [96, 1]}}
PAD = {"op": "pad", "soc": SOC, "dtype": "float32", "shape": [6, 8, 8], "pad": [1, 1]}
FIRST, SECOND = {"cores": 2}, {"cores": 3}  # they take 4 and 5 µs, and the default 10
WON = with_stock(made_up_result(COPY, FIRST, SECOND), 6, FIRST)
LOST = with_stock(made_up_result(PAD), 8)


@pytest.fixture
def sqlite_db(sqlite_url):
    with Database(sqlite_url) as db:
        yield db


def said(stored, request, **options):
    answer = Offline("".join(map(to_line, stored)).encode()).tile(request, **options)
    return answer["stock_us"], answer["beats_stock"], answer["torch_npu_version"]


def load(db, *lines):
    refused = []
    import_file(db, "".join(lines).encode(), refused.append)
    return [str(it) for it in refused]


def test_an_answer_claims_a_win_only_for_the_tiling_and_the_dtype_that_won():
    assert said([WON], COPY) == (6, True, "2.10.0")
    assert said([WON], COPY | {"dst": COPY["dst"] | {"offset": 4096}}) == (6, True, "2.10.0")
    assert said([WON, made_up_bar(COPY, FIRST)], COPY) == (6, False, "2.10.0")
    for other in ({"dtype": "bfloat16"}, {"use": "default"}, {"knobs": SECOND}, {"cache": "cold"}):
        assert said([WON], COPY | other) == (None, False, None)
    assert said([with_stock(WON, 30, FIRST, dtype="bfloat16")], COPY | {"dtype": "bf16"})[:2] == (30, True)


def test_a_default_may_beat_stock_but_never_against_its_own_time():
    assert said([LOST], PAD)[:2] == (8, False)
    assert said([with_stock(made_up_result(PAD), 12, None)], PAD)[:2] == (12, True)
    assert said([with_stock(made_up_result(PAD), 9, None)], PAD)[:2] == (9, False)


def test_a_result_under_a_later_cann_makes_no_claim_of_the_earlier_ones():
    later = made_up_result(COPY, FIRST, minute=1, cann_version="9.1.0")
    assert said([WON, later], COPY) == (None, False, None)
    assert said([WON, later], COPY, cann_version="9.0.0")[:2] == (6, True)


def test_rows_totals_and_exports_show_the_saving_over_stock(db):
    untimed = made_up_result(PAD | {"pad": [2, 2]}).model_copy(update={"stock_note": "no torch_npu"})
    lines = [to_line(it) for it in (WON, LOST, untimed)]
    assert load(db, *lines) == []
    rows = list_results(db, ResultQuery(sort="saved_over_stock_us", descending=True)).items
    assert [
        (it.stock_us, it.beats_stock, it.stock_speedup, it.saved_over_stock_us, it.stock_note) for it in rows
    ] == [(6, True, 1.5, 6, None), (8, False, 0.8, 0, None), (None, False, None, None, "no torch_npu")]
    assert get_result(db, rows[0].id).stock == WON.stock
    assert [
        (it.workloads, it.stock_workloads, it.stock_wins, it.stock_us, it.saved_over_stock_us)
        for it in summary(db)
    ] == [(2, 1, 0, 8, 0), (1, 1, 1, 18, 6)]
    assert sorted(export_file(db, "jsonl")) == sorted(lines)
    names = ("stock_us", "beats_stock", "saved_over_stock_us", "torch_npu_version")
    table = csv.DictReader(io.StringIO("".join(export_file(db, "csv"))))
    assert sorted([row[name] for name in names] for row in table) == [
        ["", "", "", ""],
        ["6.0", "True", "6.0", "2.10.0"],
        ["8.0", "False", "0", "2.10.0"],
    ]


def _changed(**changes):
    record = json.loads(to_line(WON))
    record["stock"][0] |= changes
    return json.dumps(record) + "\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (_changed(time_us=0), "each must be from"),
        (_changed(torch_npu_version="2\n"), "torch_npu_version is"),
        (_changed(dtypes=["int16"]), "stock.0.workload is no request with this key and these dtypes"),
        (_changed(workload=PAD), "stock.0.workload is no request"),
        (to_line(with_stock(WON, 7)), "two times for the same dtypes"),
        (to_line(with_stock(made_up_result(PAD, device="sim"), 20, None)), "only an NPU can time"),
    ],
    ids=range(6),
)
def test_an_import_checks_the_stock_figures(sqlite_db, line, cause):
    [refusal] = load(sqlite_db, line)
    assert cause in refusal


def test_the_simulator_is_not_asked_for_a_stock_time(sqlite_db):
    with pytest.raises(Refused, match="stock needs an NPU"):
        submit(sqlite_db, SweepRequest(soc=SOC, workloads=[PAD], stock=True))
    assert not list_sweeps(sqlite_db).total
