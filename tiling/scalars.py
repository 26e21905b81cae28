"""Scalars of a request, and the bits that they have in an element type."""

import math
import reprlib
from fractions import Fraction
from functools import cache
from typing import Annotated, Literal

from pydantic import BeforeValidator, ValidationInfo

from tilewright.tiling.dtypes import BITS
from tilewright.tiling.errors import Refused
from tilewright.tiling.values import EXACT_IN_A_DOUBLE

FRACTION_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}


def number_or(*words: str) -> BeforeValidator:
    """Takes a number, or one of these words. JSON has no non-finite numbers, so they are words too."""
    words = ("inf", "-inf", "nan", *words)

    def respell(value: object, info: ValidationInfo) -> object:
        if type(value) is int or (isinstance(value, float) and math.isfinite(value)):
            return value
        word = str(value).lower().replace("infinity", "inf").removeprefix("+")
        if word not in words:
            raise Refused(
                f"{info.field_name} is {reprlib.repr(value)}: it must be a number or one of {words}"
            )
        return word

    return BeforeValidator(respell)


Number = int | float | Literal["inf", "-inf", "nan"]
Scalar = Annotated[Number, number_or()]


def extremes(dtype: str) -> tuple[Number, Number]:
    """The least and the greatest value of a type."""
    return ("-inf", "inf") if dtype in FRACTION_BITS else _integer_range(dtype)


def scalar_bits(field: str, value: Number, dtype: str) -> int:
    """A float type takes the nearest value that it has. What a type cannot hold is refused."""
    if dtype in FRACTION_BITS:
        return _float_bits(field, value, dtype)
    least, greatest = _integer_range(dtype)
    if isinstance(value, float) and abs(value) >= EXACT_IN_A_DOUBLE and least <= value <= greatest:
        raise Refused(f"{field} is {value!r}, which may have lost digits as a float: write it as an integer")
    if isinstance(value, str) or value % 1 or not least <= value <= greatest:
        raise Refused(
            f"{field} is {reprlib.repr(value)}: {dtype} holds the integers from {least} to {greatest}"
        )
    return int(value) % (1 << BITS[dtype])


@cache
def special_bits(dtype: str) -> tuple[int, ...]:
    """Patterns that random bits would rarely hit: both zeros, the extremes, and NaNs of each kind."""
    sign = 1 << BITS[dtype] - 1
    least, greatest = (scalar_bits("extreme", value, dtype) for value in extremes(dtype))
    return (0, 1, sign, 2 * sign - 1, least, greatest, greatest | 1)


def _integer_range(dtype: str) -> tuple[int, int]:
    count = 2 if dtype == "bool" else 1 << BITS[dtype]
    return (0, count - 1) if dtype.startswith(("u", "bool")) else (-count // 2, count // 2 - 1)


def _float_bits(field: str, value: Number, dtype: str) -> int:
    fraction_bits, sign = FRACTION_BITS[dtype], 1 << BITS[dtype] - 1
    infinity = sign - (1 << fraction_bits)
    if isinstance(value, str):
        return {"inf": infinity, "-inf": sign | infinity, "nan": infinity | 1 << fraction_bits - 1}[value]
    if value == 0:
        return sign if math.copysign(1, value) < 0 else 0
    # In exact arithmetic, because rounding twice, by way of a wider float, can give the other neighbour.
    numerator, denominator = abs(value).as_integer_ratio()
    bias = infinity >> fraction_bits + 1
    exponent = max(numerator.bit_length() - denominator.bit_length() + bias, 1)
    significand = round(Fraction(numerator << fraction_bits + bias, denominator << exponent))
    magnitude = (exponent - 1 << fraction_bits) + significand
    if magnitude >= infinity:
        raise Refused(
            f'{field} is {reprlib.repr(value)}, which overflows {dtype}: an infinity is "inf" or "-inf"'
        )
    return magnitude | (sign if value < 0 else 0)
