"""Every profile here is synthetic: written after the profiler's layout, and timed on no device."""

import csv
import io
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilewright.formats import profiles
from tilewright.formats.profiles import NO_SHAPES, read_profile
from tilewright.service import sweep_files
from tilewright.tiling.errors import Refused

TENSORS = [f"{side} {part}" for side in ("Input", "Output") for part in ("Shapes", "Data Types", "Formats")]
DETAILS = ["Name", "Type", "Accelerator Core", "Start Time(us)", "Duration(us)", "Block Dim", *TENSORS, "aiv"]
SUMMARY = ["Op Name", "OP Type", "Task Type", "Task Start Time(us)", "Task Duration(us)", "Block Num"]
OPS = {"RmsNorm": "rms_norm"}


def norm(us, shapes='"8,128;128"', dtypes="DT_BF16;FLOAT", engine="AI_VECTOR_CORE", formats="ND;FORMAT_ND"):
    return [
        f"RmsNorm{us}",
        "RmsNorm",
        engine,
        "17.5\t",
        us,
        8,
        shapes,
        dtypes,
        formats,
        '"8,128"',
        "DT_BF16",
        "ND",
        0,
    ]


def other(op_type, us, engine="AI_CORE"):
    return [
        f"aclnn_{op_type}",
        op_type,
        engine,
        "18.5\t",
        us,
        24,
        '"4"',
        "FLOAT",
        "ND",
        '"4"',
        "FLOAT",
        "ND",
        0,
    ]


ROWS = [
    norm(3.5),
    other("MatMul", 40.25),
    norm(90.0),
    norm(2.5),
    other("Add", 30.0),
    other("Add", 30.0),
    ["hcom_allReduce__7_0_1", "hcom_allReduce_", "COMMUNICATION", "19\t", 5.0, *["N/A"] * 8],
    norm(100.0, engine="AI_CPU"),
]


def saved(rows=ROWS, header=DETAILS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return text.getvalue()


def read(text, ops=OPS):
    return read_profile(io.BytesIO(text.encode() if isinstance(text, str) else text), ops)


def figures(text):
    records, profile = read(text)
    return [record.fields for record in records], profile


def ranking(profile):
    return [(it.op_type, it.engine, it.calls, it.total_us) for it in profile.other_kernels]


def test_equal_calls_become_one_workload_and_the_others_are_ranked():
    [(line, workload)], profile = read(saved())
    assert line == 2
    assert workload == {
        "name": "bfloat16 [8,128] [128]",
        "op": "rms_norm",
        "inputs": [{"shape": [8, 128], "dtype": "bfloat16"}, {"shape": [128], "dtype": "float32"}],
        "outputs": [{"shape": [8, 128], "dtype": "bfloat16"}],
        "count": 3,
        "profiled_us": 3.5,
        "profiled_blocks": 8,
    }
    assert ranking(profile) == [
        ("RmsNorm", "AI_CPU", 1, 100),
        ("Add", "AI_CORE", 2, 60),
        ("MatMul", "AI_CORE", 1, 40.25),
        ("hcom_allReduce_", "COMMUNICATION", 1, 5),
    ]
    assert (profile.calls, profile.total_us, profile.workloads_us, profile.notes) == (8, 301.25, 96, [])


SAVED = {
    "op_summary": saved(header=SUMMARY + DETAILS[6:]),
    "bom and crlf": "\ufeff" + saved(lineterminator="\r\n"),
    "blank rows": "\n" + saved().replace("\n", "\n\n,,,\n"),
    "a title": "Step 3, rank 0\n\n" + saved(),
    "another case": saved(header=[heading.upper() for heading in DETAILS]),
    "another order": saved([row[::-1] for row in ROWS], DETAILS[::-1]),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "tabs": saved(delimiter="\t"),
    "decimal commas": saved(delimiter=";").replace(".", ","),
    "shapes quoted once": saved().replace('"""', '"'),
    "slices joined": saved(ROWS[:3]) + "\ufeff" + saved([row[::-1] for row in ROWS[3:]], DETAILS[::-1]),
    "last cells dropped": saved([row[:-1] for row in ROWS]),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_profile_as_people_save_it_reads_like_a_clean_one(text):
    assert figures(text) == figures(saved())


@pytest.mark.parametrize(
    ("shapes", "dtypes", "formats", "inputs"),
    [
        ('""', "INT32", "ND", [{"shape": [], "dtype": "int32"}]),
        (
            '";;2;"',
            "BOOL;DT_UNDEFINED;FLOAT16;UNDEFINED",
            "ND;NULL;NCHW;NULL",
            [{"shape": [], "dtype": "bool"}, None, {"shape": [2], "dtype": "float16", "format": "NCHW"}],
        ),
        ('"-1"', "65535", "ND", [{"shape": ["-1"], "dtype": "65535"}]),
        ('"2"', "INT8;INT8", "ND", [{"shape": [2], "dtype": "int8"}, {"shape": None, "dtype": "int8"}]),
        ("N/A", "N/A", "N/A", []),
    ],
    ids=["scalar", "absent", "unreadable", "too few shapes", "none"],
)
def test_tensors_are_read_and_never_guessed(shapes, dtypes, formats, inputs):
    [workload], _ = figures(saved([norm(1.0, shapes, dtypes, formats=formats)]))
    assert workload["inputs"] == inputs


def test_the_ranking_comes_with_no_op_loaded():
    records, profile = read(saved(), {})
    assert (records, ranking(profile)[1]) == ([], ("RmsNorm", "AI_VECTOR_CORE", 3, 96))
    assert "load one with --ops" in profile.notes[0]


@pytest.mark.parametrize("columns", [6, len(DETAILS)], ids=["columns missing", "N/A"])
def test_a_level_0_profile_is_ranked_by_its_names_and_says_how_to_get_shapes(columns):
    names = [
        "aclnnRmsNorm_RmsNormAiCore_RmsNorm",
        "RmsNorm12",
        "RmsNorm_" + "0f" * 16 + "_7",
        "MatMulV2",
        "k_fp16",
    ]
    rows = [[name, "N/A", "N/A", "1\t", 5 - at, 0, *["N/A"] * 7][:columns] for at, name in enumerate(names)]
    records, profile = read(saved(rows, DETAILS[:columns]))
    assert (records, profile.notes) == ([], [NO_SHAPES])
    assert ranking(profile) == [("RmsNorm", None, 3, 12), ("MatMulV2", None, 1, 2), ("k_fp16", None, 1, 1)]


def test_the_type_in_one_kernels_profile_is_its_engine():
    _, profile = read("Op Name,Op Type,Task Duration(us),Block Dim,\nadd_custom,vector,4.5,8,\n")
    assert ranking(profile) == [("add_custom", "VECTOR", 1, 4.5)]


@pytest.mark.parametrize("name", ["", "Total"])
def test_a_row_of_totals_is_no_task(name):
    _, profile = read(saved([*ROWS, [name, "", "", "", 301.25, *[""] * 8]]))
    assert (profile.total_us, len(profile.notes)) == (301.25, 1)


def test_what_is_left_out_is_counted(monkeypatch):
    monkeypatch.setattr(profiles, "MAX_WORKLOADS", 2)
    monkeypatch.setattr(profiles, "MAX_DISTINCT", 3)
    rows = [norm(float(size), f'"{size};1"') for size in (1, 3, 2, 4)] + [norm("N/A")]
    rows += [[*norm(7.0)[:6], *["N/A"] * 7], *(other(f"Op{number}", 1.0) for number in range(5))]
    workloads, profile = figures(saved(rows))
    assert [workload["profiled_us"] for workload in workloads] == [3, 2]
    assert ranking(profile)[:2] == [("RmsNorm", "AI_VECTOR_CORE", 3, 12), ("(further kernels)", None, 3, 3)]
    assert [note[-2] for note in profile.notes] == ["1", "1", "2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (saved([]), "holds no task"),
        ("a,b\n1,2\n", "neither JSON nor a profile"),
        (saved().encode("utf-16"), "line 1: this is not UTF-8"),
        (saved()[:-70], "line 9: the row has [0-9] cells, but the header has 13"),
        (saved([norm(1.0), [*norm(1.0), 7]]), "line 3: the row has 14 cells"),
        (saved(header=[*DETAILS[:-1], "Task Duration(us)"]), "line 1: the columns .* mean the same"),
        (saved() + '"' + "x\n" * 100_000, "a quote is not closed"),
        *(
            (saved([norm(us)]), f"line 2: the duration is '{us}'")
            for us in ("1,234", "-1", "nan", "inf", "4 ms")
        ),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) and len(value) < 60 else "",
)
def test_a_broken_profile_is_refused_with_its_cause(text, message):
    with pytest.raises(Refused, match=message):
        read(text)


def test_json_under_a_comment_is_not_taken_for_a_profile():
    with pytest.raises(Refused, match="line 1: not JSON"):
        sweep_files.read_sweep(b'// decode, prefill\n{"op": "clamp"}', soc="910B2")


def test_a_file_past_the_limit_is_refused_from_a_path_or_a_pipe(tmp_path, monkeypatch):
    (path := tmp_path / "kernel_details.csv").write_text(saved())
    assert sweep_files.read_sweep(path, soc="910B2").profile.calls == len(ROWS)
    monkeypatch.setattr(sweep_files, "MAX_PROFILE_BYTES", path.stat().st_size - 1)
    for source in (path, io.BytesIO(path.read_bytes())):
        with pytest.raises(Refused, match="too large"):
            sweep_files.read_sweep(source, soc="910B2")


@settings(max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 10**6)), min_size=1, max_size=30))
def test_every_call_and_microsecond_is_counted_once(calls):
    rows = [norm(us / 8, f'"{kind};1"') if kind < 3 else other(f"Op{kind}", us / 8) for kind, us in calls]
    workloads, profile = figures(saved(rows))
    others = profile.other_kernels
    assert (
        sum(it["count"] for it in workloads) + sum(it.calls for it in others) == profile.calls == len(calls)
    )
    assert profile.workloads_us + sum(it.total_us for it in others) == sum(us for _, us in calls) / 8
    assert [it.total_us for it in others] == sorted((it.total_us for it in others), reverse=True)


PIECES = [
    *b', ; " "" - . e999 0 N/A nan \xff \x00 \xef\xbb\xbf Duration(us) \xc2\xb2'.split(),
    b"\n",
    b"\r",
    b"",
]


@settings(max_examples=500)
@given(st.data())
def test_a_damaged_profile_is_read_or_refused_and_nothing_else(data):
    text = bytearray(data.draw(st.sampled_from(list(SAVED.values()))).encode())
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(text)))
        text[at : at + data.draw(st.integers(0, 12))] = data.draw(st.sampled_from(PIECES))
    try:
        workloads, profile = figures(bytes(text))
    except Refused as refusal:
        assert str(refusal).encode()
        return
    assert math.isfinite(profile.total_us)
    assert "\\u0000" not in profile.model_dump_json()
    assert json.dumps(workloads, allow_nan=False, ensure_ascii=False).encode()
