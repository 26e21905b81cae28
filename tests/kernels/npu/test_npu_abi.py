"""The ctypes declarations, checked by a C compiler against the vendor's own headers."""

import ctypes
import re

import pytest

from support.standin.host import gcc
from support.wheels import CANN_HEADERS
from tilewright.kernels.npu import acl, errors

STRUCTS = [value for value in vars(acl).values() if isinstance(value, type(ctypes.Structure))]
SCALARS = {
    ctypes.c_int32: "int32_t",
    ctypes.c_uint32: "uint32_t",
    ctypes.c_int64: "int64_t",
    ctypes.c_uint64: "uint64_t",  # size_t too
    ctypes.c_float: "float",
    ctypes.c_void_p: "void *",
    ctypes.c_char_p: "char *",
}
CODES = {
    "INVALID_PARAM": errors.BAD_PARAMETER[0],
    "REPEAT_INITIALIZE": errors.ALREADY_INITIALISED,
    "RT_PARAM_INVALID": errors.BAD_PARAMETER[1],
    "RT_FEATURE_NOT_SUPPORT": errors.NOT_SUPPORTED,
    "RT_TASK_TIMEOUT": errors.TIMED_OUT[0],
    "RT_AICORE_TIMEOUT": errors.TIMED_OUT[1],
    "RT_VECTOR_CORE_TIMEOUT": errors.TIMED_OUT[2],
    "RT_STREAM_SYNC_TIMEOUT": errors.TIMED_OUT[3],
    "RT_DEVICE_MEM_ERROR": errors.BROKEN_MEMORY[0],
    "RT_HBM_MULTI_BIT_ECC_ERROR": errors.BROKEN_MEMORY[1],
}
NAMED_MEANINGS = {
    "COMPILING_STUB_MODE": "a stub library was called",
    "RT_INVALID_DEVICEID": "bad device id",
    "RT_CONTEXT_NULL": "no context on this thread",
    "RT_MEMORY_ALLOCATION": "out of memory",
    "RT_MODEL_EXECUTE": "a captured batch failed",
    "RT_AICORE_EXCEPTION": "AI Core exception",
    "RT_DEV_SETUP_ERROR": "device set-up failed",
    "RT_VECTOR_CORE_EXCEPTION": "vector core exception",
    "RT_VECTOR_CORE_TRAP_EXCEPTION": "vector core trap",
    "RT_DRV_INTERNAL_ERROR": "driver error",
}


@pytest.fixture
def holds(tmp_path):
    def check(conditions):
        # Optimised away where a condition is true: some of the vendor's constants are variables to C.
        lines = [
            '#include <stddef.h>\n#include "acl/acl.h"\n#include "acl/error_codes/rt_error_codes.h"',
            'void wrong(void) __attribute__((error("differs from the headers")));\nvoid check(void) {',
            *(
                f'if (!({condition})) {{ wrong(); __asm__("# {n}"); }}'
                for n, condition in enumerate(conditions)
            ),
            "}",
        ]
        (tmp_path / "abi.c").write_text("\n".join(lines))
        gcc("-O1", "-S", tmp_path / "abi.c", "-o", tmp_path / "abi.s")

    check([])  # skips without gcc or the headers
    return check


def c_type(ctype):
    if issubclass(ctype, ctypes.Structure):
        return f"aclrt{ctype.__name__}"
    return SCALARS.get(ctype) or f"{c_type(ctype._type_)} *"


def same(first, second):
    return f"__builtin_types_compatible_p({first}, {second})"


def signature_conditions(name, result, parameters):
    headers = "".join(path.read_text("utf-8") for path in CANN_HEADERS.glob("acl/*.h"))
    [(returns, listed)] = re.findall(rf"ACL_FUNC_VISIBILITY\s+([\w *]+?)\s*\b{name}\(([^)]*)\)\s*;", headers)
    declared = [re.sub(r"\w+\s*$", "", parameter) for parameter in listed.split(",") if parameter.strip()]
    for theirs, ours in zip([returns, *declared], [result, *parameters], strict=True):
        theirs = re.sub(r"\bconst\b", "", theirs).strip()
        is_enum = re.search(rf"enum[^{{;]*{{[^}}]*}}\s*{re.escape(theirs)};", headers)
        yield (
            f"sizeof({theirs}) == 4 && {same('int32_t', c_type(ours))}"
            if is_enum
            else same(theirs, c_type(ours))
        )


def test_every_signature(holds):
    functions = [(name, ctypes.c_int32, parameters) for name, parameters in acl.SIGNATURES.items()]
    functions += [(name, ctypes.c_char_p, ()) for name in acl.TEXT_FUNCTIONS]
    holds([condition for function in functions for condition in signature_conditions(*function)])


def test_a_narrowed_parameter_is_noticed(holds):
    narrowed = (ctypes.POINTER(ctypes.c_void_p), ctypes.c_uint32, ctypes.c_int32)
    with pytest.raises(AssertionError, match="differs from the headers"):
        holds(signature_conditions("aclrtMalloc", ctypes.c_int32, narrowed))


def test_every_struct(holds):
    assert len(STRUCTS) == 5
    conditions = []
    for struct in STRUCTS:
        name = c_type(struct)
        conditions.append(f"sizeof({name}) == {ctypes.sizeof(struct)}")
        for field, _ in struct._fields_:
            conditions.append(f"offsetof({name}, {field}) == {getattr(struct, field).offset}")
            conditions.append(f"sizeof((({name} *)0)->{field}) == {getattr(struct, field).size}")
    holds(conditions)


def test_every_constant_and_error_code(holds):
    constants = {
        name: value for name, value in vars(acl).items() if re.match("[A-Z]", name) and type(value) is int
    }
    codes = {meaning: code for code, meaning in errors.MEANINGS.items()}
    named = CODES | {name: codes[meaning] for name, meaning in NAMED_MEANINGS.items()}
    assert constants and errors.MEANINGS.keys() <= set(named.values())
    constants |= {f"ERROR_{name}": code for name, code in named.items()}
    holds([f"ACL_{name} == {value}" for name, value in constants.items()])
