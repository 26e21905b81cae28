import csv
import io
import itertools
import json
from importlib.metadata import PackageNotFoundError, distribution

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.exports import export_file, made_up_result
from support.vectors import ROOT
from tilewright.client import Offline
from tilewright.db.database import Database
from tilewright.db.served import results_for
from tilewright.db.transfer import import_results
from tilewright.formats.records import to_line
from tilewright.tiling.errors import Refused
from tilewright.tiling.registry import find_op
from tilewright.tuning.exports import Export
from tilewright.tuning.transfer import import_file

FORMULA = '=HYPERLINK("x"),注意\n'
COPY = {
    "op": "view_copy",
    "soc": "Ascend950PR_9599",
    "dtype": "half",
    "dst": {"size": [64, 64], "stride": [96, 1]},
}
CLAMP = {"op": "clamp", "soc": "Ascend950PR_9599", "dtype": "uint64", "shape": [9000], "max": 2**64 - 1}
PAD = {"op": "circular_pad", "soc": "Ascend910B2", "dtype": "float32", "shape": [6, 8, 8], "pad": [1, 1]}
MEASURED = made_up_result({**COPY, "name": FORMULA, "count": 3}, {"cores": 2}, {"widen": 2})
RESULTS = [made_up_result(PAD), made_up_result(CLAMP, {"cores": 2}, device="sim"), MEASURED]  # by key
LINES = [to_line(result) for result in RESULTS]


@pytest.fixture
def store(sqlite_url):
    with Database(sqlite_url) as db:
        yield db


def load(db, text):
    refused = []
    imported = import_file(db, text.encode(), refused.append).results
    return imported, [str(bad_line) for bad_line in refused]


def dump(db, format="jsonl", **options):
    return "".join(export_file(db, format, **options))


def changed(value, *path):
    record = within = json.loads(LINES[2])
    for step in path[:-1]:
        within = within[step]
    within[path[-1]] = value
    return json.dumps(record) + "\n"


def test_a_round_trip_keeps_every_byte_and_a_second_import_changes_nothing(db):
    assert load(db, "".join(reversed(LINES))) == ((3, 0, 0), [])
    assert load(db, "\ufeff" + "\r\n".join(LINES)) == ((0, 3, 0), [])
    assert load(db, json.dumps([json.loads(line) for line in LINES], indent=1)) == ((0, 3, 0), [])
    assert sorted(dump(db).splitlines(keepends=True)) == sorted(LINES)
    assert results_for(db, [MEASURED.key]) == {MEASURED.key: [MEASURED]}


def test_the_first_format_still_opens(store):
    line = (ROOT / "tests/data/export_format_1.jsonl").read_text()
    assert load(store, line) == ((1, 0, 0), [])
    assert Offline(line.encode()).tile(COPY)["best_us"] == 4


def test_an_older_import_does_not_outrank_a_newer_result(store):
    newer = to_line(made_up_result(COPY, {"cores": 1}, minute=5))
    assert load(store, newer)[0].added == load(store, LINES[2])[0].added == 1
    assert dump(store) == newer
    for joined in (newer + LINES[2], LINES[2] + newer):
        assert Offline(joined.encode()).tile(COPY)["knobs"]["cores"] == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINES[2][:200] + "\n", "not JSON"),
        (json.dumps(COPY) + "\n", "no result from an export"),
        (changed(3, "format"), "format is 3, but this release reads only"),
        (changed("1", "format"), "format is '1', but"),
        (changed([8, 32], "workload", "dst", "size"), "but its workload has the key"),
        (changed("Ascend950DT_9591", "workload", "soc"), "but its workload has the key"),
        (changed(-1, "workload", "dst", "offset"), "offset negative"),
        (changed(4, "finalists", 1, "knobs", "widen"), "finalists.1.knobs do not give the bytes"),
        (changed(99, "finalists", 0, "knobs", "cores"), "knobs.cores is 99"),
        (changed(11, "finalists", 1, "time_us"), "slower than default_us"),
        (changed(0, "finalists", 0, "time_us"), "each must be from"),
        (changed("nan", "default_us"), "each must be from"),
        (changed(2**31, "trials"), "trials is 2147483648"),
        (changed("9\0", "setup", "cann_version"), "printable"),
        (changed("matmul", "workload", "op"), "but its workload has the key"),
        (LINES[2].replace("view_copy", "matmul"), "`--ops PATH` loads your own"),
        (
            to_line(made_up_result(COPY).model_copy(update={"default_us": None})),
            "nothing in this result works",
        ),
        (changed(None, "origin"), "origin is required"),
        (changed("2999-01-01T00:00:00Z", "origin", "finished_at"), "until now"),
        (changed("0001-01-01T00:00:00+23:00", "origin", "finished_at"), "until now"),
        (to_line(made_up_result(COPY).model_copy(update={"default_digest": "0"})), "not that of the default"),
    ],
    ids=lambda value: value if len(value) < 45 else "",
)
def test_a_bad_line_is_named_and_the_rest_are_stored(store, line, cause):
    imported, [refusal] = load(store, LINES[0] + line + LINES[1])
    assert refusal.startswith("line 2: ")
    assert cause in refusal
    assert (imported.added, dump(store)) == (2, LINES[0] + LINES[1])


def test_an_empty_file_is_refused_as_a_failed_export(store):
    with pytest.raises(Refused, match="holds no results"):
        load(store, "\n")


def test_a_tiling_that_fails_the_emulator_is_not_imported(store, monkeypatch):
    kernel = find_op("view_copy").kernels[0]
    program = kernel.program
    monkeypatch.setitem(vars(kernel), "program", lambda tiling, soc: program(tiling._replace(key=10001), soc))
    imported, [refusal] = load(store, LINES[2])
    assert (imported.added, dump(store)) == (0, "")
    assert refusal.startswith("line 1: finalists.0 fails the emulator: ")


def leaves(value, path=()):
    if path:
        yield path
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[step], (*path, step))


def test_any_value_in_any_field_is_refused_or_stored_and_exported_again(db):
    values = st.recursive(
        st.none() | st.booleans() | st.integers(-(2**63), 2**64) | st.floats() | st.text(max_size=8),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
        max_leaves=3,
    )

    sweeps = itertools.count()

    @settings(max_examples=120)
    @given(values, st.sampled_from(list(leaves(json.loads(LINES[2])))))
    def check(value, path):
        line = changed(value, *path).replace("elsewhere", f"sweep {next(sweeps)}")
        imported, refused = load(db, line)
        assert sum(imported) + len(refused) == 1
        try:
            assert Offline(line.encode()).tile(COPY)["block_dim"] >= 1
        except Refused:
            assert refused

    check()
    load(db, to_line(made_up_result(COPY, {"cores": 2}, minute=1)))
    assert MEASURED.key in dump(db, "header")
    assert json.loads(dump(db, "t4"))["results"]
    assert MEASURED.key in dump(db, "csv")


def test_an_export_holds_what_was_asked_for_and_no_outdated_estimate(store):
    import_results(store, [*RESULTS, made_up_result(COPY, {"cores": 1}, device="sim", model_version="old")])
    assert dump(store) == "".join(LINES)
    assert dump(store, soc="ascend910b2") == LINES[0]
    assert dump(store, use="measured") == LINES[0] + LINES[2]
    assert dump(store, cache="cold") == ""
    for wrong in ({"soc": "Ascend9"}, {"sweep": "none"}):
        with pytest.raises(Refused):
            export_file(store, "jsonl", **wrong)


def test_an_empty_export_says_why(store):
    def why(format="header", **options):
        return Export(store, format, **options).why_empty(
            {"use": "use", "cache": "{}", "cann_version": "CANN"}
        )

    assert why() == why("csv") == why("jsonl") == "no result matches"
    import_results(store, [made_up_result(COPY, {"cores": 1}, device="sim", model_version="old")])
    assert "no longer served" in why("csv") and why("csv", outcome="outdated") is None
    import_results(store, [made_up_result(COPY, {"cores": 2}, device="sim", cache="cold")])
    assert (why(), why(use="best"), why("t4", use="measured")) == ("use, and cold", "cold", "use")
    assert why(use="best", cache="cold") is why("t4") is None
    assert why("jsonl", op="clamp") == "no result matches"
    import_results(store, [made_up_result(COPY, cache="cold")])
    assert why(use="best", cache="cold", source="measured") == "no tiling that may be served beat its default"


def test_csv_keeps_a_formula_as_text(store):
    import_results(store, RESULTS)
    pad, clamp, copy = csv.DictReader(io.StringIO(dump(store, "csv").removeprefix("\ufeff"), newline=""))
    assert (copy["key"], copy["name"], copy["count"]) == (MEASURED.key, "'" + FORMULA, "3")
    assert (copy["source"], copy["best_us"], copy["speedup"]) == ("measured", "4.0", "2.5")
    assert json.loads(copy["knobs"]) == MEASURED.finalists[0].knobs
    assert (clamp["source"], json.loads(clamp["request"])["max"]) == ("simulated", 2**64 - 1)
    assert (pad["knobs"], pad["speedup"], pad["finished_at"]) == ("", "1.0", "2025-01-01T00:00:00Z")


def test_t4_is_valid_and_names_an_estimate_as_one(store):
    try:
        schema = distribution("kernel_tuner").locate_file("kernel_tuner/schema/T4/1.0.0/results-schema.json")
    except PackageNotFoundError:
        pytest.skip("kernel_tuner is not installed")
    empty = json.loads(dump(store, "t4"))
    import_results(store, RESULTS)
    full = json.loads(dump(store, "t4"))
    for document in (empty, full):
        jsonschema.validate(document, json.loads(schema.read_text()))
    assert [(row["objectives"], row["measurements"]) for row in full["results"]] == [
        ([name], [{"name": name, "value": time_us / 1000, "unit": "ms"}])
        for name, times in (("time", [10]), ("estimated_time", [10, 4]), ("time", [10, 4, 5]))
        for time_us in times
    ]
    assert full["results"][-1]["configuration"] == {"workload": MEASURED.key, **MEASURED.finalists[1].knobs}
