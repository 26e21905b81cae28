import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from tilewright.tiling.errors import Refused
from tilewright.tiling.scalars import Scalar, scalar_bits


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
@given(value=st.floats(width=32, allow_nan=False, allow_infinity=False) | st.floats(-1, 1, width=32))
def test_floats_round_as_numpy_does(dtype, value):
    with np.errstate(over="ignore"):
        wanted = np.float32(value).astype(dtype)
    if np.isinf(wanted):
        with pytest.raises(Refused, match="overflows"):
            scalar_bits("scalar", value, wanted.dtype.name)
    else:
        assert scalar_bits("scalar", value, wanted.dtype.name) == wanted.view(f"u{wanted.itemsize}")


@pytest.mark.parametrize(
    ("value", "dtype", "bits"),
    [
        (-0.0, "float16", 0x8000),
        (2.0**-24, "float16", 1),
        (-1e-30, "float16", 0x8000),
        (65519, "float16", 0x7BFF),
        ("-Infinity", "bfloat16", 0xFF80),
        (float("inf"), "float16", 0x7C00),
        ("NaN", "float32", 0x7FC00000),
        (-3.4028235e38, "float32", 0xFF7FFFFF),
        # Just above a tie, which a detour through a wider float would turn into the tie itself.
        (1 + 2**-8 + 2**-40, "bfloat16", 0x3F81),
        ((1 << 60) + (1 << 36) + 1, "float32", 0x5D800001),
        (-1, "int8", 0xFF),
        (1, "bool", 1),
        (7.0, "int32", 7),
        (-(1 << 63), "int64", 1 << 63),
        ((1 << 64) - 1, "uint64", (1 << 64) - 1),
    ],
)
def test_exact_bits(value, dtype, bits):
    assert scalar_bits("scalar", TypeAdapter(Scalar).validate_python(value), dtype) == bits


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (65520, "float16"),
        (10**400, "float32"),
        (-1, "uint8"),
        (128, "int8"),
        (2, "bool"),
        (1 << 63, "int64"),
        (0.5, "int32"),
        ("inf", "int32"),
        (2.0**60, "int64"),
    ],
)
def test_what_a_type_cannot_hold_is_refused(value, dtype):
    with pytest.raises(Refused, match=r"^min is "):
        scalar_bits("min", value, dtype)
