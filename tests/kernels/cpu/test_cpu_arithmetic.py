"""The runner's arithmetic, roundings, masks and strides agree with NumPy and with exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import bfloat16, finfo

from support.cpu import built, needs_compiler, run
from support.statements import TYPES, Statements

pytestmark = [needs_compiler, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
COUNT = 2048
MODES = ["NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"]


def numbers(name, seed):
    """Any bits, ordinary values, and the ties and edges where roundings differ."""
    dtype, random = np.dtype(TYPES[name]), np.random.default_rng(seed)
    values = random.integers(0, 256, COUNT * dtype.itemsize, np.uint8).view(dtype)
    if dtype.kind in "iu":
        values[::2] >>= random.integers(0, 8 * dtype.itemsize, COUNT // 2).astype(dtype)
        values[:4] = 0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max
        return values
    scales = 2.0 ** random.integers(-30, 8, COUNT // 4)
    values[0::4] = (random.integers(-4096, 4096, COUNT // 4) * scales).astype(dtype)
    values[1::4] = (random.integers(-600, 600, COUNT // 4) / 4).astype(dtype)
    values[:12] = np.array(
        [0, -0.0, np.inf, -np.inf, np.nan, 65504, 65519, 65520, -65520, 2**31, -0.5, 2**-25]
    )
    return values


def assert_same(got, wanted, signed_zeros=True):
    got, wanted = got[: len(wanted)], np.asarray(wanted).astype(got.dtype)
    if got.dtype.kind not in "iu":
        got, wanted = got.astype(float), wanted.astype(float)
        assert not signed_zeros or (np.signbit(got) == np.signbit(wanted))[got == 0].all()
    np.testing.assert_array_equal(got, wanted)


FLOATS, COMMON = ["half", "float"], ["half", "float", "int16_t", "int32_t"]
EXACT = {
    "Add(z, x, y, 2048)": (COMMON, np.add),
    "Sub(z, x, y, 2048)": (COMMON, np.subtract),
    "Mul(z, x, y, 2048)": (COMMON, np.multiply),
    "Div(z, x, y, 2048)": (FLOATS, np.divide),
    "Max(z, x, y, 2048)": (COMMON, np.maximum),
    "Min(z, x, y, 2048)": (COMMON, np.minimum),
    "Adds(z, x, y.GetValue(21), 2048)": (COMMON, lambda x, y: x + y[21]),
    "Muls(z, x, y.GetValue(21), 2048)": (COMMON, lambda x, y: x * y[21]),
    "Maxs(z, x, y.GetValue(21), 2048)": (COMMON, lambda x, y: np.maximum(x, y[21])),
    "Mins(z, x, y.GetValue(21), 2048)": (COMMON, lambda x, y: np.minimum(x, y[21])),
    "Abs(z, x, 2048)": (FLOATS, lambda x, y: np.abs(x)),
    "Relu(z, x, 2048)": (FLOATS, lambda x, y: np.maximum(x, 0)),
    "LeakyRelu(z, x, 0.25, 2048)": (FLOATS, lambda x, y: np.where(x < 0, x / 4, x)),
    "Sqrt(z, x, 2048)": (FLOATS, lambda x, y: np.sqrt(x)),
    "And(z, x, y, 2048)": (["uint16_t"], np.bitwise_and),
    "Or(z, x, y, 2048)": (["int16_t"], np.bitwise_or),
    "Not(z, x, 2048)": (["uint16_t"], lambda x, y: ~x),
    "And(z, x, y, 64)": (["int32_t"], lambda x, y: np.append((x & y)[:32], 0)),  # the count is of two bytes
    "ShiftLeft(z, x, 5, 2048)": (["uint16_t", "int32_t"], lambda x, y: x << 5),
    "ShiftRight(z, x, 5, 2048)": (["uint16_t", "int32_t"], lambda x, y: x >> 5),
    "Duplicate(z, y.GetValue(21), 2048)": (["bfloat16_t", "int32_t"], lambda x, y: y[[21] * COUNT]),
    "ArithProgression(z, 5, -3, 600)": (COMMON, lambda x, y: 5 - 3 * np.arange(600)),
    "DataCopy(z, y, 2048); Axpy(z, x, 0.5, 2048)": (["float"], lambda x, y: y + x / 2),
    "DataCopy(z, x, {4, 1, 2, 0})": (["float"], lambda x, y: x[:96].reshape(4, 24)[:, :8].ravel()),
    "Brcb(z, x, 3, {1, 8})": (["float"], lambda x, y: x[:24].repeat(8)),
    "uint32_t a[] = {9, 7}, b[] = {9, 1}; Broadcast<half, 2, 1>(z, x, a, b)": (
        ["half"],
        lambda x, y: x[:9].repeat(7),
    ),
    "uint32_t a[] = {9, 8}, b[] = {1, 8}; BroadCast<float, 2, 0>(z, x, a, b)": (
        ["float"],
        lambda x, y: np.tile(x[:8], 9),
    ),
    "for (int i = 0; i < 2048; ++i) z(i) = x(i) * y.GetValue(i)": (["half", "bfloat16_t"], np.multiply),
}
NEAR = {
    "Exp(z, x, 2048)": lambda x, y: np.exp(x),
    "Ln(z, x, 2048)": lambda x, y: np.log(x),
    "Log(z, x, 2048)": lambda x, y: np.log(x),
    "Power(z, x, y, 2048)": np.power,
    "Power(z, x, 3, 2048)": lambda x, y: x**3,
}
ARITHMETIC = Statements(
    *((name, name, code) for code, (names, _) in EXACT.items() for name in names),
    *((name, name, code) for code in NEAR for name in FLOATS),
)


@pytest.mark.parametrize("statement", ARITHMETIC.statements, ids=lambda it: f"{it[0]} {it[2]}")
@settings(max_examples=5)
@given(st.integers(0, 1 << 30))
def test_arithmetic(statement, seed):
    name, _, code = statement
    x, y = numbers(name, seed), numbers(name, seed + 1)
    if code in EXACT:
        picks_zero = code.startswith(("Max", "Min", "Relu"))
        assert_same(ARITHMETIC(statement, x, y), EXACT[code][1](x, y), signed_zeros=not picks_zero)
    else:
        x, y = (np.where(np.isnan(values), np.nan, values).astype(x.dtype) for values in (x, y))
        wanted, limits = NEAR[code](x.astype(float), y.astype(float)).astype(x.dtype), finfo(x.dtype)
        got = ARITHMETIC(statement, x, y)[:COUNT]
        np.testing.assert_allclose(got, wanted, 2 * float(limits.eps), float(limits.smallest_subnormal))


def whole(value, mode):
    low = math.floor(value)
    if value == low:
        return low
    away = math.floor(abs(value) + Fraction(1, 2)) * (1 if value > 0 else -1)
    return {"FLOOR": low, "CEIL": low + 1, "TRUNC": int(value), "ROUND": away, "ODD": low | 1}.get(
        mode, round(value)
    )


def rounded(value, target, mode, to_whole):
    """By the definition of each mode, in exact arithmetic."""
    if np.dtype(target).kind in "iu":
        limits = np.iinfo(target)
        exact = 0 if value != value else value if math.isinf(value) else whole(Fraction(value), mode)
        return min(max(exact, limits.min), limits.max)
    if not value or not math.isfinite(value):
        return value
    limits = finfo(target)
    top = abs(value).bit_length() - 1 if isinstance(value, int) else math.frexp(value)[1] - 1
    unit = 1 if to_whole else Fraction(2) ** (max(top, limits.minexp) - limits.nmant)
    size = abs(whole(Fraction(value) / unit, mode) * unit)
    if size > float(limits.max):
        size = float(limits.max) if mode in ("TRUNC", "ODD", "FLOOR" if value > 0 else "CEIL") else math.inf
    return math.copysign(size, value)


FIVE = MODES[1:6]
CASTS = {
    ("half", "float"): MODES,
    **{(to, "float"): FIVE for to in ("bfloat16_t", "float", "int16_t", "int32_t", "int64_t")},
    **{(to, "half"): FIVE for to in ("int8_t", "uint8_t", "int16_t", "int32_t")},
    **dict.fromkeys(
        [("int32_t", "bfloat16_t"), ("half", "int16_t"), ("float", "int32_t"), ("float", "int64_t")], FIVE
    ),
    **{("float", source): ["NONE"] for source in ("half", "bfloat16_t", "int16_t")},
    **{("half", source): ["NONE"] for source in ("int8_t", "uint8_t")},
    **{pair: ["NONE"] for pair in [("int16_t", "int32_t"), ("int64_t", "int32_t"), ("int32_t", "int64_t")]},
}
CAST = "Cast(z, x, RoundMode(p[0]), 2048)"
PACKING = (
    "half",
    "half",
    "auto q = y.template ReinterpretCast<int4b_t>(); "
    "Cast(q, x, RoundMode::CAST_RINT, 2048); Cast(z, q, RoundMode::CAST_NONE, 2048)",
)
CASTING = Statements(*((*pair, CAST) for pair in CASTS), PACKING)


@pytest.mark.parametrize(("target", "source"), CASTS)
def test_every_rounding_mode(target, source):
    x = numbers(source, 0)
    values = x.tolist() if "int" in source else x.astype(float).tolist()
    for mode in CASTS[target, source]:
        got = CASTING((target, source, CAST), x, p=[MODES.index(mode)])
        wanted = [rounded(value, TYPES[target], mode, target == source) for value in values]
        assert_same(got, np.array(wanted, np.int64 if "int" in target else float))
        if mode == "RINT" and "int" not in target + source and target != source:
            assert_same(got, x.astype(TYPES[target]))


def test_int4_saturates():
    x = np.linspace(-10, 10, COUNT).astype(np.float16)
    assert_same(CASTING(PACKING, x), np.clip(np.rint(x), -8, 7), signed_zeros=False)


def test_constants_round_as_values_do():
    values = [0.1, -0.0, 65519.0, 65520.0, 6e-8, 2.98e-8, 1.00048828125, 1.01171875, -3.4e38, 1e-40]
    listed = ", ".join(map(repr, values))
    source = f"""constexpr half HALVES[] = {{{listed}}}; constexpr bfloat16_t SHORTS[] = {{{listed}}};
        static_assert(half(0.5) * bfloat16_t(-3) == -1.5f);
        __global__ void kernel(half *a, bfloat16_t *b)
        {{ for (int i = 0; i < 10; ++i) a[i] = HALVES[i], b[i] = SHORTS[i]; }}"""
    halves, shorts = np.zeros(10, np.float16), np.zeros(10, bfloat16)
    run(built(source), halves, shorts)
    assert_same(halves, np.array(values))
    assert_same(shorts, np.array(values))


STRIDES = "{p[3], p[4], p[5], p[6], p[7], p[8]}"
FORMS = {
    "bits": f"Sub(z, x, y, p, p[2], {STRIDES})",
    "first": f"Sub(z, x, y, p[0], p[2], {STRIDES})",
    "register": f"SetVectorMask<half>(p[1], p[0]); Sub<T, false>(z, x, y, 0, p[2], {STRIDES})",
    "counter": f"SetMaskCount(); Sub(z, x, y, p[0], 1, {STRIDES})",
}
COMPARE = (
    "auto bits = z[2048].template ReinterpretCast<uint8_t>(); Compare(bits, x, y, CMPMODE(p[0]), 2048); "
)
CHOICES = {
    COMPARE + "Select(z, bits, x, y, SELMODE::VSEL_TENSOR_TENSOR_MODE, 2000)": lambda bits, x, y: np.where(
        bits, x, y
    ),
    COMPARE + "Select(z, bits, x, 7, SELMODE::VSEL_TENSOR_SCALAR_MODE, 2000)": lambda bits, x, y: np.where(
        bits, x, 7
    ),
    COMPARE + "Select(z, bits, x, y, SELMODE::VSEL_CMPMASK_SPR, 2000)": lambda bits, x, y: np.where(
        np.resize(bits[: 256 // x.itemsize], COUNT), x, y
    ),
}
REDUCTIONS = {
    "ReduceSum(z, x, y, 1000)": lambda x: [x[:1000].sum()],
    "ReduceSum(z, x, y, 20, 5, 16)": lambda x: [x.reshape(-1, 512 // x.itemsize)[:5, :20].sum()],
    "ReduceSum(y, x, y, 99); z.SetValue(0, GetAccVal<T>())": lambda x: [x[:99].sum()],
    "ReduceMax(z, x, y, 1000, true)": lambda x: [x[:1000].max(), as_index(x[:1000].argmax(), x)],
    "ReduceMin(z, x, y, 1000)": lambda x: [x[:1000].min(), 0],
    "WholeReduceSum(z, x, 30, 4, 1, 1, 8)": lambda x: repeats(x)[:4, :30].sum(1),
    "WholeReduceMax(z, x, 30, 1, 1, 1, 8)": lambda x: [x[:30].max(), as_index(x[:30].argmax(), x)],
    "WholeReduceMin(z, x, 30, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE)": lambda x: repeats(x)[:4, :30].min(
        1
    ),
    "BlockReduceSum(z, x, 3, 256 / sizeof(T), 1, 1, 8)": lambda x: repeats(x)[:3].reshape(24, -1).sum(1),
    "BlockReduceMax(z, x, 1, 64 / sizeof(T), 1, 1, 8)": lambda x: [
        *x.reshape(-1, 32 // x.itemsize)[:2].max(1),
        0,
    ],
    "PairReduceSum(z, x, 2, 256 / sizeof(T), 1, 1, 8)": lambda x: repeats(x)[:2].reshape(-1, 2).sum(1),
}
LANES = Statements(
    *((name, name, code) for code in (*FORMS.values(), *CHOICES, *REDUCTIONS) for name in FLOATS)
)


def repeats(x):
    return x.reshape(-1, 256 // x.itemsize)


def as_index(index, like):
    return np.array(index, f"u{like.itemsize}").view(like.dtype)


@settings(max_examples=300)
@given(st.sampled_from(FLOATS), st.sampled_from(list(FORMS)), st.data())
def test_masks_repeats_and_strides(name, form, data):
    dtype = np.dtype(TYPES[name])
    lanes, in_block = 256 // dtype.itemsize, 32 // dtype.itemsize
    count = data.draw(st.integers(0, 6))
    mask = data.draw(st.integers(0, {"first": lanes, "counter": 6 * lanes}.get(form, (1 << lanes) - 1)))
    block_strides = [data.draw(st.integers(least, 4)) for least in (1, 0, 0)]
    repeat_strides = [data.draw(st.integers(0, 40)) for _ in range(3)]
    x, y, z = np.random.default_rng(0).integers(-99, 99, (3, (1 << 14) // dtype.itemsize)).astype(dtype)
    got = LANES(
        (name, name, FORMS[form]), x, y, z, [mask % 2**64, mask >> 64, count, *block_strides, *repeat_strides]
    )
    if form == "counter":
        active = [divmod(element, lanes) for element in range(mask)]
    else:
        active = [
            (r, lane)
            for r in range(count)
            for lane in range(lanes)
            if (lane < mask if form == "first" else mask >> lane & 1)
        ]
    for repeat, lane in active:
        to, a, b = (
            (repeat * repeat_stride + lane // in_block * block_stride) * in_block + lane % in_block
            for block_stride, repeat_stride in zip(block_strides, repeat_strides, strict=True)
        )
        z[to] = x[a] - y[b]
    assert_same(got, z)


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("code", CHOICES, ids=["tensors", "scalar", "same bits"])
def test_compare_and_select(name, code):
    x, y = numbers(name, 0), numbers(name, 1)
    for mode, holds in enumerate(
        [np.less, np.greater, np.equal, np.less_equal, np.greater_equal, np.not_equal]
    ):
        wanted = CHOICES[code](holds(x, y), x, y).astype(x.dtype)[:2000]
        assert LANES((name, name, code), x, y, p=[mode])[:2000].tobytes() == wanted.tobytes()


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("code", REDUCTIONS)
def test_reductions(name, code):
    x = np.random.default_rng(0).integers(-9, 10, COUNT).astype(TYPES[name])
    assert_same(LANES((name, name, code), x), np.array(REDUCTIONS[code](x), x.dtype))
