import pytest

from tilewright.tiling.arithmetic import divisors
from tilewright.tiling.dtypes import BITS, CODE, dtype_name
from tilewright.tiling.errors import Refused
from tilewright.tiling.registry import all_ops
from tilewright.tiling.socs import SOCS, find_soc
from tilewright.tiling.structs import Member, Struct
from tilewright.tiling.workloads import parse_for_sweep, parse_workload

COPY = {"op": "view_copy", "soc": "Ascend950PR_9599", "dtype": "float32", "dst": {"size": [4, 8]}}


def test_socs_are_found_in_any_letter_case():
    assert len(SOCS) == 48
    assert [find_soc(soc.name.upper()) for soc in SOCS] == list(SOCS)


@pytest.mark.parametrize(
    ("name", "suggestion"),
    [
        ("Ascend910B", "Ascend910B4"),
        ("ascend910_93", "Ascend910_9362, Ascend910_9363, .*Ascend910_9392"),
        ("9392", "Ascend910_9392"),
        ("Ascend950PR_9598", "Ascend950PR_9599"),
    ],
)
def test_an_unknown_soc_gets_suggestions(name, suggestion):
    with pytest.raises(Refused, match=f"did you mean .*{suggestion}"):
        find_soc(name)


@pytest.mark.parametrize("name", ["910B3", " Ascend910B3\t", "ascend 910b3", "Ascend-910B3"])
def test_a_soc_is_found_as_people_write_it(name):
    assert find_soc(name).name == "Ascend910B3"


@pytest.mark.parametrize("name", ["H100", "Ascend310P3", "310B1", "Ascend910A", "Ascend910ProB", ""])
def test_a_chip_that_is_not_served_gets_no_other_suggested(name):
    with pytest.raises(Refused, match=r"is not served: [^?]* families$"):
        find_soc(name)


def test_a_whole_float_is_a_size():
    whole = parse_workload({**COPY, "cores": 8.0, "count": 2.0, "dst": {"size": [4.0, 8e0], "offset": 0.0}})
    plain = parse_workload({**COPY, "cores": 8, "count": 2, "dst": {"size": [4, 8], "offset": 0}})
    assert repr((whole.key, whole.to_json())) == repr((plain.key, plain.to_json()))
    assert whole.plan({"split_axis": 0.0, "cores": 2.0}) == plain.plan({"split_axis": 0, "cores": 2})


@pytest.mark.parametrize("op", all_ops(), ids=lambda op: op.name)
def test_a_bad_knob_is_told_what_is_legal(op):
    for workload in parse_for_sweep({**op.example, "kernel": "all"}, op=op.name):
        with pytest.raises(Refused, match=r"knobs\.core is not a known field") as refusal:
            workload.plan({"core": 1})
        assert str(refusal.value).endswith(", ".join(workload.kernel.knobs.model_fields))
        with pytest.raises(Refused, match=f"must be from 1 to {workload.platform.cores}"):
            workload.plan({"cores": 999})


@pytest.mark.parametrize(
    ("change", "kernels"),
    [
        ({}, ["cann"]),
        ({"soc": "910B2"}, ["tilewright"]),
        ({"dst": {"size": [2] * 9, "stride": [3**axis for axis in range(9)]}}, ["tilewright"]),
        ({"kernel": "ALL"}, ["cann", "tilewright"]),
        ({"kernel": "all", "soc": "910B2"}, ["tilewright"]),
        ({"kernel": "tilewright"}, ["tilewright"]),
    ],
)
def test_a_sweep_takes_the_kernels_that_serve(change, kernels):
    assert [workload.kernel.name for workload in parse_for_sweep({**COPY, **change})] == kernels


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("fp16", "float16"),
        ("Half", "float16"),
        ("torch.bfloat16", "bfloat16"),
        ("DT_FLOAT", "float32"),
        ("DT_BF16", "bfloat16"),
    ],
)
def test_dtypes_as_people_spell_them(spelling, name):
    assert dtype_name(spelling) == name


def test_every_dtype_has_its_own_code():
    assert len({CODE[name] for name in BITS}) == len(BITS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dst": {"size": [4, True]}}, "dst.size.1 is True"),
        ({"dst": {"size": [2.5]}}, "dst.size.0 is 2.5"),
        ({"dst": {"size": ["4"]}}, "dst.size.0 is '4'"),
        ({"dst": {"size": [1 << 64]}}, "less than or equal"),
        ({"dst": {"size": [1] * 33}}, "at most 32"),
        ({"dst": {"size": [1 << 30, 1 << 30]}}, "the limit is"),
        ({"dst": {"size": [4], "strides": [1]}}, "dst.strides is not a known field"),
        ({"widen": 2}, 'widen is not a known field: a knob goes inside "knobs"'),
        ({"shape": [4]}, "shape is not a known field: the fields of view_copy are dtype, "),
        ({"dst": {"size": [4], "stride": [1, 1]}}, "one entry for each size"),
        ({"dst": {}}, "dst.size or src.size is required"),
        ({"dtype": None}, "dtype is None"),
        ({"cores": 73}, "from 1 to 72"),
        ({"count": 0}, "count is 0"),
        ({"op": "matmul"}, "the ops are view_copy"),
        ({"soc": "Ascend910B2"}, 'ask for "kernel": "tilewright"'),
        ({"kernel": "triton"}, "kernel 'triton' is unknown"),
        ({"kernel": "all"}, "only for sweeps"),
        ({"dst": {"size": [1e300]}}, "dst.size.0 is 1e"),
    ],
)
def test_bad_workloads_name_the_cause(change, message):
    with pytest.raises(Refused, match=message):
        parse_workload({**COPY, **change})


def test_the_key_leaves_out_what_tuning_does_not_depend_on():
    moved = {"size": [1, 4, 8], "stride": [5, 8, 1], "offset": 64, "storage_shape": [1000]}
    key = parse_workload(COPY).key
    assert parse_workload({**COPY, "dtype": "int32", "dst": moved, "name": "other", "count": 3}).key == key
    for change in ({"dtype": "int16"}, {"cores": 8}, {"ub_bytes": 200_000}, {"src": {"stride": [1, 4]}}):
        assert parse_workload({**COPY, **change}).key != key


@pytest.mark.parametrize("op", all_ops(), ids=lambda op: op.name)
def test_a_workload_survives_json(op):
    workload = parse_workload({"op": op.name, "name": "example", "count": 2, **op.example})
    assert parse_workload(workload.to_json()) == workload


def test_a_struct_packs_decodes_and_refuses_what_does_not_fit():
    struct = Struct("Example", Member("count", "int32_t"), Member("sizes", "uint16_t", 2))
    assert struct.pack({"count": -2, "sizes": [258]}) == bytes.fromhex("feffffff 0201 0000")
    assert struct.unpack(bytes.fromhex("feffffff 0201 0000")) == {"count": -2, "sizes": [258, 0]}
    assert struct.locate("sizes", 1) == (6, 2, 65535)
    for sizes in ([65536], [-1], [1, 2, 3]):
        with pytest.raises(Refused, match=r"does not fit the struct's uint16_t sizes\[2\]"):
            struct.pack({"count": 0, "sizes": sizes})


def test_divisors():
    for number in range(1, 500):
        assert divisors(number) == [d for d in range(1, number + 1) if number % d == 0]
