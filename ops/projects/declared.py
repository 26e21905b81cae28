"""What a project's host code declares, as `include/host/registry.cpp` describes it."""

from typing import Any, Literal, NamedTuple


class Numbered(NamedTuple):
    """An element type as CANN knows it."""

    number: int
    macro: str
    kernel_type: str


DTYPES = {
    "float32": Numbered(0, "DT_FLOAT", "float"),
    "float16": Numbered(1, "DT_FLOAT16", "half"),
    "int8": Numbered(2, "DT_INT8", "int8_t"),
    "int32": Numbered(3, "DT_INT32", "int32_t"),
    "uint8": Numbered(4, "DT_UINT8", "uint8_t"),
    "int16": Numbered(6, "DT_INT16", "int16_t"),
    "uint16": Numbered(7, "DT_UINT16", "uint16_t"),
    "uint32": Numbered(8, "DT_UINT32", "uint32_t"),
    "int64": Numbered(9, "DT_INT64", "int64_t"),
    "uint64": Numbered(10, "DT_UINT64", "uint64_t"),
    "float64": Numbered(11, "DT_DOUBLE", "double"),
    "bool": Numbered(12, "DT_BOOL", "bool"),
    "complex64": Numbered(16, "DT_COMPLEX64", "complex64"),
    "bfloat16": Numbered(27, "DT_BF16", "bfloat16_t"),
    "int4": Numbered(29, "DT_INT4", "AscendC::int4b_t"),
    "complex32": Numbered(33, "DT_COMPLEX32", "complex32"),
    "hifloat8": Numbered(34, "DT_HIFLOAT8", "hifloat8_t"),
    "float8_e5m2": Numbered(35, "DT_FLOAT8_E5M2", "fp8_e5m2_t"),
    "float8_e4m3fn": Numbered(36, "DT_FLOAT8_E4M3FN", "fp8_e4m3fn_t"),
    "float8_e8m0fnu": Numbered(37, "DT_FLOAT8_E8M0", "fp8_e8m0_t"),
    "float4_e2m1fn": Numbered(40, "DT_FLOAT4_E2M1", "fp4x2_e2m1_t"),
    "float4_e1m2fn": Numbered(41, "DT_FLOAT4_E1M2", "fp4x2_e1m2_t"),
}
DTYPE_NAMES = {dtype.number: name for name, dtype in DTYPES.items()}
FORMATS = {
    "NCHW": 0,
    "NHWC": 1,
    "ND": 2,
    "NC1HWC0": 3,
    "FRACTAL_Z": 4,
    "HWCN": 16,
    "NDHWC": 27,
    "FRACTAL_NZ": 29,
    "NCDHW": 30,
    "DHWCN": 31,
    "NDC1HWC0": 32,
    "FRACTAL_Z_3D": 33,
    "NCL": 47,
}
FORMAT_NAMES = {number: name for name, number in FORMATS.items()}


class Parameter(NamedTuple):
    """An input or an output."""

    name: str
    is_optional: bool
    is_list: bool
    # An entry for each combination that the op takes, unless any of them goes with any combination.
    dtypes: tuple[int, ...]
    formats: tuple[int, ...]
    any_dtype: bool
    any_format: bool
    dtype_of: str  # the input that it follows, if any
    format_of: str
    is_read: bool  # the tiling function reads its values
    has_computed_shape: bool
    initial: tuple[int | float, ...]  # what the runtime fills it with: one value, or one for each dtype


class Attribute(NamedTuple):
    name: str
    kind: Literal["Bool", "Int", "Float", "String", "ListBool", "ListInt", "ListFloat", "ListListInt"]
    is_required: bool
    default: Any


class Config(NamedTuple):
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    settings: dict[str, str]


class DeclaredOp(NamedTuple):
    common: Config
    socs: dict[str, Config]  # what each has in place of the common tensors of the same names
    attributes: tuple[Attribute, ...]
    has_tiling: bool


class Field(NamedTuple):
    """A member of the tiling data, or all of it."""

    name: str
    type: str
    offset: int
    width: int
    length: int  # 0 unless it is an array
    number: Literal["i", "u", "f", ""]  # empty for a struct
    fields: tuple["Field", ...]


class KeyPart(NamedTuple):
    """A template parameter of the kernel, or a remark on some keys."""

    name: str
    kind: Literal["uint", "number", "type", "struct", "kernel_type", "deterministic"]
    bits: int
    values: tuple[int, ...]


class Declared(NamedTuple):
    ops: dict[str, DeclaredOp]  # by operator type
    structs: dict[str, Field]  # by operator type, which may end in `_KEY`
    keys: dict[str, tuple[KeyPart, ...]]  # by the file that declares them
    selections: dict[str, tuple[tuple[KeyPart, ...], ...]]  # the keys that are compiled, likewise
    left_out: dict[str, str]  # the compiler's message for each file that did not compile
