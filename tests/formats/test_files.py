import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import create_model

from support.vectors import ROOT
from tilewright.formats import files
from tilewright.formats.files import BadLine, read_records, read_workloads
from tilewright.tiling.errors import Refused
from tilewright.tiling.names import fold_names
from tilewright.tiling.workloads import parse_workload

FIRST = {"name": "注意力 \u2028 1", "op": "view_copy", "dtype": "half", "dst": {"size": [4, 8]}}
SECOND = {"op": "circular_pad", "dtype": "float32", "shape": [3, 8, 8], "pad": [1, 1, 2, 2]}
LINES = [json.dumps(workload, ensure_ascii=False) for workload in (FIRST, SECOND)]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("\n".join(LINES), [1, 2]),
        ("\ufeff" + "\r\n".join(LINES) + "\r\n", [1, 2]),
        ("\r".join(LINES), [1, 2]),
        ("\n \t\n" + " \n\n  ".join(LINES) + "\n\n", [3, 5]),
        ("\n".join(LINES).replace('"op"', '"OP"').replace('"size"', '"Size"'), [1, 2]),
        (json.dumps([FIRST, SECOND]), [1, 1]),
        ("\ufeff\r\n[\r\n" + ",\r\n\r\n".join(LINES) + "\r\n]\r\n", [3, 5]),
        (json.dumps([FIRST, SECOND], indent=2), [2, 13]),
        ("\n".join(json.dumps(it, indent=2) for it in (FIRST, SECOND)), [1, 12]),
        ("\r\n\r\n".join(json.dumps(it, indent=0) for it in (FIRST, SECOND)), [1, 13]),
    ],
)
@pytest.mark.parametrize("block", [1, 1 << 16])
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, lines, block, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", block)
    path = tmp_path / "workloads"
    path.write_bytes(text.encode())
    assert read_workloads(path) == read_workloads(text.encode()) == [(lines[0], FIRST), (lines[1], SECOND)]


def test_the_non_finite_literals_of_python_become_our_spellings():
    [record] = read_workloads(b'{"a": NaN, "b": Infinity, "c": -Infinity, "d": 18446744073709551615}')
    assert record.fields == {"a": "nan", "b": "inf", "c": "-inf", "d": 2**64 - 1}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"op": view_copy}', "not JSON at column 8: Expecting value, found 'view_copy}"),
        (b'{"op": "a", "OP": "b"}', "the key 'OP' appears twice"),
        (b'{"dst": {"size": [1], "size": [2]}}', "the key 'size' appears twice"),
        (b'{"op": "view_copy", "dst": {"size": [1], "SIZE": [2]}}', "the key 'SIZE' appears twice"),
        (b'{"count": ' + b"9" * 100_000 + b"}", "an integer has more than 4300 digits"),
        (b'{"max": 1e999}', "does not fit a float"),
        (b'{"a":' * 17 + b"1" + b"}" * 17, "deeper than the limit of 16"),
        (b'{"a":' + b"[" * 200_000, "deeper than the limit of 16"),
        (b'{"name": "caf\xe9"}', "is not UTF-8"),
        (b'{"name": "\\ud800"}', "is not UTF-8"),
        (b"7", "must be a JSON object, not int"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("layout", [b"\n{}\n%b\n{}", b"[\n{},\n%b,\n{}]"], ids=["lines", "array"])
def test_a_fault_is_refused_with_its_line_and_cause(layout, line, cause):
    with pytest.raises(Refused, match=r"^line 3: ") as refusal:
        read_workloads(layout % line)
    assert cause in str(refusal.value)
    assert len(str(refusal.value).encode()) < 200


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \r\n", "holds no workloads"),
        (b"[]", "holds no workloads"),
        (b"{} {}", "line 1: '{}' follows the object"),
        (b'{\n  "op": clamp\n}', "line 2: not JSON at column 9"),
        (b'{\n  "op": "clamp"\n},\n{}', "line 3: ',' follows the object"),
        (b"[{}\n{}]", "line 2: the array needs a ','"),
        (b"[{},\n{}", "line 2: the array needs a ',' or its closing"),
        (b"[{}]\n[{}]", "line 2: there is more after the array"),
        ('{"op": "clamp"}'.encode("utf-16"), "line 1: this is not UTF-8"),
    ],
)
def test_a_broken_file_is_refused(data, message):
    with pytest.raises(Refused, match=message):
        read_workloads(data)


def test_an_unreadable_path_is_refused(tmp_path):
    with pytest.raises(Refused, match=r"absent\.jsonl: No such file"):
        read_workloads(tmp_path / "absent.jsonl")
    with pytest.raises(Refused, match="Is a directory"):
        read_workloads(tmp_path)


@pytest.mark.parametrize("data", [b'{"a": "%b"}' % (b"x" * 100), b"[\n" + b"{},\n" * 30 + b"{}]"])
def test_text_past_the_limit_is_refused(data, monkeypatch):
    monkeypatch.setattr(files, "MAX_TEXT", 100)
    with pytest.raises(Refused, match="may hold 100 characters"):
        read_workloads(data)


def test_lines_after_a_bad_one_are_still_read():
    first, bad, last = read_records(b'{"a": 1}\n{"a": \n{"a": 3}\n')
    assert (first, bad.line, last) == ((1, {"a": 1}), 2, (3, {"a": 3}))


def test_an_indented_object_that_is_cut_off_does_not_take_the_next_along():
    bad, other, last = read_records(b'{\n  "a": [\n    {"b": 1},\n{"a": 2}\n  {\n    "a": 3\n  }')
    assert (bad.line, other, last) == (3, (4, {"a": 2}), (5, {"a": 3}))


def test_keys_keep_their_case_unless_they_stand_for_a_field():
    [record] = read_records(b'{"knobs": {"baseM": 1, "basem": 2}}')
    assert record.fields == {"knobs": {"baseM": 1, "basem": 2}}
    [record] = read_workloads(b'{"Op": "Clamp", "DTYPE": "half", "Other": {"Dtype": 1}}')
    assert record.fields == {"op": "Clamp", "dtype": "half", "Other": {"Dtype": 1}}


def test_fields_that_differ_only_in_case_are_never_guessed():
    model = create_model("Gemm", M=(int, ...), m=(int, ...), tileK=(int, ...), aB=(int, ...), Ab=(int, ...))
    assert fold_names({"m": 1, "M": 2, "TILEK": 3, "AB": 4}, model) == {"m": 1, "M": 2, "tileK": 3, "AB": 4}


def test_reading_stops_at_the_first_workload_too_many():
    with pytest.raises(Refused, match="line 3: the file holds too many workloads"):
        read_workloads(b"{}\n{}\n{}\nnever read", most=2)


@pytest.mark.parametrize("number", [1 << 64, -(1 << 63) - 1, 10**400])
def test_a_huge_integer_stays_exact_and_is_refused_by_its_field(number):
    [record] = read_workloads(b'{"op": "clamp", "dtype": "half", "shape": [8], "min": %d}' % number)
    assert record.fields["min"] == number
    with pytest.raises(Refused, match=r"min is .*, which overflows float16"):
        parse_workload(record.fields, soc="910B2").plan()
    with pytest.raises(Refused, match="count is "):
        parse_workload({**record.fields, "count": number}, soc="910B2")


PIECES = [*b'{ } [ ] , : " \\ - . e 0 NaN null true 1e400 \\u \\udc00 \xff \x00 \xef\xbb\xbf'.split(), b"\n"]
SAMPLES = [
    line for path in sorted(ROOT.glob("examples/**/*.jsonl")) for line in path.read_bytes().splitlines()[:2]
]


@settings(max_examples=400)
@given(st.data())
def test_a_damaged_file_gives_workloads_or_refusals_and_nothing_else(data):
    lines = data.draw(st.lists(st.sampled_from(SAMPLES), min_size=1, max_size=3))
    text = bytearray(b"[" + b",\n".join(lines) + b"]" if data.draw(st.booleans()) else b"\n".join(lines))
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(text)))
        text[at : at + data.draw(st.integers(0, 8))] = data.draw(st.sampled_from(PIECES))
    for record in read_records(bytes(text)):
        assert 1 <= record.line <= text.count(b"\n") + 1
        if isinstance(record, BadLine):
            assert str(record).encode().startswith(b"line ")
            continue
        assert (
            json.loads(json.dumps(record.fields, allow_nan=False, ensure_ascii=False).encode())
            == record.fields
        )
        try:
            parse_workload(record.fields, soc="Ascend950PR_9599").plan()
        except Refused as refusal:
            assert str(refusal)


def test_files_with_byte_order_marks_may_be_joined():
    assert [
        record.fields for record in read_workloads(2 * '{"op": "clamp"}\r\n'.encode("utf-8-sig"))
    ] == 2 * [{"op": "clamp"}]
