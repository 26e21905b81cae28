"""Element types, under the names that people give them."""

from collections.abc import Collection
from typing import Annotated

from pydantic import AfterValidator, Field

from tilewright.tiling.errors import Refused

_NAMES_BY_BITS = {
    4: "float4_e2m1fn float4_e1m2fn",
    8: "bool int8 uint8 hifloat8 float8_e5m2 float8_e4m3fn float8_e8m0fnu",
    16: "float16 bfloat16 int16 uint16",
    32: "float32 int32 uint32",
    64: "int64 uint64 float64 complex64",
}
BITS = {name: bits for bits, names in _NAMES_BY_BITS.items() for name in names.split()}
WIDTH = {name: bits // 8 for name, bits in BITS.items() if bits >= 8}
# For geometries. Stored keys hold these, so a new dtype takes a new number.
CODE = {
    "bool": 0,
    "int8": 1,
    "uint8": 2,
    "int16": 3,
    "uint16": 4,
    "int32": 5,
    "uint32": 6,
    "int64": 7,
    "uint64": 8,
    "float16": 9,
    "bfloat16": 10,
    "float32": 11,
    "hifloat8": 12,
    "float8_e5m2": 13,
    "float8_e4m3fn": 14,
    "float8_e8m0fnu": 15,
    "float4_e2m1fn": 16,
    "float4_e1m2fn": 17,
    "float64": 18,
    "complex64": 19,
}

_ALIASES = {
    "fp16": "float16",
    "f16": "float16",
    "half": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "f32": "float32",
    "float": "float32",
    "fp64": "float64",
    "f64": "float64",
    "double": "float64",
    "cfloat": "complex64",
    "short": "int16",
    "long": "int64",
    "bool_": "bool",
    "hif8": "hifloat8",
    "float8_e8m0": "float8_e8m0fnu",
    "float4_e2m1": "float4_e2m1fn",
    "float4_e1m2": "float4_e1m2fn",
}
_PREFIXES = ("torch.", "numpy.", "np.", "dt_", "acl_")


def dtype_name(spelling: str) -> str:
    """`fp16`, `half`, `torch.float16` and `DT_FLOAT16` are all `float16`."""
    if spelling in BITS:
        return spelling
    name = spelling.strip().lower()
    for prefix in _PREFIXES:
        name = name.removeprefix(prefix)
    name = _ALIASES.get(name, name)
    if name not in BITS:
        raise Refused(f"unsupported dtype {spelling!r}: the known ones are {', '.join(BITS)}")
    return name


def require_dtype(dtype: str, allowed: Collection[str], where: str) -> None:
    if dtype not in allowed:
        raise Refused(f"unsupported dtype {dtype!r} for {where}, which takes {', '.join(allowed)}")


Dtype = Annotated[
    str,
    Field(max_length=40, description="Such as `float16`, `fp16`, `torch.half` or `DT_FLOAT16`"),
    AfterValidator(dtype_name),
]
