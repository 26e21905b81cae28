"""The runner's library calls agree with NumPy, take their scratch, and are priced by their parts."""

import math
from operator import eq, ge, gt, le, lt, ne

import numpy as np
import pytest

from support.cpu import needs_compiler
from support.statements import TYPES, Statements

pytestmark = needs_compiler
COUNT = 300


def logistic(x):
    return 1 / (1 + np.exp(-x))


ANY, UNIT, LARGE = (-6, 6), (-0.99, 0.99), (1, 90)
FUNCTIONS = {
    **{name: (getattr(np, name.lower()), ANY) for name in ["Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"]},
    **{name: (getattr(np, name.lower()), ANY) for name in ["Floor", "Ceil", "Round", "Trunc", "Sign"]},
    "Asin": (np.arcsin, UNIT),
    "Acos": (np.arccos, UNIT),
    "Atan": (np.arctan, ANY),
    "Asinh": (np.arcsinh, ANY),
    "Acosh": (np.arccosh, LARGE),
    "Atanh": (np.arctanh, UNIT),
    "Erf": (np.vectorize(math.erf), ANY),
    "Erfc": (np.vectorize(math.erfc), ANY),
    "Log2": (np.log2, LARGE),
    "Log10": (np.log10, LARGE),
    "Frac": (lambda x: np.modf(x)[0], ANY),
    "Reciprocal": (np.reciprocal, LARGE),
    "Rsqrt": (lambda x: x**-0.5, LARGE),
    "Sigmoid": (logistic, ANY),
    "Silu": (lambda x: x * logistic(x), ANY),
    "Gelu": (lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))), ANY),
    "FasterGelu": (lambda x: x * logistic(1.702 * x), ANY),
}
OTHERS = {
    "Swish(z, x, p[0], T(0.5))": lambda z, x, y: x * logistic(x / 2),
    "ClampMax(z, x, T(2), p[0])": lambda z, x, y: np.minimum(x, 2),
    "ClampMin(z, x, y.template ReinterpretCast<uint8_t>(), T(2), p[0])": lambda z, x, y: np.maximum(x, 2),
    "Fmod(z, x, y, p[0])": lambda z, x, y: np.fmod(x, y),
    "z.SetSize(p[0]); z = x + y; z = z * x; z = z - y; z = z / x": lambda z, x, y: ((x + y) * x - y) / x,
    """using L = const LocalTensor<T> &; void (*call)(L, L, L, const int32_t &) = Sub;
    call(z, x, y, p[0])""": lambda z, x, y: x - y,
    "AddRelu(z, x, y, p[0])": lambda z, x, y: np.maximum(x + y, 0),
    "SubRelu(z, x, y, p[0])": lambda z, x, y: np.maximum(x - y, 0),
    "MulAddDst(z, x, y, p[0])": lambda z, x, y: x * y + z,
    "FusedMulAdd(z, x, y, p[0])": lambda z, x, y: x * z + y,
    "MulAddRelu(z, x, y, p[0])": lambda z, x, y: np.maximum(x * z + y, 0),
}
TEMP = "auto temp = y.template ReinterpretCast<uint8_t>(); temp.SetSize(p[1]);"
WITH_TEMP = ("float", "float", f"{TEMP} Sin(z, x, temp, p[0])")
LOSES_TEMP = ("float", "float", f"{TEMP} Power(z, x, 2.f, temp, p[0]); Add(z, z, y, 8)")
CROWDED = ("float", "float", "TBuf<> b; GetTPipePtr()->InitBuffer(b, p[0]); Sigmoid(z, x, 64)")
IN_PLACE = ("float", "float", "Silu(z, z, 64)")
WHOLE = ("float", "float", "x.SetSize(8); Floor(z, x)")
XOR = ("uint16_t", "uint16_t", "Xor(z, x, y, p[0])")
BITWISE = ("int32_t", "int32_t", "z.SetSize(8); z = z & x; z = z | y")
COMPARISONS = {
    ("uint8_t", "float", f"x.SetSize(64); z = x {sign} y"): function
    for sign, function in {"<": lt, ">": gt, "==": eq, "<=": le, ">=": ge, "!=": ne}.items()
}
ROUNDED_SHIFT = ("int16_t", "int16_t", "ShiftRight(z, x, T(3), 128, 1, {}, true)")
WIDER = ("float", "half", "MulAddDst(z, x, y, 64, 2, {1, 1, 1, 8, 4, 4})")
SUM = ("float", "float", "Sum(z, x, SumParams{uint32_t(p[0]), uint32_t(p[2]), uint32_t(p[1])})")
SHAPE = "const uint32_t shape[] = {uint32_t(p[0]), uint32_t(p[1])};"
OF_MATRIX = {
    (fold, axis): ("float", "float", f"{SHAPE} Reduce{name}<T, Pattern::Reduce::{axes}>(z, x, shape, true)")
    for name, fold in (("Sum", np.sum), ("Max", np.max), ("Min", np.min))
    for axis, axes in enumerate(("RA", "AR"))
}
RUNNING = [
    (
        "float",
        "float",
        f"static constexpr CumSumConfig c{{{axis}, 0, 1}}; CumSum<T, c>(z, z[72], x, {{3, 24}})",
    )
    for axis in range(2)
]
NEWER = {
    "ReduceRepeat<ReduceType::SUM>(z, x, 64, 3, 1, 1, 8)": (np.sum, 64),
    "ReduceRepeat<ReduceType::MAX>(z, x, 64, 3, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE)": (np.max, 64),
    "RepeatReduceSum(z, x, 3, 64, 0, 1, 1, 8)": (np.sum, 64),
    "ReduceDataBlock<ReduceType::MIN>(z, x, 64, 3, 1, 1, 8)": (np.min, 8),
    "ReducePairElem<ReduceType::SUM>(z, x, 64, 3, 1, 1, 8)": (np.sum, 2),
}
SCALARS = {
    "ScalarCast<float, int32_t, RoundMode::CAST_ROUND>(-2.5f)": -3,
    "Cast<float, int32_t, RoundMode::CAST_RINT>(-2.5f)": -2,
    "Cast<float, int32_t, RoundMode::CAST_CEIL>(2.25f)": 3,
    "float(Cast<float, half, RoundMode::CAST_ODD>(2048.5f))": 2050,
    "Cast(Cast(259.f))": 260,
    "ScalarGetSFFValue<1>(0x100)": 8,
    "GetSFFValue<0>(7)": 3,
    "GetSFFValue<1>(0)": -1,
    "ScalarGetCountOfValue<0>(7)": 61,
    "ScalarCountLeadingZero(255)": 56,
    "sbitset0(7, 1) + sbitset1(0, 40)": 5 + 2**40,
    "Ops::Base::CeilAlign(65, 32) + Ops::Base::FloorAlign(9, 4)": 104,
    "block_idx + 3 * block_num": 3,
    "Ceil(65, 32)": 3,
    "CeilDivision(65, 0)": 0,
}
SCALAR = ("int64_t", "int64_t", "".join(f"z.SetValue({at}, {code});" for at, code in enumerate(SCALARS)))
TRAP = ("float", "float", "Trap()")

statements = Statements(
    *((name, name, f"{call}(z, x, p[0])") for call in FUNCTIONS for name in ("half", "float")),
    *(("float", "float", code) for code in (*OTHERS, *NEWER)),
    *(WITH_TEMP, LOSES_TEMP, CROWDED, IN_PLACE, WHOLE, XOR, WIDER, SUM, SCALAR, TRAP, *OF_MATRIX.values()),
    *(BITWISE, ROUNDED_SHIFT, *COMPARISONS, *RUNNING),
)


def quarters(seed, shape=COUNT):
    """Their sums and products are exact."""
    return (np.random.default_rng(seed).integers(-20, 20, shape) / 2 + 0.25).astype(np.float32)


def kinds(findings):
    return [finding.kind for finding in findings]


@pytest.mark.parametrize("name", ["half", "float"])
@pytest.mark.parametrize("call", FUNCTIONS)
def test_a_function_agrees_with_numpy(call, name):
    function, (low, high) = FUNCTIONS[call]
    x = np.random.default_rng(0).uniform(low, high, COUNT).astype(TYPES[name])
    if low < -3:
        x[:5] = 0, 0.5, 1.5, 2.5, -2.5
    z = statements((name, name, f"{call}(z, x, p[0])"), x, p=[COUNT - 1])
    tolerance = 8 * np.finfo(x.dtype).eps
    np.testing.assert_allclose(z[: COUNT - 1], function(x[:-1].astype(float)), tolerance, 1e-7)
    assert not z[COUNT - 1 :].any()


@pytest.mark.parametrize("code", OTHERS)
def test_a_call_with_more_operands_agrees_with_numpy(code):
    z, x, y = map(quarters, range(3))
    got = statements(("float", "float", code), x, y, z, [COUNT])
    np.testing.assert_allclose(got[:COUNT], OTHERS[code](z, x, y), 1e-6)


def test_xor_agrees_with_numpy():
    x, y = np.random.default_rng(0).integers(0, 1 << 16, (2, COUNT), np.uint16)
    assert (statements(XOR, x, y, p=[COUNT])[:COUNT] == x ^ y).all()


def test_bitwise_operators_take_the_whole_target():
    z, x, y = np.random.default_rng(0).integers(0, 1 << 31, (3, 9), np.int32)
    assert list(statements(BITWISE, x, y, z)[:9]) == [*(z & x | y)[:8], z[8]]


@pytest.mark.parametrize("statement", COMPARISONS)
def test_a_comparing_operator_gives_bits(statement):
    x, y = np.random.default_rng(0).integers(0, 3, (2, 64)).astype(np.float32)
    wanted = np.packbits(COMPARISONS[statement](x, y), bitorder="little")
    assert list(statements(statement, x, y)[:9]) == [*wanted, 0]


def test_a_shift_can_round():
    x = np.arange(-64, 64, dtype=np.int16)
    assert (statements(ROUNDED_SHIFT, x)[:128] == np.floor(x / 8 + 0.5)).all()


def test_products_of_halves_add_up_in_floats():
    z, x, y = (quarters(seed, 128) for seed in range(3))
    assert (statements(WIDER, x.astype(np.float16), y.astype(np.float16), z)[:128] == x * y + z).all()


def test_a_call_with_no_count_takes_the_whole_source():
    assert list(statements(WHOLE, np.full(16, 1.5, np.float32))[:16]) == [1] * 8 + [0] * 8


@pytest.mark.parametrize(
    ("temp", "problems", "warnings"), [(768, [], []), (736, [], ["overflow"]), (64, ["overflow"], [])]
)
def test_a_temp_buffer_must_be_large_enough(temp, problems, warnings):
    outcome, _ = statements.run(WITH_TEMP, p=[COUNT, temp])
    assert (kinds(outcome.problems), kinds(outcome.warnings)) == (problems, warnings)


def test_what_a_temp_buffer_held_is_lost():
    outcome, _ = statements.run(LOSES_TEMP, p=[COUNT, 4096])
    assert kinds(outcome.problems) == ["uninitialized"]


def test_a_call_with_no_temp_buffer_needs_unclaimed_ub():
    rest = (192 - 48) << 10
    statements(CROWDED, p=[rest - 1024])
    [problem] = statements.run(CROWDED, p=[rest])[0].problems
    assert problem.text == "Sigmoid needs 256 bytes of unclaimed UB as scratch, and has 0"


def test_less_scratch_costs_more_instructions():
    def instructions(temp):
        [core] = statements.run(WITH_TEMP, p=[1024, temp])[0].trace.cores
        return sum(row.calls for row in core.vectors)

    assert (instructions(3 * 4096), instructions(3 * 1024)) == (28, 1 + 4 * 27)


def test_work_in_place_is_warned_of():
    assert kinds(statements.run(IN_PLACE)[0].warnings) == ["parameter"]


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (300, 5), (7, 64), (5, 65), (2, 2001)])
def test_rows_and_columns_reduce_as_in_numpy(rows, columns):
    pitch = -(-columns // 8) * 8
    x = quarters(0, (rows, pitch))
    x[:, columns:] = np.nan
    cases = [((np.sum, 1), SUM), *OF_MATRIX.items()]
    for (fold, axis), statement in cases:
        wanted = fold(x[:, :columns], axis)
        z = statements(statement, x.ravel(), p=[rows, columns, pitch])
        assert list(z[: len(wanted) + 1]) == [*wanted, 0], statement


@pytest.mark.parametrize("axis", [0, 1])
def test_running_sums_agree_with_numpy(axis):
    x = quarters(0, (3, 24))
    wanted = x.cumsum(axis)
    assert list(statements(RUNNING[axis], x.ravel())[:97]) == [*wanted.ravel(), *wanted[-1], 0]


def test_rows_must_be_padded():
    assert kinds(statements.run(SUM, p=[2, 5, 5])[0].problems) == ["parameter"]


@pytest.mark.parametrize("code", NEWER)
def test_the_newer_names_of_reductions_work(code):
    x, (fold, group) = quarters(0, 192), NEWER[code]
    wanted = fold(x.reshape(-1, group), 1)
    assert list(statements(("float", "float", code), x)[: len(wanted) + 1]) == [*wanted, 0]


def test_scalar_calls():
    assert dict(zip(SCALARS, statements(SCALAR), strict=False)) == SCALARS


def test_a_trap_is_a_crash():
    assert kinds(statements.run(TRAP)[0].problems) == ["crash"]
